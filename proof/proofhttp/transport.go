package proofhttp

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/internal/recorder"
	"github.com/proofkit/proofkit/proof/issue"
)

const (
	// ProofHeader is the response header that holds the id of the call's proof.
	// Until the body has ended or is closed, the call is in flight and has only its intent.
	ProofHeader = "X-ArkForge-Proof-ID"
	// IdentityHeader is the request header in which an agent says who it is.
	// The value is public in the proof, as an identity that nobody verified.
	IdentityHeader = "X-Agent-Identity"
	// RunHeader is the request header that names the call's run. It is not sent upstream.
	RunHeader = "X-Proofkit-Run"
)

// defaultStallTimeout outlasts the ten minutes that model SDKs wait for an answer.
const defaultStallTimeout = 15 * time.Minute

// A Sealer makes proofs, as an [*issue.Issuer] does. It is called concurrently,
// and a proof that it returns is on disk.
//
// Only an [*issue.Issuer], or the issuer of package statedir, stores intents. Any
// other Sealer is called once a response has ended, so a call that gets no
// response, or that a crash cuts off, has no proof.
type Sealer interface {
	Seal(context.Context, issue.Exchange) (*proof.Proof, error)
}

// A Transport is an [http.RoundTripper] that issues a proof of every call,
// whatever becomes of it. It is safe for concurrent use. Its fields must not
// change once it is in use, and it should be reused, since it has its own limits.
//
// The call's intent is stored before any byte is sent. If that fails, the error
// is a [*RefusedError]. If the proof cannot be stored afterwards, it is a
// [*StoreError]. A call that gets no response returns the base transport's error,
// and has a proof that says so.
//
// Bodies flow as they arrive, except that a request body of a known length up to
// 1 MiB is read first, and the end of the response waits for the proof. JSON,
// other short bodies and a closing [DONE] wait up to 100 ms for that end, since
// their readers stop without looking for it. A call that is canceled, or whose
// body is closed early, goes on for up to a second; Close waits for its proof.
//
// Bodies in gzip, deflate or zstd pass unchanged and are hashed decompressed; any
// other coding is hashed as it was sent. Accept-Encoding is cut down to gzip and
// deflate. CONNECT and upgrades such as WebSocket are refused. A mere offer of
// h2c or TLS is declined, and the call goes ahead.
type Transport struct {
	// Issuer seals the proofs. It is required.
	Issuer Sealer
	// Base makes the calls. Nil means [http.DefaultTransport].
	Base http.RoundTripper
	// OwnerHeader names the request header that holds the caller's key, less any
	// "Bearer ". The key's hash is the buyer's fingerprint. Empty means no buyer.
	OwnerHeader string
	// Keep, if not nil, keeps the bodies of every proof. See [KeepIn].
	Keep KeepFunc
	// StallTimeout ends a call in which no byte has moved for so long, the wait
	// for the response included. Zero means 15 minutes.
	StallTimeout time.Duration
	// TempDir is where bodies wait, encrypted and unlinked, if they do not fit the
	// Transport's budget of 128 MiB. Empty means [os.TempDir].
	TempDir string
	// MaxCalls limits the calls in flight; any more are refused. Zero means about
	// a sixth of the process's limit on open files, and at most 10,000.
	MaxCalls int
	// Logger gets a line for each call, at debug level if it went well, with its proof_id, its
	// target, the trace_id of its traceparent header, and the request's context. Nil logs nothing.
	Logger *slog.Logger

	once   sync.Once
	sender *sender
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !t.hasIssuer() {
		closeBody(req)
		return nil, errNoIssuer
	}
	c, err := t.ownSender().admit(req, destination{transport: t.base()})
	if err != nil {
		return nil, exportedError(err)
	}
	response, err := c.roundTrip()
	return response, exportedError(err)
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

func (t *Transport) hasIssuer() bool {
	return t != nil && t.Issuer != nil && t.Issuer != (*issue.Issuer)(nil)
}

// A sender is what the calls of one Transport or proxy share.
type sender struct {
	recorder     *recorder.Recorder
	ownerHeader  string
	stallTimeout time.Duration
}

func (t *Transport) ownSender() *sender {
	t.once.Do(func() { t.sender = t.newSender(t.Logger) })
	return t.sender
}

func (t *Transport) newSender(logger *slog.Logger) *sender {
	return &sender{
		recorder: recorder.New(recorder.Options{
			Issuer: t.Issuer, Keep: recorder.KeepFunc(t.Keep),
			TempDir: t.TempDir, MaxCalls: t.MaxCalls, Logger: logger,
		}),
		ownerHeader:  t.OwnerHeader,
		stallTimeout: cmp.Or(max(t.StallTimeout, 0), defaultStallTimeout),
	}
}

func closeBody(req *http.Request) {
	if req.Body != nil {
		req.Body.Close()
	}
}
