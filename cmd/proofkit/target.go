package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/privatefile"
	"github.com/proofkit/proofkit/proof"
)

// errNoOutput leaves a file as it was when there is nothing to put in its place.
var errNoOutput = errors.New("nothing was written")

// replaceFile puts what write produces at path, whole. If write fails or produces
// nothing, whatever was there stays. The file is private, since a bundle may open secrets.
func replaceFile(path string, inputs []string, write func(io.Writer) (wrote bool, err error)) error {
	if err := checkExpendable(path, inputs); err != nil {
		return err
	}
	err := privatefile.Save(path, privatefile.Options{Follow: true}, func(w io.Writer) error {
		wrote, err := write(w)
		if err == nil && !wrote {
			return errNoOutput
		}
		return err
	})
	if errors.Is(err, errNoOutput) {
		return nil
	}
	return err
}

// checkExpendable refuses to replace an input, or a file with secrets that nothing else may hold.
func checkExpendable(target string, inputs []string) error {
	if info, err := os.Stat(target); err != nil || !info.Mode().IsRegular() {
		return nil // there is no file to lose
	}
	if err := cli.CheckNotInput(target, inputs); err != nil {
		return fmt.Errorf("-o: %w", err)
	}
	for in := range proofkit.ReadPath(target) {
		if p, err := proof.Parse(in.Document); err == nil && p.HasSecrets() {
			return fmt.Errorf("-o: %s holds an owner's view, whose secrets would be lost: "+
				"name another file, or remove it first", target)
		}
	}
	return nil
}
