package proof_test

import (
	"testing"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/commit/digest"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/proof"
)

// A proof that was sealed and anchored here takes shortcuts, and one that was parsed takes none.
func TestShortcutsChangeNoView(t *testing.T) {
	sealed := seal(facts())
	tree := anchor.NewBatch("batch_1", []digest.Hash{{1}, digest.Hash(sealed.ChainHash())})
	both := anchored(sealed).Witnesses()
	for _, w := range []anchor.Witnesses{both, {Log: both.Log}, {}} {
		quick := pt.Must(proof.NewBatch(tree, w)).Anchor(sealed, 1)
		parsed := pt.Must(proof.Parse([]byte(textOf(sealed)))).Anchored(tree.Inclusion(1), w)
		for name, view := range map[string]func(*proof.Proof) *proof.Proof{
			"owner":  func(p *proof.Proof) *proof.Proof { return p },
			"public": func(p *proof.Proof) *proof.Proof { return pt.Must(p.Public()) },
			"opened": func(p *proof.Proof) *proof.Proof { return pt.Must(p.Public(proof.All)) },
			"other witnesses": func(p *proof.Proof) *proof.Proof {
				return p.WithWitnesses(anchor.Witnesses{Timestamp: both.Timestamp})
			},
		} {
			if got, want := textOf(view(quick)), textOf(view(parsed)); got != want {
				t.Errorf("%s:\n got %s\nwant %s", name, got, want)
			}
		}
	}
	foreign := pt.Must(sealed.WithDisclosure(pt.Must(seal(facts()).Disclose("seller"))))
	if _, err := foreign.Public(); err == nil {
		t.Error("an opening of another proof was made public")
	}
}
