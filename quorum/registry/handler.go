package registry

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
)

// maxDiscarded is how much of a refused upload is read and dropped. Many
// clients finish sending before they read the response, and would otherwise miss it.
const maxDiscarded = 8 << 20

var (
	errNoKey = newError(http.StatusUnauthorized, CodeUnauthorized,
		"send a valid API key as Authorization: Bearer KEY; a browser session is not accepted")
	errNoRoute = newError(http.StatusNotFound, CodeNotFound,
		"the routes are "+certificatesPath+", "+certificatesPath+"/ID/file and "+cellsPath)
	errMethod   = newError(http.StatusMethodNotAllowed, CodeMethodNotAllowed, "this route does not take that method")
	errInternal = newError(http.StatusInternalServerError, CodeInternal,
		"the registry could not complete the request; it is safe to send it again")
)

// Options configure [NewServer].
type Options struct {
	// Auth says who is calling. If it is nil, each route that needs a key answers 401.
	Auth Authenticator
	// Logger, if not nil, gets each write, each refusal and the cause of each failure, and never an API key.
	Logger *slog.Logger
	// RequestsPerMinute limits each account's requests to this handler, which may
	// all come at once. Unless it is positive, it is [DefaultRequestsPerMinute].
	RequestsPerMinute int
	// StorageBytes limits the size of each account's files and rows in the
	// store. Unless it is positive, it is [DefaultStorageBytes].
	StorageBytes int64
	// OnRequest, if not nil, is called after each request, concurrently. It must not block.
	OnRequest func(Event)
}

type handler struct {
	store        *Store
	auth         Authenticator
	logger       *slog.Logger
	onRequest    func(Event)
	rates        *rateLimiter
	storageLimit int64
	cells, page  *boardCache
}

// NewServer returns the handler of these routes. Mount it at "/", or at [Prefix] for the API alone.
//
//	POST /v1/registry/certificates?visibility=listed|private
//	GET  /v1/registry/certificates?after=ID&limit=N
//	GET  /v1/registry/certificates/ID/file
//	GET  /v1/registry/cells
//	GET  /         the cells as a page
//	GET  /healthz  200 while the store and the authenticator work
//
// The handler limits the size of requests; the [http.Server] must set timeouts.
func NewServer(store *Store, opts Options) http.Handler {
	return &handler{
		store:        store,
		auth:         opts.Auth,
		logger:       cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		onRequest:    opts.OnRequest,
		rates:        newRateLimiter(cmp.Or(max(opts.RequestsPerMinute, 0), DefaultRequestsPerMinute)),
		storageLimit: cmp.Or(max(opts.StorageBytes, 0), DefaultStorageBytes),
		cells:        newBoardCache(store, jsonFormat()),
		page:         newBoardCache(store, pageFormat()),
	}
}

// NewHandler is [NewServer] with the default limits. Auth and logger may be nil, as in [Options].
func NewHandler(store *Store, auth Authenticator, logger *slog.Logger) http.Handler {
	return NewServer(store, Options{Auth: auth, Logger: logger})
}

// An exchange is a request, with what has been learned of it for the log.
type exchange struct {
	*http.Request
	w http.ResponseWriter

	route, outcome string
	caller         Caller
	id             digest.Hash // of a submitted certificate
	visibility     Visibility
	refusal        *Error
	cause          error // of a failure of the server's own
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	w.Header().Set("X-Content-Type-Options", "nosniff")
	x := &exchange{Request: r, w: w, route: routeOther, outcome: outcomeOK}
	err := h.route(x)
	if err != nil {
		var ok bool
		if x.refusal, ok = errors.AsType[*Error](err); !ok {
			x.refusal = errInternal
			x.cause = err
		}
		x.outcome = x.refusal.Code
	}
	h.report(x, time.Since(start))
	if x.refusal != nil {
		x.refuse()
	}
}

func (h *handler) route(x *exchange) error {
	rest, underCertificates := strings.CutPrefix(x.URL.Path, certificatesPath+"/")
	id, last, _ := strings.Cut(rest, "/")
	methods := []string{http.MethodGet, http.MethodHead}
	var serve func(*exchange) error
	switch path := x.URL.Path; {
	case path == certificatesPath && x.Method == http.MethodPost:
		x.route = routeSubmit
		return h.submit(x)
	case path == certificatesPath:
		x.route = routeRows
		methods = append(methods, http.MethodPost)
		serve = h.download(h.list)
	case underCertificates && last == "file":
		x.route = routeFile
		serve = h.download(func(x *exchange) error { return h.file(x, id) })
	case path == cellsPath:
		x.route = routeCells
		methods = append(methods, http.MethodOptions)
		serve = h.serveCells
	case path == pagePath:
		x.route = routePage
		serve = h.servePage
	case path == healthPath:
		x.route = routeHealth
		serve = h.health
	default:
		return errNoRoute
	}
	if !slices.Contains(methods, x.Method) {
		x.w.Header().Set("Allow", strings.Join(methods, ", "))
		return errMethod
	}
	return serve(x)
}

// admit sets the caller of x, and counts the request toward the rate limit of the caller's account.
func (h *handler) admit(x *exchange) error {
	if h.auth == nil {
		return errNoKey
	}
	caller, err := h.auth.Authenticate(x.Request)
	switch {
	case errors.Is(err, ErrUnauthenticated), err == nil && caller.KeyID == "":
		return errNoKey
	case err != nil:
		// Not wrapped, so that an *Error inside it is not sent to the client.
		return errors.New("authenticating: " + err.Error())
	}
	if err := cmp.Or(checkName("account", caller.Account), checkName("key_id", caller.KeyID)); err != nil {
		return err
	}
	x.caller = caller
	return h.rates.take(caller.Account, time.Now())
}

// refuse sends the refusal.
func (x *exchange) refuse() {
	if x.refusal == errNoKey {
		x.w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if wait := x.refusal.RetryAfter; wait > 0 {
		x.w.Header().Set("Retry-After", strconv.Itoa(int(wait.Seconds())))
	}
	if x.Body != nil && x.ContentLength <= maxDiscarded && !strings.EqualFold(x.Header.Get("Expect"), "100-continue") {
		_, _ = io.CopyN(io.Discard, x.Body, maxDiscarded)
	}
	_ = writeJSON(x.w, x.refusal.Status, errorResponse{x.refusal}) // strings always encode
}
