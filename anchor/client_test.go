package anchor_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proofkit/proofkit/anchor"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/tsa"
)

func clientOf(authority, log http.Handler) (*anchor.Client, *hosts) {
	network, trusted := &hosts{handlers: map[string]http.Handler{"tsa.test": authority, "log.test": log}}, world.Trust()
	return &anchor.Client{
		Timestamps: &tsa.Client{URLs: []string{"https://tsa.test"}, Authorities: trusted.Authorities,
			HTTPClient: network.client()},
		Log: &rekor.Client{URL: "https://log.test", Logs: trusted.Logs, HTTPClient: network.client()},
	}, network
}

// failing refuses n calls, and passes the rest on.
func failing(n int, retryAfter string, then http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		n--
		if n < 0 {
			then.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

// onAFakeClock runs test on a clock that is well inside the validity of the world's certificates.
func onAFakeClock(t *testing.T, test func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(pt.SealedAt))
		test(t)
	})
}

func TestObtainedWitnessesVerifyOffline(t *testing.T) {
	onAFakeClock(t, func(t *testing.T) {
		client, _ := clientOf(failing(2, "", world.Authority), failing(3, "", world.Log))
		w := pt.Must(client.Witness(t.Context(), hash, world.RekorKey))
		expect(t, anchor.NewVerifier(world.Trust(), true, nil), hash, w, "timestamp:pass transparency_log:pass")
		if w.Timestamp.Status != "verified" || w.Timestamp.Provider != "tsa.test" || w.Log.Status != "verified" ||
			w.Log.LogIndex == nil || w.Log.IntegratedTime == nil {
			t.Errorf("got %+v and %+v", w.Timestamp, w.Log)
		}
	})
}

func TestOneAttemptAndRetryAfter(t *testing.T) {
	proposal := pt.Must(anchor.Propose(world.RekorKey, hash))
	for header, wait := range map[string]time.Duration{"": 0, "600": 10 * time.Minute, "999999": time.Hour} {
		onAFakeClock(t, func(t *testing.T) {
			client, network := clientOf(failing(1, header, world.Authority), failing(1, header, world.Log))
			attempt := func(wantCalls int, wantError bool) {
				t.Helper()
				_, stampedAt, stampErr := client.Timestamp(t.Context(), hash)
				_, loggedAt, logErr := client.Submit(t.Context(), proposal)
				network.wantCalls(t, wantCalls)
				if (stampErr != nil) != wantError || (logErr != nil) != wantError ||
					stampedAt.IsZero() != wantError || loggedAt.IsZero() != wantError {
					t.Errorf("Retry-After %q: got %v, %v and %v, %v", header, stampedAt, stampErr, loggedAt, logErr)
				}
			}
			attempt(2, true)
			if wait > 0 {
				time.Sleep(wait - time.Second)
				attempt(2, true)
				time.Sleep(time.Second)
			}
			proposal = pt.Must(anchor.Propose(world.RekorKey, hash)) // a duplicate would take two calls
			attempt(4, false)
		})
	}
}

func TestALostAnswerMakesNoSecondEntry(t *testing.T) {
	onAFakeClock(t, func(t *testing.T) {
		proposal := pt.Must(anchor.Propose(world.RekorKey, hash))
		stored := pt.Must(world.Log.Add(proposal, pt.LoggedAt))
		client, _ := clientOf(nil, world.Log)
		entry, at, err := client.Submit(t.Context(), proposal)
		if err != nil || entry.UUID != stored.UUID || *entry.IntegratedTime != at.Unix() || !at.Equal(pt.LoggedAt) {
			t.Errorf("got %+v at %v (%v), want %s", entry, at, err, stored.UUID)
		}
	})
}

func TestOneWitnessIsKeptWhenTheOtherNeverComes(t *testing.T) {
	stalls := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	for _, c := range []struct {
		authority, log http.Handler
		want, words    string
	}{
		{world.Authority, answer(500, ""), "timestamp:pass transparency_log:skipped", "500"},
		// The error names the failure, not the attempt that the deadline canceled.
		{world.Authority, failing(1, "", stalls), "timestamp:pass transparency_log:skipped", "503"},
		{world.Authority, stranger.Log, "timestamp:pass transparency_log:skipped", "not valid"},
		{stranger.Authority, world.Log, "timestamp:skipped transparency_log:pass", "no timestamp"},
	} {
		onAFakeClock(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			defer cancel()
			client, _ := clientOf(c.authority, c.log)
			w, err := client.Witness(ctx, hash, world.RekorKey)
			if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), c.words) ||
				time.Since(pt.SealedAt) != 5*time.Second {
				t.Errorf("got %v after %v, want %q", err, time.Since(pt.SealedAt), c.words)
			}
			expect(t, anchor.NewVerifier(world.Trust(), true, nil), hash, w, c.want)
		})
	}
}

func TestAClientThatCannotWorkSaysSoAtOnce(t *testing.T) {
	if _, err := new(anchor.Client).Witness(t.Context(), hash, world.RekorKey); err == nil ||
		!strings.Contains(err.Error(), "to ask") {
		t.Errorf("with no services: %v", err)
	}
	client, network := clientOf(world.Authority, world.Log)
	if _, err := client.Witness(t.Context(), hash, world.Key); err == nil {
		t.Error("an Ed25519 key was taken for the log")
	}
	network.wantCalls(t, 0)
}
