package issue

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/proofkit/proofkit/internal/flight"
	"github.com/proofkit/proofkit/internal/remotekey"
	"github.com/proofkit/proofkit/signature"
)

const (
	// healthTimeout bounds [Issuer.Health].
	healthTimeout = 1500 * time.Millisecond
	// signerFresh is how long a signature shows that the signer works.
	signerFresh = time.Second
	// recoveryProbe is how many bytes a store that has failed must take before it
	// counts as working. A full disk often has room for one more small write.
	recoveryProbe = 128 << 10
)

// errSigner starts the error of a signer, as opposed to one about what it was to sign.
var errSigner = errors.New("the signer failed")

// health is what an issuer last saw of its store and its signer.
type health struct {
	store, signer condition
	signedAt      atomic.Int64
	probing       flight.Group[struct{}]
}

func (h *health) err() error { return cmp.Or(h.store.err(), h.signer.err()) }

func (h *health) failing() bool { return h.err() != nil }

func (h *health) probeSize() int {
	if h.store.err() != nil {
		return recoveryProbe
	}
	return 1
}

// A condition is the result of the latest use of something.
type condition struct{ failure atomic.Pointer[error] }

func (c *condition) err() error {
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// report sets the condition, and logs a change.
func (c *condition) report(log *slog.Logger, what string, err error) {
	if err == nil {
		if c.failure.Load() != nil && c.failure.Swap(nil) != nil {
			log.Info(what + " works again")
		}
		return
	}
	if c.failure.Swap(new(err)) == nil {
		log.Error(what+" fails", "error", err)
	}
}

// Health returns nil if the issuer can sign and store a proof now. It tries
// both, so it needs no calls to notice a fault or its end, and it answers within
// 2 seconds. Concurrent callers share one attempt.
func (i *Issuer) Health(ctx context.Context) error {
	if i.closing.Err() != nil {
		return ErrClosed
	}
	slow := cmp.Or(i.health.err(), fmt.Errorf("the store or the signer has not answered in %v", healthTimeout))
	ctx, cancel := context.WithTimeoutCause(ctx, healthTimeout, slow)
	defer cancel()
	_, err := i.health.probing.Do(ctx, "", func(context.Context) (struct{}, error) { return struct{}{}, i.probe() })
	return err
}

func (i *Issuer) probe() error {
	if i.health.signer.err() != nil || time.Since(time.UnixMilli(i.health.signedAt.Load())).Abs() > signerFresh {
		_, err := signature.Sign(i.watched(i.signing.current.Load()), []byte(keyProbe))
		if err != nil && !errors.Is(err, errKeyRotated) {
			return err
		}
	}
	return i.signAndCommit(&entry{ctx: i.running, kind: healthProbe})
}

// A watchedSigner is a key as the issuer uses it. It follows a rotation, and each
// signature of the signing key updates the issuer's health. The Rekor key does not,
// since its failure delays only the log entries.
type watchedSigner struct {
	*key
	issuer *Issuer
}

func (i *Issuer) watched(k *key) crypto.Signer { return watchedSigner{k, i} }

func (s watchedSigner) Public() crypto.PublicKey { return s.guarded.Public() }

func (s watchedSigner) Sign(random io.Reader, data []byte, opts crypto.SignerOpts) ([]byte, error) {
	i := s.issuer
	sig, err := s.guarded.Sign(random, data, opts)
	s.failing.Store(err != nil)
	if errors.Is(err, remotekey.ErrWrongKey) {
		err = errors.Join(err, i.followRotation(i.running, s.key))
	}
	if err != nil && s.slot.current.Load() != s.key {
		return nil, fmt.Errorf("%w: %w", errSigner, errKeyRotated)
	}
	if err != nil {
		err = fmt.Errorf("%w: %s: %w", errSigner, s.id, err)
	}
	if s.slot == &i.signing {
		i.health.signer.report(i.log, "the signer", err)
		i.health.signedAt.Store(time.Now().UnixMilli())
	}
	return sig, err
}
