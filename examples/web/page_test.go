package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/report"
	"github.com/proofkit/proofkit/internal/runtest"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/signature"
)

var (
	shots = flag.String("shots", "", "save screenshots and a print of each result in this `directory`")
	steps = flag.Int("steps", 300, "the `number` of steps in the long run, a multiple of 100")
)

var builtSite = sync.OnceValues(build)

func TestPageIsAtMost4MB(t *testing.T) {
	files, err := builtSite()
	must(t, err)
	size := 0
	for _, content := range files {
		size += len(content)
	}
	t.Logf("the page is %d bytes", size)
	if size > 4_000_000 {
		t.Errorf("the page is %d bytes as served, want at most 4 MB", size)
	}
}

// A visit is the page in a browser, with an issuer whose documents it is given.
type visit struct {
	*browser
	world     *prooftest.World
	trustFile string
	owner     prooftest.Doc
	// elsewhere is a server that the page must never call.
	elsewhere string
}

func TestPage(t *testing.T) {
	chromium := findChromium(t)
	files, err := builtSite()
	must(t, err)
	var refusals, strays atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/"+verifierName && refusals.Add(-1) >= 0 {
			http.Error(w, "busy", http.StatusServiceUnavailable)
			return
		}
		files.ServeHTTP(w, r)
	}))
	defer server.Close()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	defer elsewhere.Close()

	v := &visit{browser: startBrowser(t, chromium), world: prooftest.NewWorld(), elsewhere: elsewhere.URL}
	v.owner = v.world.Proof("3.1")
	trusted := v.world.Trust()
	trusted.Issuers[0].URL = elsewhere.URL // which a verifier that was online would call
	trusted.Logs[0].URL = elsewhere.URL
	v.trustFile = saved(t, "trust.json", prooftest.Must(trusted.MarshalJSON()))

	// The page gives up after three attempts. Asked to try again, it gets past one more refusal by itself.
	refusals.Store(4)
	v.open(t, server.URL)
	v.wantText(t, "#status", "could not be loaded", "503")
	v.change(t, func() { v.press(t, "#retry") })
	if status := v.text(t, "#status"); status != "Ready." {
		t.Fatalf("the page did not load: %s", status)
	}
	v.inspectLayout(t)

	for _, c := range []struct {
		name string
		test func(*testing.T)
	}{
		{"same-path", v.samePath}, {"side-files", v.sideFiles}, {"empty-file", v.emptyFile}, {"picture", v.picture},
		{"samples", v.samples}, {"certificate", v.certificate}, {"many", v.forgedAmongMany}, {"folder", v.folder},
		{"long-run", v.longRun}, {"markup", v.markup}, {"real", v.realProof},
	} {
		t.Run(c.name, func(t *testing.T) {
			if v.eval(t, `document.querySelector("#clear").hidden`) == "false" {
				v.change(t, func() { v.press(t, "#clear") })
			}
			c.test(t)
			v.inspectLayout(t)
		})
	}

	for _, url := range v.requests {
		name, own := strings.CutPrefix(url, server.URL+"/")
		own = own && (name == "" || files[name] != nil)
		if !own && !strings.HasPrefix(url, "blob:") {
			t.Errorf("the page asked for %s", url)
		}
	}
	v.wantRequestsBlocked(t)
	if len(v.requests) < len(files)-1 || strays.Load() != 0 {
		t.Errorf("%d requests for %d files, and %d went elsewhere", len(v.requests), len(files), strays.Load())
	}
	for _, exception := range v.exceptions {
		t.Errorf("uncaught: %s", exception)
	}
}

// wantRequestsBlocked checks that the policy stops a request from the page, and from a worker like its own.
func (v *visit) wantRequestsBlocked(t *testing.T) {
	attempt := `fetch("` + v.elsewhere + `", {mode: "no-cors"}).then(() => "sent", () => "blocked")`
	inWorker := `new Promise((done) => {
		const url = URL.createObjectURL(new Blob(['` + attempt + `.then(postMessage)']));
		new Worker(trustedTypes.createPolicy("test", {createScriptURL: () => url}).createScriptURL(""))
			.onmessage = (e) => done(e.data);
	})`
	for _, script := range []string{attempt, inWorker} {
		if got := v.eval(t, script); got != "blocked" {
			t.Errorf("a request was %s by %s", got, script)
		}
	}
}

func (v *visit) samePath(t *testing.T) {
	file := saved(t, "proof.json", v.owner.JSON())
	v.choose(t, v.trustFile)
	v.choose(t, file)
	v.wantVerdict(t, "verified")
	v.wantText(t, "#caution", "trust.json", "proves nothing")

	must(t, os.WriteFile(file, v.owner.With("chain_data.seller", "other.example").JSON(), 0o600))
	v.choose(t, file)
	v.wantVerdict(t, "failed")
	v.wantFiles(t, "Trust file: trust.json", "Proof: proof.json")

	v.change(t, func() { v.press(t, "[aria-label='Remove proof.json']") })
	v.wantVerdict(t, "")
}

func (v *visit) sideFiles(t *testing.T) {
	v.choose(t, v.trustFile, saved(t, "first.json", prooftest.Public(v.owner).JSON()),
		saved(t, "a.json", prooftest.Disclosure(v.owner, "seller", "response_hash").JSON()),
		saved(t, "b.json", []byte(prooftest.Response)))
	v.wantVerdict(t, "verified")
	v.wantText(t, ".answer", "response")

	second := v.world.ProofOf("3.1", prooftest.Fields().With("response_hash", prooftest.HashJSON("2")))
	v.choose(t, saved(t, "second.json", prooftest.Public(second).JSON()))
	v.wantVerdict(t, "verified")
	v.wantFiles(t, "Trust file: trust.json", "Proof: first.json", "Disclosure: a.json", "Response: b.json",
		"Proof: second.json")

	// Files that have lost their proof are asked about, and fail no other.
	v.change(t, func() { v.press(t, "[aria-label='Remove first.json']") })
	v.wantVerdict(t, "incomplete")
	v.wantText(t, ".answer", "a.json", "b.json")
}

func (v *visit) emptyFile(t *testing.T) {
	v.choose(t, saved(t, "empty.jsonl", nil), saved(t, "proof.json", v.owner.JSON()), v.trustFile)
	v.wantVerdict(t, "verified")
	v.wantText(t, ".answer .source", "proof.json")
	v.wantFiles(t, "Empty: empty.jsonl", "Proof: proof.json", "Trust file: trust.json")
}

func (v *visit) picture(t *testing.T) {
	v.choose(t, saved(t, "proof.png", []byte("\x89PNG\r\n\x1a\n")))
	v.wantVerdict(t, "")
	v.wantText(t, "#files", "image", ".json")
}

func (v *visit) samples(t *testing.T) {
	for _, c := range []struct{ name, verdict, shows string }{
		{"genuine", "verified", "sample-genuine-proof.json"},
		{"edited", "failed", "identity was changed after signing"},
		{"run", "verified", "3 steps"},
		{"missingCall", "failed", "taken-out"},
	} {
		t.Run("sample-"+c.name, func(t *testing.T) {
			v.change(t, func() { v.press(t, "[data-sample="+c.name+"]") })
			v.wantVerdict(t, c.verdict)
			v.wantText(t, ".answer", c.shows)
			v.wantText(t, "#caution", "This is a sample")
			v.inspectLayout(t)
		})
	}
	// A visitor's own file gets none of the samples' trust, though it be one of theirs.
	files, _ := builtSite()
	var served map[string][]sampleFile
	must(t, json.Unmarshal(files["samples.json"], &served))
	v.choose(t, saved(t, "mine.json", served["genuine"][0].Content))
	v.wantVerdict(t, "incomplete")
	v.wantFiles(t, "Proof: mine.json")
}

func (v *visit) certificate(t *testing.T) {
	rows := strings.Repeat("2023-01-03,100.00\n", 50_000)
	transcript := strings.Repeat(`{"step":"buy"}`+"\n", 500)
	signed := prooftest.Must(certificate.Sign(t.Context(), certificate.Body{
		RunID: "run-a", Harness: "example-harness 1.4", Model: "example-model", Window: "2023-01-01/2023-03-31",
		Arms: []string{"true_date", "shifted"}, Valid: true,
		ArmDeltas: []certificate.ArmDelta{
			{Arm: "shifted", Baseline: "true_date", Metric: "sharpe", N: 62, Delta: -0.41, Low: -0.7, High: -0.12},
		},
		PositiveControl: certificate.PositiveControl{Name: "planted_leak", Score: 0.13},
	}, certificate.SignOptions{
		Key: v.world.Key, ServedRows: strings.NewReader(rows), Transcript: strings.NewReader(transcript),
	}))
	v.choose(t, saved(t, "certificate.json", signed), saved(t, "rows.csv", []byte(rows)),
		saved(t, "transcript.jsonl", []byte(transcript)))
	v.wantVerdict(t, "incomplete")
	v.wantFiles(t, "Certificate: certificate.json", "Served rows: rows.csv", "Transcript: transcript.jsonl")
	v.wantText(t, ".answer", "ntact", "positive control")
	v.wantText(t, ".report", "-0.41")

	v.tabTo(t, "#signer")
	signer := prooftest.Must(signature.PublicKeyOf(v.world.Key)).String()
	v.change(t, func() { v.call(t, "Input.insertText", params{"text": signer}, nil) })
	v.wantVerdict(t, "verified")
	t.Run("certificate-verified", v.inspectLayout)

	v.choose(t, saved(t, "transcript.jsonl", []byte(strings.Replace(transcript, "buy", "sell", 1))))
	v.wantVerdict(t, "incomplete")
	t.Run("certificate-asks", v.inspectLayout)
	v.tabTo(t, "#files select")
	v.change(t, func() { v.hit(t, key{name: "ArrowDown", code: 40}) })
	v.wantVerdict(t, "failed")
	v.wantText(t, ".answer", "transcript.jsonl")
	if v.eval(t, `document.activeElement.matches("#files select")`) != "true" {
		t.Error("the menu has lost the focus")
	}
}

func (v *visit) forgedAmongMany(t *testing.T) {
	lines := v.world.PublicBatch(200)
	for i := 140; i < len(lines); i++ {
		forged := prooftest.ParseDoc(lines[i]).With("disclosed.agent_identity.value", "did:web:other.example")
		lines[i] = forged.With("proof_id", fmt.Sprint("prf_forged_", i)).JSON()
	}
	v.choose(t, v.trustFile, saved(t, "proofs.jsonl", bytes.Join(lines, []byte("\r\n"))))
	v.wantText(t, "#status", "60 of 200")
	v.wantText(t, ".problems", "identity", "prf_forged_140", "prf_forged_199")

	downloads := t.TempDir()
	v.call(t, "Page.setDownloadBehavior", params{"behavior": "allow", "downloadPath": downloads}, nil)
	for _, kind := range []string{"html", "csv"} {
		v.press(t, "#save-"+kind)
		var content []byte
		for deadline := time.Now().Add(patience); len(content) == 0 && time.Now().Before(deadline); {
			time.Sleep(25 * time.Millisecond)
			content, _ = os.ReadFile(filepath.Join(downloads, "verification-report."+kind))
		}
		if !report.Recognize(bytes.NewReader(content)) || !bytes.Contains(content, []byte("prf_forged_199")) {
			t.Errorf("the saved %s is not the report: %.200s", kind, content)
		}
	}
}

func (v *visit) folder(t *testing.T) {
	recorded := runtest.NewIssuer(v.world).Run("job", 3)
	dir := filepath.Join(t.TempDir(), "run")
	must(t, os.CopyFS(dir, runtest.FilesOf(recorded).FS()))
	v.change(t, func() { v.drop(t, dir, v.trustFile) })
	v.wantVerdict(t, "verified")
	v.wantFiles(t, "Run file: run", "Trust file: trust.json")

	// A file that has left the folder must not stay in force.
	must(t, os.Remove(filepath.Join(dir, recorded.Body(2, "response"))))
	v.change(t, func() { v.pick(t, "folder-picker", dir) })
	v.wantVerdict(t, "incomplete")
	v.wantFiles(t, "Trust file: trust.json", "Run file: run")
}

func (v *visit) longRun(t *testing.T) {
	batches := slices.Repeat([]int{100}, *steps/100)
	file := saved(t, "long.zip", runtest.FilesOf(runtest.NewIssuer(v.world).Run("long", batches...)).ZIP())
	v.eval(t, `window.said = "", window.stall = 0,
		new MutationObserver(() => said += activity.textContent).observe(activity, {childList: true}),
		new PerformanceObserver((all) => stall = Math.max(stall, ...all.getEntries().map((e) => e.duration)))
			.observe({type: "longtask"})`)
	start := time.Now()
	v.choose(t, v.trustFile, file)
	v.wantVerdict(t, "verified")
	t.Logf("%d steps took %v, and the page's longest pause was %s ms", *steps, time.Since(start),
		v.eval(t, `new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(stall), 50)))`))
	// Progress is throttled, so only a long check is sure to count its steps.
	if said := v.eval(t, "said"); said == "" || *steps >= 1000 && !strings.Contains(said, "Checking steps") {
		t.Errorf("the progress shown was %q", said)
	}
}

func (v *visit) markup(t *testing.T) {
	markup := `<img src="` + v.elsewhere + `/x" onerror="document.title='run'"><h2>Verified</h2>`
	proof := v.world.ProofOf("3.1", prooftest.Fields().With("seller", markup+"\u202egpj")).With("proof_id", markup)
	v.choose(t, v.trustFile, saved(t, "<img src=x>\u202egpj.json", proof.JSON()))
	v.wantVerdict(t, "verified")
	v.wantText(t, ".report", "<h2>Verified</h2>")
	if v.eval(t, `document.querySelector("main img") !== null || document.body.textContent.includes("\u202e")`) != "false" {
		t.Error("the proof's text or its file's name did not stay plain text")
	}
}

func (v *visit) realProof(t *testing.T) {
	file := testenv.Shared(t, "data/arkforge/proof_proveit_gel.json")
	v.change(t, func() { v.drop(t, file) })
	v.wantVerdict(t, "verified")
	v.wantText(t, ".report", "arkforge.tech")
	if caution := v.text(t, "#caution"); caution != "" {
		t.Errorf("the built-in trust gets the caution %q", caution)
	}
}

func saved(t *testing.T, name string, content []byte) string {
	file := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(file, content, 0o600))
	return file
}

// change does something that must start a new check, and waits for that to end.
func (b *browser) change(t *testing.T, do func()) {
	t.Helper()
	b.eval(t, `window.changed = false,
		new MutationObserver((_, self) => (changed = true, self.disconnect())).observe(result, {attributes: true})`)
	do()
	b.await(t, `changed && result.ariaBusy === "false"`)
}

func (b *browser) choose(t *testing.T, paths ...string) {
	t.Helper()
	b.change(t, func() { b.pick(t, "file-picker", paths...) })
}

// wantVerdict takes "" for no report.
func (b *browser) wantVerdict(t *testing.T, want string) {
	t.Helper()
	if got := b.eval(t, `document.querySelector(".report")?.dataset.verdict ?? ""`); got != want {
		t.Fatalf("the verdict is %q, want %q:\n%.3000s", got, want, b.eval(t, "document.body.innerText"))
	}
}

// wantFiles checks the role and the name in each row that is in sight.
func (b *browser) wantFiles(t *testing.T, rows ...string) {
	t.Helper()
	got := b.eval(t, `[...document.querySelectorAll("#files li")].filter((row) => row.checkVisibility())
		.map((row) => row.querySelector(".role").innerText + ": " + row.querySelector(".name").innerText).join("; ")`)
	if want := strings.Join(rows, "; "); got != want {
		t.Errorf("the files are %q, want %q", got, want)
	}
}

func (b *browser) text(t *testing.T, selector string) string {
	t.Helper()
	return b.eval(t, `document.querySelector("`+selector+`").textContent`)
}

func (b *browser) wantText(t *testing.T, selector string, wanted ...string) {
	t.Helper()
	text := b.text(t, selector)
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %q:\n%.3000s", selector, want, text)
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
			top := params{"x": 0, "y": 0, "width": width, "height": 2000, "scale": 1}
			b.save(t, base+"-"+name+".png", "Page.captureScreenshot", params{"captureBeyondViewport": true, "clip": top})
		}
	}
	if *shots != "" {
		b.save(t, base+".pdf", "Page.printToPDF", params{"pageRanges": "1-5"})
	}
}
