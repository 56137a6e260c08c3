// Package proofkit checks what an AI agent did without trusting whoever tells
// you. It verifies ArkForge proofs of API exchanges, of every version up to 3.1,
// run files that show them to be all of an agent's calls, and contamination
// certificates of evaluated runs. It is an independent
// implementation, and needs neither ArkForge's code nor its servers.
//
// # Verifying
//
// [Verify] checks one document against the built-in trust:
//
//	report, err := proofkit.Verify(ctx, data)
//	switch {
//	case err == nil: // verified: act on report.Proven
//	case errors.Is(err, check.ErrFailed): // the document is false
//	case errors.Is(err, check.ErrMalformed): // it is not a proof that can be read
//	default: // waiting for its batch, or something could not be decided
//	}
//
// The report is never nil. It has one result for each check, and keeps the
// values that the signature covers (Proven) apart from those that the document
// only states (Claimed). A public proof proves little more than its agent's
// identity; its owner can open other fields in a disclosure file. To learn that
// a proof is about a certain exchange, pass the bodies in an [Input]. Before you
// act on a proof, say what it must prove with [Expect].
//
// A service makes one [Verifier] and shares it. Its [Options] name other issuers
// and witnesses, or forbid the network. [Verifier.Audit] checks any number of
// documents on all cores, and [Verifier.Bundle] makes a copy of a proof that can
// be verified offline forever.
//
// Online, a verifier calls only the issuers and logs in its trust, for key
// histories and log entries. It never follows a URL in a document. A service that
// is down makes a proof incomplete at worst, never failed.
//
// # What verification does not establish
//
//  1. That the response is right. It shows only what the service answered.
//  2. That nothing bypassed the recorder. A call made around it leaves no proof.
//  3. Anything independent while the batch is open. Until it closes, only the
//     issuer's signature stands behind a proof.
//  4. The values that a public proof shows in the clear. Each is a claim until
//     its commitment is opened.
//  5. That an agent's identity was really checked. The statement cannot be
//     changed afterwards, but nothing public shows that the check took place.
//  6. Informational members such as transaction_success, upstream_status_code
//     and disputed, which anyone can edit.
//  7. A qualified timestamp in the sense of eIDAS. The built-in authorities
//     issue ordinary RFC 3161 tokens.
//  8. That a self-issued proof is a true record. It shows what its issuer wrote
//     down, and by when.
//
// # Other packages
//
// To issue proofs, see proof/issue, proof/proofhttp and proof/proofmcp. For what
// a run shows, see run. To sign and count certificates, see certificate and quorum/registry.
//
// Proofs, certificates and trust files that one release accepts or writes are
// read by every later one.
package proofkit
