package issue

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/internal/remotekey"
	"github.com/proofkit/proofkit/signature"
)

// maxRetiredKeys is how many retired keys in a row NextKey may return.
const maxRetiredKeys = 100

// keyProbe is what a key signs to show that it works. No proof's signature is over such a text.
const keyProbe = "proofkit key check"

// errKeyRotated says that the issuer has moved to another key, with which the caller
// should sign again. It matches [ErrKeyRetired], which asks the same of a caller.
var errKeyRotated = fmt.Errorf("%w, or was rotated", ErrKeyRetired)

// A rotatingSigner is one version of a key, as a kms.Signer is.
type rotatingSigner interface {
	Latest(context.Context) (crypto.Signer, error)
}

// A key is a private key and its name in the history.
type key struct {
	slot    *keySlot
	signer  crypto.Signer // as it was given
	guarded crypto.Signer // the one to sign with
	der     []byte        // the public half
	id      string
	seq     int64       // its number in the history, once it is registered
	failing atomic.Bool // its last signature failed
}

// A keySlot holds the key that an issuer uses now for one purpose.
type keySlot struct {
	current atomic.Pointer[key]
	// check tries a signer, and returns its id.
	check func(crypto.Signer) (id string, err error)
	// next, if not nil, returns the key that follows a retired one.
	next      func(ctx context.Context, retired crypto.Signer) (crypto.Signer, error)
	dirID     string              // names the KeyDir in the history; empty if the keys are not from there
	replacing *semaphore.Weighted // a mutex that respects a context
}

func checkSigningKey(signer crypto.Signer) (id string, err error) {
	if signer == nil {
		return "", errors.New("no signing key: give KeyDir, or Key and RekorKey")
	}
	if private, ok := signer.(ed25519.PrivateKey); ok && len(private) != ed25519.PrivateKeySize {
		return "", fmt.Errorf("the signing key has %d bytes, want %d", len(private), ed25519.PrivateKeySize)
	}
	public, err := signature.PublicKeyOf(signer)
	if err != nil {
		return "", err
	}
	// A damaged key signs without complaint, and every proof would fail.
	probe := []byte(keyProbe)
	sig, err := signature.Sign(signer, probe)
	if err != nil {
		return "", err
	}
	if verifier, err := public.Verifier(); err != nil || !verifier.Verify(probe, sig) {
		return "", errors.New("the signing key is damaged: its signatures do not verify under its public half")
	}
	return "key-" + public.Fingerprint(), nil
}

func checkRekorKey(signer crypto.Signer) (id string, err error) {
	if signer == nil {
		return "", errors.New("no Rekor key")
	}
	if keyfile.KindOf(signer.Public()) != keyfile.P256 {
		return "", errors.New("the Rekor key is not an ECDSA P-256 key")
	}
	probe := digest.Sum([]byte(keyProbe))
	if _, err := signer.Sign(rand.Reader, probe[:], crypto.SHA256); err != nil {
		return "", fmt.Errorf("signing with the Rekor key: %w", err)
	}
	return "rekor-" + keyHash(signer.Public()).String()[:16], nil
}

// newKey checks a signer for the slot.
func (s *keySlot) newKey(signer crypto.Signer) (k *key, err error) {
	k = &key{slot: s, signer: signer}
	k.guarded, err = remotekey.Guard(context.Background(), signer)
	if err != nil {
		return nil, err
	}
	k.id, err = s.check(k.guarded)
	if err != nil {
		return nil, err
	}
	k.der, err = x509.MarshalPKIXPublicKey(k.guarded.Public())
	return k, err
}

func (s *keySlot) load(check func(crypto.Signer) (string, error), signer crypto.Signer) error {
	s.check = check
	s.replacing = semaphore.NewWeighted(1)
	if _, ok := signer.(rotatingSigner); ok && s.next == nil {
		s.next = latest
	}
	k, err := s.newKey(signer)
	s.current.Store(k)
	return err
}

// latest returns the current version of a signer's key.
func latest(ctx context.Context, signer crypto.Signer) (crypto.Signer, error) {
	if rotating, ok := signer.(rotatingSigner); ok {
		return rotating.Latest(ctx)
	}
	return signer, nil
}

// loadKeys fills both slots from the options.
func (i *Issuer) loadKeys(ctx context.Context) error {
	i.signing.next = i.opts.NextKey
	i.logging.next = i.opts.NextKey
	if i.opts.KeyDir != "" {
		if err := i.loadKeyDir(ctx); err != nil {
			return err
		}
	}
	return cmp.Or(i.signing.load(checkSigningKey, i.opts.Key), i.logging.load(checkRekorKey, i.opts.RekorKey))
}

// followRetirements replaces the keys that were stopped, so that the history shows
// the next ones before they are needed, and those that fail because they were rotated.
func (i *Issuer) followRetirements(ctx context.Context) (errs error) {
	for _, slot := range []*keySlot{&i.signing, &i.logging} {
		current := slot.current.Load()
		_, err := read(ctx, i.Store, func(q queries) (any, error) { return nil, q.checkKey(current.id) })
		if errors.Is(err, ErrKeyRetired) {
			err = i.replace(ctx, slot, current)
		} else if err == nil && current.failing.Load() {
			err = i.followRotation(ctx, current) // a KMS may refuse a version that it has replaced
		}
		errs = errors.Join(errs, err)
	}
	return errs
}

// followRotation moves to the latest version of a key that has failed, if there is a later
// one. It does not retire the key, with which other replicas may still be signing.
func (i *Issuer) followRotation(ctx context.Context, failed *key) error {
	if _, ok := failed.signer.(rotatingSigner); !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, remotekey.Timeout)
	defer cancel()
	err := i.advance(ctx, failed, latest)
	if errors.Is(err, errSameKey) { // and it has just signed again
		failed.failing.Store(false)
		return nil
	}
	if err != nil {
		return fmt.Errorf("looking for a later version of %s: %w", failed.id, err)
	}
	return nil
}

// replace puts the next key in the slot of a stopped one, unless another caller has.
func (i *Issuer) replace(ctx context.Context, slot *keySlot, stopped *key) error {
	if slot.current.Load() != stopped {
		return nil
	}
	retired := fmt.Errorf("%s: %w", stopped.id, ErrKeyRetired)
	if slot.next == nil {
		return retired
	}
	if err := i.advance(ctx, stopped, slot.next); err != nil {
		return fmt.Errorf("%w, and there is no next one: %w", retired, err)
	}
	return nil
}

// errSameKey says that a source has no key but retired ones and the one in use.
var errSameKey = errors.New("rotate the key in its KMS, replace its file, or start with another")

// advance puts the first key from source that is not retired in the slot of old, unless another caller has.
func (i *Issuer) advance(
	ctx context.Context, old *key, source func(context.Context, crypto.Signer) (crypto.Signer, error),
) error {
	slot := old.slot
	if err := slot.replacing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer slot.replacing.Release(1)
	if slot.current.Load() != old {
		return nil
	}
	last := old
	for range maxRetiredKeys {
		signer, err := source(ctx, last.signer)
		if err != nil {
			return err
		}
		next, err := slot.newKey(signer)
		if err != nil {
			return err
		}
		if next.id == last.id {
			break
		}
		err = i.write(ctx, func(q queries) error {
			if err := i.addKeys(q, next); err != nil {
				return err
			}
			return q.checkKey(next.id)
		})
		if errors.Is(err, ErrKeyRetired) {
			last = next
			continue
		}
		if err == nil {
			err = i.updateTrustFile(ctx) // before the key signs, so that the file verifies every proof
		}
		if err != nil {
			return fmt.Errorf("adding a key to the history: %w", err)
		}
		slot.current.Store(next)
		i.log.InfoContext(ctx, "moved to a new key", "previous", old.id, "kid", next.id)
		return nil
	}
	return errSameKey
}
