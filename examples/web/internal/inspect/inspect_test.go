package inspect

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/runtest"
	"github.com/proofkit/proofkit/signature"
)

// given is files by name. A name may end in "=" and the role that the file is expected to get.
type given map[string][]byte

func (g given) with(other given) given {
	all := maps.Clone(g)
	maps.Copy(all, other)
	return all
}

func (g given) job() (job Job) {
	for _, key := range slices.Sorted(maps.Keys(g)) {
		name, _, _ := strings.Cut(key, "=")
		job.Files = append(job.Files, File{Name: name, Size: int64(len(g[key])), Content: bytes.NewReader(g[key])})
	}
	return job
}

func inFolder(prefix string, files runtest.Files) given {
	g := given{}
	for name, content := range files {
		g[prefix+name+"=Run file"] = content
	}
	return g
}

type fixture struct {
	*prooftest.World
	trusted       given
	owner, public prooftest.Doc
	disclosure    []byte
}

func newFixture() fixture {
	w := prooftest.NewWorld()
	owner := w.Proof("3.1")
	return fixture{
		World: w, trusted: given{"t=Trust file": prooftest.Must(w.Trust().MarshalJSON())},
		owner: owner, public: prooftest.Public(owner),
		disclosure: prooftest.Disclosure(owner, "seller", "request_hash", "response_hash").JSON(),
	}
}

func (f fixture) certificate(t *testing.T, rows, transcript []byte) []byte {
	return prooftest.Must(certificate.Sign(t.Context(), certificate.Body{
		RunID: "run-a", Harness: "harness 1.4", Model: "model", Window: "2023-01-01/2023-03-31",
		Arms: []string{"true_date", "shifted"}, Valid: true,
		ArmDeltas: []certificate.ArmDelta{
			{Arm: "shifted", Baseline: "true_date", Metric: "sharpe", N: 62, Delta: -0.41, Low: -0.7, High: -0.12},
		},
		PositiveControl: certificate.PositiveControl{Name: "planted_leak", Detected: true, Score: 0.93},
	}, certificate.SignOptions{Key: f.Key, ServedRows: bytes.NewReader(rows), Transcript: bytes.NewReader(transcript)}))
}

func (f fixture) key() []byte { return []byte(prooftest.Must(signature.PublicKeyOf(f.Key)).String()) }

// text returns all that the page would show.
func (r Result) text() string { return fmt.Sprint(r.Rows, r.Caution, r.Problem, r.Fragment) }

func TestSortsByContent(t *testing.T) {
	f := newFixture()
	proof := f.trusted.with(given{"p=Proof": f.public.JSON()})
	other := prooftest.Public(f.Proof("3.1")).With("proof_id", "prf_other")
	rows := []byte("2023-01-03,100.00\n")
	transcript := bytes.Repeat([]byte(`{"step":1}`+"\n"), 500)
	cert := given{"c=Certificate": f.certificate(t, rows, transcript), "r=Served rows": rows}
	signed := cert.with(given{"k=Public keys": f.key()})
	issuer := runtest.NewIssuer(f.World)
	recorded := issuer.Run("job", 3)
	runFiles := runtest.FilesOf(recorded)
	runZIP := runFiles.ZIP()
	ofRun := f.trusted.with(given{"c=Certificate": f.certificate(t, rows, runZIP), "k=Public keys": f.key()})
	recorded.Steps = recorded.Steps[:2]
	cut := runtest.FilesOf(recorded)
	id := f.public["proof_id"].(string)
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	const lookalike = `{"hashes":null,"logs":[]}`
	many := given{}
	for i, text := range f.PublicBatch(20) {
		many[fmt.Sprintf("all/%d.json=Proof", i)] = text
	}

	for _, c := range []struct {
		name    string
		files   given
		verdict check.Verdict
		shows   string
	}{
		{"a proof", proof, check.VerdictVerified, "can make anything pass"},
		{"many proofs", f.trusted.with(many), check.VerdictVerified, "and 14 more"},
		{"UTF-16", f.trusted.with(given{"p=Proof": prooftest.Must(utf16.Bytes(f.public.JSON()))}),
			check.VerdictVerified, ""},
		{"a bad first line", f.trusted.with(given{"p.jsonl=Proof": append([]byte("junk\n"), f.public.JSON()...)}),
			check.VerdictMalformed, "1 of 2"},
		{"a proof cut short", given{"p=Proof": f.public.JSON()[:600]}, check.VerdictMalformed, ""},
		{"an empty file", proof.with(given{"a.jsonl=Empty": nil}), check.VerdictVerified, `"source"><bdi>p<`},
		{"litter", proof.with(given{"d/._p=System file": {0, 5}}), check.VerdictVerified, ""},
		{"a copy of the trust file", proof.with(given{"u=Copy": f.trusted["t=Trust file"]}), check.VerdictVerified, ""},
		{"two trust files", proof.with(given{"u=Trust file": []byte(`{"logs":[]}`)}), "", "only one trust file"},
		{"damaged JSON", proof.with(given{"u.json=Not checked": []byte(`{"a":`)}), check.VerdictIncomplete, "breaks off"},
		{"an empty object is no trust file", proof.with(given{"u=Not checked": []byte("{}")}), check.VerdictIncomplete, ""},
		{"each file goes to its own proof", proof.with(given{
			"a=Response": []byte(prooftest.Response), "b=Request": []byte(prooftest.Request),
			"d=Disclosure": f.disclosure, "q=Proof": f.ProofOf("3.1", prooftest.Fields().Merged(prooftest.Doc{
				"request_hash": prooftest.HashJSON("1"), "response_hash": prooftest.HashJSON("2"),
			})).JSON(),
		}), check.VerdictVerified, "2 of 2"},
		{"a body that looks like a proof and a trust file", f.trusted.with(given{
			"p=Proof":    f.ProofOf("3.1", prooftest.Fields().With("response_hash", prooftest.HashJSON(lookalike))).JSON(),
			"r=Response": []byte(lookalike),
		}), check.VerdictVerified, ""},
		{"another proof's disclosure", f.trusted.with(given{"p=Proof": other.JSON(), "d=Not checked": f.disclosure}),
			check.VerdictIncomplete, "belongs to another proof"},
		{"a kept body that was edited", f.trusted.with(given{"p=Proof": f.owner.JSON(), id + ".response=Response": {'1'}}),
			check.VerdictFailed, id + ".response"},
		{"a stray file hides no failure", f.trusted.with(given{
			"p=Proof": f.owner.With("chain_data.seller", "other.example").JSON(), "x=Not checked": {1},
		}), check.VerdictFailed, ""},

		{"a certificate with its files", signed.with(given{"s.jsonl=Transcript": transcript}), check.VerdictVerified, ""},
		{"an unnamed signer", cert, check.VerdictIncomplete, "-0.41"},
		{"an edited transcript", signed.with(given{"s.jsonl=Not checked": transcript[1:]}), check.VerdictIncomplete, ""},
		{"an emptied transcript", signed.with(given{"s.jsonl=Not checked": nil}), check.VerdictIncomplete, ""},
		{"a run as the transcript", ofRun.with(given{"z=Transcript": runZIP}), check.VerdictVerified, "all the calls (3)"},
		{"another run as the transcript", ofRun.with(given{"z=Not checked": runtest.FilesOf(issuer.Run("", 1)).ZIP()}),
			check.VerdictIncomplete, "not the transcript"},

		{"a run", f.trusted.with(given{"z=Run file": runZIP}), check.VerdictVerified, "Step 3"},
		{"an unzipped run", f.trusted.with(inFolder("case/run/", runFiles)), check.VerdictVerified, "a directory"},
		{"a run without its folder", f.trusted.with(inFolder("", runFiles)), check.VerdictVerified, "Step 3"},
		{"a step taken out", f.trusted.with(inFolder("run/", cut)), check.VerdictFailed, ""},
		{"a run's steps alone", f.trusted.with(given{"steps.jsonl=Not checked": cut[recorded.StepsName()]}),
			"", "only a part of a run"},

		{"a picture", given{"p.png=Not checked": []byte("\x89PNG\r\n\x1a\n")}, "", "ask for the original"},
		{"another ZIP file", given{"z=Not checked": runtest.Files{"p.json": f.public.JSON()}.ZIP()}, "", "unzip it"},
		{"a private key", given{"k=Not checked": []byte("-----BEGIN PRIVATE KEY-----\n")}, "", "private"},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := Inspect(t.Context(), c.files.job())
			if result.Verdict != c.verdict || !strings.Contains(result.text(), c.shows) {
				t.Errorf("got %q, want %q with %q:\n%s", result.Verdict, c.verdict, c.shows, result.text())
			}
			keys := slices.Sorted(maps.Keys(c.files))
			var listed []string
			for _, row := range result.Rows {
				for _, i := range row.Files {
					name, _, _ := strings.Cut(keys[i], "=")
					listed = append(listed, name+"="+row.Role)
				}
			}
			if slices.Sort(listed); !slices.Equal(listed, keys) {
				t.Errorf("the roles are %q, want %q", listed, keys)
			}
		})
	}
}

// answer picks the choice with a label for the first file.
func answer(t *testing.T, job Job, label string) Job {
	t.Helper()
	asked := Inspect(t.Context(), job)
	i := slices.IndexFunc(asked.Choices, func(c Choice) bool { return c.Label == label })
	if i < 0 || !asked.Rows[0].Asks {
		t.Fatalf("%q is not offered: %v %v", label, asked.Rows, asked.Choices)
	}
	job.Files[0].Answer = asked.Choices[i].Value
	return job
}

func TestAnEditedFileFailsOnceItIsPlaced(t *testing.T) {
	f := newFixture()
	for label, files := range map[string]given{
		"Served rows of c": {"c": f.certificate(t, []byte("rows"), []byte("steps")), "a-edited": []byte("rowz")},
		"Response of p":    {"p": f.owner.JSON(), "a-edited": []byte(`{"price": 1}`)},
		"Request of p":     {"p": f.owner.JSON(), "a-edited": nil},
		"Disclosure of p":  {"p": f.public.JSON(), "a-edited": bytes.Replace(f.disclosure, []byte("api."), []byte("x."), 1)},
	} {
		result := Inspect(t.Context(), answer(t, f.trusted.with(files).job(), label))
		top, _, _ := strings.Cut(result.Fragment, "</header>")
		if result.Verdict != check.VerdictFailed || !strings.Contains(top, "a-edited") {
			t.Errorf("%s: got %s, want a failure that names the file:\n%s", label, result.Verdict, top)
		}
	}
}

func TestAnAnswerDoesNotPassToAnotherDocument(t *testing.T) {
	f := newFixture()
	answered := answer(t, given{"a": []byte("1"), "p": f.owner.JSON()}.job(), "Response of p")
	job := f.trusted.with(given{"a": []byte("1"), "p": f.Proof("3.1").JSON()}).job()
	job.Files[0].Answer = answered.Files[0].Answer
	if result := Inspect(t.Context(), job); result.Verdict != check.VerdictIncomplete || !result.Rows[0].Caution {
		t.Errorf("got %s and %v, want the question again", result.Verdict, result.Rows)
	}
}

func TestSigner(t *testing.T) {
	f := newFixture()
	key := prooftest.Must(signature.PublicKeyOf(f.Key))
	job := given{"c": f.certificate(t, []byte("rows"), []byte("steps"))}.job()
	for signer, want := range map[string]check.Verdict{
		" " + key.String(): check.VerdictVerified, key.Fingerprint(): check.VerdictVerified,
		strings.Repeat("0", 16): check.VerdictIncomplete, "any": "", "ed25519:": "",
	} {
		job.Signer = signer
		if got := Inspect(t.Context(), job); got.Verdict != want {
			t.Errorf("%q: got %q (%s), want %q", signer, got.Verdict, got.Problem, want)
		}
	}
}

type unreadable struct{}

func (unreadable) ReadAt([]byte, int64) (int, error) { return 0, errors.New("it has changed") }

func TestWhatIsNotReadIsNotVerified(t *testing.T) {
	f := newFixture()
	job := f.trusted.with(given{"p": f.public.JSON()}).job()
	job.Files = append(job.Files, File{Name: "gone", Size: 9, Content: unreadable{}})
	got := Inspect(t.Context(), job)
	if got.Verdict != check.VerdictIncomplete || !strings.Contains(got.text(), "has changed") {
		t.Errorf("with a file that cannot be read: %s", got.text())
	}
	lines := bytes.Repeat([]byte(`{"spec_version":1}`+"\n"), maxDocuments+1)
	if got := Inspect(t.Context(), given{"p.jsonl": lines}.job()); !strings.Contains(got.Fragment, "stopped after 10000") {
		t.Errorf("past the limit: %s", got.Headline)
	}
}

func TestSavedReportIsTheOneShown(t *testing.T) {
	f := newFixture()
	files := f.trusted.with(given{"p": f.public.JSON(), "d": f.disclosure})
	result := Inspect(t.Context(), files.job())
	if !strings.Contains(result.HTML, result.Fragment) || !strings.Contains(result.CSV, ",verified,") {
		t.Errorf("the saved files differ from what is shown:\n%s\n%s", result.HTML, result.CSV)
	}
	for name, content := range files {
		if !strings.Contains(result.Fragment, digest.Sum(content).String()) {
			t.Errorf("the report lacks the hash of %s", name)
		}
	}
}

func TestFolderIsAFileSystem(t *testing.T) {
	dir := newFolder()
	names := []string{"a", "b/c/d", "b/c/e", "b/f"}
	for _, name := range names {
		dir.add(name, File{Size: int64(len(name)), Content: strings.NewReader(name)})
	}
	if err := fstest.TestFS(dir, names...); err != nil {
		t.Error(err)
	}
}
