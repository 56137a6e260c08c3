package anchor_test

import (
	"crypto"
	"crypto/ecdsa"
	"testing"
	"time"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

var (
	world, stranger = pt.NewWorld(), pt.NewWorld()
	hash, otherHash = digest.Sum([]byte("one")), digest.Sum([]byte("other"))
)

func witnessesOf(d pt.Doc) (w anchor.Witnesses) {
	return *pt.Must(&w, jsonio.Read(d.JSON(), &w))
}

// reportOf puts an outcome in the form that [pt.Mismatch] takes.
func reportOf(err error, checks ...check.Result) *check.Report {
	if err != nil {
		return verdict.Refused(check.KindProof, err)
	}
	report := &check.Report{Checks: checks}
	verdict.Decide(report, 0)
	return report
}

func expect(t *testing.T, v *anchor.Verifier, h digest.Hash, w anchor.Witnesses, want string) anchor.Findings {
	t.Helper()
	f, err := v.Verify(t.Context(), h, w, anchor.AnySubmitter)
	if err := pt.Mismatch(reportOf(err, f.Timestamp, f.Log), want); err != nil {
		t.Error(err)
	}
	return f
}

func TestWitnesses(t *testing.T) {
	good, other, foreign := world.Witnesses(hash), world.Witnesses(otherHash), stranger.Witnesses(hash)
	take := func(from pt.Doc, path string) pt.Doc { return good.With(path, from.Get(path)) }
	late := *world
	late.StampedAt = pt.LoggedAt.Add(time.Hour)
	uuid := good.Get("transparency_log.uuid").(string)
	const token, entry = "timestamp_authority.tsr_base64", "transparency_log.entry"
	stamped, logged, never := pt.StampedAt, pt.LoggedAt, time.Time{}
	warm := anchor.NewVerifier(world.Trust(), true, nil)
	for _, c := range []struct {
		name      string
		witnesses pt.Doc
		want      string
		at        time.Time
	}{
		{"both", good, "timestamp:pass transparency_log:pass | tsa.test (from the supplied trust file", stamped},
		{"the log first", late.Witnesses(hash),
			"timestamp:pass transparency_log:pass | a log (from the supplied trust file", logged},
		{"none", pt.Doc{}, "timestamp:skipped:not_present transparency_log:skipped:not_present", never},

		{"no token", good.With(token, ""), "timestamp:skipped:not_present", logged},
		{"not a token", good.With(token, "MIE="), "timestamp:fail:bad_token", logged},
		{"another hash's token", take(other, token), "timestamp:fail:witness_of_other_hash", logged},
		{"a token of the bare hash", good.With(token, pt.Must(world.Authority.Issue(hash, tsatest.TokenOptions{}))),
			"timestamp:fail:witness_of_other_hash", logged},
		{"a token past the limit", good.With(token, make([]byte, 65<<10)), "timestamp:unavailable:unsupported_witness",
			logged},
		{"an unknown authority", take(foreign, token), "timestamp:unavailable:unknown_authority", logged},
		{"the provider is not believed", good.With("timestamp_authority.provider", "freetsa.org"),
			"timestamp:pass | tsa.test", stamped},

		{"no uuid", good.Without("transparency_log.uuid"), "transparency_log:skipped:not_present", stamped},
		{"a refused duplicate", good.With("transparency_log", pt.Doc{"uuid": "_already_exists"}),
			"transparency_log:skipped:not_present", stamped},
		{"no entry offline", good.Without(entry), "transparency_log:skipped:offline", stamped},
		{"in the log's map", good.With(entry, pt.Doc{uuid: good.Get(entry)}), "transparency_log:pass", stamped},
		{"a short uuid", good.With("transparency_log.uuid", uuid[len(uuid)-64:]), "transparency_log:pass", stamped},
		{"no stated index or time", good.Without("transparency_log.log_index", "transparency_log.integrated_time"),
			"transparency_log:pass", stamped},
		{"another hash's entry", take(other, "transparency_log"), "transparency_log:fail:witness_of_other_hash", stamped},
		{"an unknown log", take(foreign, "transparency_log"), "transparency_log:unavailable:unknown_log", stamped},
		{"a later version of Rekor",
			good.With(entry, pt.Doc{"body": []byte(`{"apiVersion":"0.0.2","kind":"hashedrekord"}`)}),
			"transparency_log:unavailable:unsupported_witness | 0.0.2", stamped},
		{"another uuid", take(other, "transparency_log.uuid"), "transparency_log:fail:entry_mismatch | uuid", stamped},
		{"another index", good.With("transparency_log.log_index", 0),
			"transparency_log:fail:entry_mismatch | log_index", stamped},
		{"another time", good.With("transparency_log.integrated_time", 0),
			"transparency_log:fail:entry_mismatch | integrated_time", stamped},
		{"dated back", good.With("transparency_log.integrated_time", 1).With(entry+".integratedTime", 1),
			"transparency_log:fail:bad_entry", stamped},
		{"another checkpoint", take(other, entry+".verification.inclusionProof.checkpoint"),
			"transparency_log:fail:bad_entry", stamped},

		{"a wrong type in the entry", good.With(entry+".logIndex", "1"),
			"malformed invalid_member | transparency_log.entry: logIndex", never},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, v := range []*anchor.Verifier{anchor.NewVerifier(world.Trust(), true, nil), warm, warm} {
				if f := expect(t, v, hash, witnessesOf(c.witnesses), c.want); !f.Time.Equal(c.at) {
					t.Errorf("witnessed at %v, want %v", f.Time, c.at)
				}
			}
		})
	}
	expect(t, warm, otherHash, witnessesOf(good),
		"timestamp:fail:witness_of_other_hash transparency_log:fail:witness_of_other_hash")
}

func TestOnlyAPassOnSuppliedTrustIsMarked(t *testing.T) {
	v := anchor.NewVerifier(world.Trust(), true, nil)
	for w, want := range map[*pt.World]bool{world: true, stranger: false} {
		if f := expect(t, v, hash, witnessesOf(w.Witnesses(hash)), ""); f.Timestamp.Supplied != want ||
			f.Log.Supplied != want {
			t.Errorf("got %+v, want Supplied to be %v", f, want)
		}
	}
}

func TestALogWithABrokenURLStillVerifiesOffline(t *testing.T) {
	expect(t, anchor.NewVerifier(logsAt("://"), true, nil), hash, witnessesOf(world.Witnesses(hash)),
		"transparency_log:pass | a log")
}

func TestAMisspeltLogMemberIsNotRead(t *testing.T) {
	for _, path := range []string{"transparency_log.uuid", "transparency_log.entry"} {
		err := jsonio.Read(world.Witnesses(hash).With(path, "../x").JSON(), new(anchor.Witnesses))
		if err := pt.Mismatch(reportOf(err), "malformed invalid_member | "+path); err != nil {
			t.Error(err)
		}
	}
}

func TestANullEntryIsNone(t *testing.T) {
	text := []byte(`{"transparency_log":{"entry":null}}`)
	var w anchor.Witnesses
	if err := jsonio.Read(text, &w); err != nil || w.Log.Entry != nil {
		t.Errorf("got %+v, %v", w.Log, err)
	}
}

func TestTheTrustDecides(t *testing.T) {
	w := witnessesOf(world.Witnesses(hash))
	retired := world.Trust()
	retired.Authorities[0].RetiredAt, retired.Logs[0].RetiredAt = pt.SealedAt, pt.SealedAt
	expect(t, anchor.NewVerifier(retired, true, nil), hash, w,
		"timestamp:fail:key_outside_window transparency_log:fail:key_outside_window")
	expect(t, anchor.NewVerifier(trust.Trust{}, true, new(hosts).client()), hash, w,
		"timestamp:unavailable:unknown_authority transparency_log:unavailable:unknown_log")
	expect(t, anchor.NewVerifier(logsAt("https://log.test/v1"), true, new(hosts).client()), hash, w,
		"transparency_log:pass | log.test (from")
}

func TestTheSubmitterIsJudgedEachTime(t *testing.T) {
	v, w := anchor.NewVerifier(world.Trust(), true,
		nil), witnessesOf(world.Witnesses(hash).Without("timestamp_authority"))
	expect(t, v, hash, w, "transparency_log:pass")
	f, err := v.Verify(t.Context(), hash, w, func(key crypto.PublicKey, at time.Time) (check.Reason, string) {
		if !world.RekorKey.Public().(*ecdsa.PublicKey).Equal(key) || !at.Equal(pt.LoggedAt) {
			t.Errorf("asked about %v at %v", key, at)
		}
		return check.ReasonUnknownSubmitter, "not ours"
	})
	if err != nil || f.Log.Status != check.StatusUnavailable || f.Log.Detail != "not ours" || !f.Time.IsZero() {
		t.Errorf("got %+v, %v", f, err)
	}
}

// logsAt returns the world's trust with its log listed at each URL.
func logsAt(urls ...string) trust.Trust {
	t := world.Trust()
	t.Logs = []rekor.Log{}
	for _, url := range urls {
		t.Logs = append(t.Logs, rekor.Log{URL: url, Key: world.Log.Trust().Key})
	}
	return t
}
