package certificate

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/ctxio"
	"github.com/proofkit/proofkit/internal/resave"
	"github.com/proofkit/proofkit/internal/verdict"
)

// maxExplained is the size of the largest file that is kept in memory, to explain a mismatch.
const maxExplained = 4 << 20

// hashFile reads r to its end. It also returns the first keep bytes.
func hashFile(ctx context.Context, r io.Reader, keep int64) (f File, head []byte, err error) {
	r = ctxio.NewReader(ctx, io.NopCloser(r))
	if head, err = io.ReadAll(io.LimitReader(r, keep)); err != nil {
		return File{}, nil, causeOf(ctx, err)
	}
	hash := sha256.New()
	hash.Write(head)
	rest, err := io.CopyBuffer(hash, r, make([]byte, 128<<10))
	return File{digest.Hash(hash.Sum(nil)), int64(len(head)) + rest}, head, causeOf(ctx, err)
}

// causeOf replaces the error of a cancelled read with the reason why ctx ended.
func causeOf(ctx context.Context, err error) error {
	if err != nil && errors.Is(err, ctx.Err()) {
		return context.Cause(ctx)
	}
	return err
}

// checkFile compares the reader's copy of a file, which may be nil, with the hash and size in the body.
func checkFile(ctx context.Context, name check.Name, r io.Reader, stated File) (check.Result, error) {
	if r == nil {
		return verdict.Because(name, check.ReasonNotPresent, "the file was not supplied"), nil
	}
	got, content, err := hashFile(ctx, r, maxExplained)
	if err != nil {
		return check.Result{}, fmt.Errorf("%s could not be read: %w", name, err)
	}
	what := "transcript"
	if name == check.NameServedRows {
		what = "file of served rows"
	}
	if got == stated {
		return verdict.Pass(name,
			fmt.Sprintf("your %s is the one that the certificate names (%d bytes)", what, got.Bytes)), nil
	}
	detail := fmt.Sprintf("your %s (%d bytes) is not the one that the certificate names (%d bytes)",
		what, got.Bytes, stated.Bytes)
	switch {
	case got.SHA256 == stated.SHA256:
		detail += ": the hash is right, and the stated size is not"
	case got.Bytes > maxExplained:
		detail += "; a change of line ends or encoding would also cause this"
	default:
		if cause := resave.Explain(content, stated.SHA256); cause != "" {
			detail += ": " + cause
		}
	}
	return verdict.Because(name, check.ReasonFileMismatch, detail), nil
}
