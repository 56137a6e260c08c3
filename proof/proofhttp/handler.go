package proofhttp

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
)

// A Handler serves an issuer's proofs and keys:
//
//	/v1/proof/{id}         the public view
//	/v1/proof/{id}/full    the owner's view, only to the buyer's key
//	/v1/proof/{id}/tsr     the timestamp, in DER
//	/v1/pubkey             the key history
//	/.well-known/did.json  the keys that are in use
//	/healthz               how many proofs wait for a witness, and since when
//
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
	// Logger logs why the store could not be read. Nil logs nothing.
	Logger *slog.Logger
}

var (
	errNoRoute     = &refusal{http.StatusNotFound, "not_found", "no such route"}
	errMethod      = &refusal{http.StatusMethodNotAllowed, "method_not_allowed", "this route takes only GET and HEAD"}
	errNoProof     = &refusal{http.StatusNotFound, "not_found", "no such proof"}
	errNoTimestamp = &refusal{http.StatusNotFound, "no_timestamp", "the proof has no timestamp yet"}
	errNoKey       = &refusal{http.StatusUnauthorized, "missing_key", "the owner's view needs the key that made the call"}
	errNotOwner    = &refusal{http.StatusForbidden, "forbidden", "this key does not own the proof"}
	errStore       = &refusal{http.StatusServiceUnavailable, "store_unavailable", "the store could not be read"}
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
	// Behind a proxy's server, which has no timeouts for bodies, nothing else bounds these.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(clientStall))
	_ = control.SetWriteDeadline(time.Now().Add(clientStall))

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

func (h *Handler) explain(r *http.Request, err error) *refusal {
	if why, ok := errors.AsType[*refusal](err); ok {
		return why
	}
	if errors.Is(err, issue.ErrNotFound) {
		return errNoProof
	}
	if r.Context().Err() == nil {
		orDiscard(h.Logger).ErrorContext(r.Context(), errStore.message, "error", err)
	}
	return errStore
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
	if key == (digest.Hash{}) { // so a proof with no buyer is served to nobody
		return reply{}, errNoKey
	}
	p, buyer, err := h.store().Owner(r.Context(), id)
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

// health is 200 while the store can be read. Sealing continues while a witness is down.
func (h *Handler) health(r *http.Request, _ string) (reply, error) {
	backlog, err := h.store().Backlog(r.Context())
	if err != nil {
		return reply{}, err
	}
	body, err := jsonio.Marshal(struct {
		Status        string `json:"status"`
		issue.Backlog `json:",embed"`
	}{"ok", backlog})
	return reply{body: body}, err
}
