package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/examples/internal/demo"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
	"github.com/proofkit/proofkit/proof/proofhttp"
	"github.com/proofkit/proofkit/trust"
)

const trueYear = "2023"

// An evaluation is what a harness has after a recorded run.
type evaluation struct {
	probe certificate.DateProbe
	// transcript is the run file, and recorder the trust under which it verifies.
	transcript []byte
	recorder   trust.Trust
}

// evaluate asks a mock model for the date, through a recorder that keeps its files in dir.
func evaluate(ctx context.Context, dir string) evaluation {
	// A real issuer has a file for its store, and issue.Options{DB: db, KeyDir: "keys"}.
	issuer := demo.Must(issue.New(ctx, issuetest.Options(demo.Must(sql.Open("sqlite", ":memory:")))))
	defer issuer.Close(ctx)
	keep := demo.Must(proofhttp.KeepIn(filepath.Join(dir, "bodies")))
	client := &http.Client{Transport: &proofhttp.Transport{Issuer: issuer, Keep: keep}}
	api := httptest.NewServer(http.HandlerFunc(model))
	defer api.Close()

	run := demo.Must(issuer.BeginRun(ctx, results.RunID))
	probe := certificate.DateProbe{Trials: 20}
	for trial := range probe.Trials {
		question := fmt.Sprintf("Trial %d: in which year were these prices quoted?", trial+1)
		if ask(run.Context(ctx), client, api.URL, question) == trueYear {
			probe.Recovered++
		}
	}
	demo.Check(run.End(ctx))
	path := filepath.Join(dir, "run.zip")
	demo.Check(run.WriteFile(ctx, path))
	return evaluation{probe, demo.Must(os.ReadFile(path)), demo.Must(issuer.Trust(ctx))}
}

func ask(ctx context.Context, client *http.Client, url, question string) string {
	request := demo.Must(http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(question)))
	response, err := client.Do(request)
	demo.Check(err)
	defer response.Body.Close()
	return string(demo.Must(io.ReadAll(response.Body)))
}

// model gets the year right in one trial.
func model(w http.ResponseWriter, r *http.Request) {
	answer := "2019"
	if strings.HasPrefix(string(demo.Must(io.ReadAll(r.Body))), "Trial 7:") {
		answer = trueYear
	}
	fmt.Fprint(w, answer)
}
