package proof_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/proof"
)

type doc = pt.Doc

var (
	world    = pt.NewWorld()
	verifier = pt.Must(proofkit.NewVerifier(proofkit.Options{Trust: world.Trust(), Offline: true}))
)

func expect(t *testing.T, document, want string) *check.Report {
	t.Helper()
	report, _ := verifier.Verify(t.Context(), proofkit.Input{Document: []byte(document)})
	if err := pt.Mismatch(report, want); err != nil {
		t.Error(err)
	}
	return report
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want one with %q", err, words)
	}
}

func TestProofsSurviveEncoding(t *testing.T) {
	for _, version := range pt.Versions {
		for _, shape := range world.Shapes(version) {
			var read struct{ Proof *proof.Proof }
			if err := json.Unmarshal(doc{"Proof": shape.Doc}.JSON(), &read); err != nil {
				t.Fatal(err)
			}
			again := expect(t, string(pt.Must(json.Marshal(read.Proof))), fmt.Sprint("verified proven=", shape.Proves))
			if got, want := pt.Must(json.Marshal(again)), pt.Must(json.Marshal(expect(t, string(shape.Doc.JSON()), "verified"))); string(got) != string(want) {
				t.Errorf("%s %s:\n got %s\nwant %s", version, shape.Name, got, want)
			}
		}
	}
	wantError(t, json.Unmarshal([]byte("{}"), new(proof.Proof)), "hashes.chain")
}
