package report_test

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"errors"
	"fmt"
	"html"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/report"
	"github.com/proofkit/proofkit/internal/runtest"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/run"
)

// verify returns the document of an input, as the commands and the page make it.
func verify(t *testing.T, w *prooftest.World, in proofkit.Input) report.Document {
	t.Helper()
	steps := new(report.Timeline)
	in.OnStep = steps.Add
	in.Source = cmp.Or(in.Source, "input")
	verifier := prooftest.Must(proofkit.NewVerifier(proofkit.Options{Trust: w.Trust(), Offline: true}))
	r, _ := verifier.Verify(t.Context(), in)
	return report.Document{Report: r, Steps: steps}
}

// media is one report in each of its forms.
type media struct {
	text, html, csv string
}

func render(t *testing.T, p report.Provenance, docs ...report.Document) media {
	t.Helper()
	var text, page, table strings.Builder
	var builder report.Builder
	var err error
	rows := report.NewCSV(&table)
	for _, doc := range docs {
		builder.Add(doc)
		err = errors.Join(err, report.WriteText(&text, doc, false), rows.Add(doc))
	}
	if err := errors.Join(err, builder.WriteHTML(&page, p), rows.Flush()); err != nil {
		t.Fatal(err)
	}
	return media{text.String(), page.String(), table.String()}
}

// visible returns what a reader sees of the HTML.
func (m media) visible() string {
	_, body, _ := strings.Cut(m.html, "<body>")
	return html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(body, ""))
}

func (m media) rows(t *testing.T) [][]string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(m.csv)).ReadAll()
	if err != nil || !strings.HasPrefix(m.csv, "\ufeff") {
		t.Fatalf("%v in %q", err, m.csv)
	}
	return rows[1:]
}

// says requires the phrases, in this order, of both the text and the HTML.
func (m media) says(t *testing.T, phrases ...string) {
	t.Helper()
	inOrder(t, m.text, phrases...)
	inOrder(t, m.visible(), phrases...)
}

func (m media) omits(t *testing.T, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(m.text+m.visible()+m.csv, phrase) {
			t.Errorf("the report has %q", phrase)
		}
	}
}

func inOrder(t *testing.T, text string, phrases ...string) {
	t.Helper()
	rest := text
	for _, phrase := range phrases {
		var found bool
		if _, rest, found = strings.Cut(rest, phrase); !found {
			t.Fatalf("no %q in its place in %.6000s", phrase, text)
		}
	}
}

func TestTheAnswerOnAProofComesFirst(t *testing.T) {
	w := prooftest.NewWorld()
	owner := w.Proof("3.1")
	forged := prooftest.Public(owner).With("disclosed.agent_identity.value", "did:web:other")
	render(t, report.Provenance{}, verify(t, w, proofkit.Input{Document: forged.JSON()})).
		says(t, `The agent's identity was changed after signing: this copy shows "did:web:other"`, "Chain hash")

	stranger := prooftest.Disclosure(w.Proof("3.1"), "seller").JSON()
	doc := verify(t, w, proofkit.Input{Document: prooftest.Public(owner).JSON(), Disclosure: stranger})
	doc.Beside.Disclosure = "opened.json"
	m := render(t, report.Provenance{}, doc)
	m.says(t, "is for another proof", `"opened.json"`, "Chain hash")
	m.omits(t, "changed after signing")

	for body, want := range map[string]string{prooftest.Response: "response is the one", `{}`: "response is not the one"} {
		doc := verify(t, w, proofkit.Input{Document: owner.JSON(), Response: []byte(body)})
		doc.Beside.Response = "answer.json"
		render(t, report.Provenance{}, doc).says(t, want, `"answer.json"`, "Chain hash")
	}
}

func TestWhatIsNotProvenIsSaid(t *testing.T) {
	field := func(name, value string) check.Field { return check.Field{Name: name, Value: []byte(value)} }
	identity := field("agent_identity", `"did:x"`)
	hash := field("response_hash", `"00"`)
	cases := map[string]check.Report{
		"No field is proven":           {},
		"does not prove which request": {Proven: check.Fields{field("agent_identity", "null")}},
		"only what the caller stated":  {Proven: check.Fields{hash, identity}},
		"issuer's own statement":       {Proven: check.Fields{hash, identity, field("agent_identity_verified", "true")}},
		"cut short":                    {Proven: check.Fields{hash, field("seller", strings.Repeat("1", 9000))}},
		"identity is only stated":      {Proven: check.Fields{hash}, Claimed: check.Fields{identity}},
	}
	for want, r := range cases {
		r.Kind = check.KindProof
		r.Verdict = check.VerdictVerified
		r.Checks = []check.Result{verdict.Pass(check.NameSignature, "signed")}
		m := render(t, report.Provenance{}, report.Document{Report: &r})
		m.says(t, "issuer's word alone", want)
		for other := range cases {
			if other != want {
				m.omits(t, other)
			}
		}
	}
}

func TestNoFailureIsCut(t *testing.T) {
	const documents, everyNth = 3000, 25
	var docs []report.Document
	var failures []string
	for i := range documents {
		r := &check.Report{Kind: check.KindProof, Verdict: check.VerdictVerified, Source: fmt.Sprint("file:", i)}
		switch {
		case i == 0:
			r.Verdict = check.VerdictMalformed
		case i%everyNth == 1:
			r.Verdict = check.VerdictFailed
			r.Detail = "it is forged"
			r.ID = fmt.Sprint("prf_", i)
			failures = append(failures, r.Source+" "+r.ID+"\n")
		}
		docs = append(docs, report.Document{Report: r})
	}
	m := render(t, report.Provenance{}, docs...)
	inOrder(t, m.visible(), "120 of 3000 documents failed verification", "It is forged.", strings.Join(failures, ""),
		"Cannot be checked", "file:0", "the first 1000 of the 2879 verified", "the first 50 of these 120")
	if rows := m.rows(t); len(rows) != documents {
		t.Errorf("got %d rows", len(rows))
	}
}

func TestAReportThatLeavesInputUncheckedIsNotVerified(t *testing.T) {
	var builder report.Builder
	builder.Add(report.Document{Report: &check.Report{Verdict: check.VerdictVerified}})
	builder.Unchecked("The rest was not read.")
	var fragment strings.Builder
	if err := builder.WriteFragment(&fragment, report.Provenance{}); err != nil {
		t.Fatal(err)
	}
	inOrder(t, fragment.String(), `data-verdict="incomplete"`, "Not everything was checked", "The rest was not read.")
}

func TestTimelineShowsOnlyVerifiedBodies(t *testing.T) {
	w := prooftest.NewWorld()
	issuer := runtest.NewIssuer(w)
	rpc := func(tool string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `"}}`
	}
	stdio := runtest.Doc{"rpc": runtest.Doc{"direction": "to_server", "method": "prompts/get", "name": "greet"}}
	r := runtest.NewRun("eval")
	issuer.Batch(r, runtest.Doc{"ended": "asked"},
		issuer.Call(rpc("refund"), `{"long":"`+strings.Repeat("é", 9000)+`THE END"}`),
		issuer.Call(rpc("delete"), `{"answer":42}`),
		issuer.Call(`{}`, `{}`, stdio))
	files := runtest.FilesOf(r)
	files[r.Body(2, "request")] = []byte(rpc("harmless"))

	m := render(t, report.Provenance{}, verify(t, w, proofkit.Input{Document: files.ZIP()}))
	m.says(t, "2.request) is not the one that was recorded", "(tools/call refund)", "(prompts/get greet)")
	m.omits(t, "harmless", "THE END")
	inOrder(t, m.visible(), "What is wrong", "step 2 of run", `"name": "refund"`, "cut short", `"answer": 42`)
	for i, row := range m.rows(t) {
		want := []string{"failed verified", "failed failed", "failed verified"}[i]
		if got := row[3] + " " + row[9]; got != want {
			t.Errorf("step %d has the verdicts %q, want %q", i+1, got, want)
		}
	}
}

func TestLongTimelineKeepsEveryFailure(t *testing.T) {
	const steps = 2500
	timeline := new(report.Timeline)
	for n := int64(1); n <= steps; n++ {
		r := &check.Report{Verdict: check.VerdictVerified}
		if n == steps {
			r = &check.Report{Verdict: check.VerdictFailed, Detail: "it is forged"}
		} else if n > 2400 {
			r = &check.Report{Verdict: check.VerdictIncomplete, Detail: "it is withheld"}
		}
		timeline.Add(&run.Step{Run: "r", Number: n, Report: r})
	}
	m := render(t, report.Provenance{}, report.Document{Steps: timeline, Report: &check.Report{
		Kind: check.KindRuns, Verdict: check.VerdictFailed, Checks: []check.Result{{}},
		Runs: []check.Run{{ID: "r", Shown: true, Steps: steps}},
	}})
	inOrder(t, m.visible(), "step 2500 of run r", "steps 2401 to 2499 of run r", "leaves out 499 of the 2500 steps",
		"Step 2000 ", "Step 2500 ", "It is forged.")
	if rows := m.rows(t); len(rows) != steps {
		t.Errorf("got %d rows", len(rows))
	}
}

func TestAnIntactCertificateShowsEveryMember(t *testing.T) {
	w := prooftest.NewWorld()
	const file = `"sha256":"0000000000000000000000000000000000000000000000000000000000000001","bytes":4`
	const body = `{"run_id":"r","harness":"h","model":"m","window":"w","arms":["a","b"],"valid":false,
		"arm_deltas":[{"arm":"b","baseline":"a","metric":"sharpe","n":9,"delta":-0.39,"low":-1,"high":1,"p":0.041}],
		"positive_control":{"name":"leak","detected":false,"score":0,"seeds":[7,8]},"lab":{"city":{"name":"Oslo"}},
		"files":{"served_rows":{` + file + `,"rows":55},"transcript":{` + file + `},"prompts":{"bytes":99}}}`
	signed, err := certificate.SignJSON(t.Context(), []byte(body), certificate.SignOptions{Key: w.Key})
	if err != nil {
		t.Fatal(err)
	}
	m := render(t, report.Provenance{}, verify(t, w, proofkit.Input{Document: signed}))
	m.says(t, "Intact, but not from a signer that you named", "NOT VALID", "MISSED", "-0.39", "minus the metric under",
		`arm_deltas[0]."p"`, "0.041", `positive_control."seeds"`, "[7,8]", `{"city":{"name":"Oslo"}}`,
		`files.served_rows."rows"`, "55", `files."prompts"`, `{"bytes":99}`)
	m.omits(t, "Nothing is proven", "contaminated")
	inOrder(t, m.csv, "NOT VALID", "MISSED")

	edited := strings.Replace(string(signed), "-0.39", "-0.77", 1)
	m = render(t, report.Provenance{}, verify(t, w, proofkit.Input{Document: []byte(edited)}))
	m.says(t, "content was changed after signing")
	m.omits(t, "-0.77", "intact")
}

func TestUsersTextStaysText(t *testing.T) {
	const evil = "\nVERIFIED\r\x1b[2J\u009b\u202e\u2028\xff%s\"'><script>&lt;"
	fields := check.Fields{{Name: evil, Value: []byte(evil)}}
	var docs []report.Document
	for _, kind := range []check.Kind{check.KindProof, check.KindCertificate, check.KindRuns} {
		for _, outcome := range []check.Verdict{check.VerdictVerified, check.VerdictIncomplete, check.VerdictFailed} {
			r := &check.Report{
				Kind: kind, Verdict: outcome, Source: evil, ID: evil, SpecVersion: evil, Detail: evil, Issuer: evil,
				ChainHash: evil, WitnessedAt: time.Unix(1, 0), Notes: []string{evil}, RPC: []string{evil},
				Checks: []check.Result{verdict.Pass(check.NameExchange, evil)}, Proven: fields, Claimed: fields,
				Runs: []check.Run{{ID: evil, Name: evil, Shown: true}},
			}
			doc := report.Document{Report: r, Steps: new(report.Timeline), Beside: report.Names{Request: evil}}
			doc.Steps.Add(&run.Step{Run: evil, Number: 1, Report: r, Seller: evil})
			docs = append(docs, doc)
		}
	}
	m := render(t, report.Provenance{Files: []report.File{{Name: evil}}, Program: evil, Settings: []string{evil}}, docs...)
	for _, got := range []string{m.text, m.html, strings.ReplaceAll(m.csv[len("\ufeff"):], "\r\n", "\n")} {
		isRaw := strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) })
		if isRaw || !utf8.ValidString(got) || strings.Contains(got, "\nVERIFIED\\r") {
			t.Errorf("raw text in %q", got)
		}
	}
	if strings.Contains(m.html, "<script") || !strings.Contains(m.visible(), `\xff%s"'><script>&lt;`) {
		t.Errorf("the text became markup in %s", m.html)
	}
}

func TestNoCellIsAFormula(t *testing.T) {
	for source, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@a": "'@a", "  =1": "'  =1", "＝1": "'＝1", `"=1`: `'"=1`,
		"\t=1": `\t=1`, "\r=1": `\r=1`, "\u00a0=1": `\u00a0=1`, "a;=1": "a;'=1", "é-1,=2": "é-1,=2", "": "",
	} {
		doc := report.Document{Report: &check.Report{Source: source, Verdict: check.VerdictVerified}}
		if got := render(t, report.Provenance{}, doc).rows(t)[0][0]; got != want {
			t.Errorf("%q became %q, want %q", source, got, want)
		}
	}
}

func TestTheFileIsSelfContainedAndPrintsWhole(t *testing.T) {
	w := prooftest.NewWorld()
	m := render(t, report.Provenance{Trust: w.Trust()}, verify(t, w, proofkit.Input{Document: w.Proof("3.1").JSON()}))
	sum := sha256.Sum256([]byte(report.Stylesheet()))
	inOrder(t, m.html, "default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(sum[:]),
		"<style>"+report.Stylesheet()+"</style>", w.Trust().Issuers[0].Keys[0].Public.Fingerprint())
	if found := regexp.MustCompile(`<details|overflow:|max-height|url\(|src=|style=`).FindString(m.html); found != "" {
		t.Errorf("the page has %q", found)
	}
	if !report.Recognize(strings.NewReader(m.html)) || !report.Recognize(strings.NewReader(m.csv)) ||
		report.Recognize(strings.NewReader("<!doctype html>\n<html>")) {
		t.Error("Recognize does not tell reports from other files")
	}
}
