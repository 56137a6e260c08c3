package certificate_test

import (
	"strings"
	"testing"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/signature"
)

func TestSigners(t *testing.T) {
	data := signRaw(t, plainBody, "")
	signer, err := signature.PublicKeyOf(certtest.Key(1))
	certtest.NoError(t, err)
	other, err := signature.PublicKeyOf(certtest.Key(2))
	certtest.NoError(t, err)
	for names, want := range map[string]check.Reason{
		signer.String():                             "",
		signer.Fingerprint():                        "",
		strings.ToUpper(signer.Fingerprint()):       "",
		other.String() + " " + signer.Fingerprint(): "",
		"any":               "",
		"":                  check.ReasonSignerNotNamed,
		other.String():      check.ReasonSignerNotNamed,
		other.Fingerprint(): check.ReasonSignerNotNamed,
	} {
		signers, err := certificate.ParseSigners(strings.Fields(names)...)
		certtest.NoError(t, err)
		_, report := verify(t, data, certificate.Options{Signers: signers})
		if report.Reason != want || report.FailureClass != "" || report.Verdict == check.VerdictFailed {
			t.Errorf("%q: %+v", names, report)
		}
		// Naming a signer never makes up for a bad signature.
		_, report = verify(t, replace(t, data, "12:00:00Z", "12:00:01Z"), certificate.Options{Signers: signers})
		wantRefusal(t, report, "signature", "does not match the receipt")
	}
	for _, name := range []string{"", "all", signer.Fingerprint()[:14], signer.Fingerprint() + "00", signer.String()[:40]} {
		if _, err := certificate.ParseSigners(name); err == nil {
			t.Errorf("%q passed for a signer", name)
		}
	}
}

func TestMinWitnesses(t *testing.T) {
	client, witnesses := newWitnesses(t)
	plain := signRaw(t, plainBody, "")
	data, err := certificate.Anchor(t.Context(), []byte(plain), client)
	certtest.NoError(t, err)
	anchored := string(data)
	for has, data := range []string{plain, replace(t, anchored, `"transparency_log"`, `"removed"`), anchored} {
		for required := range 4 {
			_, report := verify(t, data, certificate.Options{Witnesses: witnesses, MinWitnesses: required})
			if (report.Reason == check.ReasonTooFewWitnesses) != (has < required) ||
				has >= required && report.Err() != nil {
				t.Errorf("%d witnesses, %d required: %v", has, required, report.Err())
			}
		}
	}
	_, report := verify(t, anchored, certificate.Options{MinWitnesses: 1})
	certtest.Equal(t, report.Reason, check.ReasonTooFewWitnesses)
}
