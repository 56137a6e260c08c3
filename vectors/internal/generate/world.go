package main

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"slices"
	"strings"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/rekortest"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/tsatest"
	"github.com/proofkit/proofkit/vectors/internal/format"
)

// The trust files. They never change either, so a vector that needs another key needs another file.
const (
	pinnedTrust = "trust/pinned.json"
	onlineTrust = "trust/online.json" // the same, with URLs for the first issuer and log
)

// The times of the suite, all in the past.
var (
	sealedAt  = prooftest.SealedAt
	stampedAt = sealedAt.Add(4 * time.Minute)
	loggedAt  = stampedAt.Add(2 * time.Second)
	// rotation is when the issuer's key "retired" ends and its key "next" begins.
	rotation = sealedAt.Add(time.Hour)
	longAgo  = time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC)
)

// A world is a copy of the suite's issuer and witnesses, which a vector may alter.
type world struct {
	prooftest.World
	// shortLived's certificate ends at the rotation, and the trust has only the key of pinned.
	shortLived, pinned *tsatest.Authority
	// latest makes the helpers build proofs of version 3.1, in place of the shortest version that will do.
	latest bool
}

// Keys are derived from their names, so that a later run can add vectors under the recorded trust.
func seed(name string) []byte {
	sum := digest.Sum([]byte("proofkit conformance suite: " + name))
	return sum[:]
}

func edKey(name string) ed25519.PrivateKey { return ed25519.NewKeyFromSeed(seed("ed25519 " + name)) }

func edPublic(name string) signature.PublicKey { return must(signature.PublicKeyOf(edKey(name))) }

func ecKey(name string) *ecdsa.PrivateKey {
	return must(ecdsa.ParseRawPrivateKey(elliptic.P256(), seed("p256 "+name)))
}

func newLog(name string) *rekortest.Log {
	return must(rekortest.New(rekortest.Options{Key: ecKey(name), PathLength: 2}))
}

// authority returns the authority whose certificates are recorded under name.
func (r *record) authority(name string, validity signature.Window) *tsatest.Authority {
	key := ecKey(name)
	fresh := must(tsatest.New(tsatest.Options{
		Name: name, Validity: validity, RootKey: ecKey(name + " root"),
		SignerKey: key,
	}))
	_, certificates := pem.Decode(must(fresh.MarshalPEM()))
	private := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})
	return must(tsatest.Load(slices.Concat(private, r.keep("trust/"+name+".pem", certificates)), nil))
}

func newWorld(r *record) world {
	w := world{
		World: prooftest.World{
			Key: edKey("current"), RekorKey: ecKey("submitter"), Log: newLog("log"),
			Authority: r.authority("tsa.test", signature.Window{}), StampedAt: stampedAt, LoggedAt: loggedAt,
		},
		shortLived: r.authority("short-lived.test", signature.Window{RetiredAt: rotation}),
		pinned:     r.authority("pinned.test", signature.Window{}),
	}
	key := func(name string, window signature.Window) signature.Key {
		return signature.Key{ID: name, Public: edPublic(name), Window: window}
	}
	submitter := func(name string, window signature.Window) signature.RekorKey {
		return signature.RekorKey{ID: name, Public: ecKey(name).Public(), Window: window}
	}
	var always signature.Window
	pin := w.pinned.Trust().Certificates[0]
	closedLog := newLog("closed log").Trust()
	closedLog.RetiredAt = longAgo
	t := trust.Trust{
		Issuers: []trust.Issuer{
			{Name: "issuer.test", History: signature.History{
				Keys: []signature.Key{
					key("ancient", signature.Window{RetiredAt: longAgo}),
					key("retired", signature.Window{RetiredAt: rotation}),
					key("current", always), key("next", signature.Window{ValidFrom: rotation}),
				},
				RekorKeys: []signature.RekorKey{
					submitter("ancient submitter", signature.Window{RetiredAt: longAgo}),
					submitter("submitter", always),
				},
			}},
			{Name: "second.test", History: signature.History{
				Keys:      []signature.Key{key("second", always)},
				RekorKeys: []signature.RekorKey{submitter("second submitter", always)},
			}},
			{Name: "third.test", History: signature.History{Keys: []signature.Key{key("third", always)}}},
		},
		Authorities: []tsa.Authority{
			w.Authority.Trust(), w.shortLived.Trust(),
			{Name: "pinned.test", Signers: []tsa.Signer{{
				Serial: pin.SerialNumber, Key: pin.PublicKey,
				Window: signature.Window{RetiredAt: rotation},
			}}},
		},
		Logs: []rekor.Log{w.Log.Trust(), closedLog},
	}
	r.keep(pinnedTrust, append(must(t.MarshalJSON()), '\n'))
	t.Issuers[0].URL, t.Logs[0].URL = format.Server, format.Server
	r.keep(onlineTrust, append(must(t.MarshalJSON()), '\n'))
	return w
}

func (w world) signedBy(key string) *world {
	w.Key = edKey(key)
	return &w
}

func (w world) submittedBy(key string) *world {
	w.RekorKey = ecKey(key)
	return &w
}

func (w world) stampedBy(authority *tsatest.Authority) *world {
	w.Authority = authority
	return &w
}

func (w world) loggedIn(log string) *world {
	w.Log = newLog(log)
	return &w
}

func (w world) witnessedAt(stamped, logged time.Time) *world {
	w.StampedAt, w.LoggedAt = stamped, logged
	return &w
}

// fields returns what the suite's proofs commit to in 3.1.
func fields() doc { return prooftest.Fields().With("transaction_id", "txn_7f3a9c") }

// identity returns the fields that a public view of 3.1 opens, and core those of earlier versions.
func identity() doc {
	return fields().Without("request_hash", "response_hash", "transaction_id", "timestamp", "buyer_fingerprint",
		"seller", "upstream_timestamp")
}

func core() doc {
	return fields().Without("agent_identity", "agent_identity_verified", "did_resolution_status", "identity_consistent")
}

// stamped returns an owner's view with a timestamp as its one witness, which keeps the suite small.
func (w world) stamped(version string, fields doc) doc {
	return w.ProofOf(version, fields).Without("transparency_log")
}

// inLatestVersion returns a group that repeats the vectors of other groups with
// proofs of version 3.1, under names that start with "v3.1-". It leaves out
// those whose document is still of another version.
func (w world) inLatestVersion(groups ...func(world, *list)) func(*list) {
	w.latest = true
	return func(l *list) {
		var drafts list
		for _, group := range groups {
			group(w, &drafts)
		}
		for _, d := range drafts {
			if bytes.Contains(d.document, []byte(`"spec_version":"3.1"`)) && !strings.Contains(d.Name, "-as-v") {
				d.Name = "v3.1-" + d.Name
				*l = append(*l, d)
			}
		}
	}
}

// version returns the version of a proof for which shortest would do.
func (w world) version(shortest string) string {
	if w.latest {
		return "3.1"
	}
	return shortest
}

// bound returns the fields that the owner's view of such a proof proves.
func (w world) bound() doc {
	if w.latest {
		return fields()
	}
	return core()
}

// published returns the fields that the public view of such a proof proves.
func (w world) published() doc {
	if w.latest {
		return identity()
	}
	return nil
}

// small returns the owner's view of a proof, for vectors about its signature and witnesses.
func (w world) small() doc { return w.ProofOf(w.version("2.1"), w.bound()) }

// another returns a proof whose chain hash and witnesses are not those of small.
func (w world) another() doc { return w.ProofOf(w.version("2.0"), w.bound()) }

// witnessedHash returns the hash that a proof's witnesses are of.
func witnessedHash(proof doc) digest.Hash {
	if root, batched := proof.Get("batch_anchor.root").(string); batched {
		return must(digest.Parse(root))
	}
	return prooftest.ChainHash(proof)
}

func (w world) smallStamped() doc { return w.small().Without("transparency_log") }

func (w world) smallLogged() doc { return w.small().Without("timestamp_authority") }

// token returns a timestamp of h's raw bytes in base64.
func token(authority *tsatest.Authority, h digest.Hash, options tsatest.TokenOptions) string {
	return base64.StdEncoding.EncodeToString(must(authority.Issue(digest.Sum(h[:]), options)))
}

// otherHash is a well-formed hash of nothing in any proof.
func otherHash() string { return digest.Sum([]byte("something else")).String() }

// replace edits text, which must hold old.
func replace(text []byte, old, with string) []byte {
	if !bytes.Contains(text, []byte(old)) {
		panic("nothing to replace: " + old)
	}
	return bytes.Replace(text, []byte(old), []byte(with), 1)
}
