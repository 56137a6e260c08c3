// Package remotekey guards the use of a private key that is kept elsewhere, as in a KMS.
// Such a signer may hang, and the key behind its name may be rotated at any time.
package remotekey

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"time"
)

// Timeout bounds each request.
const Timeout = 10 * time.Second

// ErrWrongKey says that a signature was not made by the key that the signer had at the start.
var ErrWrongKey = errors.New("its signature does not verify under its public key, which may have been rotated")

// Do returns the result of request, or an error once ctx ends or [Timeout] has
// passed, even if request ignores its context.
func Do[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, fmt.Errorf("it has not answered in %v", Timeout))
	defer cancel()
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			// Sigstore's client panics if a plug-in's answer has neither a result nor an error.
			if cause := recover(); cause != nil {
				err = fmt.Errorf("its answer cannot be used: %v", cause)
			}
			done <- err
		}()
		result, err = request(ctx)
	}()
	select {
	case err := <-done:
		if err == nil {
			return result, nil
		}
		if ctx.Err() == nil {
			return none, err
		}
	case <-ctx.Done():
	}
	return none, context.Cause(ctx)
}

// Sign is [Do] for a signature, which must verify under public. As for a
// [crypto.Signer], data is the message for Ed25519, and its digest for ECDSA.
func Sign(
	ctx context.Context, public crypto.PublicKey, data []byte, request func(context.Context) ([]byte, error),
) ([]byte, error) {
	sig, err := Do(ctx, request)
	if err != nil {
		return nil, err
	}
	var valid bool
	switch public := public.(type) {
	case ed25519.PublicKey:
		valid = ed25519.Verify(public, data, sig)
	case *ecdsa.PublicKey:
		valid = ecdsa.VerifyASN1(public, data, sig)
	}
	if !valid {
		return nil, ErrWrongKey
	}
	return sig, nil
}

// Guard returns a signer whose public key is the one that signer has now, and
// that signs through [Sign] until ctx ends. A key in memory, or nil, is returned as it is.
func Guard(ctx context.Context, signer crypto.Signer) (crypto.Signer, error) {
	switch signer.(type) {
	case nil, ed25519.PrivateKey, *ecdsa.PrivateKey:
		return signer, nil
	}
	public, err := Do(ctx, func(context.Context) (crypto.PublicKey, error) { return signer.Public(), nil })
	if err != nil {
		return nil, fmt.Errorf("asking the signer for its public key: %w", err)
	}
	return &guarded{ctx, signer, public}, nil
}

type guarded struct {
	ctx    context.Context // a crypto.Signer takes none
	signer crypto.Signer
	public crypto.PublicKey
}

func (g *guarded) Public() crypto.PublicKey { return g.public }

func (g *guarded) Sign(random io.Reader, data []byte, opts crypto.SignerOpts) ([]byte, error) {
	return Sign(g.ctx, g.public, data, func(context.Context) ([]byte, error) { return g.signer.Sign(random, data, opts) })
}
