package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWriteReplacesOnlyItsOwnFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "site")
	index := func() string {
		text, err := os.ReadFile(filepath.Join(dir, "index.html"))
		must(t, err)
		return string(text)
	}
	for _, text := range []string{"first", "second"} {
		must(t, site{"index.html": []byte(text), verifierName: nil}.write(dir))
		if index() != text {
			t.Errorf("index.html holds %q, want %q", index(), text)
		}
	}
	must(t, os.Remove(filepath.Join(dir, verifierName)))
	if err := (site{"index.html": nil, verifierName: nil}).write(dir); err == nil || index() != "second" {
		t.Errorf("writing over another site: error %v, and its index holds %q", err, index())
	}
}
