// Package proofhttp issues a proof of every HTTP call, and serves proofs.
//
// A Go service wraps its client in a [Transport]:
//
//	client := &http.Client{Transport: &proofhttp.Transport{Issuer: issuer}}
//
// Any other program is pointed at the handler of [NewProxy]. Either way, no byte
// goes upstream until the call's intent is on disk, and every intent ends in
// exactly one proof, even if the upstream never answers or the process dies.
// The response names its proof in [ProofHeader], and cannot be read to its end
// before that proof is on disk. A [Handler] serves the proofs and the issuer's keys.
//
// An API provider proves the calls that it serves with [NewMiddleware], under the same rules.
//
// A proof records the hashes of two bodies, as package exchange describes, and
// not the bodies. To settle a dispute you need those too: see [Transport.Keep].
// Where an SDK hides the response, get its proof with [Collect].
package proofhttp
