package issue_test

import (
	"context"
	"crypto"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	documents "github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
)

var errLost = errors.New("the connection was lost")

// A flakyDatabase is a real one behind a connection that can fail. The faults
// of a commit apply to the next transaction that reads the open batch and a key, as a group commit does.
type flakyDatabase struct {
	driver driver.Driver
	dsn    string

	down       atomic.Bool
	loseCommit atomic.Bool // the commit is not made
	loseAnswer atomic.Bool // it is made, and reported as failed
	thenDown   atomic.Bool // and the database stays down afterwards
}

func (d *flakyDatabase) Driver() driver.Driver { return d.driver }

func (d *flakyDatabase) Connect(context.Context) (driver.Conn, error) {
	conn, err := d.driver.Open(d.dsn)
	if err != nil {
		return nil, err
	}
	return &flakyConn{fullConn: conn.(fullConn), database: d}, nil
}

type fullConn interface {
	driver.Conn
	driver.ExecerContext
	driver.QueryerContext
}

type flakyConn struct {
	fullConn
	database            *flakyDatabase
	readBatch, readsKey bool
}

func (c *flakyConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	c.readBatch = c.readBatch || strings.Contains(query, "issuer_open")
	c.readsKey = c.readsKey || strings.Contains(query, "stopped_at")
	return c.fullConn.QueryContext(ctx, query, args)
}

func (c *flakyConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	d := c.database
	if strings.Contains(query, "BEGIN") {
		c.readBatch, c.readsKey = false, false
		if d.down.Load() {
			return nil, errLost
		}
	}
	isGroup := query == "COMMIT" && c.readBatch && c.readsKey
	if isGroup && d.loseCommit.Swap(false) {
		d.down.Store(d.thenDown.Load())
		return nil, errLost
	}
	result, err := c.fullConn.ExecContext(ctx, query, args)
	if isGroup && d.loseAnswer.Swap(false) {
		d.down.Store(d.thenDown.Load())
		return nil, errLost
	}
	return result, err
}

func (r *rig) startFlaky() (*issue.Issuer, *flakyDatabase) {
	flaky := &flakyDatabase{driver: r.database.Open(r.t).Driver(), dsn: r.database.DSN}
	opts := r.opts
	opts.DB = sql.OpenDB(flaky)
	r.t.Cleanup(func() { opts.DB.Close() })
	i := must(issue.New(r.t.Context(), opts))
	r.t.Cleanup(i.Kill)
	return i, flaky
}

func TestUnknownOutcomesAreLookedUp(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx := t.Context()
		i, flaky := r.startFlaky()
		for _, fault := range []*atomic.Bool{&flaky.loseCommit, &flaky.loseAnswer} {
			fault.Store(true)
			in := must(i.Begin(ctx, call(0)))
			struck := !fault.Swap(true)
			p := must(in.Seal(ctx, answer(call(0))))
			struck = !fault.Swap(true) && struck
			direct := must(i.Seal(ctx, issue.Exchange{ID: issue.NewID(), Request: 1, Response: 2}))
			if !struck || fault.Load() {
				t.Fatal("a commit met no fault")
			}
			if must(i.Public(ctx, in.ID())).ChainHash() != p.ChainHash() ||
				must(i.Public(ctx, direct.ID())).ChainHash() != direct.ChainHash() {
				t.Error("the stored proof is not the one that was returned")
			}
		}
		noError(t, i.Close(ctx))
		r.wantRuns(i, "4 stopped")
	})
}

func TestStoreOutage(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx := t.Context()
		i, flaky := r.startFlaky()
		answered := must(i.Begin(ctx, callIn("answered")))
		flaky.thenDown.Store(true)
		flaky.loseAnswer.Store(true)
		if _, err := i.Begin(ctx, callIn("refused")); !errors.Is(err, errLost) {
			t.Fatalf("beginning a call as the store goes down: %v", err)
		}
		if _, err := answered.Seal(within(t, 20*time.Millisecond), answer(call(0))); !errors.Is(err, errLost) {
			t.Errorf("sealing: %v", err)
		}
		if _, err := i.Begin(ctx, callIn("never stored")); !errors.Is(err, errLost) || !errors.Is(i.Health(ctx), errLost) {
			t.Errorf("during the outage: %v, and the health is %v", err, i.Health(ctx))
		}

		flaky.down.Store(false)
		eventually(t, "both intents are sealed", func() bool { return r.count("issuer_intents") == 0 })
		noError(t, i.Health(ctx))
		runs := r.settle(i)
		for _, got := range runs {
			response := r.recorded(i, got.ids[0]).Response
			if (got.Name == "answered") != (response.Status == 200) ||
				(got.Name == "refused") != (response.Unanswered == documents.NotSent) {
				t.Errorf("the call that was %s has %+v", got.Name, response)
			}
		}
		if len(runs) != 2 {
			t.Errorf("the runs are %q", describeRuns(runs))
		}
	})
}

// A remoteSigner is a key behind a service that can fail.
type remoteSigner struct {
	crypto.Signer
	fault atomic.Value
}

func (s *remoteSigner) Sign(random io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	switch s.fault.Load() {
	case down:
		return nil, errors.New("the KMS is down")
	case lying:
		return newKey().Sign(random, message, opts)
	case slow:
		time.Sleep(time.Minute)
	}
	return s.Signer.Sign(random, message, opts)
}

func TestSignerOutage(t *testing.T) {
	t.Parallel()
	for _, f := range []fault{down, lying, slow} {
		synctest.Test(t, func(t *testing.T) {
			ctx, db := t.Context(), sqltest.SQLite(t).Open(t)
			opts := issuetest.Options(db)
			signer := &remoteSigner{Signer: opts.Key}
			opts.Key = signer
			i := must(issue.New(ctx, opts))
			before := must(makeCall(ctx, i, call(0)))
			in := must(i.Begin(ctx, call(1)))

			signer.fault.Store(f)
			time.Sleep(2 * time.Second)
			if asked := time.Now(); i.Health(ctx) == nil || time.Since(asked) >= 2*time.Second {
				t.Errorf("%s: the issuer is healthy, or said that it is not after %v", f, time.Since(asked))
			}
			if _, err := in.Seal(within(t, 15*time.Second), answer(call(1))); err == nil {
				t.Errorf("%s: a proof was sealed", f)
			}
			if _, err := i.Begin(ctx, call(2)); err == nil || !strings.Contains(err.Error(), "the signer failed") {
				t.Errorf("%s: beginning a call: %v", f, err)
			}
			noError(t, i.Flush(ctx))
			must(i.Wait(within(t, time.Second), before.ID())) // a step does not wait for a checkpoint that cannot be signed

			signer.fault.Store(healthy)
			time.Sleep(time.Minute)
			must(makeCall(ctx, i, call(3)))
			noError(t, i.Close(ctx))
			if got := describeRuns(auditRuns(t, db, i.Store)); len(got) != 1 || got[0] != "3 stopped" {
				t.Errorf("%s: the runs are %q", f, got)
			}
		})
	}
}

func TestAnotherKeySignsTheCheckpointsThatACrashLeft(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		signer := &remoteSigner{Signer: r.opts.Key}
		r.opts.Key = signer
		i := r.start()
		r.seal(i, 2)
		signer.fault.Store(down)
		noError(t, i.Flush(t.Context()))
		eventually(t, "signing fails", func() bool { return strings.Contains(r.logged.String(), "signing checkpoints") })
		r.crash(i)
		if stamps, _ := r.tsa.asked(); stamps != 0 || r.count("issuer_drafts") != 1 {
			t.Errorf("a batch with %d unsigned checkpoints got %d timestamps", r.count("issuer_drafts"), stamps)
		}
		r.wantRuns(r.replica(), "2")
	})
}

func TestKeyRetiredDuringACall(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, stranded := t.Context(), r.start()
		id := r.seal(stranded, 1)[0]
		must(stranded.Retire(ctx, r.history(stranded).Keys[0].ID))
		r.wantVerified(stranded, id) // though it has no next key for the checkpoint
		if _, err := stranded.Begin(ctx, call(0)); !errors.Is(err, issue.ErrKeyRetired) || stranded.Health(ctx) == nil {
			t.Errorf("with no key: %v, and the health is %v", err, stranded.Health(ctx))
		}
		r.crash(stranded)

		r.opts.NextKey = nextKey
		i := r.start()
		in := must(i.Begin(ctx, call(0)))
		must(i.ForceRetire(ctx, r.history(i).Keys[1].ID))
		must(in.Seal(ctx, answer(call(0))))
		r.wantRuns(i, "2")
		if keys := r.history(i).Keys; len(keys) != 3 || r.count("issuer_proofs WHERE step = 2 AND signer > 3") != 1 {
			t.Errorf("the call was not signed by the last of %v", keys)
		}
	})
}

func TestProcessThatWasTakenForDeadCarriesOn(t *testing.T) {
	t.Parallel()
	r := newRig(t, sqltest.Postgres(t))
	ctx, other := t.Context(), r.replica()
	paused, flaky := r.startFlaky()
	held := must(paused.BeginRun(ctx, "held"))
	in := must(paused.Begin(held.Context(ctx), call(0)))
	flaky.down.Store(true)
	eventually(t, "its intent is sealed", func() bool {
		r.lapse(paused)
		return r.count("issuer_processes") == 1
	})

	flaky.down.Store(false)
	if got := recordedIn(t, must(in.Seal(ctx, answer(call(0))))); got.Response.Unanswered != documents.Interrupted {
		t.Errorf("its own seal gave %+v", got)
	}
	if _, err := paused.Begin(held.Context(ctx), call(1)); !errors.Is(err, issue.ErrRunEnded) ||
		!errors.Is(held.End(ctx), issue.ErrRunEnded) {
		t.Errorf("its held run: %v, and ending it: %v", err, held.End(ctx))
	}
	in = must(paused.Begin(ctx, callIn("next")))
	noError(t, other.Close(ctx)) // which would finish for a dead process, and stop its run
	if got := recordedIn(t, must(in.Seal(ctx, answer(call(0))))); got.Response.Status != 200 {
		t.Errorf("its next call gave %+v", got)
	}
	r.wantRuns(paused, "held 1 interrupted", "next 1")
}

func TestOutageOfAllReplicasKillsNone(t *testing.T) {
	t.Parallel()
	r := newRig(t, sqltest.Postgres(t))
	ctx, first := t.Context(), r.replica()
	second, flaky := r.startFlaky()
	in := must(second.Begin(ctx, call(0)))
	flaky.down.Store(true)
	r.exec(`UPDATE issuer_processes SET lease_until = 0`)
	eventually(t, "a lease is renewed", func() bool { return r.count("issuer_processes WHERE lease_until > 0") > 0 })
	noError(t, first.RecoverDead(ctx))
	flaky.down.Store(false)
	if got := recordedIn(t, must(in.Seal(ctx, answer(call(0))))); got.Response.Status != 200 {
		t.Errorf("the replica that came back second lost its call: %+v", got)
	}
}

func TestLockFilesSayWhoIsAlive(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("it takes symbolic links, and deletes a locked file")
	}
	r := newRig(t, sqltest.SQLite(t))
	path := r.database.DSN
	locks := func() []string { return must(filepath.Glob(path + "-process-*")) }
	noError(t, os.WriteFile(path+"-process-"+strings.Repeat("A", 26), nil, 0o600)) // of a start that crashed

	r.opts.PollEvery(time.Hour) // so it is as still as a suspended process
	ctx, still := t.Context(), r.start()
	in := must(still.Begin(ctx, call(0)))

	r.database.DSN = filepath.Join(t.TempDir(), "link.db")
	noError(t, os.Symlink(path, r.database.DSN))
	r.opts.PollEvery(0)
	linked := r.replica()
	if len(locks()) != 2 || r.count("issuer_intents") != 1 {
		t.Fatalf("the lock files are %v, and there are %d intents", locks(), r.count("issuer_intents"))
	}
	must(in.Seal(ctx, answer(call(0))))
	noError(t, os.Remove(path+"-process-"+linked.ProcessID()))
	eventually(t, "the deleted file is back", func() bool { return len(locks()) == 2 })
	noError(t, linked.Close(ctx))
	r.wantRuns(linked, "1")
	noError(t, still.Close(ctx))
	if len(locks()) != 0 {
		t.Errorf("%v are left", locks())
	}
}

func TestIssuersShareADatabaseInMemory(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, db := t.Context(), sqltest.Database{Driver: "sqlite", DSN: ":memory:"}.Open(t)
		opts := issuetest.Options(db)
		first, second := must(issue.New(ctx, opts)), must(issue.New(ctx, opts))
		long := must(first.Begin(ctx, call(0)))
		left := must(first.Begin(ctx, call(1)))
		time.Sleep(time.Minute)
		if got := recordedIn(t, must(long.Seal(ctx, answer(call(0))))); got.Response.Status != 200 {
			t.Errorf("a call of a live issuer gave %+v", got)
		}
		first.Kill()
		died := time.Now()
		time.Sleep(12 * time.Second)
		p, _, err := second.Owner(ctx, left.ID())
		noError(t, err)
		if got := recordedIn(t, p); got.Response.Unanswered != documents.Interrupted || !got.Time.After(died) {
			t.Errorf("after a crash at %v, the proof says %+v", died, got)
		}
		noError(t, second.Close(ctx))
	})
}

func TestCloseEndsCallsInFlight(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, db := t.Context(), sqltest.SQLite(t).Open(t)
		i := must(issue.New(ctx, issuetest.Options(db)))
		prompt, forgotten := must(i.Begin(ctx, call(0))), must(i.Begin(ctx, call(1)))
		if _, err := i.Public(ctx, prompt.ID()); !errors.Is(err, issue.ErrInFlight) {
			t.Errorf("a call in flight: %v", err)
		}
		context.AfterFunc(prompt.CutOff(), func() { must(prompt.Seal(ctx, answer(call(0)))) })
		noError(t, i.Close(ctx))
		for in, want := range map[*issue.Intent]documents.Unanswered{prompt: "", forgotten: documents.Interrupted} {
			if got := recordedIn(t, must(i.Wait(ctx, in.ID()))); got.Response.Unanswered != want {
				t.Errorf("got %+v, want %q", got, want)
			}
		}
		if got := describeRuns(auditRuns(t, db, i.Store)); len(got) != 1 || got[0] != "2 stopped" {
			t.Errorf("the runs are %q", got)
		}
		if _, err := forgotten.Seal(ctx, answer(call(1))); !errors.Is(err, issue.ErrClosed) {
			t.Errorf("sealing after Close: %v", err)
		}
	})
}

func TestIntentGetsItsProofWhateverCallersDo(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, i := t.Context(), r.start()
		in := must(i.Begin(ctx, call(0)))
		thief := issue.Exchange{ID: in.ID(), Request: 1, Response: 1}
		if _, err := i.Seal(ctx, thief); !errors.Is(err, issue.ErrDuplicateID) {
			t.Errorf("taking the id of an intent: %v", err)
		}
		huge := answer(call(0))
		huge.Response.Redirect = strings.Repeat("a", 300<<10)
		if _, err := in.Seal(ctx, huge); !errors.Is(err, issue.ErrInvalidCall) {
			t.Errorf("an outcome that fits in no proof: %v", err)
		}
		if got := r.recorded(i, in.ID()); got.Response.Unanswered != documents.NoResponse {
			t.Errorf("its proof says %+v", got)
		}
	})
}

func TestFullStoreIsNotHealthy(t *testing.T) {
	t.Parallel()
	roomy := sqltest.SQLite(t)
	r := newRig(t, sqltest.Database{Driver: roomy.Driver, DSN: roomy.DSN + "?_pragma=max_page_count(48)"})
	ctx, i := t.Context(), r.start()
	var ids []string
	for {
		large := call(0)
		large.Request.Target += strings.Repeat("?", 3000)
		in, err := i.Begin(ctx, large)
		if err != nil {
			break
		}
		ids = append(ids, in.ID())
	}
	for range 3 {
		if _, err := i.Begin(ctx, call(0)); err == nil || i.Health(ctx) == nil {
			t.Fatalf("a call gave %v, and the health is %v", err, i.Health(ctx))
		}
	}
	i.Kill()
	r.database = roomy
	if runs := r.settle(r.start()); len(ids) == 0 || len(runs[0].ids) != len(ids) {
		t.Errorf("%d calls were begun, and the runs are %q", len(ids), describeRuns(runs))
	}
}
