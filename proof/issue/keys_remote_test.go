package issue_test

import (
	"context"
	"crypto"
	"crypto/x509"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

// A namedKey is whichever key is behind a name now, as with Sigstore's CryptoSigner.
type namedKey struct{ current atomic.Value }

func (k *namedKey) signer() crypto.Signer { return k.current.Load().(crypto.Signer) }

func (k *namedKey) Public() crypto.PublicKey { return k.signer().Public() }

func (k *namedKey) Sign(random io.Reader, data []byte, opts crypto.SignerOpts) ([]byte, error) {
	return k.signer().Sign(random, data, opts)
}

func TestARekorKeyThatRotatesUnnoticedLogsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, sqltest.SQLite(t))
	first := r.opts.RekorKey
	key := new(namedKey)
	key.current.Store(first)
	r.opts.RekorKey = key
	i := r.start()

	key.current.Store(newRekorKey())
	ids := r.seal(i, 1)
	noError(t, i.Flush(t.Context()))
	if _, err := i.Wait(within(t, 500*time.Millisecond), ids[0]); !errors.Is(err, issue.ErrWaiting) {
		t.Errorf("waiting for an entry of a key that is not in the history: %v", err)
	}
	if posts, _ := r.rekor.asked(); posts != 0 {
		t.Errorf("the log got %d entries", posts)
	}
	noError(t, i.Health(t.Context()))
	key.current.Store(first)
	r.wantVerified(i, ids...)
}

func TestARekorKeyThatHangsIsAskedAgain(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		opts := issuetest.Options(sqltest.SQLite(t).Open(t))
		signer := &remoteSigner{Signer: opts.RekorKey}
		opts.RekorKey = signer
		i := must(issue.New(t.Context(), opts))
		signer.fault.Store(slow) // for a minute
		p := must(i.Seal(t.Context(), exchange(1)))
		noError(t, i.Flush(t.Context()))
		time.Sleep(time.Second)
		signer.fault.Store(healthy)
		must(i.Wait(within(t, 20*time.Second), p.ID()))
		noError(t, i.Close(t.Context()))
		time.Sleep(time.Minute)
	})
}

// fillHistory adds the keys of many replicas to the store, as an earlier release would have.
func (r *rig) fillHistory(replicas int) {
	tx := must(r.database.Open(r.t).Begin())
	for range replicas {
		key := newKey()
		id := must(signature.PublicKeyOf(key)).Fingerprint()
		must(tx.Exec(`INSERT INTO issuer_keys (kid, public_der, valid_from) VALUES ($1, $2, $5), ($3, $4, $5)`,
			"key-"+id, must(x509.MarshalPKIXPublicKey(key.Public())),
			"rekor-"+id, must(x509.MarshalPKIXPublicKey(newRekorKey().Public())), time.Now().UnixMilli()))
	}
	noError(r.t, tx.Commit())
}

func TestTheHistoryStaysReadable(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx := t.Context()
		store := r.start()
		noError(t, store.Close(ctx))
		start := func(dir string, key crypto.Signer) error {
			opts := r.opts
			opts.DB = r.database.Open(t)
			opts.KeyDir = dir
			opts.Key = key
			if dir != "" {
				opts.RekorKey = nil
			}
			i, err := issue.New(ctx, opts)
			if err != nil {
				return err
			}
			return i.Close(context.WithoutCancel(ctx))
		}
		kept := t.TempDir()
		r.fillHistory(1000)
		noError(t, start(kept, nil))
		if !strings.Contains(r.logged.String(), "growing too long") {
			t.Errorf("there is no warning in: %s", &r.logged)
		}

		r.fillHistory(530)
		if err := start(t.TempDir(), nil); !errors.Is(err, issue.ErrHistoryFull) {
			t.Errorf("a new replica: %v", err)
		}
		if keys := must(store.History(ctx)).Keys; len(keys) != 1532 {
			t.Errorf("the history has %d keys", len(keys))
		}
		noError(t, start(kept, nil))
		noError(t, start("", newKey())) // there is room for a shared key

		// Keys that are given are refused at the limit itself, at which all can still be retired.
		r.exec(`UPDATE issuer_keys SET retired_at = valid_from`)
		size := func() int { return len(must(must(store.Trust(ctx)).MarshalJSON())) }
		r.fillHistory((1<<20 - size()) / (size() / 1532))
		var err error
		for n := 0; err == nil && n < 20; n++ {
			err = start("", newKey())
		}
		if !errors.Is(err, issue.ErrHistoryFull) {
			t.Errorf("a new key at the limit: %v", err)
		}
		r.exec(`UPDATE issuer_keys SET retired_at = valid_from`)
		must(trust.Parse(must(must(store.Trust(ctx)).MarshalJSON())))
		must(signature.ParseHistory(must(must(store.History(ctx)).PubkeyDocument())))

		r.fillHistory(10) // a store that is past the limit already can move to a shared key
		noError(t, start("", newKey()))
	})
}
