package issue

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/jsonio"
)

// An answer is a stored witness: its JSON in gzip, whose checksum shows damage
// and whose header names the batch. Schema version 1 stored plain JSON.
type answer struct {
	kind string
	data []byte
}

func (a answer) isPlain() bool { return bytes.HasPrefix(a.data, []byte("{")) }

func answerName(batch *batchRow, kind string) string { return batch.id() + "." + kind }

// gzipWriters saves allocating 800 KB for each answer.
var gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// packAnswer returns the stored form of a batch's witness.
func packAnswer(batch *batchRow, kind string, witness any) ([]byte, error) {
	text, err := jsonio.Marshal(witness)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	w := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(w)
	w.Reset(&packed)
	w.Name = answerName(batch, kind)
	_, err = w.Write(text)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

// text returns the JSON of the answer.
func (a answer) text(batch *batchRow) ([]byte, error) {
	if a.isPlain() {
		return a.data, nil
	}
	r, err := gzip.NewReader(bytes.NewReader(a.data))
	if err != nil {
		return nil, err
	}
	if r.Name != answerName(batch, a.kind) {
		return nil, errors.New("it is that of another batch")
	}
	return io.ReadAll(io.LimitReader(r, 2*jsonio.MaxDocument))
}

// unpackAnswers returns the witnesses that the proofs of a batch carry.
func (s *Store) unpackAnswers(ctx context.Context, batch *batchRow, answers []answer) (anchor.Witnesses, error) {
	all := anchor.Witnesses{Timestamp: &anchor.Timestamp{Status: "submitted"}}
	for _, a := range answers {
		kind, ok := witnessKinds()[a.kind]
		if !ok {
			return all, fmt.Errorf("%w: %s has an unknown kind of witness", errDamaged, batch.id())
		}
		text, err := a.text(batch)
		if err == nil {
			err = jsonio.Unmarshal(text, kind.member(&all))
		}
		if err != nil {
			return all, fmt.Errorf("%w: the %s of %s cannot be read: %w", errDamaged, kind.label, batch.id(), err)
		}
	}
	if slices.ContainsFunc(answers, answer.isPlain) {
		return all, s.verifyAnswers(ctx, batch, all, len(answers))
	}
	return all, nil
}

// verifyAnswers finds damage in witnesses that have no checksum. One that the
// store's trust does not know, or has retired since, is left for verifiers to judge.
func (s *Store) verifyAnswers(ctx context.Context, batch *batchRow, w anchor.Witnesses, stored int) error {
	if s.trees.verifier.Load() == nil {
		trusted, err := s.Trust(ctx)
		if err != nil {
			return err
		}
		s.trees.verifier.Store(anchor.NewVerifier(trusted, true, nil))
	}
	findings, err := s.trees.verifier.Load().Verify(ctx, batch.root, w, anchor.AnySubmitter)
	if err != nil {
		return fmt.Errorf("%w: a witness of %s cannot be read: %w", errDamaged, batch.id(), err)
	}
	for _, result := range findings.Results() {
		if result.Status == check.StatusFail && result.Reason != check.ReasonKeyOutsideWindow {
			return fmt.Errorf("%w: a witness of %s was altered: %s", errDamaged, batch.id(), result.Detail)
		}
		if result.Status != check.StatusSkipped {
			stored--
		}
	}
	if stored > 0 {
		return fmt.Errorf("%w: a witness of %s is empty", errDamaged, batch.id())
	}
	return nil
}
