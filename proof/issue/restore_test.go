package issue_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/proof/issue"
)

func TestNewTimelineIsARestoreUnlessAnIssuerRanOn(t *testing.T) {
	t.Parallel()
	r := newRig(t, sqltest.Postgres(t))
	first := r.start()
	r.seal(first, 1)
	noError(t, first.Flush(t.Context()))
	const promote = `UPDATE issuer_origin SET timeline = 'earlier' WHERE timeline <> '' AND system_id <> ''`
	r.exec(promote)
	second := r.replica()
	if r.count(`issuer_runs WHERE ending = ''`) != 1 {
		t.Fatal("a failover under a running issuer has cut its run")
	}
	first.Kill()
	second.Kill()
	r.exec(promote + `; UPDATE issuer_processes SET lease_until = 0`)
	r.start()
	if r.count(`issuer_runs WHERE ended = 'restored'`) != 1 {
		t.Error("the recovery was not noticed")
	}
}

func TestRetiringInABackupMakesNoCheckpoint(t *testing.T) {
	t.Parallel()
	r := newRig(t, sqltest.SQLite(t))
	original := r.start()
	ids := r.seal(original, 2)
	r.database.DSN = filepath.Join(t.TempDir(), "copy.db")
	noError(t, original.Backup(t.Context(), r.database.DSN))

	keyless := must(issue.OpenStore(t.Context(), r.database.Open(t)))
	if at := must(keyless.Retire(t.Context(), r.history(original).Keys[0].ID)); !at.IsZero() {
		t.Error("the key is retired while its proofs have no witness")
	}
	if r.count(`issuer_proofs`) != len(ids) {
		t.Error("the run got a checkpoint, whose number the original may have used")
	}
	r.wantVerified(r.replica(), ids...)
}

// After a restore, the witnesses come long after a key that was retired since the backup.
func TestPendingProofsOfARetiredKeyAreSignedAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		original := r.start()
		witnessed := r.seal(original, 2)
		noError(t, original.Flush(t.Context()))
		r.wantVerified(original, witnessed...)
		r.set(down)
		pending := r.seal(original, 150) // a closed batch and an open one
		original.Kill()
		r.exec(fmt.Sprintf(`UPDATE issuer_keys SET valid_from = 1, stopped_at = %d, retired_at = %[1]d WHERE seq = 1`,
			time.Now().Add(-time.Hour).UnixMilli()))

		r.set(healthy)
		next := r.replica()
		noError(t, next.Flush(t.Context()))
		r.wantVerified(next, pending...)
		if left := r.count(`issuer_proofs WHERE signer = 1`); left != len(witnessed)+1 {
			t.Errorf("%d proofs have the old key, want the witnessed ones and their checkpoint", left)
		}
	})
}
