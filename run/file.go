package run

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/internal/zipfile"
)

// A File says where a run file is. Nothing is read until it is verified, which
// may happen any number of times, and nothing is ever extracted.
type File struct {
	// read lists the entries in x, and sets how x opens them.
	read func(ctx context.Context, x *index) error
}

// FromZIP returns the run file that is a ZIP file of a size.
func FromZIP(r io.ReaderAt, size int64) *File {
	return &File{func(ctx context.Context, x *index) error { return x.readZIP(ctx, r, size) }}
}

// FromFS returns the run file that is a directory. It takes a [*zip.Reader] too,
// but only [FromZIP] can refuse a ZIP file that programs could read in two ways.
func FromFS(dir fs.FS) *File {
	return &File{func(ctx context.Context, x *index) error { return x.readFS(ctx, dir) }}
}

// FromPath returns the run file that is the ZIP file or the directory at a path.
func FromPath(path string) *File {
	return &File{func(ctx context.Context, x *index) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		x.closer = file
		info, err := file.Stat()
		switch {
		case err != nil:
			return err
		case info.IsDir():
			return x.readFS(ctx, os.DirFS(path))
		}
		return x.readZIP(ctx, file, info.Size())
	}}
}

// IsZIP reports whether a file is a ZIP file that is meant as a run file: one that
// has an entry [ListName]. One that is cut short counts if it starts with that entry.
func IsZIP(r io.ReaderAt, size int64) bool {
	head := make([]byte, 512)
	n, _ := r.ReadAt(head, 0) // what cannot be read is not known to be a run file
	if !zipfile.HasSignature(head[:n]) {
		return false
	}
	archive, err := zipfile.NewReader(r, size)
	if err != nil {
		return bytes.Contains(head[:n], []byte(ListName))
	}
	for name := range archive.Names {
		if path.Base(strings.ReplaceAll(name, `\`, "/")) == ListName {
			return true
		}
	}
	return false
}

func (x *index) readZIP(ctx context.Context, r io.ReaderAt, size int64) error {
	archive, err := zipfile.NewReader(r, size)
	if err != nil {
		return err
	}
	if archive.Len() > maxEntries {
		return errOverMaxEntries
	}
	x.open = func(_ string, e entry) (io.ReadCloser, error) { return archive.Open(e), nil }
	x.bodies = make([]bodyEntry, 0, archive.Len())
	for h, err := range archive.Entries() {
		if err == nil {
			err = x.add(ctx, h.Name, h.Type, h.Entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (x *index) readFS(ctx context.Context, dir fs.FS) error {
	x.open = func(name string, _ entry) (io.ReadCloser, error) { return dir.Open(x.around + name) }
	switch archive := dir.(type) {
	case *zip.ReadCloser:
		return x.readZIPFiles(ctx, archive.File)
	case *zip.Reader:
		return x.readZIPFiles(ctx, archive.File)
	}
	return x.readDir(ctx, dir, ".", 0)
}

// readZIPFiles takes the names as they are in the ZIP file, since its [fs.FS] cleans them.
func (x *index) readZIPFiles(ctx context.Context, files []*zip.File) error {
	var packed, unpacked uint64
	for _, f := range files {
		// The sizes are not checked yet, so keep their sums from overflowing.
		packed += min(f.CompressedSize64, 1<<32) + uint64(2*len(f.Name)) + 76 // and two headers
		unpacked += min(f.UncompressedSize64, 1<<41)
		if err := x.add(ctx, f.Name, f.Mode().Type(), entry{Size: int64(f.UncompressedSize64)}); err != nil {
			return err
		}
	}
	if unpacked > uint64(zipfile.MaxUnpacked(int64(min(packed, 1<<32)))) {
		return verdict.Malformedf(check.ReasonTooLarge,
			"the file unpacks to more than the limit of 64 MiB plus 256 times its size")
	}
	return nil
}

// readDir lists a directory in batches, since a run's folder may hold millions of files.
func (x *index) readDir(ctx context.Context, root fs.FS, name string, depth int) error {
	const maxDepth, batch = 16, 1024
	if depth > maxDepth {
		return invalidEntry(name, "it is too many folders deep")
	}
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	dir, ok := file.(fs.ReadDirFile)
	if !ok {
		return fmt.Errorf("%s cannot be listed", name)
	}
	for {
		children, listErr := dir.ReadDir(batch)
		for _, child := range children {
			info, err := child.Info()
			if err != nil {
				return err
			}
			childName := path.Join(name, child.Name())
			err = x.add(ctx, childName, child.Type(), entry{Size: info.Size()})
			if err == nil && child.IsDir() {
				err = x.readDir(ctx, root, childName, depth+1)
			}
			if err != nil {
				return err
			}
		}
		if errors.Is(listErr, io.EOF) {
			return nil
		}
		if listErr != nil {
			return listErr
		}
	}
}
