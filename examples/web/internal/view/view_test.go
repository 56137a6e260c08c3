package view_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/examples/web/internal/view"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/trust"
)

var world = prooftest.NewWorld()

func file(name string, content []byte) *view.File {
	return &view.File{Name: name, Size: int64(len(content)), Content: bytes.NewReader(content)}
}

func job(document []byte) view.Job {
	return view.Job{
		Documents: []*view.File{file("proof.json", document)},
		Trust:     file("trust.json", prooftest.Must(world.Trust().MarshalJSON())),
	}
}

func TestChain(t *testing.T) {
	for name, c := range map[string]struct {
		proof  prooftest.Doc
		chain  string
		fields string // the first letter of each state
	}{
		"3.1 public": {prooftest.Public(world.Proof("3.1")),
			"Fields pass,Commitments pass,Chain hash pass,-Signature pass,-Batch root pass," +
				"--Timestamp pass,--Transparency log pass", "cccwwccpppp"},
		"3.0 pending": {world.Seal("3.0", prooftest.Fields()),
			"Fields pass,Commitments pass,Chain hash pass,-Signature pass,-Batch root waiting," +
				"--Timestamp waiting,--Transparency log waiting", "ccccccc"},
		"1.1 owner": {world.Proof("1.1"),
			"Fields pass,Chain hash pass,-Signature pass,-Timestamp pass,-Transparency log pass", "ppppppp"},
		"2.1 public": {prooftest.Public(world.Proof("2.1")),
			"Fields skipped,Chain hash skipped,-Signature pass,-Timestamp pass,-Transparency log pass", "cccwwcc"},
	} {
		t.Run(name, func(t *testing.T) {
			var links []string
			var fields string
			for _, l := range view.Inspect(t.Context(), job(c.proof.JSON())).Documents[0].Chain {
				links = append(links, fmt.Sprintf("%s%s %s", strings.Repeat("-", l.Depth), l.Title, l.Status))
				for _, f := range l.Fields {
					fields += f.State[:1]
				}
			}
			if strings.Join(links, ",") != c.chain || fields != c.fields {
				t.Errorf("got  %s %s\nwant %s %s", strings.Join(links, ","), fields, c.chain, c.fields)
			}
		})
	}
}

func TestCautions(t *testing.T) {
	honest := world.Proof("3.1").JSON()
	witnesses := world.Trust()
	witnesses.Issuers = nil
	keyFile, posing, stray := job(honest), job(honest), job(honest)
	keyFile.Trust = file("witnesses.json", prooftest.Must(witnesses.MarshalJSON()))
	builtIn := trust.Trust{}.Effective().Issuers[0].Name
	keyFile.Issuers = []*view.File{file(builtIn, prooftest.Must(world.Trust().Issuers[0].PubkeyDocument()))}
	renamed := world.Trust()
	renamed.Issuers[0].Name = builtIn
	posing.Trust = file("trust.json", prooftest.Must(renamed.MarshalJSON()))
	stray.Transcript = file("transcript.txt", nil)

	for name, c := range map[string]struct {
		job  view.Job
		want string
	}{
		"a key file with a built-in name":   {keyFile, "key comes from a file that you supplied"},
		"a trust file with a built-in name": {posing, "key comes from a file that you supplied"},
		"a supplied log":                    {job(honest), "log comes from the trust file"},
		"an unused file":                    {stray, "played no part"},
		"an unverified identity": {
			job(world.ProofOf("3.1", prooftest.Fields().With("agent_identity_verified", nil)).JSON()),
			"only what the caller stated",
		},
		"an unbound identity": {job(world.Proof("2.1").JSON()), "identity is only stated"},
	} {
		t.Run(name, func(t *testing.T) {
			d := view.Inspect(t.Context(), c.job).Documents[0]
			if d.Verdict != check.VerdictVerified || !strings.Contains(strings.Join(d.Cautions, "\n"), c.want) {
				t.Errorf("%s with %q, want verified with %q", d.Verdict, d.Cautions, c.want)
			}
		})
	}
}

func TestUnusableSideFileStopsTheJob(t *testing.T) {
	bad := file("bad.json", []byte("<html>"))
	for want, j := range map[string]view.Job{
		"trust file “bad.json”": {Trust: bad},
		"key file “bad.json”":   {Issuers: []*view.File{bad}},
		"signer's key":          {Signer: "ed25519:short"},
	} {
		j.Documents = []*view.File{file("proof.json", world.Proof("3.1").JSON())}
		if r := view.Inspect(t.Context(), j); !strings.Contains(r.Problem, want) || r.Documents != nil {
			t.Errorf("problem %q with %d documents, want %q and none", r.Problem, len(r.Documents), want)
		}
	}
}

func TestManyDocuments(t *testing.T) {
	forged := world.Proof("3.1").With("chain_data.seller", "other.example").JSON()
	r := view.Inspect(t.Context(), job(bytes.Join(append(world.PublicBatch(60), forged), []byte("\n"))))
	last := r.Documents[len(r.Documents)-1]
	if len(r.Documents) != 51 || last.Source != "proof.json:61" || r.Summary.Verdict != check.VerdictFailed {
		t.Errorf("%d are listed, the last is %s, and the summary is %+v", len(r.Documents), last.Source, r.Summary)
	}
	r = view.Inspect(t.Context(), job(bytes.Repeat([]byte("{}\n"), 10_001)))
	if want := "Only the first 10000 documents were checked"; r.Summary.Headline != want {
		t.Errorf("the headline is %q, want %q", r.Summary.Headline, want)
	}
}

func TestReferenceCases(t *testing.T) {
	var cases []struct {
		Name    string
		Args    []string
		Verdict []check.Verdict
	}
	if err := json.Unmarshal(testenv.ReadShared(t, "cases/expected.json"), &cases); err != nil || len(cases) == 0 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	shared := func(name string) *view.File { return file(name, testenv.ReadShared(t, "cases/"+name)) }
	for _, c := range cases {
		if slices.Contains(c.Args, "--min-witnesses") {
			continue // the page has no such choice
		}
		document := c.Args[len(c.Args)-1]
		j := view.Job{Documents: []*view.File{shared(document)}}
		slots := map[string]**view.File{
			"--trust": &j.Trust, "--disclose": &j.Disclosure, "--request": &j.Request, "--response": &j.Response,
		}
		for flag := range slices.Chunk(c.Args[:len(c.Args)-1], 2) {
			switch {
			case flag[0] != "--signer":
				*slots[flag[0]] = shared(flag[1])
			case flag[1] == "any":
				parsed := prooftest.ParseDoc(testenv.ReadShared(t, "cases/"+document))
				j.Signer, _ = parsed.Get("receipt.public_key").(string)
			default:
				j.Signer = flag[1]
			}
		}
		if r := view.Inspect(t.Context(), j); len(r.Documents) != 1 || !slices.Contains(c.Verdict, r.Documents[0].Verdict) {
			t.Errorf("%s: want %v, got %+v", c.Name, c.Verdict, r)
		}
	}
}

func FuzzInspect(f *testing.F) {
	for _, version := range prooftest.Versions {
		f.Add(world.Proof(version).JSON())
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		for _, d := range view.Inspect(t.Context(), job(document)).Documents {
			if d.Headline == "" || d.Verdict != check.VerdictVerified && d.Proven != nil && len(d.Proven.Rows) > 0 {
				t.Errorf("misleading: %+v", d)
			}
		}
	})
}
