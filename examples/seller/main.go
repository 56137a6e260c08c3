// Seller shows an API provider that issues a proof of each call that it serves,
// and a buyer that pays against those proofs: once for each order, and only for
// a call that succeeded. The API is on loopback.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	_ "modernc.org/sqlite" // the driver "sqlite"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/examples/internal/demo"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

// publicURL is the name under which the seller signs, wherever its server listens.
const publicURL = "https://translate.example.com"

func main() {
	ctx := context.Background()
	// A real issuer has a file for its store, and issue.Options{DB: db, KeyDir: "keys"}.
	db := demo.Must(sql.Open("sqlite", ":memory:"))
	issuer := demo.Must(issue.New(ctx, issuetest.Options(db)))
	defer issuer.Close(ctx)
	server := httptest.NewServer(seller(issuer))
	defer server.Close()

	b := &buyer{
		api: server.URL, key: "the buyer's key", paid: map[string]bool{},
		// A real buyer pins the seller's keys once, in a trust file.
		verifier: demo.Must(proofkit.NewVerifier(proofkit.Options{
			Trust: demo.Must(issuer.Trust(ctx)), Offline: true, MinWitnesses: 2,
		})),
	}
	served := b.buy("order-1", "good morning")
	retried := b.buy("order-1", "good morning")
	failed := b.buy("order-2", "flibbertigibbet")

	// A batch closes by itself at 100 proofs or after 10 minutes, and then gets its witnesses.
	demo.Check(issuer.Flush(ctx))
	for _, p := range []purchase{served, retried, failed} {
		demo.Must(issuer.Wait(ctx, p.proofID))
	}

	fmt.Println("order-1:", b.pay(ctx, "order-1", served))
	fmt.Println("order-1, with the proof of a retry:", b.pay(ctx, "order-1", retried))
	fmt.Println("order-2, with the proof of order-1:", b.pay(ctx, "order-2", served))
	fmt.Println("order-2, which got HTTP 500:", b.pay(ctx, "order-2", failed))
}

// seller returns the seller's API, which also serves the proofs.
func seller(issuer *issue.Issuer) http.Handler {
	const keyHeader = "Authorization"
	recording := &proofhttp.Transport{Issuer: issuer, OwnerHeader: keyHeader}
	api := demo.Must(proofhttp.NewMiddleware(publicURL, http.HandlerFunc(translate), recording))
	return &proofhttp.Handler{Issuer: issuer, OwnerHeader: keyHeader, Next: withOrder(api)}
}

// withOrder makes the buyer's order number the transaction id. A real seller checks the buyer's key here too.
func withOrder(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := proofhttp.WithTransactionID(r.Context(), r.Header.Get("Idempotency-Key"))
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func translate(w http.ResponseWriter, r *http.Request) {
	if text, err := io.ReadAll(r.Body); err != nil || string(text) != "good morning" {
		http.Error(w, "the translator failed", http.StatusInternalServerError)
		return
	}
	fmt.Fprint(w, "bonjour")
}

type buyer struct {
	api, key string
	verifier *proofkit.Verifier
	paid     map[string]bool // by order; a real buyer has a unique key in its database
}

// A purchase is what the buyer keeps of a call.
type purchase struct {
	proofID           string
	request, response []byte
}

func (b *buyer) buy(order, text string) purchase {
	request := demo.Must(http.NewRequest(http.MethodPost, b.api+"/v1/french", strings.NewReader(text)))
	request.Header.Set("Idempotency-Key", order)
	header, body := b.send(request)
	return purchase{proofID: header.Get(proofhttp.ProofHeader), request: []byte(text), response: body}
}

// pay pays for an order if the seller's proof shows that it was served, and says what it did.
func (b *buyer) pay(ctx context.Context, order string, p purchase) string {
	// Only the owner's view shows the target, the status and the hashes of the bodies.
	_, document := b.send(demo.Must(http.NewRequest(http.MethodGet, b.api+"/v1/proof/"+p.proofID+"/full", nil)))
	report, err := b.verifier.Verify(ctx, proofkit.Input{
		Document: document, Request: p.request, Response: p.response,
		Expect: proofkit.Expect{
			Method: http.MethodPost, Target: publicURL + "/v1/french", Status: http.StatusOK,
			Transaction: order, RequestBody: true, ResponseBody: true,
		},
	})
	switch {
	case err != nil:
		return "refused: " + firstFailure(report, err)
	case b.paid[order]: // a proof verifies as often as it is shown, and a retry has one of its own
		return "refused: paid already"
	}
	b.paid[order] = true
	return "paid"
}

func (b *buyer) send(request *http.Request) (http.Header, []byte) {
	request.Header.Set("Authorization", "Bearer "+b.key)
	response, err := http.DefaultClient.Do(request)
	demo.Check(err)
	defer response.Body.Close()
	return response.Header, demo.Must(io.ReadAll(response.Body))
}

func firstFailure(report *check.Report, err error) string {
	for _, result := range report.Checks {
		if result.Status == check.StatusFail {
			return fmt.Sprintf("the check %q failed", result.Name)
		}
	}
	return err.Error()
}
