package cli

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/filehash"
	"github.com/proofkit/proofkit/internal/report"
)

// A FileLog records the hash of each file that a command reads, for its report.
// A nil one reads the same and records nothing. It is safe for concurrent use.
type FileLog struct {
	mu      sync.Mutex
	files   []report.File
	seen    map[report.File]bool
	streams []watchedStream
}

type watchedStream struct {
	*filehash.Stream
	file report.File
}

// Add records a file, unless it has been recorded with the same hash.
func (l *FileLog) Add(file report.File) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seen == nil {
		l.seen = map[report.File]bool{}
	}
	if !l.seen[file] {
		l.seen[file] = true
		l.files = append(l.files, file)
	}
}

// ReadFile is like the function [ReadFile].
func (l *FileLog) ReadFile(role report.Role, path string) ([]byte, error) {
	data, err := ReadFile(path)
	if err == nil {
		l.Add(report.File{Role: role, Name: path, SHA256: digest.Sum(data)})
	}
	return data, err
}

// Watch returns a reader of r, which is unread and must stay open until the report is written.
// It returns nil for nil.
func (l *FileLog) Watch(role report.Role, name string, r io.Reader) io.Reader {
	if l == nil || r == nil {
		return r
	}
	// A file stays readable at any offset, or a large run file as a transcript would get another verdict.
	if pinned := pin(r); pinned != nil {
		l.Add(report.File{Role: role, Name: name, SHA256: pinned.Sum})
		return io.NewSectionReader(pinned, 0, pinned.Size)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	stream := filehash.NewStream(r)
	l.streams = append(l.streams, watchedStream{stream, report.File{Role: role, Name: name}})
	return stream
}

// pin returns nil unless r is a regular file that can be read. Whoever reads any other meets its error.
func pin(r io.Reader) *filehash.File {
	file, ok := r.(*os.File)
	if !ok {
		return nil
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	pinned, _ := filehash.PinFile(file.Name())
	return pinned
}

// DirFS is like [os.DirFS], for files that are opened by name.
func (l *FileLog) DirFS(role report.Role, dir string) fs.FS {
	if l == nil {
		return os.DirFS(dir)
	}
	return filehash.Watch(os.DirFS(dir), func(name string, sum digest.Hash, whole bool) {
		l.Add(report.File{Role: role, Name: filepath.Join(dir, name), SHA256: sum, Partial: !whole})
	})
}

// finish returns every file, once nothing more is read.
func (l *FileLog) finish() []report.File {
	for _, s := range l.streams {
		sum, whole := s.Finish()
		s.file.SHA256 = sum
		s.file.Partial = !whole
		l.Add(s.file)
	}
	return l.files
}
