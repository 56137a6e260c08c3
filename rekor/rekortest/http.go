package rekortest

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/internal/wire"
)

// ServeHTTP answers these calls of Rekor's API:
//
//	POST /api/v1/log/entries
//	GET  /api/v1/log/entries/{uuid}
//	GET  /api/v1/log/entries?logIndex={index}
//	GET  /api/v1/log/publicKey
func (l *Log) ServeHTTP(w http.ResponseWriter, r *http.Request) { l.routes.ServeHTTP(w, r) }

func (l *Log) newRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+wire.EntriesPath, l.post)
	mux.HandleFunc("GET "+wire.EntriesPath+"/{uuid}", l.getByUUID)
	mux.HandleFunc("GET "+wire.EntriesPath, l.getByIndex)
	mux.HandleFunc("GET /api/v1/log/publicKey", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, "application/x-pem-file", l.keyPEM)
	})
	return mux
}

func (l *Log) post(w http.ResponseWriter, r *http.Request) {
	proposal, err := io.ReadAll(io.LimitReader(r.Body, jsonio.MaxDocument+1))
	if len(proposal) > jsonio.MaxDocument {
		replyError(w, http.StatusRequestEntityTooLarge, jsonio.TooLarge(jsonio.MaxDocument))
		return
	}
	var body []byte
	if err == nil {
		body, err = admit(proposal)
	}
	if err != nil {
		replyError(w, http.StatusBadRequest, err)
		return
	}
	entry, duplicate, err := l.add(body, l.now())
	if err != nil {
		replyError(w, http.StatusInternalServerError, err)
		return
	}
	w.Header().Set("Location", wire.EntriesPath+"/"+entry.UUID)
	if duplicate {
		replyError(w, http.StatusConflict, fmt.Errorf("the log has this entry already, with UUID %s", entry.UUID))
		return
	}
	w.Header().Set("ETag", entry.UUID)
	replyEntry(w, http.StatusCreated, entry)
}

func (l *Log) getByUUID(w http.ResponseWriter, r *http.Request) {
	uuid := r.PathValue("uuid")
	if err := rekor.CheckUUID(uuid); err != nil {
		replyError(w, http.StatusUnprocessableEntity, err)
		return
	}
	hash, _ := digest.Parse(uuid[len(uuid)-64:]) // CheckUUID has seen the digits
	l.get(w, func() *leaf {
		if f := l.byLeaf[hash]; f != nil && (len(uuid) == 64 || uuid == l.uuid(f)) {
			return f
		}
		return nil
	})
}

func (l *Log) getByIndex(w http.ResponseWriter, r *http.Request) {
	index, err := strconv.ParseUint(r.URL.Query().Get("logIndex"), 10, 63)
	if err != nil {
		replyError(w, http.StatusUnprocessableEntity, errors.New("logIndex must be a whole number, 0 or more"))
		return
	}
	l.get(w, func() *leaf { return l.byIndex[int64(index)] })
}

func (l *Log) get(w http.ResponseWriter, find func() *leaf) {
	entry, err := l.fetch(find)
	switch {
	case err != nil:
		replyError(w, http.StatusInternalServerError, err)
	case entry == nil:
		w.WriteHeader(http.StatusNotFound) // Rekor's has no body
	default:
		replyEntry(w, http.StatusOK, entry)
	}
}

// fetch proves the leaf that find returns under the lock, if there is one.
func (l *Log) fetch(find func() *leaf) (*rekor.Entry, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := find()
	if f == nil {
		return nil, nil
	}
	if err := l.tree.growPast(f.position); err != nil {
		return nil, err
	}
	return l.prove(f)
}

func replyEntry(w http.ResponseWriter, status int, entry *rekor.Entry) {
	reply(w, status, "application/json", fmt.Appendf(nil, "{%q:%s}\n", entry.UUID, entry.JSON))
}

func replyError(w http.ResponseWriter, status int, why error) {
	text, _ := jsonio.Marshal(struct { // a number and a string always encode
		Code    int    `json:"code"`
		Message string `json:"message"`
	}{status, why.Error()})
	reply(w, status, "application/json", text)
}

func reply(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(body) // it fails only if the client has gone
}
