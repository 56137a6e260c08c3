package issue

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/x509"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/signature"
)

// maxRetiredKeys is how many retired keys in a row NextKey may return.
const maxRetiredKeys = 100

// keyProbe is what a key signs to show that it works. No proof's signature is over such a text.
const keyProbe = "proofkit key check"

// A key is a private key and its name in the history.
type key struct {
	signer crypto.Signer
	public crypto.PublicKey
	der    []byte // the public half
	id     string
	seq    int64 // its number in the history, once it is registered

	verifier *signature.Verifier // nil for a Rekor key
}

func signingKey(signer crypto.Signer) (*key, error) {
	if signer == nil {
		return nil, errors.New("no signing key: give KeyDir, or Key and RekorKey")
	}
	if private, ok := signer.(ed25519.PrivateKey); ok && len(private) != ed25519.PrivateKeySize {
		return nil, fmt.Errorf("the signing key has %d bytes, want %d", len(private), ed25519.PrivateKeySize)
	}
	public, err := signature.PublicKeyOf(signer)
	if err != nil {
		return nil, err
	}
	// A damaged key signs without complaint, and every proof would fail.
	probe := []byte(keyProbe)
	sig, err := signature.Sign(signer, probe)
	if err != nil {
		return nil, err
	}
	verifier, err := public.Verifier()
	if err != nil || !verifier.Verify(probe, sig) {
		return nil, errors.New("the signing key is damaged: its signatures do not verify under its public half")
	}
	k := &key{signer: signer, public: ed25519.PublicKey(public[:]), verifier: verifier, id: "key-" + public.Fingerprint()}
	k.der, err = x509.MarshalPKIXPublicKey(k.public)
	return k, err
}

func rekorKey(signer crypto.Signer) (*key, error) {
	if signer == nil {
		return nil, errors.New("no Rekor key")
	}
	if public, ok := signer.Public().(*ecdsa.PublicKey); !ok || public.Curve != elliptic.P256() {
		return nil, errors.New("the Rekor key is not an ECDSA P-256 key")
	}
	der, err := x509.MarshalPKIXPublicKey(signer.Public())
	return &key{signer: signer, public: signer.Public(), der: der, id: "rekor-" + digest.Sum(der).String()[:16]}, err
}

// A keySlot holds the key that an issuer uses now for one purpose.
type keySlot struct {
	current   atomic.Pointer[key]
	check     func(crypto.Signer) (*key, error)
	replacing *semaphore.Weighted // a mutex that respects a context
}

func (s *keySlot) load(check func(crypto.Signer) (*key, error), signer crypto.Signer) error {
	k, err := check(signer)
	s.check = check
	s.replacing = semaphore.NewWeighted(1)
	s.current.Store(k)
	return err
}

// followRetirements replaces the keys that were stopped, so that the history
// shows the next ones before they are needed.
func (i *Issuer) followRetirements(ctx context.Context) (errs error) {
	for _, slot := range []*keySlot{&i.signing, &i.logging} {
		current := slot.current.Load()
		_, err := read(ctx, i.Store, func(q queries) (any, error) { return nil, q.checkKey(current.id) })
		if errors.Is(err, ErrKeyRetired) {
			err = i.replace(ctx, slot, current)
		}
		errs = errors.Join(errs, err)
	}
	return errs
}

// replace puts the next key in the slot of a stopped one, unless another caller has.
func (i *Issuer) replace(ctx context.Context, slot *keySlot, stopped *key) error {
	if err := slot.replacing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer slot.replacing.Release(1)
	if slot.current.Load() != stopped {
		return nil
	}
	retired := fmt.Errorf("%s: %w", stopped.id, ErrKeyRetired)
	if i.opts.NextKey == nil {
		return retired
	}
	for range maxRetiredKeys {
		last := slot.current.Load()
		signer, err := i.opts.NextKey(ctx, last.signer)
		var next *key
		if err == nil {
			next, err = slot.check(signer)
		}
		if err != nil {
			return fmt.Errorf("%w, and there is no next one: %w", retired, err)
		}
		if next.id == last.id {
			break
		}
		err = i.write(ctx, func(q queries) error {
			if err := q.registerKey(next, i.keyDirID); err != nil {
				return err
			}
			return q.checkKey(next.id)
		})
		if errors.Is(err, ErrKeyRetired) {
			slot.current.Store(next)
			continue
		}
		if err == nil {
			err = i.updateTrustFile(ctx) // before the key signs, so that the file verifies every proof
		}
		if err != nil {
			return fmt.Errorf("adding a key to the history: %w", err)
		}
		slot.current.Store(next)
		i.log.InfoContext(ctx, "moved to a new key", "retired", stopped.id, "kid", next.id)
		return nil
	}
	return fmt.Errorf("%w, and so is the next one", retired)
}
