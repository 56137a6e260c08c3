package proofhttp

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/event"
	"github.com/proofkit/proofkit/proof/internal/recorder"
	"github.com/proofkit/proofkit/proof/issue"
)

// A Handler serves an issuer's proofs and keys:
//
//	/v1/proof/{id}         the public view
//	/v1/proof/{id}/full    the owner's view, only to the buyer's key
//	/v1/proof/{id}/tsr     the timestamp, in DER
//	/v1/pubkey             the key history
//	/.well-known/did.json  the keys that are in use
//	/healthz               whether calls can be recorded, and what waits for a witness
//
// A request for the proof of a call in flight waits a few seconds for it, and then gets 409.
// One for a proof that was erased gets 410.
// All but /full allow any origin. Errors are {"error": {"code", "message", "status"}}.
type Handler struct {
	// Issuer is the issuer whose proofs are served. Set either it or Store.
	Issuer *issue.Issuer
	// Store, as from [issue.OpenStore], serves them from a process that has no private keys.
	Store *issue.Store
	// OwnerHeader names the header in which /full takes the buyer's key, as for
	// [Transport.OwnerHeader]. Empty means X-Api-Key, or else Authorization.
	OwnerHeader string
	// Next gets every other request, untouched. Nil answers those with 404.
	Next http.Handler
	// Transport, if not nil, makes /healthz fail while it cannot keep bodies. So
	// does a proxy that is Next, without this.
	Transport *Transport
	// Logger logs why the store could not be read, or /healthz failed. Nil logs nothing.
	Logger *slog.Logger
}

var (
	errNoRoute     = &errorReply{http.StatusNotFound, "not_found", "no such route"}
	errMethod      = &errorReply{http.StatusMethodNotAllowed, "method_not_allowed", "this route takes only GET and HEAD"}
	errNoProof     = &errorReply{http.StatusNotFound, "not_found", "no such proof"}
	errInFlight    = &errorReply{http.StatusConflict, "in_flight", "the call is in flight, and has no proof yet"}
	errErased      = &errorReply{http.StatusGone, "erased", "the proof was erased"}
	errNoTimestamp = &errorReply{http.StatusNotFound, "no_timestamp", "the proof has no timestamp yet"}
	errNoKey       = &errorReply{http.StatusUnauthorized, "missing_key", "the owner's view needs the caller's key"}
	errNotOwner    = &errorReply{http.StatusForbidden, "forbidden", "this key does not own the proof"}
	errStore       = &errorReply{http.StatusServiceUnavailable, "store_unavailable", "the store could not be read"}
)

func (h *Handler) store() *issue.Store {
	if h.Issuer != nil {
		return h.Issuer.Store
	}
	return h.Store
}

// A route makes the reply of one path.
type route struct {
	serve   func(h *Handler, r *http.Request, id string) (reply, error)
	private bool
}

// match finds the route of a path as it was sent. A ServeMux would clean and
// redirect paths, which must reach the upstream unchanged.
func match(path string) (found route, id string) {
	switch path {
	case "/v1/pubkey":
		return route{serve: (*Handler).pubkey}, ""
	case "/.well-known/did.json":
		return route{serve: (*Handler).did}, ""
	case "/healthz":
		return route{serve: (*Handler).health}, ""
	}
	rest, ok := strings.CutPrefix(path, "/v1/proof/")
	id, _, _ = strings.Cut(rest, "/")
	if !ok || id == "" {
		return route{}, ""
	}
	switch rest[len(id):] {
	case "":
		found = route{serve: (*Handler).public}
	case "/full":
		found = route{serve: (*Handler).owner, private: true}
	case "/tsr":
		found = route{serve: (*Handler).timestamp}
	}
	return found, id
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route, id := match(r.URL.EscapedPath())
	if route.serve == nil {
		if h.Next == nil {
			writeError(w, errNoRoute)
		} else {
			h.Next.ServeHTTP(w, r)
		}
		return
	}
	limitClient(w, r)

	header := w.Header()
	if !route.private {
		header.Set("Access-Control-Allow-Origin", "*")
	}
	switch {
	case r.Method == http.MethodOptions && !route.private:
		header.Set("Access-Control-Allow-Methods", "GET, HEAD")
		header.Set("Access-Control-Allow-Headers", "*")
		w.WriteHeader(http.StatusNoContent)
		return
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD")
		writeError(w, errMethod)
		return
	}
	answer, err := route.serve(h, r, id)
	if err != nil {
		writeError(w, h.explain(r, err))
		return
	}
	answer.write(w, http.StatusOK)
}

func (h *Handler) explain(r *http.Request, err error) *errorReply {
	if why, ok := errors.AsType[*errorReply](err); ok {
		return why
	}
	if errors.Is(err, issue.ErrNotFound) {
		return errNoProof
	}
	if errors.Is(err, issue.ErrErased) {
		return errErased
	}
	if errors.Is(err, issue.ErrInFlight) {
		return errInFlight
	}
	answer := errStore
	if refusal, ok := errors.AsType[*recorder.Refusal](err); ok {
		answer = &errorReply{http.StatusServiceUnavailable, string(refusal.Reason), "calls cannot be recorded"}
	}
	if h.Logger != nil && r.Context().Err() == nil {
		h.Logger.ErrorContext(r.Context(), answer.message, "error", err)
	}
	return answer
}

func (h *Handler) public(r *http.Request, id string) (reply, error) {
	p, err := h.store().Public(r.Context(), id)
	if err != nil {
		return reply{}, err
	}
	body, err := p.MarshalJSON()
	log := p.Witnesses().Log
	return reply{body: body, final: token(p) != nil && log != nil && log.Entry != nil}, err
}

func (h *Handler) owner(r *http.Request, id string) (reply, error) {
	key := ownerOf(r.Header, h.OwnerHeader)
	if h.OwnerHeader == "" {
		key = cmp.Or(ownerOf(r.Header, "X-Api-Key"), ownerOf(r.Header, "Authorization"))
	}
	p, buyer, err := h.store().Owner(r.Context(), id)
	// So a proof with no buyer is served to nobody. No key would help with one that is erased.
	if key == (digest.Hash{}) && !errors.Is(err, issue.ErrErased) {
		return reply{}, errNoKey
	}
	if err != nil {
		return reply{}, err
	}
	if subtle.ConstantTimeCompare(key[:], buyer[:]) != 1 {
		return reply{}, errNotOwner
	}
	body, err := p.MarshalJSON()
	return reply{body: body}, err
}

func (h *Handler) timestamp(r *http.Request, id string) (reply, error) {
	p, err := h.store().Public(r.Context(), id)
	if err != nil {
		return reply{}, err
	}
	if token(p) == nil {
		return reply{}, errNoTimestamp
	}
	return reply{body: token(p), mediaType: "application/timestamp-reply", final: true}, nil
}

func token(p *proof.Proof) []byte {
	if stamp := p.Witnesses().Timestamp; stamp != nil && len(stamp.Token) > 0 {
		return stamp.Token
	}
	return nil
}

func (h *Handler) pubkey(r *http.Request, _ string) (reply, error) {
	history, err := h.store().History(r.Context())
	if err != nil {
		return reply{}, err
	}
	body, err := history.PubkeyDocument()
	return reply{body: body}, err
}

func (h *Handler) did(r *http.Request, _ string) (reply, error) {
	history, err := h.store().History(r.Context())
	if err != nil {
		return reply{}, err
	}
	body, err := history.DIDDocument(r.Host)
	return reply{body: body}, err
}

// healthTimeout lets /healthz answer within 2 seconds.
const healthTimeout = 1500 * time.Millisecond

// health is 200 while calls can be recorded. They can while a witness is down.
func (h *Handler) health(r *http.Request, _ string) (reply, error) {
	ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
	defer cancel()
	var backlog issue.Backlog
	checked := make(chan error, 1)
	go func() { // a database driver may outlast its context
		err := h.checkRecording(ctx)
		if err == nil {
			backlog, err = h.store().Backlog(ctx)
		}
		checked <- err
	}()
	select {
	case err := <-checked:
		if err != nil {
			return reply{}, err
		}
	case <-ctx.Done():
		return reply{}, ctx.Err()
	}
	body, err := jsonio.Marshal(struct {
		Status        string `json:"status"`
		issue.Backlog `json:",embed"`
	}{"ok", backlog})
	return reply{body: body}, err
}

func (h *Handler) checkRecording(ctx context.Context) error {
	var recording *recorder.Recorder
	if h.Transport.hasIssuer() {
		recording = h.Transport.ownSender().recorder
	} else if next, ok := h.Next.(*proxy); ok {
		recording = next.sender.recorder
	}
	if recording != nil {
		if err := recording.Health(ctx); err != nil || recording.Issuer() == h.Issuer {
			return err
		}
	}
	if h.Issuer != nil {
		if err := h.Issuer.Health(ctx); err != nil {
			return &recorder.Refusal{Reason: event.StoreUnavailable, Err: err}
		}
	}
	return nil
}

// limitClient sets the deadlines that the server does not. A proxy's has none, since it streams.
func limitClient(w http.ResponseWriter, r *http.Request) {
	server, _ := r.Context().Value(http.ServerContextKey).(*http.Server)
	control := http.NewResponseController(w)
	deadline := time.Now().Add(clientStallTimeout)
	if server == nil || server.ReadTimeout <= 0 {
		_ = control.SetReadDeadline(deadline) // not every writer has deadlines
	}
	if server == nil || server.WriteTimeout <= 0 {
		_ = control.SetWriteDeadline(deadline)
	}
}
