package proofhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/proofkit/proofkit/proof"
)

// KeepIn returns a [KeepFunc] that saves the bodies of each proof in dir, as
// ID.request and ID.response. It creates dir if need be. Only their owner can
// read the files, and each is whole and on disk once it has its name.
func KeepIn(dir string) (KeepFunc, error) {
	if err := prepare(dir); err != nil {
		return nil, fmt.Errorf("bodies cannot be kept: %w", err)
	}
	return func(_ context.Context, p *proof.Proof, request, response io.Reader) error {
		if err := errors.Join(save(dir, p.ID()+".request", request), save(dir, p.ID()+".response", response)); err != nil {
			return err
		}
		return syncDir(dir)
	}, nil
}

// prepare finds out that dir is unusable before a call has been paid for.
func prepare(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	probe, err := os.CreateTemp(dir, partial)
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// partial begins the name of a file that is still being written.
const partial = ".partial-"

func save(dir, name string, body io.Reader) error {
	file, err := os.CreateTemp(dir, partial)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, body)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), filepath.Join(dir, name))
	}
	if err != nil {
		os.Remove(file.Name())
	}
	return err
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" { // which cannot sync a directory
		return nil
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
