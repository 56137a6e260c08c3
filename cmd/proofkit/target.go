package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/internal/privatefile"
	"github.com/proofkit/proofkit/internal/walk"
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
	existing, err := os.Stat(target)
	if err != nil || !existing.Mode().IsRegular() {
		return nil // there is no file to lose
	}
	for _, input := range inputs {
		if reaches(input, existing) {
			return fmt.Errorf("-o: %s is one of the inputs, and would be lost", target)
		}
	}
	for in := range proofkit.ReadPath(target) {
		if p, err := proof.Parse(in.Document); err == nil && p.HasSecrets() {
			return fmt.Errorf("-o: %s holds an owner's view, whose secrets would be lost: "+
				"name another file, or remove it first", target)
		}
	}
	return nil
}

// reaches reports whether reading an input could read file, under any name.
func reaches(input string, file os.FileInfo) bool {
	isFile := func(info os.FileInfo, err error) bool { return err == nil && os.SameFile(info, file) }
	if input == "-" {
		return isFile(os.Stdin.Stat())
	}
	if info, err := os.Stat(input); err != nil || !info.IsDir() {
		return isFile(info, err)
	}
	for path, err := range walk.Files(input) {
		if err == nil && isFile(os.Stat(path)) {
			return true
		}
	}
	return false
}
