package tsatest

import (
	"crypto"
	"io"
	"net/http"

	"github.com/digitorus/timestamp"

	"github.com/proofkit/proofkit/tsa/internal/mint"
	"github.com/proofkit/proofkit/tsa/internal/wire"
)

// maxQuery is ample: a query has about 100 bytes.
const maxQuery = 4 << 10

// ServeHTTP answers a timestamp query that is posted to any path.
func (a *Authority) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "a timestamp query must be posted", http.StatusMethodNotAllowed)
		return
	}
	if r.Header.Get("Content-Type") != wire.QueryType {
		http.Error(w, "the content type must be "+wire.QueryType, http.StatusUnsupportedMediaType)
		return
	}
	query, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxQuery))
	if err != nil {
		http.Error(w, "the query is incomplete or larger than 4 KiB", http.StatusBadRequest)
		return
	}
	response, err := a.answer(query)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", wire.ReplyType)
	_, _ = w.Write(response) // a client that left needs no answer
}

// answer returns a TimeStampResp, which is also how a query is refused.
func (a *Authority) answer(query []byte) ([]byte, error) {
	var failure timestamp.FailureInfo
	request, err := timestamp.ParseRequest(query)
	switch {
	case err != nil || len(request.HashedMessage) != request.HashAlgorithm.Size():
		failure = timestamp.BadDataFormat
	case request.HashAlgorithm == crypto.SHA1:
		failure = timestamp.BadAlgorithm
	case request.TSAPolicyOID != nil && !request.TSAPolicyOID.Equal(mint.Policy):
		failure = timestamp.UnacceptedPolicy
	case len(request.Extensions) > 0:
		failure = timestamp.UnacceptedExtension
	default:
		return a.issue(request.HashAlgorithm, request.HashedMessage,
			TokenOptions{Certificates: request.Certificates, Nonce: request.Nonce})
	}
	return timestamp.CreateErrorResponse(timestamp.Rejection, failure)
}
