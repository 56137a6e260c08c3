package kms

import (
	"bytes"
	"context"
	"crypto"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	sigstore "github.com/sigstore/sigstore/pkg/signature"
	sigstorekms "github.com/sigstore/sigstore/pkg/signature/kms"
	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin"
	"github.com/sigstore/sigstore/pkg/signature/options"
	"golang.org/x/sync/semaphore"

	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/internal/remotekey"
)

// maxRequests bounds the signatures in progress, since with a plug-in each is a process.
const maxRequests = 32

// A Signer is the version of a key in a KMS that was current when it was opened.
// Its public key never changes. Each signature gets 10 seconds, and is verified
// before it is returned. A Signer is safe for concurrent use.
//
// If the provider says which version signed, as Vault's does when it is linked in,
// that version is pinned, and signs on after a rotation. Otherwise, as with every
// plug-in, Sign fails after a rotation. An issuer then moves to [Signer.Latest] by itself.
type Signer struct {
	reference string
	kind      keyfile.Kind
	provider  sigstorekms.SignerVerifier
	public    crypto.PublicKey
	version   string // empty unless it is pinned
	requests  *semaphore.Weighted
}

func connect(ctx context.Context, reference string, kind keyfile.Kind) (crypto.Signer, error) {
	s := &Signer{reference: reference, kind: kind, requests: semaphore.NewWeighted(maxRequests)}
	err := s.load(ctx)
	if _, missing := errors.AsType[*sigstorekms.ProviderNotFoundError](err); missing {
		scheme, _, _ := strings.Cut(reference, "://")
		err = fmt.Errorf("its plug-in, the program %s%s, is not on PATH", cliplugin.PluginBinaryPrefix, scheme)
	}
	if err != nil {
		return nil, fmt.Errorf("the KMS key %s cannot be used: %w", reference, err)
	}
	return s, nil
}

// load gets the public key, and makes a trial signature to learn its version.
func (s *Signer) load(ctx context.Context) (err error) {
	s.provider, err = remotekey.Do(ctx, func(ctx context.Context) (sigstorekms.SignerVerifier, error) {
		// A provider keeps this context, and a plug-in gets its deadline with every later request.
		return sigstorekms.Get(context.WithoutCancel(ctx), s.reference, s.hash())
	})
	if err != nil {
		return err
	}
	s.public, err = remotekey.Do(ctx, func(ctx context.Context) (crypto.PublicKey, error) {
		return s.provider.PublicKey(options.WithContext(ctx))
	})
	if err != nil {
		return err
	}
	if keyfile.KindOf(s.public) != s.kind {
		return fmt.Errorf("it is not an %s key", s.kind)
	}
	trial := sha256.Sum256([]byte("proofkit key check"))
	var used string
	if _, err := s.sign(ctx, trial[:], options.ReturnKeyVersionUsed(&used)); err != nil {
		return err
	}
	// Vault reports a version as vault:v3:, and takes it as 3.
	if match := regexp.MustCompile(`^vault:v(\d+):$`).FindStringSubmatch(used); match != nil {
		s.version = match[1]
	}
	return nil
}

func (s *Signer) hash() crypto.Hash {
	if s.kind == keyfile.P256 {
		return crypto.SHA256
	}
	return 0
}

// Public returns the public key.
func (s *Signer) Public() crypto.PublicKey { return s.public }

// Sign signs a whole message with an Ed25519 key, and a SHA-256 digest with a P-256 key.
func (s *Signer) Sign(_ io.Reader, data []byte, opts crypto.SignerOpts) ([]byte, error) {
	if opts != nil && opts.HashFunc() != s.hash() {
		return nil, fmt.Errorf("the KMS key %s does not sign with the hash %v", s.reference, opts.HashFunc())
	}
	sig, err := s.sign(context.Background(), data)
	if err != nil {
		return nil, fmt.Errorf("the KMS key %s: %w", s.reference, err)
	}
	return sig, nil
}

func (s *Signer) sign(ctx context.Context, data []byte, opts ...sigstore.SignOption) ([]byte, error) {
	// Ed25519 data must go as the message. Given it as a digest, a usual plug-in signs the empty string.
	message := data
	if s.kind == keyfile.P256 {
		message = nil
		opts = append(opts, options.WithDigest(data), options.WithCryptoSignerOpts(crypto.SHA256))
	}
	if s.version != "" {
		opts = append(opts, options.WithKeyVersion(s.version))
	}
	return remotekey.Sign(ctx, s.public, data, func(ctx context.Context) ([]byte, error) {
		if err := s.requests.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		// The context ends with the request, so a provider that hangs does not keep its place.
		context.AfterFunc(ctx, func() { s.requests.Release(1) })
		return s.provider.SignMessage(bytes.NewReader(message), append(opts, options.WithContext(ctx))...)
	})
}

// Latest opens the reference again, and so returns the version that is current now. It leaves s as it is.
func (s *Signer) Latest(ctx context.Context) (crypto.Signer, error) {
	return connect(ctx, s.reference, s.kind)
}
