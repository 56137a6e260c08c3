package issue_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
)

func TestTestWitnessesAreRefusedOnARealStore(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.set(down)
		i := r.start()
		ids := r.seal(i, 1)
		noError(t, i.Flush(t.Context()))
		i.Kill()
		if _, err := issue.New(t.Context(), issuetest.Options(r.database.Open(t))); !errors.Is(err, issue.ErrRealStore) {
			t.Fatalf("got %v, want ErrRealStore", err)
		}
		if got := must(i.Trust(t.Context())); len(got.Authorities) != 1 || len(got.Issuers[0].Keys) != 1 {
			t.Errorf("the refused issuer is in the trust: %+v", got)
		}
		r.set(healthy)
		r.wantVerified(r.start(), ids...)
	})
}

func TestRealWitnessesAreRefusedOnATestStore(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.opts.DB = r.database.Open(t)
		for range 2 {
			noError(t, must(issue.New(t.Context(), issuetest.Options(r.opts.DB))).Close(t.Context()))
		}
		if _, err := issue.New(t.Context(), r.opts); !errors.Is(err, issue.ErrTestStore) {
			t.Errorf("got %v, want ErrTestStore", err)
		}
	})
}

func TestUnmarkedStoreOfTestTimestamps(t *testing.T) {
	t.Parallel()
	const oneReal = `UPDATE issuer_batches SET stamp = CAST(replace(stamp, 'tsa.test', 'freetsa.org') AS BLOB)
		WHERE first_seq = 3`
	for _, c := range []struct {
		change, authority string
		test              bool
		want              error
	}{
		{`SELECT 1`, "tsa.example", false, issue.ErrTestStore},
		{`SELECT 1`, "tsa.test", false, nil},
		{oneReal, "tsa.test", true, issue.ErrRealStore},
		{oneReal, "tsa.example", false, nil},
	} {
		r := newRig(t, sqltest.SQLite(t))
		noError(t, os.WriteFile(r.database.DSN, must(os.ReadFile("testdata/stores/v1/proofs.db")), 0o600))
		r.opts.DB = r.database.Open(t)
		must(r.opts.DB.Exec(c.change))
		r.opts.Trust.Authorities[0].Name = c.authority
		r.opts.TestWitnesses = c.test
		i, err := issue.New(t.Context(), r.opts)
		if !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
		if err == nil {
			i.Kill()
		}
	}
}

func TestTrustKeepsEarlierWitnesses(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		var ids []string
		second := newRig(t, r.database)
		second.opts.Trust.Authorities[0].Name = ""
		for _, r := range []*rig{r, second, second} {
			i := r.start()
			ids = append(ids, r.seal(i, 1)...)
			noError(t, i.Close(t.Context()))
			r.wantVerified(i, ids...)
		}
		got := must(must(issue.OpenStore(t.Context(), r.database.Open(t))).Trust(t.Context()))
		if len(got.Authorities) != 2 || len(got.Logs) != 2 {
			t.Errorf("a store with no keys trusts %+v, want two of each witness", got)
		}
	})
}

func TestKeyDirNeverReplacesALostKey(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.opts.Key, r.opts.RekorKey = nil, nil
		r.opts.DB = r.database.Open(t)
		// Each directory is a new replica's, and gets its keys.
		for _, lost := range []string{"signing.key", "rekor.key", ""} {
			r.opts.KeyDir = filepath.Join(t.TempDir(), "keys")
			r.start().Kill()
			path := filepath.Join(r.opts.KeyDir, lost)
			noError(t, os.RemoveAll(path))
			_, err := issue.New(t.Context(), r.opts)
			if err == nil || !strings.Contains(err.Error(), lost+" is missing") {
				t.Errorf("without %s: got %v", path, err)
			}
			if _, err := os.Stat(filepath.Join(r.opts.KeyDir, "signing.key")); err == nil && lost != "rekor.key" {
				t.Errorf("without %s: a signing key was generated", path)
			}
		}
	})
}
