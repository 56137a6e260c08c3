package proof_test

import (
	"encoding/json"
	"fmt"
	"testing"

	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/proof"
)

func TestProofsSurviveEncoding(t *testing.T) {
	for _, version := range pt.Versions {
		for _, shape := range world.Shapes(version) {
			var read struct{ Proof *proof.Proof }
			if err := json.Unmarshal(doc{"Proof": shape.Doc}.JSON(), &read); err != nil {
				t.Fatal(err)
			}
			again := expect(t, string(pt.Must(json.Marshal(read.Proof))), fmt.Sprint("verified proven=", shape.Proves))
			want := pt.Must(json.Marshal(expect(t, string(shape.Doc.JSON()), "verified")))
			if got := pt.Must(json.Marshal(again)); string(got) != string(want) {
				t.Errorf("%s %s:\n got %s\nwant %s", version, shape.Name, got, want)
			}
		}
	}
	wantError(t, json.Unmarshal([]byte("{}"), new(proof.Proof)), "hashes.chain")
}
