package proofhttp

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
)

const (
	// ProofHeader is the response header that holds the id of the exchange's
	// proof. Until the body has ended or is closed, the id is provisional.
	ProofHeader = "X-ArkForge-Proof-ID"
	// IdentityHeader is the request header in which an agent says who it is.
	// The value is public in the proof, as an identity that nobody verified.
	IdentityHeader = "X-Agent-Identity"
)

const (
	// defaultStall outlasts the ten minutes that model SDKs wait for an answer.
	defaultStall = 15 * time.Minute
	// A body that its reader has left is read on for this long, or this far.
	drainTime  = time.Second
	drainBytes = 64 << 20
	// sealTimeout bounds the wait for a store that hangs.
	sealTimeout = time.Minute
)

// A Sealer makes proofs, as an [*issue.Issuer] does. It is called concurrently,
// and a proof that it returns is on disk.
type Sealer interface {
	Seal(context.Context, issue.Exchange) (*proof.Proof, error)
}

// A Transport is an [http.RoundTripper] that issues a proof of every response,
// whatever its status. It is safe for concurrent use, once its fields are set.
//
// Bodies flow as they arrive, and only their end waits for the proof. JSON,
// other short bodies and a closing [DONE] wait up to 100 ms for that end, since
// their readers stop without looking for it. Closing a body early, or cancelling
// its context, reads on for up to a second and seals what came; Close waits for
// that. If the proof cannot be stored, the error is a [*StoreError].
//
// Bodies in gzip or deflate pass unchanged and are hashed decompressed. Other
// codings are taken out of Accept-Encoding; a body that has one all the same is
// hashed as it was sent. CONNECT and upgrades such as WebSocket are refused. A
// mere offer of h2c or TLS is declined, and the call goes ahead.
type Transport struct {
	// Issuer seals the proofs. It is required.
	Issuer Sealer
	// Base makes the calls. Nil means [http.DefaultTransport].
	Base http.RoundTripper
	// OwnerHeader names the request header that holds the caller's key, less any
	// "Bearer ". The key's hash is the buyer's fingerprint. Empty means no buyer.
	OwnerHeader string
	// Keep, if not nil, is given the bodies of every proof. See [KeepIn].
	Keep KeepFunc
	// StallTimeout ends an exchange in which no byte has moved for so long, the
	// wait for the response included. Zero means 15 minutes.
	StallTimeout time.Duration
	// TempDir is where bodies wait, encrypted and unlinked, if they do not fit the
	// process's budget of 128 MiB or are long and to be kept. Empty means [os.TempDir].
	TempDir string
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	c, err := t.newCall(req)
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	upstream, err := t.base().RoundTrip(c.outgoing())
	if err == nil && upstream.StatusCode == http.StatusSwitchingProtocols {
		upstream.Body.Close()
		err = errSwitched
	}
	if err != nil {
		if c.ctx.Err() != nil {
			err = context.Cause(c.ctx)
		}
		c.release()
		return nil, err
	}
	return c.answered(upstream).start()
}

// CloseIdleConnections closes those of the base transport.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.base()}).CloseIdleConnections()
}

func (t *Transport) base() http.RoundTripper {
	if t.Base == nil {
		return http.DefaultTransport
	}
	return t.Base
}

func (t *Transport) stallTimeout() time.Duration { return cmp.Or(max(t.StallTimeout, 0), defaultStall) }
