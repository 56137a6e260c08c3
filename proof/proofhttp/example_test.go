package proofhttp_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"

	_ "modernc.org/sqlite"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

func rates(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, `{"rate": 1.08}`)
}

func Example() {
	api := httptest.NewServer(http.HandlerFunc(rates))
	defer api.Close()
	db, _ := sql.Open("sqlite", ":memory:")
	issuer, _ := issue.New(context.Background(), issuetest.Options(db))
	defer issuer.Close(context.Background())

	client := &http.Client{Transport: &proofhttp.Transport{Issuer: issuer}}

	ctx, collector := proofhttp.Collect(context.Background())
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, api.URL, nil)
	resp, err := client.Do(req)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		panic(err) // a *proofhttp.StoreError if there is no proof
	}

	_ = issuer.Flush(ctx)
	p, _ := issuer.Wait(ctx, collector.Proofs()[0].ID())
	document, _ := p.MarshalJSON()
	trusted, _ := issuer.Trust(ctx)
	verifier, _ := proofkit.NewVerifier(proofkit.Options{Trust: trusted, Offline: true})
	for _, claim := range [][]byte{body, []byte(`{"rate": 2}`)} {
		report, _ := verifier.Verify(ctx, proofkit.Input{Document: document, Response: claim})
		fmt.Printf("%s %v\n", claim, report.Verdict)
	}
	// Output:
	// {"rate": 1.08} verified
	// {"rate": 2} failed
}

func ExampleNewProxy() {
	api := httptest.NewServer(http.HandlerFunc(rates))
	defer api.Close()
	db, _ := sql.Open("sqlite", ":memory:")
	issuer, _ := issue.New(context.Background(), issuetest.Options(db))
	defer issuer.Close(context.Background())

	proxy, err := proofhttp.NewProxy(api.URL, &proofhttp.Transport{Issuer: issuer}, nil)
	if err != nil {
		panic(err)
	}
	server := httptest.NewServer(&proofhttp.Handler{Issuer: issuer, Next: proxy})
	defer server.Close()

	get := func(path string) (id string) {
		resp, err := http.Get(server.URL + path)
		if err != nil {
			panic(err)
		}
		defer resp.Body.Close()
		_, err = io.ReadAll(resp.Body)
		fmt.Println(resp.Status, err)
		return resp.Header.Get(proofhttp.ProofHeader)
	}
	id := get("/v1/rates")
	get("/v1/proof/" + id)
	get("/v1/proof/" + id + "/full")
	// Output:
	// 200 OK <nil>
	// 200 OK <nil>
	// 401 Unauthorized <nil>
}
