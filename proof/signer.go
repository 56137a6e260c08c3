package proof

import (
	"context"
	"crypto"
	"fmt"
	"slices"
	"time"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/keyring"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/signature"
)

// clockSkew is how far an issuer's clock may run ahead of a witness's.
const clockSkew = 5 * time.Minute

// signedMessage returns what an issuer signs: the hex text of the chain hash.
func signedMessage(chainHash digest.Hash) []byte {
	message, _ := chainHash.AppendText(make([]byte, 0, 2*len(chainHash)))
	return message
}

// findSigner returns the trusted key that the proof names, if any, and whether
// that key signed it. It leaves the question of when to checkSigningTime.
func (e *examination) findSigner(ctx context.Context, issuers *keyring.Keyring) (keyring.Signer, check.Result) {
	const name = check.NameSignature
	r := &e.record
	if r.Signature == nil {
		return keyring.Signer{}, verdict.Because(name, check.ReasonUnsigned, "the proof carries no signature, so anyone could have made it")
	}
	// A key id alone can stand for a key of each issuer, and no name for any key.
	named := func(key signature.Key) bool {
		if r.Key != nil {
			return key.Public == *r.Key
		}
		return r.KeyID == "" || key.ID == r.KeyID
	}
	message := signedMessage(e.ChainHash())
	var tried keyring.Signer
	for signer := range issuers.Signers(ctx, named) {
		if signer.Verify(message, *r.Signature) {
			return signer, e.checkKeyID(signer)
		}
		if tried = signer; r.Key != nil {
			break
		}
	}
	// An id that failed may also be that of an issuer whose keys could not be had.
	if tried.Issuer != nil && (r.Key != nil || r.KeyID != "" && !issuers.Blind()) {
		return tried, verdict.Because(name, check.ReasonBadSignature, describe("the signature is not that of ", tried)+" over this chain hash")
	}
	detail := "no trusted key made the signature"
	if r.Key != nil {
		detail = "the key " + r.Key.String() + " is not that of a trusted issuer"
	} else if r.KeyID != "" && tried.Issuer == nil {
		detail = "no trusted issuer has a key named " + safetext.Quote(r.KeyID)
	}
	if err := issuers.Trouble(); err != nil {
		detail += "; " + err.Error()
	}
	return keyring.Signer{}, verdict.Because(name, check.ReasonUnknownKey, detail)
}

func (e *examination) checkKeyID(signer keyring.Signer) check.Result {
	id := e.record.KeyID
	if id != "" && !slices.ContainsFunc(signer.Listings, func(key signature.Key) bool { return key.ID == "" || key.ID == id }) {
		return verdict.Because(check.NameSignature, check.ReasonKeyMismatch, "the proof names the key "+safetext.Quote(id)+describe(", and was signed by ", signer))
	}
	return verdict.Pass(check.NameSignature, describe("signed by ", signer))
}

// describe completes a phrase with whose key signer is.
func describe(phrase string, signer keyring.Signer) string {
	key, note := signer.Listings[0].ID, ""
	if key == "" {
		key = signer.Listings[0].Public.String()
	}
	if !signer.Issuer.BuiltIn {
		note = " (an issuer that you named, not a built-in one)"
	}
	return phrase + signer.Issuer.Name + " with its key " + key + note
}

// checkSigningTime completes the signature result with what the witnesses say.
func (e *examination) checkSigningTime(signer keyring.Signer, signed check.Result, w anchor.Findings) check.Result {
	const name = check.NameSignature
	if signed.Status == check.StatusFail {
		return signed
	}
	witnessed := !w.Time.IsZero()
	if value := e.value(spec.Timestamp); witnessed && value != nil {
		text, _ := spec.Text(value)
		if stated, ok := spec.ParseTime(text); !ok || stated.After(w.Time.Add(clockSkew)) {
			return verdict.Because(name, check.ReasonDatedAfterWitness,
				fmt.Sprintf("the proof is dated %s, but a witness saw it at %s", safetext.Quote(text), w.Time.Format(time.RFC3339)))
		}
	}
	validAt := func(t time.Time) bool {
		return slices.ContainsFunc(signer.Listings, func(key signature.Key) bool { return key.Admits(t) })
	}
	if signed.Status != check.StatusPass || witnessed && validAt(w.Time) || !witnessed && validAt(time.Now()) {
		return signed
	}
	window := signer.Listings[0].Window
	valid := fmt.Sprintf("%s, which is valid %v", signed.Detail, window)
	switch {
	case !witnessed:
		return verdict.Because(name, check.ReasonKeyTimeUnknown, valid+", and no witness shows that it signed in that time")
	case w.Time.After(window.ValidFrom) && w.MayYetShow(validAt):
		return verdict.Because(name, check.ReasonKeyTimeUnknown, valid+", and the witness that may show that it signed in that time could not be checked")
	}
	return verdict.Because(name, check.ReasonKeyOutsideWindow, valid+", but the proof was first witnessed at "+w.Time.Format(time.RFC3339))
}

// submitterPolicy accepts the log entries that issuer made. With no issuer, it accepts none.
func submitterPolicy(ctx context.Context, issuer *keyring.Issuer) anchor.SubmitterPolicy {
	return func(key crypto.PublicKey, at time.Time) (check.Reason, string) {
		if issuer == nil {
			return check.ReasonUnknownSubmitter, "the log entry is genuine, but with no trusted issuer it cannot be tied to one"
		}
		listings, lists := issuer.RekorKeys(ctx, key)
		switch {
		case !lists:
			return "", "the issuer lists no keys for the log, so any submitter is accepted"
		case listings == nil:
			return check.ReasonUnknownSubmitter, "the log entry is genuine, but was made with a key that is not one of " + issuer.Name + "'s"
		case !slices.ContainsFunc(listings, func(listed signature.RekorKey) bool { return listed.Admits(at) }):
			return check.ReasonKeyOutsideWindow, fmt.Sprintf("the log entry was made at %s, with a key that is valid %v", at.Format(time.RFC3339), listings[0].Window)
		}
		return "", "the issuer submitted it"
	}
}
