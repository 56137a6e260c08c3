package run_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/runtest"
	"github.com/proofkit/proofkit/run"
)

// zipWith packs files below a folder, and then empty entries with the given headers.
func zipWith(files runtest.Files, folder string, more ...*zip.FileHeader) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		prooftest.Must(prooftest.Must(w.CreateHeader(&zip.FileHeader{Name: folder + name})).Write(files[name]))
	}
	for _, header := range more {
		prooftest.Must(w.CreateHeader(header))
	}
	return prooftest.Must(&out, w.Close()).Bytes()
}

func TestEntryNames(t *testing.T) {
	issuer := newIssuer()
	r := issuer.Run("", 1)
	files := runtest.FilesOf(r)
	const stray = "malformed invalid_run_file | no part of a run file"
	const notPlain = "malformed invalid_run_file | not a plain path"
	for _, c := range []struct {
		folder, name string
		mode         fs.FileMode
		want         string
	}{
		{"", "empty/", fs.ModeDir, allPass},
		{"", run.NewID() + "/", fs.ModeDir, allPass},
		{"./", "./", fs.ModeDir, allPass},
		{"Zürich/", "__MACOSX/Zürich/anything", 0, allPass},
		{"Z\x81rich/", "Thumbs.db", 0, allPass},
		{r.ID + "/", r.ID + "/" + r.ID + "/desktop.ini", 0, allPass},
		{"", r.ID + "/._1.request", 0, allPass},

		{"a/b/", "a/", fs.ModeDir, "malformed | one folder around the whole"},
		{"a/", "b/" + r.Body(1, "request"), 0, "malformed | not in the same folder"},
		{"a/", runtest.List, 0, "malformed | not in the same folder"},
		{"", runtest.List, 0, "malformed | two entries"},
		{"", "./" + r.StepsName(), 0, "malformed | two entries"},
		{"", r.Body(1, "request"), 0, "malformed | two entries"},
		{"", r.ID + "/1.REQUEST", 0, stray},
		{"", strings.Repeat("A", 32) + "/steps.jsonl", 0, stray},
		{"", "Proofkit-Runs.jsonl", 0, stray},
		{"", r.ID + "/01.request", 0, stray},
		{"", r.ID + "/+1.request", 0, stray},
		{"", r.ID + "/0.request", 0, stray},
		{"", r.ID + "/99999999999999999999.request", 0, stray},
		{"", "._folder/summary.txt", 0, stray},
		{"", "a\x1b[2J\n", 0, stray},
		{"", "__MACOSX/../" + r.Body(1, "request"), 0, notPlain},
		{"", "../", fs.ModeDir, notPlain},
		{"", "/" + runtest.List, 0, notPlain},
		{"", r.Body(1, "request") + "\x00/.DS_Store", 0, notPlain},
		{"", `._\..\` + r.ID + `\1.request`, 0, "malformed | backslash"},
		{"", ".DS_Store", fs.ModeSymlink, "malformed | it is a link"},
		{"", r.Body(2, "request"), fs.ModeNamedPipe, "malformed | not a regular file"},
	} {
		header := &zip.FileHeader{Name: c.name}
		header.SetMode(c.mode | 0o600)
		data := zipWith(files, c.folder, header)
		sources := []*run.File{zipped(data)}
		if c.folder != "./" && !strings.Contains(c.folder, "\x81") { // archive/zip cannot open those
			archive, _ := zip.NewReader(bytes.NewReader(data), int64(len(data))) // it may warn of the name
			sources = append(sources, run.FromFS(archive))
		}
		for _, file := range sources {
			if err := prooftest.Mismatch(run.Verify(t.Context(), file, optionsOf(issuer)), c.want); err != nil {
				t.Errorf("%q beside %q: %v", c.name, c.folder, err)
			}
		}
	}
}

func TestLinkInDirectory(t *testing.T) {
	issuer := newIssuer()
	r := issuer.Run("", 1)
	dir := t.TempDir()
	prooftest.Must(0, os.CopyFS(dir, runtest.FilesOf(r).FS()))
	if err := prooftest.Mismatch(run.Verify(t.Context(), run.FromPath(dir), optionsOf(issuer)), allPass); err != nil {
		t.Error(err)
	}
	body, moved := filepath.Join(dir, r.Body(1, "request")), filepath.Join(t.TempDir(), "body")
	prooftest.Must(0, os.Rename(body, moved))
	if err := os.Symlink(moved, body); err != nil {
		t.Skip("needs symbolic links:", err)
	}
	report := run.Verify(t.Context(), run.FromPath(dir), optionsOf(issuer))
	if err := prooftest.Mismatch(report, "malformed | link"); err != nil {
		t.Error(err)
	}
}

func TestDamagedBodyIsNotCalledFalse(t *testing.T) {
	issuer := newIssuer()
	data := bytes.Replace(zipWith(runtest.FilesOf(issuer.Run("", 1)), ""), []byte(`"question"`), []byte(`"qUestion"`), 1)
	report := run.Verify(t.Context(), zipped(data), optionsOf(issuer))
	const want = `malformed invalid_zip | 1.request": its content does not match its CRC-32`
	if err := prooftest.Mismatch(report, want); err != nil {
		t.Error(err)
	}
}

func TestBombs(t *testing.T) {
	issuer := newIssuer()
	r := issuer.Run("", 1)
	withSteps := func(content []byte) *run.File {
		files := runtest.FilesOf(r)
		files[r.StepsName()] = content
		return zipped(zipWith(files, ""))
	}
	var huge bytes.Buffer
	w := zip.NewWriter(&huge)
	prooftest.Must(w.CreateRaw(&zip.FileHeader{Name: runtest.List, Method: zip.Deflate, UncompressedSize64: 1 << 30}))
	prooftest.Must(0, w.Close())
	for _, c := range []struct {
		file *run.File
		want string
	}{
		{withSteps(bytes.Repeat([]byte("x"), 33<<20)), "limit of 1 MiB"},
		{withSteps(bytes.Repeat([]byte("\n"), 33<<20)), "white space"},
		{zipped(huge.Bytes()), "256 times"},
		{run.FromFS(prooftest.Must(zip.NewReader(bytes.NewReader(huge.Bytes()), int64(huge.Len())))), "256 times"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		report := run.Verify(t.Context(), c.file, optionsOf(issuer))
		runtime.ReadMemStats(&after)
		if err := prooftest.Mismatch(report, "malformed too_large | "+c.want); err != nil {
			t.Error(err)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 32<<20 {
			t.Errorf("%s: allocated %d bytes", c.want, allocated)
		}
	}
}

// FuzzVerify edits a ZIP file, and its list of steps before it is zipped, which the CRC-32 would otherwise protect.
func FuzzVerify(f *testing.F) {
	issuer := newIssuer()
	r := issuer.Run("", 1)
	opts := optionsOf(issuer)
	f.Add(runtest.FilesOf(r).ZIP())
	f.Add(zipWith(runtest.FilesOf(r), "run/"))
	f.Add(runtest.FilesOf(r)[r.StepsName()])
	f.Add(runtest.Withheld(r.Steps[0].Proof).JSON())
	f.Fuzz(func(t *testing.T, data []byte) {
		files := runtest.FilesOf(r)
		files[r.StepsName()] = data
		for _, file := range []*run.File{zipped(data), run.FromFS(files.FS())} {
			report := run.Verify(t.Context(), file, opts)
			if err := prooftest.Mismatch(report, ""); err != nil {
				t.Fatal(err)
			}
			if report.Verdict == check.VerdictVerified && (report.Runs[0].Steps != 1 || report.BodiesCompared != 2) {
				t.Fatalf("another run is verified: %+v", report)
			}
		}
	})
}
