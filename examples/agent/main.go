// Agent streams an answer from a model API through a wrapped http.Client, and
// ends up with a proof of what it sent and what it got. The API is a mock on loopback.
package main

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // the driver "sqlite"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/examples/internal/demo"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

func main() {
	ctx := context.Background()
	// A real issuer has a file for its store, and issue.Options{DB: db, KeyDir: "keys"}.
	db := demo.Must(sql.Open("sqlite", ":memory:"))
	issuer := demo.Must(issue.New(ctx, issuetest.Options(db)))
	defer issuer.Close(ctx)
	api := httptest.NewServer(http.HandlerFunc(model))
	defer api.Close()

	// A proof holds only hashes, and a reader that stops at [DONE] may miss the
	// last bytes, so the transport keeps the bodies. They are on disk before the proof is.
	dir := demo.Must(os.MkdirTemp("", "bodies"))
	defer os.RemoveAll(dir)
	client := &http.Client{Transport: &proofhttp.Transport{Issuer: issuer, Keep: demo.Must(proofhttp.KeepIn(dir))}}

	prompt := []byte(`{"prompt": "Is order 1042 refundable?", "stream": true}`)
	id := ask(client, api.URL, prompt)
	received := demo.Must(os.ReadFile(filepath.Join(dir, id+".response")))

	demo.Check(issuer.Flush(ctx))
	anchored := demo.Must(issuer.Wait(ctx, id))
	verifier := demo.Must(proofkit.NewVerifier(proofkit.Options{
		Trust: demo.Must(issuer.Trust(ctx)), Offline: true, MinWitnesses: 2,
	}))
	input := proofkit.Input{Document: demo.Must(anchored.MarshalJSON()), Request: prompt, Response: received}
	report, _ := verifier.Verify(ctx, input)
	fmt.Println("The prompt and this answer:", report.Verdict)

	input.Response = bytes.Replace(received, []byte("Yes"), []byte("No"), 1)
	report, _ = verifier.Verify(ctx, input)
	fmt.Println("The prompt and another answer:", report.Verdict)
}

// ask prints the answer as it comes, and stops at [DONE] as SDKs do. It returns the proof's id.
func ask(client *http.Client, url string, prompt []byte) (id string) {
	response, err := client.Post(url, "application/json", bytes.NewReader(prompt))
	demo.Check(err)
	lines := bufio.NewScanner(response.Body)
	fmt.Print("Model:")
	for lines.Scan() && lines.Text() != "data: [DONE]" {
		fmt.Print(strings.TrimPrefix(lines.Text(), "data:"))
	}
	fmt.Println()
	demo.Check(lines.Err())
	demo.Check(response.Body.Close()) // the proof is stored by now
	return response.Header.Get(proofhttp.ProofHeader)
}

func model(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for word := range strings.FieldsSeq("Yes, until 30 June. [DONE]") {
		fmt.Fprintf(w, "data: %s\n\n", word)
		w.(http.Flusher).Flush()
	}
}
