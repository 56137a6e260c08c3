package issue_test

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/proof"
	documents "github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
	"github.com/proofkit/proofkit/run"
)

// makeCall begins and seals one call.
func makeCall(ctx context.Context, i *issue.Issuer, c issue.Call) (*proof.Proof, error) {
	in, err := i.Begin(ctx, c)
	if err != nil {
		return nil, err
	}
	return in.Seal(ctx, answer(c))
}

func callIn(name string) issue.Call {
	c := call(0)
	c.Run = name
	return c
}

func TestWhichRunACallJoins(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, i := t.Context(), r.start()
		held := must(i.BeginRun(ctx, "header"))
		named := issue.WithRunName(ctx, "context")
		for _, c := range []struct {
			ctx           context.Context
			header, agent string
		}{
			{ctx, "", ""},
			{ctx, "", "agent"},
			{named, "", "agent"},
			{named, "header", "agent"},
			{held.Context(named), "header", "agent"},
			{held.Context(ctx), "\x00 ignored", ""},
			{ctx, "", "a\x00\xff" + strings.Repeat("é", 200)},
			{issue.WithRunName(ctx, ""), "", "agent"},
		} {
			next := callIn(c.header)
			next.Identity.Agent = c.agent
			must(makeCall(c.ctx, i, next))
		}
		must(i.Seal(named, exchange(0)))
		r.wantRuns(i, "2", "agent 1", "context 2", "header 1", "header 2", "a\ufffd\ufffd"+strings.Repeat("é", 96)+" 1")
	})
}

func TestCallersCannotMakeACheckpoint(t *testing.T) {
	t.Parallel()
	r := newRig(t, sqltest.SQLite(t))
	ctx, i := t.Context(), r.start()
	refused := func(what string, _ any, err error) {
		t.Helper()
		if !errors.Is(err, issue.ErrInvalidCall) {
			t.Errorf("%s: %v", what, err)
		}
	}
	for what, change := range map[string]func(*issue.Call){
		"the seller":      func(c *issue.Call) { c.Seller = run.Seller },
		"a long name":     func(c *issue.Call) { c.Run = strings.Repeat("a", 201) },
		"a line break":    func(c *issue.Call) { c.Run = "a\nb" },
		"a long identity": func(c *issue.Call) { c.Identity.Agent = strings.Repeat("a", 9000) },
		"a huge target":   func(c *issue.Call) { c.Request.Target = strings.Repeat("a", 300<<10) },
	} {
		c := call(0)
		change(&c)
		in, err := i.Begin(ctx, c)
		refused(what, in, err)
	}
	forged := canon.Value(`{"type":"proofkit.run/1"}`)
	for what, e := range map[string]issue.Exchange{
		"the seller":    {Request: 1, Response: 1, Facts: proof.Facts{Seller: run.Seller}},
		"a body":        {Request: forged, Response: 1},
		"request data":  {Response: 1, Facts: proof.Facts{RequestData: forged}},
		"response data": {Request: 1, Facts: proof.Facts{ResponseData: canon.Value(`{"type":"proofkit.http/12"}`)}},
	} {
		p, err := i.Seal(ctx, e)
		refused(what, p, err)
	}
	p, err := i.Seal(issue.WithRunID(ctx, "\x00"), exchange(0))
	refused("a bad id", p, err)
	if n := r.count("issuer_intents") + r.count("issuer_proofs") + r.count("issuer_runs"); n != 0 {
		t.Errorf("refused calls left %d rows", n)
	}
	document := canon.Value(`{"type":"proofkit.http/1"}`)
	must(i.Seal(ctx, issue.Exchange{Facts: proof.Facts{RequestData: document, ResponseData: document}}))
}

func TestStepsStandInTheOrderOfSealing(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, i := t.Context(), r.start()
		first := must(i.Begin(ctx, call(1)))
		second := must(makeCall(ctx, r.replica(), call(2)))
		must(first.Seal(ctx, answer(call(1))))
		if got := r.wantRuns(i, "2")[0].ids; !slices.Equal(got, []string{second.ID(), first.ID()}) {
			t.Errorf("the steps are %v", got)
		}
	})
}

func TestEachBatchTakesInItsCheckpoints(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.opts.BatchSize = 3
		i := r.start()
		for _, name := range []string{"a", "b", "a", "a", "a", "a", "c"} {
			must(makeCall(t.Context(), i, callIn(name)))
		}
		r.wantRuns(i, "a 5", "b 1", "c 1")
		r.wantRuns(i, "a 5", "b 1", "c 1") // with nothing new, a flush makes no batch
		noError(t, i.Close(t.Context()))
		r.wantRuns(i, "a 5 stopped", "b 1 stopped", "c 1 stopped")
		for _, want := range [][2]int{{0, 5}, {5, 9}, {9, 11}, {11, 14}} {
			if r.count(fmt.Sprintf("issuer_batches WHERE first_seq = %d AND end_seq = %d", want[0], want[1])) != 1 {
				t.Errorf("no batch spans %v", want)
			}
		}
	})
}

func TestBackdatedSealJoinsARunApart(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, i := issue.WithRunName(t.Context(), "a"), r.start()
		held := must(i.BeginRun(ctx, "a"))
		for _, c := range []struct {
			ctx context.Context
			age time.Duration
		}{{ctx, 0}, {ctx, 61 * time.Minute}, {ctx, 59 * time.Minute}, {held.Context(ctx), 48 * time.Hour}, {ctx, 0}} {
			e := exchange(0)
			e.Time = time.Now().Add(-c.age)
			must(i.Seal(c.ctx, e))
		}
		noError(t, i.EndRun(ctx, "a"))
		r.wantRuns(i, "a 3 asked", "a 2 asked")
	})
}

func TestCheckpointsSayWhetherBodiesWereKept(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, i, dir := t.Context(), r.start(), t.TempDir()
		keeping := func(name string) issue.Call {
			c := callIn(name)
			c.BodyDir = dir
			return c
		}
		for _, name := range []string{"kept", "mixed", "lost", "interrupted"} {
			must(makeCall(ctx, i, keeping(name)))
		}
		must(makeCall(ctx, i, callIn("mixed")))
		must(makeCall(ctx, i, keeping("mixed")))
		lost := answer(call(0))
		lost.BodiesLost = true
		must(must(i.Begin(ctx, keeping("lost"))).Seal(ctx, lost))
		must(i.Begin(ctx, keeping("interrupted")))
		r.crash(i)
		for n, got := range r.wantRuns(r.start(), "kept 1", "mixed 3", "lost 2", "interrupted 2") {
			if got.Bodies != (n == 0 || n == 3) {
				t.Errorf("%s: bodies is %v", got.Name, got.Bodies)
			}
		}
	})
}

func TestOnlyTheLastIssuerStopsRuns(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx := t.Context()
		startTool := func() *issue.Issuer {
			r.opts.Transient = true
			defer func() { r.opts.Transient = false }()
			return r.replica()
		}
		first, second := r.replica(), r.replica()
		must(makeCall(ctx, first, callIn("a")))
		must(makeCall(must(first.BeginRun(ctx, "held")).Context(ctx), first, call(0)))
		noError(t, first.Close(ctx))
		r.wantRuns(second, "a 1", "held 1 interrupted")

		// A crash ends no run that nobody holds, and neither does a tool.
		r.crash(second)
		tool := startTool()
		noError(t, tool.Close(ctx))
		r.wantRuns(tool, "a 1", "held 1 interrupted")

		last := r.replica()
		tool = startTool()
		must(makeCall(ctx, last, callIn("a")))
		must(makeCall(must(last.BeginRun(ctx, "held")).Context(ctx), last, call(0)))
		must(last.BeginRun(ctx, "empty"))
		noError(t, last.Close(ctx))
		must(makeCall(ctx, tool, callIn("a")))
		r.wantRuns(tool, "a 2 stopped", "held 1 interrupted", "held 1 stopped <1", "a 1 <0")
		if n := r.count("issuer_runs"); n != 4 {
			t.Errorf("the store has %d runs", n)
		}
	})
}

func TestHeldRun(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, holder, other := t.Context(), r.replica(), r.replica()
		wantEnded := func(id string) {
			t.Helper()
			if _, err := makeCall(issue.WithRunID(ctx, id), other, call(0)); !errors.Is(err, issue.ErrRunEnded) {
				t.Errorf("joining a run that has ended: %v", err)
			}
		}
		empty := must(holder.BeginRun(ctx, "job"))
		noError(t, empty.End(ctx))
		wantEnded(empty.ID())
		if n := r.count("issuer_runs") + r.count("issuer_proofs"); n != 0 {
			t.Errorf("a run with no steps left %d rows", n)
		}

		asked, beside := must(holder.BeginRun(ctx, "job")), must(holder.BeginRun(ctx, "job"))
		must(makeCall(issue.WithRunID(ctx, asked.ID()), other, call(0)))
		must(makeCall(beside.Context(ctx), holder, call(0)))
		if err := other.EndRun(ctx, "job"); err == nil || !strings.Contains(err.Error(), "held by") {
			t.Errorf("ending another's run: %v", err)
		}
		noError(t, asked.End(ctx))
		if r.count("issuer_batches WHERE witnessed = 0") != 0 || r.count("issuer_runs WHERE ended = 'asked'") != 1 {
			t.Error("End returned before the last checkpoint had a witness")
		}
		noError(t, asked.End(ctx))
		wantEnded(asked.ID())

		// The holder dies while another process has a call in its run.
		in := must(other.Begin(issue.WithRunID(ctx, beside.ID()), call(0)))
		r.crash(holder)
		eventually(t, "the run is ending", func() bool { return r.count("issuer_runs WHERE ending = ''") == 0 })
		wantEnded(beside.ID())
		r.wantRuns(other, "job 1 asked", "job 1")
		must(in.Seal(ctx, answer(call(0))))
		must(makeCall(ctx, other, callIn("job")))
		r.wantRuns(other, "job 1 asked", "job 2 interrupted", "job 1 <1")
	})
}

func TestEndingCutsOffCallsInFlight(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.opts.StopTimeout = 50 * time.Millisecond
		ctx, server, tool := t.Context(), r.replica(), r.replica()
		if err := tool.EndRun(ctx, "a"); !errors.Is(err, issue.ErrNotFound) {
			t.Errorf("an unknown name: %v", err)
		}
		slow, unrelated := must(server.Begin(ctx, callIn("a"))), must(server.Begin(ctx, callIn("b")))
		ended, asked := make(chan error), time.Now()
		go func() { ended <- tool.EndRun(ctx, "a") }()
		select {
		case <-slow.CutOff().Done():
		case err := <-ended:
			t.Fatalf("the run ended with a call in flight: %v", err)
		}
		if took := time.Since(asked); took < r.opts.StopTimeout || unrelated.CutOff().Err() != nil {
			t.Errorf("the call was cut off after %v, and one of another run: %v", took, unrelated.CutOff().Err())
		}
		must(makeCall(ctx, server, callIn("a"))) // it begins the next run
		must(slow.Seal(ctx, answer(call(0))))
		noError(t, <-ended)
		r.wantRuns(server, "a 1", "a 1 asked")
	})
}

func TestRunEndsAtAMillionSteps(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, i := t.Context(), r.start()
		held := must(i.BeginRun(ctx, "held"))
		must(makeCall(ctx, i, callIn("a")))
		must(makeCall(held.Context(ctx), i, call(0)))
		r.growRuns(999_999)
		last := must(i.Begin(ctx, callIn("a")))
		must(makeCall(ctx, i, callIn("a")))
		must(last.Seal(ctx, answer(call(0))))
		eventually(t, "the run has ended", func() bool {
			return r.count("issuer_runs WHERE ended = 'limit' AND steps = 1000000") == 1
		})
		if r.count("issuer_runs WHERE steps = 1 AND follows IN (SELECT id FROM issuer_runs WHERE ended <> '')") != 1 {
			t.Error("the next run does not follow it")
		}
		must(makeCall(held.Context(ctx), i, call(0)))
		if _, err := makeCall(held.Context(ctx), i, call(0)); !errors.Is(err, issue.ErrInvalidCall) {
			t.Errorf("one call too many in a held run: %v", err)
		}
		noError(t, held.End(ctx))
	})
}

// growRuns has every run claim so many steps, with a tree of that shape.
func (r *rig) growRuns(steps uint) {
	tree := "'" + strings.Repeat("h", 32*bits.OnesCount(steps)) + "'"
	if r.database.Driver == "sqlite" {
		tree = "CAST(" + tree + " AS BLOB)"
	}
	r.exec(fmt.Sprintf(`UPDATE issuer_runs SET calls = %d, steps = %[1]d, tree = %s`, steps, tree))
}

// onFakeClock runs a test with an issuer whose batches close only when a run needs it.
func onFakeClock(t *testing.T, test func(t *testing.T, i *issue.Issuer, audit func(...string) []*auditedRun)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		db := sqltest.SQLite(t).Open(t)
		opts := issuetest.Options(db)
		opts.BatchAge, opts.BatchGap = 100*time.Hour, 100*time.Hour
		opts.PollEvery(4 * time.Minute)
		i := must(issue.New(t.Context(), opts))
		defer i.Kill()
		test(t, i, func(want ...string) []*auditedRun {
			t.Helper()
			noError(t, i.Flush(t.Context()))
			synctest.Wait()
			runs := auditRuns(t, db, i.Store)
			if got := describeRuns(runs); !slices.Equal(got, want) {
				t.Fatalf("the runs are %q, want %q", got, want)
			}
			return runs
		})
	})
}

func TestIdleRunEnds(t *testing.T) {
	onFakeClock(t, func(t *testing.T, i *issue.Issuer, audit func(...string) []*auditedRun) {
		ctx := t.Context()
		must(makeCall(ctx, i, callIn("a")))
		must(makeCall(ctx, i, callIn("streaming")))
		stream := must(i.Begin(ctx, callIn("streaming")))
		time.Sleep(59 * time.Minute)
		must(makeCall(ctx, i, callIn("a")))
		time.Sleep(time.Hour)
		must(makeCall(ctx, i, callIn("a"))) // before the end is noticed
		must(stream.Seal(ctx, answer(call(0))))
		audit("a 2 idle", "streaming 2", "a 1 <0")
		quiet := time.Now()
		time.Sleep(2 * time.Hour)
		times := audit("a 2 idle", "streaming 2 idle", "a 1 idle <0")[2].times
		if after := times[len(times)-1].Sub(quiet); after < time.Hour || after > 75*time.Minute {
			t.Errorf("the run ended %v after its last call", after)
		}
	})
}

func TestRunsOfADayGetHourlyCheckpoints(t *testing.T) {
	onFakeClock(t, func(t *testing.T, i *issue.Issuer, audit func(...string) []*auditedRun) {
		ctx, began := t.Context(), time.Now()
		held := must(i.BeginRun(ctx, "held"))
		must(makeCall(held.Context(ctx), i, call(0)))
		for range 29 {
			must(makeCall(ctx, i, callIn("busy")))
			time.Sleep(54 * time.Minute)
		}
		noError(t, held.End(ctx))
		for _, r := range audit("held 1 asked", "busy 27 limit", "busy 2 <1")[:2] {
			last := began
			for _, at := range r.times {
				if at.Sub(last) > time.Hour {
					t.Errorf("%s had no checkpoint for %v", r.Name, at.Sub(last))
				}
				last = at
			}
			if len(r.times) > 40 {
				t.Errorf("%s has %d checkpoints", r.Name, len(r.times))
			}
		}
	})
}

func TestRunThatACrashLeftOpenEndsAsIdle(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		i := r.start()
		must(makeCall(t.Context(), i, callIn("a")))
		must(i.Begin(t.Context(), callIn("a")))
		r.crash(i)
		r.exec(`UPDATE issuer_runs SET last_call_at = last_call_at - 7200000, checkpoint_at = checkpoint_at - 7200000`)
		i = r.start()
		must(makeCall(t.Context(), i, callIn("a")))
		r.wantRuns(i, "a 2 idle", "a 1 <0")
	})
}

func TestManyOpenRuns(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		const runs = 260 // more than a page of checkpoints
		i := r.start()
		var callers errgroup.Group
		callers.SetLimit(64)
		for n := range runs {
			callers.Go(func() error {
				_, err := i.Seal(issue.WithRunName(t.Context(), strconv.Itoa(n)), exchange(n))
				return err
			})
		}
		noError(t, callers.Wait())
		noError(t, i.Flush(t.Context()))
		noError(t, i.Close(t.Context()))
		if n := r.count("issuer_runs WHERE ended = 'stopped' AND steps = 1"); n != runs {
			t.Errorf("%d runs have stopped", n)
		}
		if n := r.count("issuer_checkpoints WHERE number <= 520"); n != 2*runs {
			t.Errorf("there are %d checkpoints", n)
		}
	})
}

func TestRunsSurviveCrashesUnderLoad(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.opts.BatchSize = 5
		ctx, random := t.Context(), rand.New(rand.NewPCG(3, 4))
		var begun []string
		for range 2 {
			replicas, ids := []*issue.Issuer{r.replica(), r.replica()}, make(chan string)
			held := must(replicas[0].BeginRun(ctx, "held"))
			var callers sync.WaitGroup
			for n := range 8 {
				callers.Go(func() {
					ctx, c := ctx, callIn(strconv.Itoa(n%3))
					if n >= 6 {
						ctx = held.Context(ctx)
					}
					for {
						in, err := replicas[n%2].Begin(ctx, c)
						if err != nil {
							return
						}
						ids <- in.ID()
						_, _ = in.Seal(ctx, answer(c)) // the crash may come first
					}
				})
			}
			for _, replica := range replicas {
				for range 5 + random.IntN(20) {
					begun = append(begun, <-ids)
				}
				r.crash(replica)
			}
			go func() { callers.Wait(); close(ids) }()
			for id := range ids {
				begun = append(begun, id)
			}
		}
		i := r.start()
		noError(t, i.Close(ctx))
		steps, interrupted := map[string]bool{}, 0
		for _, got := range r.settle(i) {
			if got.Ended != run.EndedStopped && (got.Name != "held" || got.Ended != run.EndedInterrupted) {
				t.Errorf("%s ended as %q", got.Name, got.Ended)
			}
			for _, id := range got.ids {
				steps[id] = true
				if r.recorded(i, id).Response.Unanswered == documents.Interrupted {
					interrupted++
				}
			}
		}
		if slices.ContainsFunc(begun, func(id string) bool { return !steps[id] }) || interrupted == 0 {
			t.Errorf("%d calls were begun, and %d are steps, %d of them interrupted", len(begun), len(steps), interrupted)
		}
		if n := r.count("issuer_intents") + r.count("issuer_processes") + r.count("issuer_drafts"); n != 0 {
			t.Errorf("%d intents, processes and drafts are left", n)
		}
	})
}
