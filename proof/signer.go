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
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/proof/internal/keyring"
	"github.com/proofkit/proofkit/signature"
)

// The checks in this file fail only on evidence in the proof or in the caller's
// pins. What a live history says can keep a proof from verifying, but cannot
// make it false: an issuer could otherwise disown its proofs with one edit.

// clockSkew is how far an issuer's clock may run ahead of a witness's.
const clockSkew = 5 * time.Minute

// signedMessage returns what an issuer signs: the hex text of the chain hash.
func signedMessage(chainHash digest.Hash) []byte {
	message, _ := chainHash.AppendText(make([]byte, 0, 2*len(chainHash)))
	return message
}

// notSigned returns a result of the signature check other than a pass.
func notSigned(reason check.Reason, format string, args ...any) check.Result {
	return verdict.Because(check.NameSignature, reason, fmt.Sprintf(format, args...))
}

// findSigner returns the trusted key that the proof names, if any, and whether
// that key signed it. checkSigningTime then checks when it did.
func (v *verification) findSigner(ctx context.Context, issuers *keyring.Keyring) (keyring.Signer, check.Result) {
	r := &v.record
	if r.Signature == nil {
		return keyring.Signer{}, notSigned(check.ReasonUnsigned,
			"the proof carries no signature, so anyone could have made it")
	}
	// Match by public key if the proof has one, else by key id, which issuers may share.
	// With neither, try every trusted key.
	named := func(key signature.Key) bool {
		if r.Key != nil {
			return key.Public == *r.Key
		}
		return allowsID(key, r.KeyID)
	}
	message := signedMessage(digest.Hash(v.ChainHash()))
	var tried keyring.Signer
	for signer := range issuers.Signers(ctx, named) {
		if signer.HistoryErr != nil && ctx.Err() != nil {
			return keyring.Signer{}, notSigned(check.ReasonCancelled, "%v", signer.HistoryErr)
		}
		if signer.Verify(message, *r.Signature) {
			return signer, checkSigner(signer, r.KeyID)
		}
		tried = signer
		if r.Key != nil {
			break
		}
	}
	detail := "no trusted key made the signature"
	switch {
	case tried.Issuer != nil && (r.Key != nil || r.KeyID != "" && issuers.AllPin(r.KeyID)):
		return tried, notSigned(check.ReasonBadSignature,
			"the signature is not genuine: this proof was not signed by %s", tried.Description)
	case r.Key != nil:
		detail = "the key " + r.Key.String() + " is not that of a trusted issuer"
	case r.KeyID != "":
		detail = "no trusted key named " + safetext.Quote(r.KeyID) + " made the signature"
	}
	if err := issuers.HistoryErr(); err != nil {
		detail += "; " + err.Error()
	}
	return keyring.Signer{}, notSigned(check.ReasonUnknownKey, "who signed it is not known: %s", detail)
}

// allowsID reports whether id may be the key's. A key or proof with no id agrees with any.
// An id that our issuer derives from the key is right, whatever a reader's file calls that key.
func allowsID(key signature.Key, id string) bool {
	return id == "" || key.ID == "" || key.ID == id || id == "key-"+key.Public.Fingerprint()
}

// checkSigner checks the key that made a genuine signature against the id that the proof gives it.
func checkSigner(signer keyring.Signer, id string) check.Result {
	hasID := func(key signature.Key) bool { return allowsID(key, id) }
	detail := "signed by " + signer.Description
	if signer.Retired {
		return notSigned(check.ReasonUnknownKey,
			"%s, but the issuer's did.json has retired that key, and no date shows that it signed before then", detail)
	}
	if !slices.ContainsFunc(signer.Listings, hasID) {
		reason := check.ReasonUnknownKey
		if len(signer.Pins) > 0 && !slices.ContainsFunc(signer.Pins, hasID) {
			reason = check.ReasonKeyMismatch
		}
		return notSigned(reason, "the proof names the key %s, but was %s", safetext.Quote(id), detail)
	}
	if signer.HistoryErr != nil {
		decided := "the pins"
		if len(signer.Pins) == 0 {
			decided = "the keys that were read earlier"
		}
		detail += "; " + decided + " decided, because " + signer.HistoryErr.Error()
	}
	return verdict.Pass(check.NameSignature, detail)
}

// checkSigningTime completes the signature result with what the witnesses say.
func (v *verification) checkSigningTime(signer keyring.Signer, signed check.Result, w anchor.Findings) check.Result {
	if signed.Status == check.StatusFail {
		return signed
	}
	if signed.Status == check.StatusPass {
		signed = checkKeyWindow(signer, signed, w)
	}
	value := v.value(spec.Timestamp)
	if w.Time.IsZero() || value == nil {
		return signed
	}
	text, _ := spec.Text(value)
	stated, readable := spec.ParseTime(text)
	switch {
	case readable && stated.After(w.Time.Add(clockSkew)):
		return notSigned(check.ReasonDatedAfterWitness,
			"its date cannot be true: the proof is dated %s, but a witness saw it earlier, at %s",
			safetext.Quote(text), w.Time.Format(time.RFC3339))
	case !readable && signed.Status == check.StatusPass:
		return notSigned(check.ReasonKeyTimeUnknown,
			"the proof's timestamp %s is not a time that can be compared with its witness's", safetext.Quote(text))
	}
	return signed
}

// checkKeyWindow returns signed if the key was valid at the witnessed time or, with no witness, is valid now.
func checkKeyWindow(signer keyring.Signer, signed check.Result, w anchor.Findings) check.Result {
	witnessed := !w.Time.IsZero()
	if witnessed && admits(signer.Listings, w.Time) || !witnessed && admits(signer.Listings, time.Now()) {
		return signed
	}
	valid := fmt.Sprintf("%s; the key is valid %v", signed.Detail, signer.Listings[0].Window)
	at := w.Time.Format(time.RFC3339)
	pinsAdmit := func(t time.Time) bool { return admits(signer.Pins, t) }
	// Another witness can only make the time earlier, which does not help a key that was not yet valid.
	opened := func(pin signature.Key) bool { return w.Time.After(pin.ValidFrom) }
	switch {
	case !witnessed:
		return notSigned(check.ReasonKeyTimeUnknown, "%s, and no witness shows that it signed in that time", valid)
	case len(signer.Pins) == 0 || pinsAdmit(w.Time):
		return notSigned(check.ReasonKeyTimeUnknown,
			"%s according to its issuer's server, but the proof was first witnessed at %s", valid, at)
	case slices.ContainsFunc(signer.Pins, opened) && w.MayYetShow(pinsAdmit):
		return notSigned(check.ReasonKeyTimeUnknown,
			"%s, and the witness that may show that it signed in that time could not be checked", valid)
	}
	return notSigned(check.ReasonKeyOutsideWindow,
		"the key was used when it was not valid: %s, but the proof was first witnessed at %s", valid, at)
}

// admits reports whether any of a key's entries is valid at t.
func admits[K interface{ Admits(time.Time) bool }](entries []K, t time.Time) bool {
	return slices.ContainsFunc(entries, func(entry K) bool { return entry.Admits(t) })
}

// submitterPolicy accepts the log entries that issuer made. With no issuer, it accepts none.
func submitterPolicy(ctx context.Context, issuer *keyring.Issuer) anchor.SubmitterPolicy {
	return func(key crypto.PublicKey, at time.Time) (check.Reason, string) {
		const genuine = "the log entry is genuine, but "
		if issuer == nil {
			return check.ReasonUnknownSubmitter, genuine + "with no trusted issuer it cannot be tied to one"
		}
		if !issuer.HasRekorKeys() {
			return "", "the issuer lists no keys for the log, so any submitter is accepted"
		}
		listings, pins := issuer.RekorKey(ctx, key)
		if len(listings) == 0 {
			return check.ReasonUnknownSubmitter, genuine + "was made with a key that is not one of " + issuer.Name + "'s"
		}
		if admits(listings, at) {
			return "", "the issuer submitted it"
		}
		detail := fmt.Sprintf("the log entry was made at %s, with a key that is valid %v",
			at.Format(time.RFC3339), listings[0].Window)
		if len(pins) == 0 || admits(pins, at) {
			return check.ReasonKeyTimeUnknown, detail + " according to its issuer's server"
		}
		return check.ReasonKeyOutsideWindow, detail
	}
}
