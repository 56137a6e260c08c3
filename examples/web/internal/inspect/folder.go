package inspect

import (
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/proofkit/proofkit/run"
)

// gather returns the job's files, with all those of an unzipped run file as one.
func gather(given []File) (files []*file) {
	runs := map[string]*file{} // by directory
	for _, f := range given {
		if dir := path.Dir(f.Name); path.Base(f.Name) == run.ListName {
			runs[dir] = &file{File: File{Name: dir}, folder: newFolder()}
		}
	}
	if loose := runs["."]; loose != nil {
		loose.Name = run.ListName + " and its folders"
	}
	for i, f := range given {
		whole, inside := findRun(runs, f.Name)
		if whole == nil || !whole.folder.add(inside, f) {
			files = append(files, &file{File: f, indexes: []int{i}})
			continue
		}
		if len(whole.indexes) == 0 {
			files = append(files, whole)
		}
		whole.indexes = append(whole.indexes, i)
	}
	return files
}

// findRun returns the run file that a name is part of, or nil, and the name inside it.
func findRun(runs map[string]*file, name string) (*file, string) {
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if whole := runs[dir]; whole != nil {
			return whole, strings.TrimPrefix(name, dir+"/")
		}
	}
	// The content of a run file that was given without its folder may have keys beside it.
	if first, _, _ := strings.Cut(name, "/"); first == run.ListName || run.IsID(first) {
		return runs["."], name
	}
	return nil, ""
}

// A folder is a file system made of a browser's files.
type folder struct{ nodes map[string]*node }

func newFolder() *folder { return &folder{map[string]*node{".": {File: File{Name: "."}}}} }

// add puts a file in the folder, unless its name is taken. One with no content is a directory.
func (d *folder) add(name string, f File) bool {
	if d.nodes[name] != nil {
		return false
	}
	f.Name = name
	d.nodes[name] = &node{File: f}
	d.add(path.Dir(name), File{})
	parent := d.nodes[path.Dir(name)]
	parent.children = append(parent.children, fs.FileInfoToDirEntry(d.nodes[name]))
	return true
}

func (d *folder) Open(name string) (fs.File, error) {
	n := d.nodes[name]
	if n == nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return &openNode{io.NewSectionReader(n.Content, 0, n.Size()), n, n.children}, nil
}

// A node is a file or a directory, and its own [fs.FileInfo].
type node struct {
	File
	children []fs.DirEntry
}

func (n *node) Name() string       { return path.Base(n.File.Name) }
func (n *node) Size() int64        { return n.File.Size }
func (n *node) IsDir() bool        { return n.Content == nil }
func (n *node) ModTime() time.Time { return time.Time{} }
func (n *node) Sys() any           { return nil }

func (n *node) Mode() fs.FileMode {
	if n.IsDir() {
		return fs.ModeDir | 0o500
	}
	return 0o400
}

type openNode struct {
	io.Reader
	node     *node
	unlisted []fs.DirEntry
}

func (o *openNode) Stat() (fs.FileInfo, error) { return o.node, nil }
func (o *openNode) Close() error               { return nil }

func (o *openNode) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(o.unlisted) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(o.unlisted) {
		n = len(o.unlisted)
	}
	listed := append([]fs.DirEntry{}, o.unlisted[:n]...) // the caller may sort it
	o.unlisted = o.unlisted[n:]
	return listed, nil
}
