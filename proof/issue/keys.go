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
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/signature"
)

// maxRetiredKeys is how many retired keys in a row NextKey may return.
const maxRetiredKeys = 100

// A key is a private key and its name in the history.
type key struct {
	signer crypto.Signer
	id     string
	der    []byte // the public half
}

func signingKey(signer crypto.Signer) (*key, error) {
	if private, ok := signer.(ed25519.PrivateKey); ok && len(private) != ed25519.PrivateKeySize {
		return nil, fmt.Errorf("the signing key has %d bytes, want %d", len(private), ed25519.PrivateKeySize)
	}
	public, err := signature.PublicKeyOf(signer)
	if err != nil {
		return nil, err
	}
	// A damaged key signs without complaint, and every proof would fail.
	probe := []byte("proofkit key check")
	sig, err := signature.Sign(signer, probe)
	if err != nil {
		return nil, err
	}
	if verifier, err := public.Verifier(); err != nil || !verifier.Verify(probe, sig) {
		return nil, errors.New("the signing key is damaged: its signatures do not verify under its public half")
	}
	der, err := x509.MarshalPKIXPublicKey(signer.Public())
	return &key{signer, "key-" + public.Fingerprint(), der}, err
}

func rekorKey(signer crypto.Signer) (*key, error) {
	if signer == nil {
		return nil, errors.New("no Rekor key")
	}
	if public, ok := signer.Public().(*ecdsa.PublicKey); !ok || public.Curve != elliptic.P256() {
		return nil, errors.New("the Rekor key is not an ECDSA P-256 key")
	}
	der, err := x509.MarshalPKIXPublicKey(signer.Public())
	return &key{signer, "rekor-" + digest.Sum(der).String()[:16], der}, err
}

// A keySlot holds the key that an issuer uses now for one purpose.
type keySlot struct {
	current   atomic.Pointer[key]
	check     func(crypto.Signer) (*key, error)
	replacing chan struct{} // a lock that a context can give up on
}

func (s *keySlot) load(check func(crypto.Signer) (*key, error), signer crypto.Signer) error {
	k, err := check(signer)
	s.check, s.replacing = check, make(chan struct{}, 1)
	s.current.Store(k)
	return err
}

// register adds k to the history, unless it is there. It comes before k signs
// anything, so no witness can be earlier than the key's window.
func (k *key) register(tx *sqlstore.Tx) error {
	_, err := tx.Exec(`INSERT INTO issuer_keys (kid, public_der, valid_from) VALUES ($1, $2, $3) ON CONFLICT (kid) DO NOTHING`,
		k.id, k.der, time.Now().UnixMilli())
	return err
}

func maySign(tx *sqlstore.Tx, keyID string) (usable bool, err error) {
	err = tx.Row(`SELECT stopped_at IS NULL FROM issuer_keys WHERE kid = $1`, keyID).Scan(&usable)
	return usable, err
}

// enroll registers the keys, and takes over every job: their holder may be this
// issuer's last run, and one that is alive takes them back when the hold ends.
func (i *Issuer) enroll(ctx context.Context) error {
	err := i.db.Write(ctx, func(tx *sqlstore.Tx) error {
		if err := i.signing.current.Load().register(tx); err != nil {
			return err
		}
		if err := i.logging.current.Load().register(tx); err != nil {
			return err
		}
		_, err := tx.Exec(`UPDATE issuer_jobs SET holder = $1`, i.replica)
		return err
	})
	if err != nil {
		return fmt.Errorf("adding the keys to the history: %w", err)
	}
	return i.followRetirements(ctx)
}

// followRetirements replaces the keys that were stopped, so that the history
// shows the next ones before they are needed.
func (i *Issuer) followRetirements(ctx context.Context) error {
	var faults []error
	for _, slot := range []*keySlot{&i.signing, &i.logging} {
		k, usable := slot.current.Load(), false
		err := i.db.Read(ctx, func(tx *sqlstore.Tx) (err error) {
			usable, err = maySign(tx, k.id)
			return err
		})
		if err == nil && !usable {
			err = i.replace(ctx, slot, k)
		}
		faults = append(faults, err)
	}
	return errors.Join(faults...)
}

// replace moves a slot on from a stopped key, unless another caller has.
func (i *Issuer) replace(ctx context.Context, slot *keySlot, stopped *key) error {
	select {
	case slot.replacing <- struct{}{}:
		defer func() { <-slot.replacing }()
	case <-ctx.Done():
		return ctx.Err()
	}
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
		var usable bool
		if err := i.db.Write(ctx, func(tx *sqlstore.Tx) (err error) {
			if err = next.register(tx); err == nil {
				usable, err = maySign(tx, next.id)
			}
			return err
		}); err != nil {
			return fmt.Errorf("adding a key to the history: %w", err)
		}
		slot.current.Store(next)
		if usable {
			i.log.InfoContext(ctx, "moved to a new key", "retired", stopped.id, "kid", next.id)
			return nil
		}
	}
	return fmt.Errorf("%w, and so is the next one", retired)
}
