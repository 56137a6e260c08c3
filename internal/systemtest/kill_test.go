//go:build linux && !race

package systemtest

import (
	"testing"
	"time"

	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
)

// killUnderLoad kills a replica at a random moment with a call in flight, and starts it again.
func (tr *traffic) killUnderLoad(r *replica) {
	tr.t.Helper()
	_, finish := tr.hold(r)
	tr.await(10+tr.intN(60), arrived)
	time.Sleep(time.Duration(tr.intN(5000)) * time.Microsecond)
	r.kill()
	finish()
	r.start()
}

func wantInterrupted(t *testing.T, proofs map[*call]record, least int) {
	t.Helper()
	n := 0
	for _, p := range proofs {
		if p.Response.Unanswered == "interrupted" {
			n++
		}
	}
	if n < least {
		t.Errorf("%d proofs are interrupted, want at least %d", n, least)
	}
}

func TestKillsAndHangUps(t *testing.T) {
	begin(t)
	const kills = 10
	tr := newTraffic(t, 1)
	r := tr.newReplica("").start()
	stopLoad := tr.load()
	for range kills {
		tr.killUnderLoad(r)
	}
	tr.await(20, answered)
	r.stop() // under load
	stopLoad()
	proofs, _ := tr.audit()
	wantInterrupted(t, proofs, kills)
	if tr.count(func(c *call) bool { return arrived(c) && c.hangUp != never }) == 0 {
		t.Error("no caller hung up")
	}
}

func TestKillsWithTwoReplicas(t *testing.T) {
	begin(t)
	sqltest.Each(t, func(t *testing.T, db sqltest.Database) {
		t.Parallel()
		const kills = 6
		tr := newTraffic(t, 2)
		first := tr.newReplica(db.DSN).start()
		second := tr.newReplica(db.DSN).start()
		stopLoad := tr.load()
		tr.await(30, answered)
		run(t, proofkitd, append(second.onStore("runs", "end"), runNames[0])...) // so that a name has several runs
		for n := range kills - 1 {
			tr.killUnderLoad(tr.replicas[n%2])
		}
		// The survivor alone seals what this one leaves. The restart only removes its partial files.
		_, finish := tr.hold(second)
		second.kill()
		finish()
		stopLoad()
		first.endRuns()
		second.start().stop()
		first.stop()
		proofs, _ := tr.audit()
		wantInterrupted(t, proofs, kills)
	})
}
