package issue

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/proofkit/proofkit/proof"
)

// An Exchange is one request and its response. Give each of the two as a value,
// or in the Facts as its hash or its data. In the Facts, Time is now if zero,
// and TransactionID is random if empty.
type Exchange struct {
	// ID is the proof's id, from [NewID]: a new one if empty.
	ID string
	// Request and Response are the two bodies. Only their hashes are kept.
	// Bytes, such as a []byte or a json.RawMessage, are taken as JSON text. Any
	// other value, a string too, is encoded as encoding/json encodes it.
	//
	// An object whose "type" starts with "proofkit." is refused, because it could
	// be presented as a document of package exchange that stands for another body.
	// In RequestData and ResponseData, those documents are the only such objects allowed.
	Request, Response any
	proof.Facts
}

const (
	idLayout = "prf_20060102_150405_"
	idRandom = 12 // bytes
	// maxAhead is how far a stated time may be in the future. A proof that is
	// dated long after its witnesses fails verification.
	maxAhead = time.Minute
)

// NewID returns a proof id that cannot be guessed. Use it to announce a proof
// before it is sealed.
func NewID() string { return time.Now().UTC().Format(idLayout) + randomHex(idRandom) }

func newTransactionID() string { return "txn_" + randomHex(16) }

func randomHex(size int) string {
	random := make([]byte, size)
	rand.Read(random)
	return hex.EncodeToString(random)
}

func validID(id string) bool {
	if len(id) != len(idLayout)+2*idRandom {
		return false
	}
	_, err := time.Parse(idLayout, id[:len(idLayout)])
	return err == nil && strings.Trim(id[len(idLayout):], "0123456789abcdef") == ""
}

// Seal returns the owner's view of a new, pending proof, which is on disk by
// then. It is the next step of the context's run (see [WithRunName] and
// [Run.Context]), or else of the run that is named after the agent. Concurrent
// calls share a commit.
//
// Seal is for an exchange that has happened. To record a call whatever becomes
// of it, use [Issuer.Begin] before it is made.
//
// If the context ends or the database is lost during the commit, the proof may
// be stored although Seal returns an error.
func (i *Issuer) Seal(ctx context.Context, x Exchange) (*proof.Proof, error) {
	if !i.admit() {
		return nil, ErrClosed
	}
	defer i.admitted.Done()
	e := &entry{ctx: ctx, kind: sealDirect, chosenID: x.ID != ""}
	err := x.complete()
	if err == nil {
		e.target, err = targetOf(ctx, "", &x.Facts)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidCall, err)
	}
	e.ID = x.ID
	e.facts = x.Facts
	if err := i.signAndCommit(e); err != nil {
		return nil, err
	}
	return e.proof, nil
}

// admit reports whether the issuer still takes calls. If so, Close waits for i.admitted.Done.
func (i *Issuer) admit() bool {
	i.admission.RLock()
	defer i.admission.RUnlock()
	if i.closing.Err() != nil {
		return false
	}
	i.admitted.Add(1)
	return true
}

// complete fills in the defaults and the hashes.
func (e *Exchange) complete() error {
	if e.ID == "" {
		e.ID = NewID()
	} else if !validID(e.ID) {
		return errors.New("the id of a proof must come from NewID")
	}
	if e.Time.IsZero() {
		e.Time = time.Now()
	} else if time.Until(e.Time) > maxAhead {
		return errors.New("the time of the exchange is in the future")
	}
	if e.TransactionID == "" {
		e.TransactionID = newTransactionID()
	}
	if err := completeHash(&e.RequestHash, e.Request, e.RequestData); err != nil {
		return fmt.Errorf("the request: %w", err)
	}
	if err := completeHash(&e.ResponseHash, e.Response, e.ResponseData); err != nil {
		return fmt.Errorf("the response: %w", err)
	}
	return nil
}
