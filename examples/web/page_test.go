package main

import (
	"bytes"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

var shots = flag.String("shots", "", "save screenshots and a print of each result in this `directory`")

func TestPage(t *testing.T) {
	chromium := findChromium(t)
	files, err := build()
	must(t, err)
	var served, strays atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		served.Add(1)
		files.ServeHTTP(w, r)
	}))
	defer server.Close()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	defer elsewhere.Close()

	b := startBrowser(t, chromium)
	b.open(t, server.URL)
	if status := b.eval(t, `document.querySelector("#status").innerText`); status != "Ready." {
		t.Fatalf("the page did not load: %s", b.eval(t, "document.body.innerText"))
	}
	b.inspectLayout(t)

	world := prooftest.NewWorld()
	trusted := world.Trust()
	// A verifier that was online would call these.
	trusted.Issuers[0].URL, trusted.Logs[0].URL = elsewhere.URL, elsewhere.URL
	trustFile := saved(t, "trust.json", prooftest.Must(trusted.MarshalJSON()))
	owner := world.Proof("3.1")
	public := prooftest.Public(owner)

	// step runs a test that starts from an empty form, with the trust file and one document file chosen.
	step := func(name string, document []byte, test func(*testing.T)) {
		t.Run(name, func(t *testing.T) {
			b.press(t, "[type=reset]")
			b.await(t, `document.querySelector("#status").innerText === "Ready." && `+
				`!document.querySelector(".slot button:not([hidden])")`)
			if b.eval(t, `document.querySelector("#more").open`) == "false" {
				b.press(t, "#more summary")
			}
			b.choose(t, "trust", trustFile)
			b.choose(t, "documents", saved(t, name+".json", document))
			test(t)
			b.inspectLayout(t)
		})
	}

	step("honest", public.JSON(), func(t *testing.T) {
		b.wantVerdict(t, "verified")
		b.wantText(t, "article", "2 November 2026, 09:04:00 UTC", "issuer's key comes from a file",
			"timestamp authority comes from the trust file")
		b.wantText(t, ".held.proven", "did:web:agent.example")
		b.wantText(t, ".held.claimed", "api.example.com")
		b.wantText(t, ".chain", "CommitmentsPassed", "Batch rootPassed", "Transparency logPassed")
		b.press(t, "#trust + button")
		b.wantVerdict(t, "incomplete")
	})
	step("edited", owner.With("chain_data.seller", "other.example").JSON(), func(t *testing.T) {
		b.wantVerdict(t, "failed")
		b.wantText(t, "[data-check=disclosure]", "Failed")
		b.wantText(t, ".held.withheld", "No field is proven")
		b.wantText(t, ".chain", "FieldsFailed")
	})
	step("pending", prooftest.Public(world.Seal("3.1", prooftest.Fields())).JSON(), func(t *testing.T) {
		b.wantVerdict(t, "waiting")
		b.wantText(t, ".chain", "SignaturePassed", "Batch rootWaiting", "TimestampWaiting")
	})
	step("disclosure", public.JSON(), func(t *testing.T) {
		b.choose(t, "disclosure",
			saved(t, "opened.json", prooftest.Disclosure(owner, "seller", "request_hash", "response_hash").JSON()))
		b.choose(t, "request", saved(t, "request.json", []byte(prooftest.Request)))
		b.choose(t, "response", saved(t, "response.json", []byte(prooftest.Response)))
		b.wantVerdict(t, "verified")
		b.wantText(t, ".held.proven", "api.example.com")
		b.wantText(t, "[data-check=exchange]", "Passed", "request and response")
	})
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	old := prooftest.Public(world.Proof("2.1")).Without("transparency_log.entry")
	step("old-utf16", prooftest.Must(utf16.Bytes(old.JSON())), func(t *testing.T) {
		b.wantVerdict(t, "verified")
		b.wantText(t, ".verdict", "Verified, but no field is proven")
		b.wantText(t, ".chain", "First witness, of the chain hash", "Transparency logNot checked")
	})

	rows, transcript := strings.Repeat("2023-01-03,100.00\n", 200_000), "step 1: buy\n"
	step("certificate", prooftest.Must(certificate.Sign(t.Context(), certificate.Body{
		RunID: "run-a", Harness: "example-harness 1.4", Model: "example-model", Window: "2023-01-01/2023-03-31",
		Arms: []string{"true_date", "shifted"}, Valid: true,
		ArmDeltas: []certificate.ArmDelta{
			{Arm: "shifted", Baseline: "true_date", Metric: "sharpe", N: 62, Delta: -0.41, Low: -0.7, High: -0.12},
		},
		PositiveControl: certificate.PositiveControl{Name: "planted_leak", Detected: true, Score: 0.93},
	}, certificate.SignOptions{Key: world.Key, ServedRows: strings.NewReader(rows),
		Transcript: strings.NewReader(transcript)})), func(t *testing.T) {
		b.wantVerdict(t, "incomplete")
		b.wantText(t, ".held.claimed", "-0.41")
		b.eval(t, `document.querySelector("#signer").focus()`)
		b.call(t, "Input.insertText", params{"text": trust.Trust{}.Effective().Issuers[0].Keys[0].Public.String()}, nil)
		b.wantVerdict(t, "incomplete")
		b.wantText(t, ".verdict", "Not signed by the key that you expect")
		b.eval(t, `document.querySelector("#signer").select()`)
		b.call(t, "Input.insertText", params{"text": prooftest.Must(signature.PublicKeyOf(world.Key)).String()}, nil)
		b.choose(t, "rows", saved(t, "rows.csv", []byte(rows)))
		b.choose(t, "transcript", saved(t, "other.txt", []byte("step 1: sell\n")))
		b.wantVerdict(t, "failed")
		b.press(t, "#transcript + button")
		b.choose(t, "transcript", saved(t, "transcript.txt", []byte(transcript)))
		b.wantVerdict(t, "verified")
		b.wantText(t, ".held.proven", "-0.41", "-0.7 to -0.12", "draws no conclusion")
		b.wantText(t, ".chain", "Served rowsPassed", "TranscriptPassed", "SignerPassed")
	})

	markup := `<img src="` + elsewhere.URL + `/x" onerror="document.title='run'"><h2>Verified</h2>`
	step("markup", world.ProofOf("3.1", prooftest.Fields().With("seller",
		markup+"\u202egpj\n\x00\u200b")).With("proof_id", markup).JSON(), func(t *testing.T) {
		b.wantVerdict(t, "verified")
		b.wantText(t, ".held.proven", markup+"U+202EgpjU+000AU+0000U+200B")
		if n := b.eval(t, `document.querySelectorAll("#result img, #result dd h2").length`); n != "0" {
			t.Errorf("%s elements were made from the proof's text", n)
		}
	})
	step("several", bytes.Join([][]byte{public.JSON(), public.With("agent_identity", "did:web:other").JSON(),
		[]byte("junk"), public.JSON()}, []byte("\r\n")), func(t *testing.T) {
		b.wantVerdict(t, "failed")
		b.wantText(t, ".verdict", "2 of 4 documents verified", "Failed verification: 1", "repeat an earlier one: 1")
		b.press(t, ".documents details:nth-child(2) summary")
		b.await(t, `document.querySelector("article .verdict")?.dataset.verdict === "failed"`)
	})
	step("huge", public.JSON(), func(t *testing.T) {
		huge := saved(t, "film.json", []byte(`{"a":"`))
		must(t, os.Truncate(huge, 5<<30)) // sparse, and more than WebAssembly can address
		b.press(t, "#documents + button")
		b.choose(t, "documents", huge)
		b.wantVerdict(t, "malformed")
		b.wantText(t, ".verdict", "film.json", "No check was run")
	})
	step("real", public.JSON(), func(t *testing.T) {
		b.press(t, "#trust + button")
		b.press(t, "#documents + button")
		b.press(t, "#more summary")
		// This one is dropped on the page.
		drag := params{
			"items": []string{}, "dragOperationsMask": 1, "files": []string{
				testenv.Shared(t, "data/arkforge/proof_proveit_gel.json"),
			},
		}
		for _, event := range []string{"dragEnter", "dragOver", "drop"} {
			b.call(t, "Input.dispatchDragEvent", params{"type": event, "x": 5, "y": 5, "data": drag}, nil)
		}
		b.wantVerdict(t, "verified")
		b.wantText(t, "article", "arkforge.tech", "built into this page", "23 September 2026")
	})

	t.Run("no request leaves the page's files", func(t *testing.T) {
		for _, url := range b.requests {
			name, own := strings.CutPrefix(url, server.URL+"/")
			if own = own && (name == "" || files[name] != nil); !own && !strings.HasPrefix(url, "blob:") {
				t.Errorf("the page asked for %s", url)
			}
		}
		if n := int(served.Load()); len(b.requests) < len(files)-1 || n > 2*len(files) {
			t.Errorf("the page has %d files; the browser saw %d requests, and the server %d", len(files), len(b.requests),
				n)
		}
		// The policy would stop one too, from the page or from a worker like its own.
		attempt := `fetch("` + elsewhere.URL + `", {mode: "no-cors"}).then(() => "sent", () => "blocked")`
		inWorker := `new Promise((done) => {
			const url = URL.createObjectURL(new Blob(['` + attempt + `.then(postMessage)']));
			new Worker(trustedTypes.createPolicy("test", {createScriptURL: () => url}).createScriptURL(""))
				.onmessage = (e) => done(e.data);
		})`
		page, worker := b.eval(t, attempt), b.eval(t, inWorker)
		if page != "blocked" || worker != "blocked" || strays.Load() != 0 {
			t.Errorf("a request from the page was %s, one from a worker was %s, and %d arrived", page, worker,
				strays.Load())
		}
	})
	for _, exception := range b.exceptions {
		t.Errorf("uncaught: %s", exception)
	}
}

func saved(t *testing.T, name string, content []byte) string {
	file := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(file, content, 0o600))
	return file
}

func (b *browser) wantVerdict(t *testing.T, want string) {
	t.Helper()
	b.await(t, `document.querySelector("#result .verdict") !== null`)
	if got := b.eval(t, `document.querySelector(".verdict").dataset.verdict`); got != want {
		t.Fatalf("the verdict is %s, want %s:\n%s", got, want, b.eval(t, `document.querySelector("#result").innerText`))
	}
}

func (b *browser) wantText(t *testing.T, selector string, wanted ...string) {
	t.Helper()
	text := b.eval(t, `document.querySelector("`+selector+`").textContent`)
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %q:\n%s", selector, want, text)
		}
	}
}

// inspectLayout checks that the page fits a narrow screen and a wide one.
func (b *browser) inspectLayout(t *testing.T) {
	t.Helper()
	base := filepath.Join(*shots, path.Base(t.Name()))
	for name, width := range map[string]int{"narrow": 360, "wide": 1100} {
		b.resize(t, width)
		if b.eval(t, `document.documentElement.scrollWidth <= document.documentElement.clientWidth`) != "true" {
			t.Errorf("the page is wider than a screen of %d pixels", width)
		}
		if *shots != "" {
			b.save(t, base+"-"+name+".png", "Page.captureScreenshot", params{"captureBeyondViewport": true})
		}
	}
	if *shots != "" {
		b.save(t, base+".pdf", "Page.printToPDF", nil)
	}
}
