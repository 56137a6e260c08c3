package proofhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/proofkit/proofkit/internal/privatefile"
	"github.com/proofkit/proofkit/proof"
)

// A KeepFunc receives a proof that is on disk, in its owner's view, and the two
// bodies that verify against it: decompressed, and with whatever was drained.
// The readers are good until it returns. It is called concurrently, and the end
// of the response waits for it; its error reaches the caller in a [*StoreError].
type KeepFunc func(ctx context.Context, p *proof.Proof, request, response io.Reader) error

// KeepIn returns a [KeepFunc] that saves the bodies of each proof in dir, as
// ID.request and ID.response. It creates dir if need be. Only their owner can
// read the files, and each is whole and on disk once it has its name.
func KeepIn(dir string) (KeepFunc, error) {
	if err := prepare(dir); err != nil {
		return nil, fmt.Errorf("bodies cannot be kept: %w", err)
	}
	return func(_ context.Context, p *proof.Proof, request, response io.Reader) error {
		path := filepath.Join(dir, p.ID())
		return errors.Join(privatefile.Write(path+".request", request), privatefile.Write(path+".response", response))
	}, nil
}

// prepare finds out that dir is unusable before a call has been paid for.
func prepare(dir string) error {
	if err := privatefile.MakeDir(dir); err != nil {
		return err
	}
	probe, err := os.CreateTemp(dir, privatefile.Partial)
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}
