package vectors_test

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/vectors"
	"github.com/proofkit/proofkit/vectors/internal/format"
)

const tinyManifest = `{"format": "proofkit-suite/1", "vectors": [
	{"name": "empty", "document": "empty", "trust": "trust", "expect": {"verdict": "malformed"}}]}`

func tinyFiles() fs.FS {
	return fstest.MapFS{
		"empty": {},
		"trust": {Data: []byte(`{"issuers": [], "timestamp_authorities": [], "logs": []}`)},
		"huge":  {Data: make([]byte, 3<<20)},
	}
}

func TestRunFailsOnAnyExpectationChanged(t *testing.T) {
	for name, picked := range map[string][]string{
		"proofs.json":       {"v3.1-owner", "batch-borrowed"},
		"certificates.json": {"cert-plain", "cert-other-rows"},
	} {
		m := prooftest.Must(format.Parse(prooftest.Must(fs.ReadFile(suite(), name))))
		m.Vectors = slices.DeleteFunc(m.Vectors, func(v format.Vector) bool { return !slices.Contains(picked, v.Name) })
		eachExpectedLeaf(t, prooftest.Must(jsonio.Marshal(m)), "expect", func(where jsontext.Pointer, edited []byte) {
			if strings.Contains(string(edited), `"`+where.LastToken()+`":null`) &&
				!strings.Contains(string(where.Parent()), "/expect/") {
				return // null is absent, and expects nothing
			}
			if outcomes, _ := vectors.Run(t.Context(), edited, suite(), vectors.Proofkit); vectors.Passed(outcomes) {
				t.Errorf("%s passes with %s changed", name, where)
			}
		})
	}
}

func TestRunRefusals(t *testing.T) {
	outcomes, err := vectors.Run(t.Context(), []byte("\ufeff"+tinyManifest), tinyFiles(),
		vectors.Proofkit)
	if !vectors.Passed(outcomes) {
		t.Fatal(outcomes, err)
	}
	const verdict, document = `"verdict": "malformed"`, `"document": "empty"`
	for _, test := range []struct{ old, edit, want string }{
		{verdict, verdict + `, "colour": "red"`, "colour"},
		{verdict, `"verdict": "tampered"`, `unknown verdict "tampered"`},
		{verdict, ``, "unknown verdict"},
		{verdict, verdict + `, "checks": {"signature": "ok"}`, `unknown status "ok"`},
		{document, document + `, "strict": true`, "strict"},
		{document, document + `, "id": "prf_1"`, "either a document or an id"},
		{document, `"id": "--help"`, "prf_"},
		{document, document + `, "min_witnesses": -1`, "negative"},
		{document, document + `, "transcript": "empty"`, "need certificates_only"},
		{document, document + `, "replies": [{"path": "/"}]`, "status of a reply"},
		{document, `"document": "missing"`, "missing"},
		{document, `"document": "../go.mod"`, "not a path below"},
		{document, document + `, "bodies": "nowhere"`, "nowhere"},
		{document, document + `, "bodies": "../suite"`, "../suite"},
		{document, `"document": "huge"`, "1 MiB"},
		{`"trust": "trust",`, ``, "trust file"},
		{
			`"vectors": [` + "\n\t{", `"certificates_only": true, "vectors": [{"require": ["status=200"], `,
			"does not go with",
		},
		{"suite/1", "suite/2", `"proofkit-suite/2"`},
		{`"format": "proofkit-suite/1",`, ``, "format is missing"},
		{tinyManifest, `{"format": "proofkit-suite/1", "vectors": []}`, "no vectors"},
	} {
		outcomes, err := vectors.Run(t.Context(), []byte(strings.Replace(tinyManifest, test.old, test.edit, 1)),
			tinyFiles(), vectors.Proofkit)
		if err == nil || !strings.Contains(err.Error(), test.want) || outcomes != nil {
			t.Errorf("%s: %v, want an error with %q", test.edit, err, test.want)
		}
	}
}

func TestRunRunsOnlyTheNamedVectors(t *testing.T) {
	manifest := prooftest.Must(fs.ReadFile(suite(), "proofs.json"))
	calls := 0
	counting := func(ctx context.Context, c vectors.Case) (vectors.Answer, error) {
		calls++
		return vectors.Proofkit(ctx, c)
	}
	outcomes, err := vectors.Run(t.Context(), manifest, suite(), counting, "pending", "v1.?-owner", "v1.0-o*")
	if err != nil || !vectors.Passed(outcomes) || len(outcomes) != 4 || calls != 4 {
		t.Errorf("got %v, %v after %d calls; want 4 passes", outcomes, err, calls)
	}
	outcomes, err = vectors.Run(t.Context(), manifest, suite(), counting, "owner")
	if err != nil || len(outcomes) != 0 || vectors.Passed(outcomes) {
		t.Errorf("part of a name selects %v, %v", outcomes, err)
	}
	if _, err := vectors.Run(t.Context(), manifest, suite(), counting, "v["); err == nil {
		t.Error("a bad pattern is accepted")
	}
}

func TestRunStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := vectors.Run(ctx, []byte(tinyManifest), tinyFiles(), vectors.Proofkit)
	if !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func FuzzRun(f *testing.F) {
	f.Add([]byte(tinyManifest))
	f.Add([]byte(strings.Replace(tinyManifest, `"malformed"`,
		`"verified", "reason": "x", "witnessed_at": "2026-01-01T00:00:00Z", `+
			`"checks": {"signature": "fail:x"}, "proven": {"seller": [1.0]}`, 1)))
	f.Add([]byte(strings.Replace(tinyManifest, `"name"`,
		`"signers": ["any"], "response": "trust", `+
			`"replies": [{"path": "/", "status": 200, "body": "empty"}], "name"`, 1)))
	offline := func(ctx context.Context, c vectors.Case) (vectors.Answer, error) {
		c.Offline = true
		return vectors.Proofkit(ctx, c)
	}
	files := tinyFiles()
	f.Fuzz(func(t *testing.T, data []byte) {
		outcomes, err := vectors.Run(t.Context(), data, files, offline)
		if (err == nil) != (len(outcomes) > 0) || err == nil && !vectors.IsSuite(data) {
			t.Fatalf("%d outcomes, with the error %v", len(outcomes), err)
		}
	})
}
