package proofhttp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

func rates(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, `{"rate": 1.08}`)
}

func Example() {
	api := httptest.NewServer(http.HandlerFunc(rates))
	defer api.Close()
	issuer, stop := devIssuer("") // see package issue
	defer stop()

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

	p, verifier := anchored(ctx, issuer, collector.Proofs()[0].ID())
	document, _ := p.MarshalJSON()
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
	issuer, stop := devIssuer("") // see package issue
	defer stop()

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
