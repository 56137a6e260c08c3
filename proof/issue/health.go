package issue

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/proofkit/proofkit/internal/flight"
	"github.com/proofkit/proofkit/signature"
)

const (
	// healthTimeout bounds [Issuer.Health].
	healthTimeout = 1500 * time.Millisecond
	// signTimeout bounds one signature of a signer that is not local.
	signTimeout = 10 * time.Second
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
		if _, err := signature.Sign(i.watched(i.signing.current.Load()), []byte(keyProbe)); err != nil {
			return err
		}
	}
	return i.signAndCommit(&entry{ctx: i.running, kind: healthProbe})
}

// A watchedSigner is the signing key as the issuer uses it: each signature updates its health.
type watchedSigner struct {
	*key
	issuer *Issuer
}

func (i *Issuer) watched(k *key) crypto.Signer { return watchedSigner{k, i} }

func (s watchedSigner) Public() crypto.PublicKey { return s.public }

func (s watchedSigner) Sign(random io.Reader, message []byte, opts crypto.SignerOpts) (sig []byte, err error) {
	if local, ok := s.signer.(ed25519.PrivateKey); ok {
		sig, err = local.Sign(random, message, opts)
	} else {
		sig, err = s.signRemotely(random, message, opts)
	}
	if err != nil {
		err = fmt.Errorf("%w: %w", errSigner, err)
	}
	s.issuer.health.signer.report(s.issuer.log, "the signer", err)
	s.issuer.health.signedAt.Store(time.Now().UnixMilli())
	return sig, err
}

// signRemotely guards against a KMS that hangs, or that has rotated the key behind its name.
func (s watchedSigner) signRemotely(random io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	var sig []byte
	done := make(chan error, 1)
	go func() {
		var err error
		sig, err = s.signer.Sign(random, message, opts)
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil && (len(sig) != ed25519.SignatureSize || !s.verifier.Verify(message, signature.Signature(sig))) {
			err = fmt.Errorf("its signature does not verify under %s", s.id)
		}
		return sig, err
	case <-time.After(signTimeout):
		return nil, fmt.Errorf("it has not answered in %v", signTimeout)
	}
}
