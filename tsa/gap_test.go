package tsa_test

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

func TestSectigoGetsItsGapByDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		authority := must(tsatest.New(tsatest.Options{}))
		var asked atomic.Int32
		slowAndFailingFirst := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(2 * time.Second)
			if asked.Add(1) == 1 {
				http.Error(w, "busy", http.StatusBadGateway)
				return
			}
			authority.ServeHTTP(w, r)
		})
		c := &tsa.Client{
			URLs: tsa.DefaultURLs(), Authorities: []tsa.Authority{authority.Trust()},
			HTTPClient: &http.Client{Transport: hosts{"timestamp.sectigo.com": slowAndFailingFirst}},
		}
		stamp := func() error {
			_, _, err := c.Stamp(t.Context(), digest.Hash{1})
			return err
		}
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() { _ = stamp() })
		}
		callers.Wait()

		time.Sleep(15*time.Second - time.Millisecond) // since the failed request ended
		err := stamp()
		if asked.Load() != 1 || err == nil || !strings.Contains(err.Error(), "next request in 1ms") {
			t.Fatalf("after %d requests: %v", asked.Load(), err)
		}
		if _, onlyGaps := errors.AsType[*tsa.GapError](err); onlyGaps {
			t.Errorf("the other authorities failed, but the error is a GapError: %v", err)
		}
		time.Sleep(time.Millisecond)
		if err := stamp(); err != nil {
			t.Error(err)
		}
	})
}

func TestEachAuthorityHasAGapOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		authority := must(tsatest.New(tsatest.Options{}))
		c := client(authority, authority, false)
		c.MinGap = time.Minute
		for range c.URLs {
			if _, _, err := c.Stamp(t.Context(), digest.Hash{1}); err != nil {
				t.Fatal(err)
			}
			time.Sleep(10 * time.Second)
		}
		_, _, err := c.Stamp(t.Context(), digest.Hash{1})
		if gap, ok := errors.AsType[*tsa.GapError](err); !ok || gap.Wait != 40*time.Second {
			t.Errorf("got %v, want a wait of 40s for the first", err)
		}
	})
}
