package proofhttp

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/proofkit/proofkit/internal/jsonio"
)

// A reply is the body of an answer.
type reply struct {
	body      []byte
	mediaType string // JSON if empty
	final     bool   // it will not change, and is public
}

func (a reply) write(w http.ResponseWriter, status int) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	if a.final {
		header.Set("Cache-Control", "public, max-age=3600")
	}
	header.Set("Content-Type", cmp.Or(a.mediaType, "application/json"))
	header.Set("Content-Length", strconv.Itoa(len(a.body)))
	header.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(a.body) // the client has left
}

// An errorReply is an error whose text is safe to show, and the status that goes with it.
type errorReply struct {
	status        int
	code, message string
}

func (e *errorReply) Error() string { return e.message }

func writeError(w http.ResponseWriter, why *errorReply) {
	var doc struct {
		Error struct {
			Code    string `json:"code"`
			Message string `json:"message"`
			Status  int    `json:"status"`
		} `json:"error"`
	}
	doc.Error.Code = why.code
	doc.Error.Message = why.message
	doc.Error.Status = why.status
	switch why.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusConflict, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	body, _ := jsonio.Marshal(&doc) // strings and a number cannot fail
	reply{body: body}.write(w, why.status)
}
