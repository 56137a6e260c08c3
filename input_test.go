package proofkit_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	pt "github.com/proofkit/proofkit/internal/prooftest"
)

func TestKeptBodies(t *testing.T) {
	owner := world.Proof("3.1").With("proof_id", "prf_1")
	kept := func(request, response string) fstest.MapFS {
		files := fstest.MapFS{"prf_1.request": {Data: []byte(request)}, "other/x.response": {Data: []byte(pt.Response)}}
		if response != "" {
			files["prf_1.response"] = &fstest.MapFile{Data: []byte(response)}
		}
		return files
	}
	whole := kept(pt.Request, pt.Response)
	for name, test := range map[string]struct {
		document pt.Doc
		bodies   fstest.MapFS
		want     string
		compared int
	}{
		"both":                 {owner, whole, "verified exchange:pass", 2},
		"an edited one":        {owner, kept(pt.Request, `{}`), "failed body_mismatch", 2},
		"a missing one":        {owner, kept(pt.Request, ""), "incomplete body_missing | prf_1.response", 1},
		"edited and missing":   {owner, kept(`{}`, ""), "failed body_mismatch", 1},
		"a public view":        {pt.Public(owner), whole, "incomplete hash_unopened", 0},
		"an id that is a path": {owner.With("proof_id", "other/x"), whole, "incomplete body_missing | not the id", 0},
	} {
		t.Run(name, func(t *testing.T) {
			report := verify(t, offline(), proofkit.Input{Document: test.document.JSON(), Bodies: test.bodies}, test.want)
			if report.BodiesCompared != test.compared {
				t.Errorf("%d bodies compared, want %d", report.BodiesCompared, test.compared)
			}
		})
	}
	verify(t, offline(), proofkit.Input{Document: owner.JSON(), Bodies: whole, Request: []byte{}}, "malformed | two ways")
}

func TestACancelledCheckIsIncomplete(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	owner := world.Proof("3.1")
	for _, in := range []proofkit.Input{inputOf(owner), inputOf(owner.With("seller", "other")), idOf(owner)} {
		v := newNetwork(t, owner).verifier()
		report, err := v.Verify(ctx, in)
		expect(t, report, "incomplete cancelled")
		bundle, bundleErr := v.Bundle(ctx, in)
		expect(t, bundle.Report, "incomplete cancelled")
		for _, err := range []error{err, bundleErr} {
			if !errors.Is(err, context.Canceled) || !errors.Is(err, check.ErrIncomplete) {
				t.Errorf("the error is %v", err)
			}
		}
	}
}

func TestReadPathFollowsLinksAndPassesOverLitter(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{
		"in/a.json", "in/._a.json", "in/__MACOSX/a.json", "in/$RECYCLE.BIN/b.json",
		"in/notes.txt", "in/.kept/c.json", "out/d.json",
	} {
		path := filepath.Join(dir, name)
		pt.Must(0, os.MkdirAll(filepath.Dir(path), 0o700))
		pt.Must(0, os.WriteFile(path, []byte("{}"), 0o600))
	}
	links := map[string]string{"in/link": "../out", "in/twice": "../out", "in/loop": ".", "in/gone": "../nowhere"}
	for link, target := range links {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Skip("this system makes no links:", err)
		}
	}
	var got []string
	for in := range proofkit.ReadPath(filepath.Join(dir, "in")) {
		name := filepath.ToSlash(pt.Must(filepath.Rel(dir, in.Source)))
		if in.Err != nil {
			name += " is reported"
		}
		got = append(got, name)
	}
	if want := []string{"in/.kept/c.json", "in/a.json", "in/gone is reported", "in/link/d.json"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRefusedFilesGetTheirTrueCause(t *testing.T) {
	document := string(world.Proof("3.1").JSON())
	open := strings.TrimSuffix(document, "}")
	for _, test := range []struct{ name, text, want string }{
		{"a.json", open + `,"x":NaN}`, "Python writes them"},
		{"a.json", open + `,"x":-Infinity}`, "Python writes them"},
		{"a.jsonl", open + `,"x":[Infinity]}`, "Python writes them"},
		{"a.json", "[" + document + `,{"x":NaN}]`, "Python writes them"},
		{"a.json", open + ",\r\n}", "trailing comma"},
		{"a.jsonl", open + `,"x":[1,]}`, "trailing comma"},
		{"a.json", "[" + document + ",\n]", "trailing comma"},
		{"a.json", `{'proof_id': None}`, "as Python prints it"},
		{"a.json", "// mine\n" + document, "no comments"},
		{"a.jsonl", "[" + document + "," + document + "]\n", "JSON array"},
		{"a.jsonl", "[\n" + document + ",\n" + document + "\n]\n", "JSON array"},
		{"a.jsonl", "[" + document + ",\n" + document + "]\n", "JSON array"},
	} {
		path := filepath.Join(t.TempDir(), test.name)
		pt.Must(0, os.WriteFile(path, []byte(test.text), 0o600))
		inputs := slices.Collect(proofkit.ReadPath(path))
		if len(inputs) != 1 {
			t.Fatalf("%s: %d documents", test.want, len(inputs))
		}
		verify(t, offline(), inputs[0], "malformed | "+test.want)
	}
}

func TestIndentedJSONLinesAreRead(t *testing.T) {
	indented := "{\r\n  " + strings.TrimPrefix(string(world.Proof("3.1").JSON()), "{") + "\r\n"
	inputs := slices.Collect(proofkit.ReadStream("a.jsonl", strings.NewReader(indented+indented)))
	if len(inputs) != 2 {
		t.Fatalf("%d documents", len(inputs))
	}
	verify(t, offline(), inputs[1], "verified")
}
