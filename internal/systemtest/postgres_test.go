//go:build linux && !race

package systemtest

import (
	"errors"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
	"github.com/proofkit/proofkit/quorum/registry"
)

func TestPostgresRestartsUnderTwoReplicas(t *testing.T) {
	begin(t)
	server := sqltest.StartServer(t)
	tr := newTraffic(t, 5)
	first := tr.newReplica(server.DSN).start()
	second := tr.newReplica(server.DSN).start()
	stopLoad := tr.load()
	for n, stop := range []func(){server.Stop, server.Crash, server.Crash, server.Stop} {
		finish := tr.holdUnbroken(tr.replicas[n%2])
		tr.await(30+tr.intN(30), answered)
		stop()
		if n == 3 { // the others are as quick as they can be
			tr.awaitRefusal(first)
		}
		server.Start()
		first.awaitHealth(http.StatusOK)
		second.awaitHealth(http.StatusOK)
		finish()
	}
	tr.await(30, answered)
	stopLoad()
	second.stop()
	first.stop()
	tr.audit()
}

func TestStopWithPostgresPaused(t *testing.T) {
	begin(t)
	server := sqltest.StartServer(t)
	tr := newTraffic(t, 6)
	r := tr.newReplica(server.DSN)
	r.flags = []string{"--stop-timeout", "100ms"}
	r.start()
	stopLoad := tr.load()
	_, finish := tr.hold(r)
	tr.await(30, answered)
	resume := server.Pause()
	r.awaitHealth(http.StatusServiceUnavailable)
	r.stopInTime()
	finish()
	stopLoad()
	resume()
	r.start().endRuns()
	r.stop()
	tr.audit()
}

func TestPausedReplicaBehindPgBouncer(t *testing.T) {
	begin(t)
	server := sqltest.StartServer(t)
	direct := server.Open(t)
	pooled := server.Pooled().DSN
	tr := newTraffic(t, 7)
	first := tr.newReplica(pooled + "?application_name=first").start()
	second := tr.newReplica(pooled + "?application_name=second").start()
	stopLoad := tr.load()
	tr.await(50, answered)

	// Only a replica that is paused with the write lock is in the other's way.
	var resume func()
	proctest.Eventually(t, func() error {
		resume = second.Pause()
		err := direct.QueryRow(`SELECT pid FROM pg_locks JOIN pg_stat_activity USING (pid)
			WHERE locktype = 'advisory' AND application_name = 'second'`).Scan(new(int))
		if err != nil {
			resume()
		}
		return err
	})
	c := tr.add(new(call))
	start := time.Now()
	tr.send(*first.address.Load(), c)
	t.Logf("a call waited %v for the paused replica", time.Since(start))
	if !c.whole {
		t.Errorf("%v failed while the other replica was paused", c)
	}
	resume()
	tr.await(50, answered)
	stopLoad()
	second.stop()
	first.stop()
	tr.audit()
	if n := tr.count(refused); n > 4 {
		t.Errorf("%d calls were refused, which is more than the paused replica had", n)
	}
}

func TestRegistryBehindPgBouncer(t *testing.T) {
	begin(t)
	keys := filepath.Join(t.TempDir(), "keys.json")
	apiKey := run(t, proofkitd, "registry", "add-key", "--keys", keys, "--account", "example-lab")
	db := sqltest.StartServer(t).Pooled().DSN
	server := proctest.Start(t, exec.Command(proofkitd, "registry", "--keys", keys, "--db", db, "--listen", ":0"))
	client := &registry.Client{URL: "http://" + server.Logged(listening), APIKey: strings.TrimSpace(string(apiKey))}
	file := certtest.Read(t, "certificate.json")
	concurrently(t, func() error {
		_, _, submitErr := client.Submit(t.Context(), file, registry.Listed)
		_, err := client.Cells(t.Context())
		return errors.Join(submitErr, err)
	})
}

// The pool is a plain sql.Open("pgx", dsn), as a program that embeds the library has it.
func TestLibraryBehindPgBouncer(t *testing.T) {
	begin(t)
	ctx := t.Context()
	db := sqltest.StartServer(t).Pooled().Open(t)
	rows, err := registry.OpenStore(ctx, db)
	ok(t, err)
	issuer, err := issue.New(ctx, issuetest.Options(db))
	ok(t, err)
	concurrently(t, func() error {
		p, err := issuer.Seal(ctx, issue.Exchange{Request: 1, Response: 2, Facts: proof.Facts{Seller: "api.test"}})
		if err != nil {
			return err
		}
		_, readErr := issuer.Public(ctx, p.ID())
		_, err = rows.Cells(ctx)
		return errors.Join(readErr, err)
	})
	ok(t, issuer.Close(ctx))
}

func concurrently(t *testing.T, do func() error) {
	t.Helper()
	var callers errgroup.Group
	callers.SetLimit(8)
	for range 40 {
		callers.Go(do)
	}
	ok(t, callers.Wait())
}
