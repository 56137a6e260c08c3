package keyring_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/proof/internal/keyring"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

func must[T any](value T, err error) T { return pt.Must(value, err) }

func added(i trust.Issuer) trust.Issuer {
	return trust.Trust{Issuers: []trust.Issuer{}}.WithIssuer(i).Issuers[0]
}

// A network is a fake transport that answers after a second. Any URL that it does not serve gets a 503.
type network struct {
	mu         sync.Mutex
	served     map[string][]byte
	asked      []string
	retryAfter string
}

func (n *network) publish(host string, h signature.History) {
	n.served["https://"+host+"/v1/pubkey"] = must(h.PubkeyDocument())
}

func (n *network) RoundTrip(r *http.Request) (*http.Response, error) {
	time.Sleep(time.Second)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.asked = append(n.asked, r.URL.Host)
	body, ok := n.served[r.URL.String()]
	if !ok {
		header := http.Header{"Retry-After": {n.retryAfter}}
		return &http.Response{StatusCode: http.StatusServiceUnavailable, Header: header, Body: http.NoBody}, nil
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, nil
}

// A rig is a keyring on a network, in fake time.
type rig struct {
	*testing.T
	*network
	ring *keyring.Keyring
}

func withRig(t *testing.T, issuers []trust.Issuer, test func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		n := &network{served: map[string][]byte{}}
		test(rig{t, n, must(keyring.New(trust.Trust{Issuers: issuers}, false, &http.Client{Transport: n}))})
	})
}

func anyKey(signature.Key) bool { return true }

func is(n byte) func(signature.Key) bool {
	return func(k signature.Key) bool { return k.Public == pt.PublicKey(n) }
}

func (r rig) first(ctx context.Context, n byte) (signer keyring.Signer) {
	for signer = range r.ring.Signers(ctx, is(n)) {
		break
	}
	return signer
}

// expect looks a key up, and wants its issuer and last day, and the hosts that were asked meanwhile.
func (r rig) expect(n byte, want, asked string) {
	r.Helper()
	r.asked = nil
	got := ""
	if signer := r.first(r.Context(), n); signer.Issuer != nil {
		got = fmt.Sprint(signer.Issuer.Name, " ", signer.Listings[0].RetiredAt.Day())
	}
	if got != want || strings.Join(r.asked, " ") != asked {
		r.Errorf("key %d: got %q after asking %v, want %q after asking [%s]", n, got, r.asked, want, asked)
	}
}

func TestHistoryIsReadOnceAnHourAndOnlyNarrows(t *testing.T) {
	for name, pins := range map[string][]signature.Key{"pinned": {pt.Key(1, 20)}, "live": nil} {
		t.Run(name, func(t *testing.T) {
			withRig(t, []trust.Issuer{pt.Issuer("a", pins...)}, func(r rig) {
				r.publish("a", pt.History(pt.Key(1, 15)))
				r.expect(1, "a 15", "a")
				r.publish("a", pt.History(pt.Key(1, 10)))
				time.Sleep(time.Hour)
				r.expect(1, "a 15", "")
				time.Sleep(time.Nanosecond)
				r.expect(1, "a 10", "a")
				undated := pt.History(signature.Key{Public: pt.PublicKey(1)})
				for _, later := range []signature.History{
					pt.History(pt.Key(1, 30)), undated, pt.History(pt.Key(2, 1)), {},
				} {
					r.publish("a", later)
					time.Sleep(time.Hour + 1)
					r.expect(1, "a 10", "a")
				}
			})
		})
	}
}

func TestUnknownKeyAsksOnceAMinute(t *testing.T) {
	withRig(t, []trust.Issuer{pt.Issuer("a", pt.Key(1, 20)), {Name: "no url"}}, func(r rig) {
		r.publish("a", pt.History(pt.Key(1, 20)))
		r.expect(2, "", "a")
		r.publish("a", pt.History(pt.Key(2, 9)))
		time.Sleep(time.Minute)
		r.expect(2, "", "")
		time.Sleep(time.Nanosecond)
		r.expect(2, "a 9", "a")
		time.Sleep(2 * time.Minute)
		r.expect(2, "a 9", "")
		r.expect(1, "a 20", "")
	})
}

func TestPinsDecideWhileTheIssuerIsDown(t *testing.T) {
	withRig(t, []trust.Issuer{pt.Issuer("a", pt.Key(1, 20))}, func(r rig) {
		r.expect(1, "a 20", "a")
		r.expect(1, "a 20", "")
		r.expect(2, "", "")
		if err := r.ring.HistoryErr(); err == nil || !strings.Contains(err.Error(), "history of a could not be read") {
			t.Errorf("while it is down: %v", err)
		}
		r.publish("a", pt.History(pt.Key(2, 9)))
		time.Sleep(time.Minute)
		r.expect(2, "a 9", "a")
		if err := r.ring.HistoryErr(); err != nil {
			t.Errorf("after recovery: %v", err)
		}
	})
}

func TestNoHistoryClaimsAPinnedKey(t *testing.T) {
	issuers := []trust.Issuer{
		pt.Issuer("thief", pt.Key(3, 3)), pt.Issuer("owner", pt.Key(1, 20)), pt.Issuer("late", pt.Key(1, 30)),
	}
	withRig(t, issuers, func(r rig) {
		r.publish("thief", pt.History(pt.Key(1, 2), pt.Key(3, 3)))
		r.expect(3, "thief 3", "thief")
		r.expect(1, "owner 20", "owner")
		for signer := range r.ring.Signers(r.Context(), anyKey) {
			if signer.Issuer.Name == "thief" && signer.Key == pt.PublicKey(1) {
				t.Error("a history has claimed a pinned key")
			}
		}
	})
	// Nor does a key id that it has a pin for let an issuer offer another's key.
	named := func(n byte) signature.Key { return signature.Key{ID: "k", Public: pt.PublicKey(n)} }
	withRig(t, []trust.Issuer{pt.Issuer("thief", named(3)), pt.Issuer("owner", named(1))}, func(r rig) {
		r.publish("thief", pt.History(named(1)))
		for signer := range r.ring.Signers(r.Context(), func(k signature.Key) bool { return k.ID == "k" }) {
			if (signer.Issuer.Name == "owner") != (signer.Key == pt.PublicKey(1)) {
				t.Errorf("%s offers %v", signer.Issuer.Name, signer.Key)
			}
		}
	})
}

// A key id does not say whose key it is, so every key that has it must be offered.
func TestEveryMatchingKeyIsOffered(t *testing.T) {
	named := func(n byte, id string) signature.Key { return signature.Key{ID: id, Public: pt.PublicKey(n)} }
	a := pt.Issuer("a", named(1, "other"), named(2, "k"), named(3, "k"))
	withRig(t, []trust.Issuer{a, pt.Issuer("b", named(4, "k"))}, func(r rig) {
		offered := func() map[int]bool {
			found := map[int]bool{}
			for signer := range r.ring.Signers(r.Context(), func(k signature.Key) bool { return k.ID == "k" }) {
				for n := range byte(9) {
					if signer.Key == pt.PublicKey(n) {
						found[int(n)] = true
					}
				}
			}
			return found
		}
		for n, want := range []string{"[2 3 4 5]", "[2 3 4 5 6]"} {
			r.publish("b", pt.History(named(byte(5+n), "k")))
			if got := fmt.Sprint(slices.Sorted(maps.Keys(offered()))); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			time.Sleep(time.Minute + 1)
		}
	})
}

func TestAnAddedIssuerGetsNoKeyOfAnEarlierOne(t *testing.T) {
	for name, thief := range map[string]trust.Issuer{
		"by file": added(trust.Issuer{Name: "thief", History: pt.History(pt.Key(2, 1))}),
		"by URL":  added(pt.Issuer("thief")),
	} {
		for _, owner := range []trust.Issuer{pt.Issuer("owner", pt.Key(1, 20)), added(pt.Issuer("owner"))} {
			withRig(t, []trust.Issuer{owner, thief}, func(r rig) {
				r.publish("owner", pt.History(pt.Key(2, 20)))
				r.publish("thief", pt.History(pt.Key(2, 1)))
				signers := slices.Collect(r.ring.Signers(r.Context(), is(2)))
				for _, signer := range signers {
					if signer.Issuer.Name != "owner" || signer.Listings[0].Window != pt.Until(20) || signer.Pins != nil {
						r.Errorf("%s: %s has the key, valid %v", name, signer.Issuer.Name, signer.Listings[0].Window)
					}
				}
				if len(signers) == 0 {
					r.Errorf("%s: the key is lost", name)
				}
			})
		}
	}
}

func TestANewKeyCannotBeClaimedWhileItsOwnersHistoryIsCached(t *testing.T) {
	withRig(t, []trust.Issuer{pt.Issuer("owner", pt.Key(1, 20)), added(pt.Issuer("thief"))}, func(r rig) {
		r.publish("owner", pt.History(pt.Key(1, 20)))
		r.expect(1, "owner 20", "owner")
		r.publish("owner", pt.History(pt.Key(2, 20)))
		r.publish("thief", pt.History(pt.Key(2, 1)))
		r.expect(2, "owner 20", "thief owner")
	})
}

func TestAnAddedIssuersOwnKeyCostsOneRequestAnHourToEarlierOnes(t *testing.T) {
	withRig(t, []trust.Issuer{pt.Issuer("first", pt.Key(1, 20)), added(pt.Issuer("added"))}, func(r rig) {
		r.publish("first", pt.History(pt.Key(1, 20)))
		r.publish("added", pt.History(pt.Key(2, 9), pt.Key(2, 5)))
		r.expect(2, "added 9", "added first")
		time.Sleep(59 * time.Minute)
		r.expect(2, "added 9", "")
		if listings := r.first(r.Context(), 2).Listings; len(listings) != 2 {
			r.Errorf("a key that is listed twice has %v", listings)
		}
		delete(r.served, "https://first/v1/pubkey")
		time.Sleep(2 * time.Minute)
		r.expect(2, "added 9", "added first")
		if r.first(r.Context(), 2).HistoryErr == nil {
			r.Error("the signer does not say that the earlier issuer could not be asked")
		}
	})
}

func TestAFailedRequestIsRetriedAndForgetsNothing(t *testing.T) {
	for retryAfter, wait := range map[string]time.Duration{
		"": 30 * time.Second, "5": 30 * time.Second, "120": 2 * time.Minute, "86400": time.Hour,
	} {
		withRig(t, []trust.Issuer{pt.Issuer("a", pt.Key(1, 20))}, func(r rig) {
			r.retryAfter = retryAfter
			r.expect(1, "a 20", "a")
			r.publish("a", pt.History(pt.Key(1, 10), pt.Key(2, 9)))
			time.Sleep(wait - 1)
			r.expect(1, "a 20", "")
			if r.first(r.Context(), 1).HistoryErr == nil {
				r.Error("the pin is offered as if the history had confirmed it")
			}
			time.Sleep(time.Nanosecond)
			r.expect(1, "a 10", "a")

			clear(r.served)
			time.Sleep(2 * time.Hour)
			r.expect(1, "a 10", "a")
			r.expect(2, "a 9", "")
		})
	}
}

func TestACancelledLookupCachesNothing(t *testing.T) {
	withRig(t, []trust.Issuer{pt.Issuer("a", pt.Key(1, 20))}, func(r rig) {
		r.publish("a", pt.History(pt.Key(1, 10)))
		cancelled, cancel := context.WithCancel(r.Context())
		cancel()
		if err := r.first(cancelled, 1).HistoryErr; !errors.Is(err, context.Canceled) {
			r.Errorf("got %v", err)
		}
		r.expect(1, "a 10", "a")
	})
}

func TestConcurrentCallersShareOneCall(t *testing.T) {
	withRig(t, []trust.Issuer{pt.Issuer("a", pt.Key(1, 20))}, func(r rig) {
		r.publish("a", pt.History(pt.Key(1, 10)))
		impatient, cancel := context.WithTimeout(r.Context(), time.Millisecond)
		defer cancel()
		if got := r.first(impatient, 1); got.HistoryErr == nil {
			t.Errorf("a caller that timed out got %v as if it were fresh", got.Listings)
		}
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() {
				if got := r.first(r.Context(), 1); got.Listings[0].Window != pt.Until(10) || got.HistoryErr != nil {
					t.Errorf("got %v", got.Listings)
				}
			})
		}
		callers.Wait()
		if len(r.asked) != 1 {
			t.Errorf("asked %v", r.asked)
		}
	})
}

func TestRekorKeys(t *testing.T) {
	logKey := func(n byte) signature.RekorKey {
		public := pt.PublicKey(n)
		return signature.RekorKey{Public: ed25519.PublicKey(public[:])}
	}
	history := func(n byte) signature.History {
		return signature.History{Keys: []signature.Key{pt.Key(1, 20)}, RekorKeys: []signature.RekorKey{logKey(n)}}
	}
	withRig(t, []trust.Issuer{{Name: "a", URL: "https://a", History: history(4)}}, func(r rig) {
		// expect wants the numbers of listings and of pins, and the hosts that were asked.
		expect := func(wait time.Duration, n byte, want string) {
			r.Helper()
			r.asked = nil
			time.Sleep(wait)
			listings, pins := r.first(r.Context(), 1).Issuer.RekorKey(r.Context(), logKey(n).Public)
			if got := fmt.Sprint(len(listings), len(pins), r.asked); got != want {
				r.Errorf("key %d: got %s, want %s", n, got, want)
			}
		}
		r.publish("a", history(5))
		expect(0, 4, "1 1 [a]")
		r.publish("a", history(6))
		expect(0, 6, "0 0 []")
		expect(time.Minute+1, 5, "1 0 []")
		expect(0, 6, "1 0 [a]")
	})
}

func TestOfflineKeyringAndBuiltInMark(t *testing.T) {
	builtIn := trust.Trust{}.Effective().Issuers[0]
	renamed, moved, rekeyed, anySubmitter := builtIn, builtIn, builtIn, builtIn
	anySubmitter.RekorKeys = nil
	renamed.Name = "other"
	moved.URL = "https://other.test"
	rekeyed.Keys = []signature.Key{pt.Key(1, 1)}
	carried := must(trust.Parse(must(trust.Trust{}.Effective().MarshalJSON()))).Issuers
	n := new(network)
	for i, issuers := range [][]trust.Issuer{nil, carried, {renamed}, {moved}, {rekeyed}, {anySubmitter}} {
		found := 0
		ring := must(keyring.New(trust.Trust{Issuers: issuers}, true, &http.Client{Transport: n}))
		for signer := range ring.Signers(t.Context(), anyKey) {
			found++
			if signer.Issuer.BuiltIn != (i < 2) {
				t.Errorf("trust %d: BuiltIn is %v", i, signer.Issuer.BuiltIn)
			}
		}
		if found == 0 || n.asked != nil {
			t.Errorf("trust %d: found %d keys after asking %v", i, found, n.asked)
		}
	}
	empty := must(keyring.New(trust.Trust{Issuers: []trust.Issuer{}}, true, nil))
	for range empty.Signers(t.Context(), anyKey) {
		t.Error("an empty section trusts somebody")
	}
}

func TestNewRefuses(t *testing.T) {
	for want, bad := range map[string]trust.Issuer{
		"name is missing": {},
		"must be https":   {Name: "a", URL: "http://issuer.test"},
		"small order":     pt.Issuer("a", signature.Key{}),
	} {
		_, err := keyring.New(trust.Trust{Issuers: []trust.Issuer{bad}}, true, nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestArkForgeHashesBodiesUnderAnyName(t *testing.T) {
	arkForge := trust.Trust{}.Effective().Issuers[0]
	for name, test := range map[string]struct {
		issuer trust.Issuer
		want   bool
	}{
		"built in":   {arkForge, true},
		"by one key": {trust.Issuer{Name: "a", History: pt.History(pt.Key(1, 1), arkForge.Keys[1])}, true},
		"by its URL": {
			trust.Issuer{Name: "a", URL: "https://Trust.ArkForge.tech.:443/", History: pt.History(pt.Key(1, 1))}, true,
		},
		"by name only": {pt.Issuer(arkForge.Name, pt.Key(1, 1)), false},
		"with no URL":  {trust.Issuer{Name: "a", History: pt.History(pt.Key(1, 1))}, false},
	} {
		ring := must(keyring.New(trust.Trust{Issuers: []trust.Issuer{test.issuer}}, true, nil))
		if slices.Collect(ring.Signers(t.Context(), anyKey))[0].Issuer.HashesBodies != test.want {
			t.Errorf("%s: HashesBodies is %v", name, !test.want)
		}
	}
	withRig(t, []trust.Issuer{pt.Issuer("mirror")}, func(r rig) {
		r.publish("mirror", pt.History(pt.Key(1, 1), arkForge.Keys[0]))
		if !r.first(r.Context(), 1).Issuer.HashesBodies {
			r.Error("an issuer whose live history has ArkForge's key is not marked")
		}
	})
}
