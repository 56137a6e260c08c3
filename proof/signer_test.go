package proof_test

import (
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit/check"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

// under returns a document under the world's trust as edit leaves it.
func under(d doc, edit func(*trust.Trust)) input {
	t := world.Trust()
	edit(&t)
	return input{document: d, policy: new(policyOf(t))}
}

func TestSignatureCheck(t *testing.T) {
	derivedID := "key-" + world.Trust().Issuers[0].Keys[0].Public.Fingerprint()
	theirs := stranger.Trust().Issuers[0]
	theirs.Name = "stranger.test"
	for _, version := range []string{"2.0", "3.1"} {
		owner, foreign := world.Proof(version), stranger.Proof(version)
		nameless := owner.Without("arkforge_pubkey")
		forged := owner.With("arkforge_signature", world.Proof(version)["arkforge_signature"])
		second := func(t *trust.Trust) { t.Issuers = append([]trust.Issuer{theirs}, t.Issuers...) }
		const bad, unknown = "failed signature:fail:bad_signature", "incomplete signature:unavailable:unknown_key"
		run(t, []row{
			{"by key", owner, `verified | that you supplied ("issuer.test" is your own label`},
			{"by key and id", owner.With("arkforge_kid", pt.KeyID), "verified"},
			{"by id", nameless.With("arkforge_kid", pt.KeyID), "verified"},
			{
				"by an id that two issuers use",
				under(nameless.With("arkforge_kid", pt.KeyID), second),
				"verified | issuer.test",
			},
			{"by any trusted key", under(nameless, second), "verified | issuer.test"},
			{
				"a key listed with no id",
				under(owner.With("arkforge_kid", "key-9"), func(t *trust.Trust) { t.Issuers[0].Keys[0].ID = "" }),
				"verified | the key with fingerprint",
			},
			{"an id derived from the key", owner.With("arkforge_kid", derivedID), "verified"},
			{"key and id disagree", owner.With("arkforge_kid", "key-2"), `failed signature:fail:key_mismatch | "key-2"`},
			{"another proof's signature", forged, bad},
			{"another proof's signature, by id", forged.Without("arkforge_pubkey").With("arkforge_kid", pt.KeyID), bad},
			{"another proof's signature, by no name", forged.Without("arkforge_pubkey"), unknown + " | no trusted key"},
			{"another trusted key named", under(owner.With("arkforge_pubkey", foreign["arkforge_pubkey"]), second), bad},
			{
				"no name, and nobody trusted",
				under(nameless, func(t *trust.Trust) { t.Issuers = []trust.Issuer{} }),
				unknown + " | no trusted key",
			},
			{"an unknown id", nameless.With("arkforge_kid", "key-2"), unknown + ` | "key-2"`},
			{"an unknown key", foreign, unknown + " | " + foreign["arkforge_pubkey"].(string)},
			{"an unknown key under a known id", foreign.With("arkforge_kid", pt.KeyID), unknown},
			{
				"unsigned",
				owner.Without("arkforge_signature"),
				"incomplete signature:unavailable:unsigned transparency_log:unavailable:unknown_submitter",
			},
		})
		for _, d := range []doc{forged, foreign} {
			if issuer := verify(d).Issuer; issuer != "" {
				t.Errorf("a proof that %s did not sign is reported as its own", issuer)
			}
		}
	}
}

func TestSmallOrderKeysAndMalleableSignatures(t *testing.T) {
	owner := world.Proof("3.1")
	neutral := signature.PublicKey{1} // under it, this one signature holds for any message
	forged := owner.Merged(doc{"arkforge_pubkey": neutral, "arkforge_signature": signature.Signature{1}})
	expect(t, forged, "incomplete signature:unavailable:unknown_key")
	unsafe := world.Trust()
	unsafe.Issuers[0].Keys[0].Public = neutral
	_, err := proof.NewKeyring(unsafe, true, nil)
	wantError(t, err, pt.IssuerName)

	var sig signature.Signature
	if err := sig.UnmarshalText([]byte(owner["arkforge_signature"].(string))); err != nil {
		t.Fatal(err)
	}
	const order = "\xed\xd3\xf5\x5c\x1a\x63\x12\x58\xd6\x9c\xf7\xa2\xde\xf9\xde\x14" +
		"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x10"
	for i, sum := 0, 0; i < len(order); i++ {
		sum = sum>>8 + int(sig[32+i]) + int(order[i])
		sig[32+i] = byte(sum)
	}
	expect(t, owner.With("arkforge_signature", sig), "failed signature:fail:bad_signature")
}

func TestKeyWindowIsJudgedAtTheWitnessedTime(t *testing.T) {
	owner := world.Proof("3.1")
	key := func(d doc, w signature.Window) input {
		return under(d, func(t *trust.Trust) { t.Issuers[0].Keys[0].Window = w })
	}
	from := func(d time.Duration) signature.Window { return signature.Window{ValidFrom: pt.StampedAt.Add(d)} }
	until := func(d time.Duration) signature.Window { return signature.Window{RetiredAt: pt.StampedAt.Add(d)} }
	late := *world // its timestamp came a day after its log entry
	late.StampedAt = pt.StampedAt.Add(24 * time.Hour)
	lateStamp := late.Proof("3.1")
	late.StampedAt, late.LoggedAt = pt.StampedAt, late.StampedAt
	lateLog := late.Proof("3.1")
	unwitnessed := owner.Without("timestamp_authority", "transparency_log")
	const longAgo = -20 * 365 * 24 * time.Hour
	const outside, unknown = "failed signature:fail:key_outside_window", "incomplete signature:unavailable:key_time_unknown"
	run(t, []row{
		{"5 minutes early", key(owner, from(5*time.Minute)), "verified"},
		{"earlier", key(owner, from(5*time.Minute+time.Second)), outside + " | 2026-11-02T09:04:00Z"},
		{"15 minutes late", key(owner, until(-15*time.Minute)), "verified"},
		{"later", key(owner, until(-15*time.Minute-time.Second)), outside},
		{"dated back into the window", key(with("3.1", "timestamp", "2026-11-02T07:00:00Z"), until(-time.Hour)), outside},
		{"the log is the earlier witness", key(lateStamp, until(0)), "verified"},
		{"the authority is the earlier witness", key(lateLog, until(0)), "verified"},
		{"the earlier witness is not fetched", key(lateStamp.Without("transparency_log.entry"), until(0)), unknown},
		{
			"it is not fetched, and states no time",
			key(lateStamp.Without("transparency_log.entry", "transparency_log.integrated_time"), until(0)),
			unknown,
		},
		{
			"it is not fetched, and is too late as well",
			key(lateStamp.Without("transparency_log.entry"), until(-time.Hour)),
			outside,
		},
		{
			"no other witness can make it later",
			key(owner.Without("transparency_log.entry", "transparency_log.integrated_time"), from(time.Hour)),
			outside,
		},
		{"the earlier witness is an unknown log", under(lateStamp, func(t *trust.Trust) {
			t.Issuers[0].Keys[0].Window, t.Logs = until(0), stranger.Trust().Logs
		}), unknown},
		{"the earlier witness is an unknown authority", under(lateLog, func(t *trust.Trust) {
			t.Issuers[0].Keys[0].Window, t.Authorities = until(0), stranger.Trust().Authorities
		}), unknown},
		{
			"no witness, and a key that is valid now",
			key(unwitnessed, from(longAgo)),
			"incomplete too_few_witnesses signature:pass",
		},
		{"no witness, and a retired key", key(unwitnessed, until(longAgo)), unknown + " | no witness"},
		{"a key that is listed for two windows", under(owner, func(t *trust.Trust) {
			again := t.Issuers[0].Keys[0]
			t.Issuers[0].Keys[0].Window = until(-time.Hour)
			t.Issuers[0].Keys = append(t.Issuers[0].Keys, again)
		}), "verified"},
		{"no window is borrowed from another key", under(owner, func(t *trust.Trust) {
			t.Issuers[0].Keys[0].Window = until(-time.Hour)
			t.Issuers[0].Keys = append(t.Issuers[0].Keys, stranger.Trust().Issuers[0].Keys[0])
		}), outside},
	})
	if at := verify(lateStamp).WitnessedAt; !at.Equal(pt.LoggedAt) {
		t.Errorf("witnessed at %v, want the log's time", at)
	}
}

func TestStatedTimeCannotFollowTheWitness(t *testing.T) {
	const after = "failed signature:fail:dated_after_witness"
	for _, version := range []string{"2.0", "3.1"} {
		tooLate := with(version, "timestamp", "2026-11-02T09:09:01Z")
		run(t, []row{
			{"5 minutes after", with(version, "timestamp", "2026-11-02T09:09:00Z"), "verified"},
			{"later", tooLate, after + " | 2026-11-02T09:09:01Z"},
			{"later in a public view", pt.Public(tooLate), after},
			{"with no stated time", pt.Public(tooLate).Without("timestamp"), "verified"},
			{"in another zone", with(version, "timestamp", "2026-11-02T11:00:00+02:00"), "verified"},
			{"with no witness", tooLate.Without("timestamp_authority", "transparency_log"), "incomplete signature:pass"},
			{
				"with a bad signature",
				tooLate.With("arkforge_signature", signature.Signature{}),
				"failed signature:fail:bad_signature",
			},
		})
	}
	expect(t, with("3.1", "timestamp", "2026-11-02T09:09:01Z").Without("timestamp"), after)
	expect(t, with("3.1", "timestamp", "soon").Without("timestamp"), "incomplete key_time_unknown | not a time")
}

func TestWitnessesOfAProof(t *testing.T) {
	owner, other, old := world.Proof("3.1"), world.Proof("3.1"), world.Proof("2.0")
	pending := world.Seal("3.1", pt.Fields())
	impostor := *world
	impostor.RekorKey = stranger.RekorKey
	logKey := func(w signature.Window) input {
		return under(owner, func(t *trust.Trust) { t.Issuers[0].RekorKeys[0].Window = w })
	}
	const (
		waiting = "waiting signature:pass batch_anchor:waiting:batch_pending " +
			"timestamp:waiting:batch_pending transparency_log:waiting:batch_pending"
		wrongPath = "failed batch_anchor:fail:path_mismatch " +
			"timestamp:skipped:batch_failed transparency_log:skipped:batch_failed"
		another = "failed timestamp:fail:witness_of_other_hash transparency_log:fail:witness_of_other_hash"
	)
	run(t, []row{
		{"pending", pending, waiting},
		{"pending with witnesses", owner.With("batch_anchor.status", "pending"), waiting},
		{"pending and edited", pending.With("seller", "b.example"), "failed"},
		{"a batch of one", world.Anchor(pending)[0], "verified batch_anchor:pass"},
		{
			"no batch",
			pending.Without("batch_anchor").Merged(world.Witnesses(pt.ChainHash(pending))),
			"verified batch_anchor:skipped:not_present",
		},
		{"another leaf", owner.With("batch_anchor.leaf_index", 3), wrongPath},
		{"another batch", owner.With("batch_anchor", other["batch_anchor"]), wrongPath},
		{"the batch dropped", owner.Without("batch_anchor"), another},
		{"another batch's witnesses", owner.Merged(doc{
			"timestamp_authority": other["timestamp_authority"],
			"transparency_log":    other["transparency_log"],
		}), another},
		{"another proof's witnesses", old.Merged(world.Witnesses(pt.ChainHash(other))), another},
		{"both witnesses failed", owner.Merged(doc{
			"timestamp_authority": doc{"status": "failed"},
			"transparency_log":    doc{"status": "failed"},
		}), "incomplete too_few_witnesses"},
		{"logged by the issuer", owner, "verified | the issuer submitted it"},
		{
			"logged by a stranger",
			impostor.Proof("3.1"),
			"incomplete transparency_log:unavailable:unknown_submitter | not one of issuer.test's",
		},
		{
			"an issuer with no log keys",
			under(impostor.Proof("3.1"), func(t *trust.Trust) { t.Issuers[0].RekorKeys = nil }),
			"verified | any submitter",
		},
		{"a log key 5 minutes early", logKey(signature.Window{ValidFrom: pt.LoggedAt.Add(5 * time.Minute)}), "verified"},
		{
			"a log key earlier",
			logKey(signature.Window{ValidFrom: pt.LoggedAt.Add(5*time.Minute + time.Second)}),
			"failed transparency_log:fail:key_outside_window",
		},
		{
			"a log key 15 minutes late",
			logKey(signature.Window{RetiredAt: pt.LoggedAt.Add(-15 * time.Minute)}),
			"verified",
		},
		{
			"a log key later",
			logKey(signature.Window{RetiredAt: pt.LoggedAt.Add(-15*time.Minute - time.Second)}),
			"failed transparency_log:fail:key_outside_window",
		},
		{
			"logged by another trusted issuer",
			under(impostor.Proof("3.1"), func(t *trust.Trust) { *t = t.WithIssuer(stranger.Trust().Issuers[0]) }),
			"incomplete transparency_log:unavailable:unknown_submitter",
		},
	})
}

func TestEachWitnessCountsOnce(t *testing.T) {
	owner := world.Proof("3.1")
	twice := world.Trust()
	twice.Authorities, twice.Logs = append(twice.Authorities, twice.Authorities[0]), append(twice.Logs, twice.Logs[0])
	twice.Authorities[1].Name = "the same under another name"
	need := func(n int, without string) input {
		policy := policyOf(twice)
		policy.MinWitnesses = n
		policy.UnsafeAllowUnwitnessed = n == 0
		return input{document: owner.Without(strings.Fields(without)...), policy: &policy}
	}
	run(t, []row{
		{"two of two", need(2, ""), "verified"},
		{"two of three", need(3, ""), "incomplete too_few_witnesses | 2 passed, 3 required"},
		{"one authority listed twice", need(2, "transparency_log"), "incomplete too_few_witnesses | 1 passed"},
		{"one log listed twice", need(2, "timestamp_authority"), "incomplete too_few_witnesses | 1 passed"},
		{"one of one", need(1, "timestamp_authority"), "verified"},
		{"none of one", need(1, "timestamp_authority transparency_log"), "incomplete too_few_witnesses"},
		{"none if allowed", need(0, "timestamp_authority transparency_log"), "verified proven=11"},
	})
}

// A report that names an issuer must say whether the caller supplied it, even if the key's time is in doubt.
func TestASuppliedIssuerIsMarkedWheneverItIsNamed(t *testing.T) {
	owner := world.Proof("3.1")
	retired := under(owner, func(t *trust.Trust) { t.Issuers[0].Keys[0].RetiredAt = pt.SealedAt.Add(-time.Hour) })
	forged := owner.With("arkforge_signature", signature.Signature{})
	for _, in := range []any{owner, retired, stranger.Proof("3.1"), forged} {
		if report := verify(in); report.Check(check.NameSignature).Supplied != (report.Issuer != "") {
			t.Errorf("the issuer is %q, and the check %+v", report.Issuer, report.Check(check.NameSignature))
		}
	}
}
