package issue_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
)

// found returns the proofs that match a filter, and the errors between them.
func found(t *testing.T, s *issue.Store, f issue.Filter) (proofs []*proof.Proof, errs []string) {
	t.Helper()
	for p, err := range s.Find(t.Context(), issue.PublicView, f) {
		if err != nil {
			errs = append(errs, err.Error())
		} else {
			proofs = append(proofs, p)
		}
	}
	return proofs, errs
}

func TestFind(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		i := r.start()
		start := time.Now().Add(-10 * time.Minute).Truncate(time.Second)
		at := func(n int) time.Time { return start.Add(time.Duration(n) * time.Second) }
		buyer := func(n int) digest.Hash { return digest.Sum([]byte{byte(n)}) }
		var all []*proof.Proof
		for n := range 6 {
			e := exchange(n)
			e.Time = at(n)
			e.Identity.Agent = []string{"Zoë", "Zo", ""}[n%3]
			e.BuyerFingerprint = buyer(n % 2)
			e.TransactionID = fmt.Sprint("order-", n/2)
			all = append(all, must(i.Seal(t.Context(), e)))
		}
		noError(t, i.Flush(t.Context()))

		for n, c := range []struct {
			filter issue.Filter
			want   []int
		}{
			{issue.Filter{}, []int{0, 1, 2, 3, 4, 5}},
			{issue.Filter{Agent: "Zo"}, []int{1, 4}},
			{issue.Filter{Agent: "nobody"}, nil},
			{issue.Filter{Buyer: buyer(1)}, []int{1, 3, 5}},
			{issue.Filter{TransactionID: "order-1"}, []int{2, 3}},
			{issue.Filter{ChainHash: digest.Hash(all[4].ChainHash())}, []int{4}},
			{issue.Filter{Period: issue.Period{Since: at(4).Add(time.Millisecond)}}, []int{4, 5}},
			{issue.Filter{Period: issue.Period{Since: at(1), Until: at(2)}}, []int{1, 2}},
			{issue.Filter{Agent: "Zoë", Buyer: buyer(1)}, []int{3}},
			{issue.Filter{IDs: []string{all[5].ID(), all[0].ID(), all[1].ID()}, Buyer: buyer(1)}, []int{5, 1}},
		} {
			got, errs := found(t, i.Store, c.filter)
			is := func(p *proof.Proof, n int) bool { return p.ID() == all[n].ID() }
			if errs != nil || !slices.EqualFunc(got, c.want, is) {
				t.Errorf("filter %d found %v, want the proofs %v: %q", n, got, c.want, errs)
			}
		}
		if _, errs := found(t, i.Store, issue.Filter{Period: issue.Period{Since: at(2), Until: at(1)}}); errs == nil {
			t.Error("a period that ends before it begins was taken")
		}
	})
}

// releasedStore returns a copy of the store that the first release wrote. It has
// 14 proofs, in four batches of three and the open one. The batches have 2, 2, 1 and 0 witnesses.
func releasedStore(t *testing.T) sqltest.Database {
	d := sqltest.SQLite(t)
	noError(t, os.WriteFile(d.DSN, must(os.ReadFile("testdata/stores/v1/proofs.db")), 0o600))
	return d
}

func TestFindInAReleasedStore(t *testing.T) {
	t.Parallel()
	store := must(issue.OpenStore(t.Context(), releasedStore(t).Open(t)))
	all, _ := found(t, store, issue.Filter{})
	owner, _, err := store.Owner(t.Context(), all[7].ID())
	noError(t, err)
	transaction := "txn_" + strings.SplitN(string(must(owner.MarshalJSON())), `"txn_`, 2)[1][:32]
	first := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for n, c := range []struct {
		filter issue.Filter
		want   int
	}{
		{issue.Filter{Agent: "agent-7", Buyer: digest.Sum([]byte(storedOwner))}, 14},
		{issue.Filter{Agent: "agent-"}, 0},
		{issue.Filter{Buyer: digest.Sum(nil)}, 0},
		{issue.Filter{TransactionID: transaction}, 1},
		{issue.Filter{ChainHash: digest.Hash(owner.ChainHash())}, 1},
		{issue.Filter{Period: issue.Period{Until: first}}, 3},
		{issue.Filter{Period: issue.Period{Since: first.Add(time.Second)}}, 11},
	} {
		if got, errs := found(t, store, c.filter); len(got) != c.want || errs != nil {
			t.Errorf("filter %d found %d proofs, want %d: %q", n, len(got), c.want, errs)
		}
	}
}

// wantDamage requires that an export names the damage, and shows no witnessed proof as pending.
func wantDamage(t *testing.T, d sqltest.Database, change, want string) {
	t.Helper()
	db := d.Open(t)
	before, errs := found(t, must(issue.OpenStore(t.Context(), db)), issue.Filter{})
	if changed := must(must(db.Exec(change)).RowsAffected()); errs != nil || changed == 0 {
		t.Fatalf("%d rows changed, and before that: %q", changed, errs)
	}
	store := must(issue.OpenStore(t.Context(), db))
	after, errs := found(t, store, issue.Filter{})
	if text := strings.Join(errs, "\n"); !strings.Contains(text, "the store is damaged") || !strings.Contains(text, want) {
		t.Errorf("the export says %q, want %q", errs, want)
	}
	if len(after) == 0 || len(errs) > 3 {
		t.Errorf("the export has %d proofs and the errors %q", len(after), errs)
	}
	for _, was := range before {
		p, err := store.Public(t.Context(), was.ID())
		if err == nil && string(must(p.MarshalJSON())) != string(must(was.MarshalJSON())) {
			t.Errorf("%v is served, and has changed", p)
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	t.Parallel()
	const second = `(SELECT min(first_seq) FROM issuer_batches WHERE first_seq > 0)`
	for name, c := range map[string]struct{ change, want string }{
		"first batch": {`DELETE FROM issuer_batches WHERE first_seq = 0`, "begins with proof number 0 is missing"},
		"last batch":  {`DELETE FROM issuer_batches WHERE first_seq = ` + second, "is missing"},
		"root": {`UPDATE issuer_batches SET root = (SELECT chain FROM issuer_proofs WHERE seq = 0) WHERE first_seq = 0`,
			"no longer have its root"},
		"first proof": {`DELETE FROM issuer_proofs WHERE seq = 0`, "proof number 0 is missing"},
		"open proof":  {`DELETE FROM issuer_proofs WHERE seq = (SELECT max(seq) FROM issuer_proofs)`, "is missing"},
		"cut proof":   {`UPDATE issuer_proofs SET body = substr(body, 1, 150) WHERE seq = 1`, "(number 1)"},
		"other proof": {`UPDATE issuer_proofs SET body = (SELECT body FROM issuer_proofs WHERE seq = 0) WHERE seq = 1`,
			"(number 1)"},
		"short hash": {`UPDATE issuer_proofs SET chain = substr(chain, 2) WHERE seq = 1`, "a hash has 31 bytes"},
		"witness":    {`DELETE FROM issuer_answers WHERE batch = 0 AND witness = 'stamp'`, "a witness of batch_"},
		"witnesses":  {`DELETE FROM issuer_answers WHERE batch = 0`, "a witness of batch_"},
		"cut witness": {`UPDATE issuer_answers SET answer = substr(answer, 1, length(answer) - 1) WHERE batch = 0`,
			"cannot be read"},
		"other witness": {`UPDATE issuer_answers SET answer = (SELECT answer FROM issuer_answers
			WHERE batch > 0 AND witness = 'entry') WHERE batch = 0 AND witness = 'entry'`, "another batch"},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, r *rig) {
				i := r.start()
				for range 2 {
					ids := r.seal(i, 3)
					noError(t, i.Flush(t.Context()))
					r.wantVerified(i, ids...)
				}
				r.seal(i, 2)
				i.Kill()
				wantDamage(t, r.database, c.change, c.want)
			})
		})
	}
}

// Its proofs and witnesses are JSON, with no checksum.
func TestDamageToAReleasedStoreIsNamed(t *testing.T) {
	t.Parallel()
	edit := func(table, column, where, from, to string) string {
		return fmt.Sprintf(`UPDATE %s SET %s = CAST(replace(%[2]s, '%s', '%s') AS BLOB) WHERE %s`,
			table, column, from, to, where)
	}
	for change, want := range map[string]string{
		`DELETE FROM issuer_batches WHERE first_seq = 3`:                     "proof number 3 is missing",
		`UPDATE issuer_batches SET entry = NULL WHERE first_seq = 0`:         "a witness of batch_",
		`UPDATE issuer_batches SET stamp = NULL WHERE first_seq = 6`:         "a witness of batch_",
		`UPDATE issuer_batches SET stamp = x'7b7d' WHERE first_seq = 6`:      "is empty",
		edit("issuer_proofs", "body", "seq = 4", "api.example", "api.other"): "not as it was signed",
		`UPDATE issuer_batches SET stamp = (SELECT stamp FROM issuer_batches WHERE first_seq = 0)
			WHERE first_seq = 3`: "was altered",
	} {
		wantDamage(t, releasedStore(t), change, want)
	}
}
