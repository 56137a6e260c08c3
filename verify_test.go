package proofkit_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/signature"
)

// unplugged goes with the built-in trust, whose hosts no test may call.
var unplugged = &http.Client{Transport: transport(func(*http.Request) (*http.Response, error) {
	return nil, errors.New("no route")
})}

func TestOptionsThatAreRefused(t *testing.T) {
	unsound := world.Trust()
	unsound.Issuers[0].Keys[0].Public = signature.PublicKey{1}
	for words, opts := range map[string]proofkit.Options{
		"negative":      {MinWitnesses: -1},
		"contradict":    {MinWitnesses: 1, UnsafeAllowUnwitnessed: true},
		"must be https": {IssuerURL: "http://issuer.test"},
		"issuer.test":   {Trust: unsound},
	} {
		if _, err := proofkit.NewVerifier(opts); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got error %v, want one with %q", err, words)
		}
	}
}

func TestErrorsTellTheVerdict(t *testing.T) {
	owner, v := world.Proof("3.1"), offline()
	for want, d := range map[error]pt.Doc{
		nil:                 owner,
		check.ErrWaiting:    world.Seal("3.1", pt.Fields()),
		check.ErrIncomplete: owner.Without("arkforge_signature"),
		check.ErrFailed:     owner.With("seller", "b.example"),
		check.ErrMalformed:  owner.Without("hashes"),
	} {
		report, err := v.Verify(t.Context(), proofkit.Input{Document: d.JSON(), Source: "a.json"})
		if !errors.Is(err, want) || report.Source != "a.json" {
			t.Errorf("got %v from %q, want %v", err, report.Source, want)
		}
	}
}

func TestInputs(t *testing.T) {
	owner, v := world.Proof("3.1"), offline()
	public, file := pt.Public(owner).JSON(), pt.Disclosure(owner, "request_hash", "response_hash").JSON()
	request, response := []byte(pt.Request), []byte(pt.Response)
	const twoWays = "malformed | two ways"
	for _, c := range []struct {
		in   proofkit.Input
		want string
	}{
		{proofkit.Input{}, "malformed not_json | empty"},
		{proofkit.Input{Document: public, Disclosure: file, Request: request, Response: response},
			"verified proven=6 exchange:pass | request and response"},
		{proofkit.Input{
			Document: public, Disclosure: file,
			RequestBody: exchange.NewBody(request), ResponseBody: exchange.NewBody(response),
		}, "verified exchange:pass | request and response"},
		{proofkit.Input{Document: public, Disclosure: file, Request: []byte{}}, "failed body_mismatch"},
		{proofkit.Input{Document: public, Disclosure: file, Response: []byte{}}, "failed body_mismatch"},
		{proofkit.Input{Document: public, Disclosure: []byte{}}, "malformed invalid_disclosure"},
		{proofkit.Input{Document: []byte("{"), Disclosure: file}, "malformed not_json"},
		{proofkit.Input{Document: public, ID: "prf_1"}, twoWays},
		{proofkit.Input{Document: public, Request: request, RequestBody: exchange.NewBody(request)}, twoWays},
		{proofkit.Input{Document: public, Response: response, ResponseBody: exchange.NewBody(response)}, twoWays},
		{proofkit.Input{ID: "prf_1"}, "malformed | offline"},
	} {
		verify(t, v, c.in, c.want)
	}
}

func TestWitnessOptions(t *testing.T) {
	owner := world.Proof("3.1")
	two := pt.Must(proofkit.NewVerifier(proofkit.Options{Trust: world.Trust(), Offline: true, MinWitnesses: 2}))
	verify(t, two, inputOf(owner), "verified")
	verify(t, two, inputOf(served(owner)), "incomplete too_few_witnesses transparency_log:skipped:offline")
	none := pt.Must(proofkit.NewVerifier(proofkit.Options{
		Trust:                  world.Trust(),
		Offline:                true,
		UnsafeAllowUnwitnessed: true,
	}))
	verify(t, none, inputOf(world.Seal("2.1", pt.Fields())), "verified")
	verify(t, none, inputOf(world.Seal("3.1", pt.Fields())), "waiting")
	builtIn := pt.Must(proofkit.NewVerifier(proofkit.Options{Offline: true, HTTPClient: unplugged}))
	verify(t, builtIn, inputOf(owner), "incomplete signature:unavailable:unknown_key "+
		"timestamp:unavailable:unknown_authority transparency_log:unavailable:unknown_log")
}

func TestCertificatesNeedANamedSigner(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	body := certificate.Body{
		RunID: "run-1", Harness: "h", Model: "m", Window: "w", Arms: []string{"a"}, ArmDeltas: []certificate.ArmDelta{},
	}
	signed := pt.Must(certificate.Sign(t.Context(), body, certificate.SignOptions{
		Key:        key,
		ServedRows: strings.NewReader(""),
		Transcript: strings.NewReader(""),
	}))
	edited := bytes.Replace(signed, []byte("run-1"), []byte("run-2"), 1)
	verifier := func(anyone bool, signers ...signature.PublicKey) *proofkit.Verifier {
		return pt.Must(proofkit.NewVerifier(proofkit.Options{
			Trust: world.Trust(), Offline: true, Signers: signers, UnsafeAnySigner: anyone,
		}))
	}
	issuer := pt.Must(signature.PublicKeyOf(world.Key))
	named := verifier(false, issuer, pt.Must(signature.PublicKeyOf(key)))
	fingerprints := []string{pt.Must(signature.PublicKeyOf(key)).Fingerprint()}
	byFingerprint := pt.Must(proofkit.NewVerifier(proofkit.Options{Offline: true, SignerFingerprints: fingerprints}))
	witnessed := pt.Must(proofkit.NewVerifier(proofkit.Options{Offline: true, UnsafeAnySigner: true, MinWitnesses: 1}))
	first := func(text []byte) proofkit.Input {
		return slices.Collect(proofkit.ReadStream("-", bytes.NewReader(text)))[0]
	}
	const unnamed, compared = "incomplete signer:unavailable:signer_not_named", "malformed not_a_proof | cannot be compared"
	for _, c := range []struct {
		v    *proofkit.Verifier
		in   proofkit.Input
		want string
	}{
		{offline(), proofkit.Input{Document: signed}, unnamed},
		{verifier(false, issuer), proofkit.Input{Document: signed}, unnamed},
		{named, proofkit.Input{Document: signed}, "verified signer:pass proven=3 | you named"},
		{named, first(signed), "verified"},
		{named, proofkit.Input{Document: signed, ServedRows: strings.NewReader("")}, "verified served_rows:pass"},
		{named, proofkit.Input{Document: signed, Transcript: strings.NewReader("other")}, "failed file_mismatch"},
		{byFingerprint, first(signed), "verified signer:pass | fingerprint"},
		{witnessed, first(signed), "incomplete too_few_witnesses"},
		{verifier(true), proofkit.Input{Document: signed}, "verified signer:pass | any key"},
		{verifier(true), proofkit.Input{Document: edited}, "failed digest_mismatch"},
		{offline(), proofkit.Input{Document: edited}, "failed digest_mismatch"},
		{named, proofkit.Input{Document: signed[:len(signed)/2]}, "malformed checks=0"},
		{named, proofkit.Input{Document: bytes.Replace(signed, []byte("certificate/1"), []byte("certificate/2"), 1)},
			"malformed unsupported_version"},
		{named, first(bytes.ReplaceAll(signed, []byte("certificate"), []byte(`certific\u0061te`))), "verified"},
		{named, first(bytes.ReplaceAll(signed, []byte("/"), []byte(`\/`))), "verified"},
		{named, first(bytes.ReplaceAll(signed, []byte("/"), []byte(`\u002F`))), "verified"},
		{named, first(pt.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(signed))),
			"malformed | UTF-16"},
		{named, proofkit.Input{Document: signed, Disclosure: []byte{}}, compared},
		{named, proofkit.Input{Document: signed, Request: []byte{}}, compared},
		{named, proofkit.Input{Document: signed, Response: []byte{}}, compared},
		{named, proofkit.Input{Document: signed, RequestBody: exchange.NewBody(nil)}, compared},
		{named, proofkit.Input{Document: signed, ResponseBody: exchange.NewBody(nil)}, compared},
		{named, proofkit.Input{Document: signed, ID: "prf_1"}, "malformed"},
	} {
		if report := verify(t, c.v, c.in, c.want); report.Kind != check.KindCertificate {
			t.Errorf("%s: the kind is %s", c.want, report.Kind)
		}
	}
	aProof := proofkit.Input{Document: world.Proof("3.1").JSON(), Transcript: strings.NewReader("")}
	verify(t, named, aProof, "malformed not_a_proof | cannot be compared with served rows")
	bundle, _ := named.Bundle(t.Context(), proofkit.Input{Document: signed})
	expect(t, bundle.Report, "malformed not_a_proof | needs no bundle")
}

func TestRealProofs(t *testing.T) {
	read := func(name string) pt.Doc { return pt.ParseDoc(testenv.ReadShared(t, "data/arkforge/"+name+".json")) }
	current, old, scan := read("proof_proveit_gel"), read("proof_rekor"), read("more/scan_20260226_171529")
	const unsigned = "incomplete unsigned chain_hash:pass checks=6"
	v := pt.Must(proofkit.NewVerifier(proofkit.Options{Offline: true, HTTPClient: unplugged}))
	for _, c := range []struct {
		doc  pt.Doc
		want string
	}{
		{current, "verified chain_hash:pass batch_anchor:pass timestamp:pass transparency_log:skipped:offline proven=4" +
			" | freetsa.org timestamped"},
		{current.With("timestamp_authority", old["timestamp_authority"]), "failed timestamp:fail:witness_of_other_hash"},
		{current.With("transparency_log", old["transparency_log"]).With("transparency_log.entry", read("rekor_entry")),
			"failed transparency_log:fail:witness_of_other_hash"},
		{old, "verified chain_hash:skipped:fields_withheld proven=0"},
		{old.With("transparency_log.entry", read("rekor_entry")),
			"verified transparency_log:pass | rekor.sigstore.dev recorded"},
		{old.With("transparency_log.entry", read("rekor_unrelated")), "failed transparency_log:fail:witness_of_other_hash"},
		{read("more/prf_20260225_171042_0a1667"), unsigned},
		{read("more/prf_20260226_171529_3539a5"), unsigned},
	} {
		verify(t, v, inputOf(c.doc), c.want)
	}
	verify(t, v, inputOf(scan), unsigned)
	verify(t, v, inputOf(scan.With("result.service_response.body.extra", 1)), "failed exchange:fail:body_mismatch")
	report := verify(t, v, inputOf(old.With("transparency_log.entry", read("rekor_entry"))), "verified")
	text := jsonOf(report)
	if report.Issuer != "arkforge.tech" || strings.Contains(text, "not a built-in") || strings.Contains(text, "supplied") {
		t.Errorf("got %s", text)
	}

	// With the built-in trust online, and every service down.
	online := pt.Must(proofkit.NewVerifier(proofkit.Options{HTTPClient: unplugged}))
	verify(t, online, inputOf(current),
		"incomplete signature:pass timestamp:pass transparency_log:unavailable:log_unreachable")
}
