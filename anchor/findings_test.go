package anchor_test

import (
	"testing"
	"time"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/commit/digest"
	pt "github.com/proofkit/proofkit/internal/prooftest"
)

func TestMayYetShow(t *testing.T) {
	const token, entry = "timestamp_authority.tsr_base64", "transparency_log.entry"
	good := world.Witnesses(hash)
	unknownToken := good.With(token, stranger.Witnesses(hash).Get(token))
	v := anchor.NewVerifier(world.Trust(), true, nil)
	for name, c := range map[string]struct {
		witnesses pt.Doc
		accepted  time.Time
		want      bool
	}{
		"both pass":                      {good, pt.LoggedAt, false},
		"no witness":                     {pt.Doc{}, pt.LoggedAt, false},
		"a false token":                  {good.With(token, "MIE="), pt.SealedAt, false},
		"an unknown authority":           {unknownToken, pt.SealedAt, true},
		"offline, stated time accepted":  {good.Without(entry), pt.LoggedAt, true},
		"offline, stated time refused":   {good.Without(entry), pt.SealedAt, false},
		"offline, no stated time":        {good.Without(entry, "transparency_log.integrated_time"), pt.SealedAt, true},
		"offline, and an unknown signer": {unknownToken.Without(entry), pt.SealedAt, true},
	} {
		if got := expect(t, v, hash, witnessesOf(c.witnesses), "").MayYetShow(c.accepted.Equal); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestUnchecked(t *testing.T) {
	for want, in := range map[string]anchor.Inclusion{
		"timestamp:waiting:batch_pending transparency_log:waiting:batch_pending": {Status: anchor.Pending},
		"timestamp:skipped:batch_failed transparency_log:skipped:batch_failed": anchor.
			NewBatch("batch_1", []digest.Hash{otherHash}).Inclusion(0),
	} {
		if err := pt.Mismatch(reportOf(nil, anchor.Unchecked(in.Check(hash)).Results()...), want); err != nil {
			t.Error(err)
		}
	}
}
