package proofkit_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/trust"
)

// The keys that made the files in testdata are gone, so nothing else can verify under their trust.
func FuzzVerify(f *testing.F) {
	read := func(name string) []byte { return pt.Must(os.ReadFile("testdata/" + name)) }
	v := pt.Must(proofkit.NewVerifier(proofkit.Options{Trust: pt.Must(trust.Parse(read("trust.json"))), Offline: true}))
	public, file := read("public.json"), read("disclosure.json")
	honest, err := v.Verify(f.Context(), proofkit.Input{Document: public, Disclosure: file})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(public, file)
	f.Add(read("proofs.jsonl"), file)
	f.Add(pt.Envelope(pt.ParseDoc(public), pt.Response).JSON(), file)
	f.Add([]byte(`[{"spec_version": "certificate/1"}, 1]`), []byte("{}"))
	f.Fuzz(func(t *testing.T, text, disclosure []byte) {
		for in := range proofkit.ReadStream("-", bytes.NewReader(text)) {
			expect(t, reportOf(t, v, in), "")
			in.Disclosure = disclosure
			report := reportOf(t, v, in)
			if report.ChainHash == honest.ChainHash && report.Proven.Get("response_data") == nil {
				gainsNothing(t, "fuzzing", report, honest)
			}
			if report.Verdict == check.VerdictVerified {
				verify(t, v, bundle(t, v, in, "verified"), "verified")
			}
		}
	})
}
