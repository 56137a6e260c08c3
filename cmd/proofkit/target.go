package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/proofkit/proofkit"
)

// checkExpendable keeps a bundle, which has no secrets, from replacing a file that has them.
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
	// An input that comes through a pipe cannot be told by its name.
	for in := range proofkit.ReadPath(target) {
		if bytes.Contains(in.Document, []byte(`commitment_nonces"`)) || bytes.Contains(in.Document, []byte(`"parties"`)) {
			return fmt.Errorf("-o: %s holds an owner's view, whose secrets would be lost: name another file, or remove it first", target)
		}
	}
	return nil
}

// reaches reports whether reading an input would read file, under any name.
func reaches(input string, file os.FileInfo) (found bool) {
	info, err := os.Stat(input)
	if input == "-" {
		info, err = os.Stdin.Stat()
	}
	if err != nil || !info.IsDir() {
		return err == nil && os.SameFile(info, file)
	}
	_ = filepath.WalkDir(input+string(filepath.Separator), func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasPrefix(strings.ToLower(filepath.Ext(path)), ".json") {
			info, err := os.Stat(path)
			found = found || err == nil && os.SameFile(info, file)
		}
		return nil // what cannot be listed is not read either
	})
	return found
}

// replaceFile puts what write produces at path, whole. If write fails or
// produces nothing, whatever was there stays. The file is private, since a
// bundle may open secrets.
func replaceFile(path string, write func(io.Writer) error) error {
	info, err := os.Stat(path)
	if stdout, _ := os.Stdout.Stat(); err == nil && os.SameFile(info, stdout) {
		return write(os.Stdout)
	}
	if err == nil && !info.Mode().IsRegular() { // a pipe or a device
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(write(file), file.Close())
	}
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		path = linked
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".proofkit-*.tmp")
	if err != nil {
		return fmt.Errorf("-o: cannot write in %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	err = cmp.Or(write(draft), draft.Sync())
	size, seekErr := draft.Seek(0, io.SeekEnd)
	if err := cmp.Or(err, seekErr, draft.Close()); err != nil || size == 0 {
		return err
	}
	return os.Rename(draft.Name(), path)
}
