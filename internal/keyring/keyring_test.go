package keyring_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proofkit/proofkit/internal/keyring"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

func must[T any](value T, err error) T { return prooftest.Must(value, err) }

func public(n byte) signature.PublicKey {
	return must(signature.PublicKeyOf(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, 32))))
}

// until returns a window that ends on a day of January 2026.
func until(day int) signature.Window {
	return signature.Window{RetiredAt: time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)}
}

func key(n byte, lastDay int) signature.Key {
	return signature.Key{Public: public(n), Window: until(lastDay)}
}

func keys(keys ...signature.Key) signature.History { return signature.History{Keys: keys} }

func issuer(name string, pins ...signature.Key) trust.Issuer {
	return trust.Issuer{Name: name, URL: "https://" + name, History: keys(pins...)}
}

// A network answers in a second, in place of any real one. What it does not serve is down.
type network struct {
	mu     sync.Mutex
	served map[string][]byte
	asked  []string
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
		return nil, io.ErrUnexpectedEOF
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

func is(n byte) func(signature.Key) bool {
	return func(k signature.Key) bool { return k.Public == public(n) }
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
	for name, pins := range map[string][]signature.Key{"pinned": {key(1, 20)}, "learnt": nil} {
		t.Run(name, func(t *testing.T) {
			withRig(t, []trust.Issuer{issuer("a", pins...)}, func(r rig) {
				r.publish("a", keys(key(1, 15)))
				r.expect(1, "a 15", "a")
				r.publish("a", keys(key(1, 10)))
				time.Sleep(time.Hour - 1)
				r.expect(1, "a 15", "")
				time.Sleep(time.Nanosecond)
				r.expect(1, "a 10", "a")
				for _, later := range []signature.History{keys(key(1, 30)), keys(signature.Key{Public: public(1)}), keys(key(2, 1)), {}} {
					r.publish("a", later)
					time.Sleep(time.Hour)
					r.expect(1, "a 10", "a")
				}
			})
		})
	}
}

func TestUnknownKeyAsksOnceAMinute(t *testing.T) {
	withRig(t, []trust.Issuer{issuer("a", key(1, 20)), {Name: "no url"}}, func(r rig) {
		r.publish("a", keys(key(1, 20)))
		r.expect(2, "", "a")
		r.publish("a", keys(key(2, 9)))
		time.Sleep(time.Minute - 1)
		r.expect(2, "", "")
		time.Sleep(time.Nanosecond)
		r.expect(2, "a 9", "a")
		time.Sleep(2 * time.Minute)
		r.expect(2, "a 9", "")
		r.expect(1, "a 20", "")
	})
}

func TestPinsDecideWhileTheIssuerIsDown(t *testing.T) {
	withRig(t, []trust.Issuer{issuer("a", key(1, 20))}, func(r rig) {
		r.expect(1, "a 20", "a")
		r.expect(1, "a 20", "")
		r.expect(2, "", "")
		if err := r.ring.Trouble(); err == nil || !strings.Contains(err.Error(), "history of a could not be read") {
			t.Errorf("trouble: %v", err)
		}
		r.publish("a", keys(key(2, 9)))
		time.Sleep(time.Minute)
		r.expect(2, "a 9", "a")
		if err := r.ring.Trouble(); err != nil {
			t.Errorf("trouble after recovery: %v", err)
		}
	})
}

func TestNoIssuerClaimsAnothersKey(t *testing.T) {
	withRig(t, []trust.Issuer{issuer("thief", key(3, 3)), issuer("owner", key(1, 20)), issuer("late", key(1, 30))}, func(r rig) {
		r.publish("thief", keys(key(1, 2), key(3, 3)))
		r.expect(3, "thief 3", "thief")
		r.expect(1, "owner 20", "owner")
		for signer := range r.ring.Signers(r.Context(), func(signature.Key) bool { return true }) {
			if signer.Issuer.Name == "thief" && signer.Listings[0].Public == public(1) {
				t.Error("a history has claimed a pinned key")
			}
		}
	})
	// Nor does a key id that it has a pin for let an issuer offer another's key.
	named := func(n byte) signature.Key { return signature.Key{ID: "k", Public: public(n)} }
	withRig(t, []trust.Issuer{issuer("thief", named(3)), issuer("owner", named(1))}, func(r rig) {
		r.publish("thief", keys(named(1)))
		for signer := range r.ring.Signers(r.Context(), func(k signature.Key) bool { return k.ID == "k" }) {
			if (signer.Issuer.Name == "owner") != (signer.Listings[0].Public == public(1)) {
				t.Errorf("%s offers %v", signer.Issuer.Name, signer.Listings[0].Public)
			}
		}
	})
}

// A key id does not say whose key it is, so every key that has it must be offered.
func TestEveryMatchingKeyIsOffered(t *testing.T) {
	named := func(n byte, id string) signature.Key { return signature.Key{ID: id, Public: public(n)} }
	withRig(t, []trust.Issuer{issuer("a", named(1, "other"), named(2, "k"), named(3, "k")), issuer("b", named(4, "k"))}, func(r rig) {
		offered := func() map[byte]bool {
			found := map[byte]bool{}
			for signer := range r.ring.Signers(r.Context(), func(k signature.Key) bool { return k.ID == "k" }) {
				for n := range byte(9) {
					if signer.Listings[0].Public == public(n) {
						found[n] = true
					}
				}
			}
			return found
		}
		for n, want := range []string{"map[2:true 3:true 4:true 5:true]", "map[2:true 3:true 4:true 5:true 6:true]"} {
			r.publish("b", keys(named(byte(5+n), "k")))
			if got := fmt.Sprint(offered()); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			time.Sleep(time.Minute)
		}
	})
}

func TestOnlyTheLikelyIssuerIsAsked(t *testing.T) {
	withRig(t, []trust.Issuer{issuer("first", key(1, 20)), issuer("added")}, func(r rig) {
		r.publish("added", keys(key(2, 9), key(2, 5)))
		r.expect(2, "added 9", "added")
		r.expect(2, "added 9", "")
		if listings := r.first(t.Context(), 2).Listings; len(listings) != 2 {
			t.Errorf("a key that is listed twice has %v", listings)
		}
		r.expect(7, "", "first")
	})
}

func TestConcurrentCallersShareOneCall(t *testing.T) {
	withRig(t, []trust.Issuer{issuer("a", key(1, 20))}, func(r rig) {
		r.publish("a", keys(key(1, 10)))
		impatient, cancel := context.WithTimeout(r.Context(), time.Millisecond)
		defer cancel()
		if got := r.first(impatient, 1); got.Listings[0].Window != until(20) {
			t.Errorf("a caller that gave up got %v, not the pin", got.Listings)
		}
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() {
				if got := r.first(r.Context(), 1); got.Listings[0].Window != until(10) {
					t.Errorf("got %v", got.Listings)
				}
			})
		}
		if callers.Wait(); len(r.asked) != 1 {
			t.Errorf("asked %v", r.asked)
		}
	})
}

func TestRekorKeys(t *testing.T) {
	logKey := func(n byte) signature.RekorKey {
		public := public(n)
		return signature.RekorKey{Public: ed25519.PublicKey(public[:])}
	}
	withRig(t, []trust.Issuer{issuer("a", key(1, 20))}, func(r rig) {
		a := r.first(r.Context(), 1).Issuer
		expect := func(wait time.Duration, n byte, want string) {
			t.Helper()
			r.asked = nil
			time.Sleep(wait)
			if listings, lists := a.RekorKeys(r.Context(), logKey(n).Public); fmt.Sprint(len(listings), lists, r.asked) != want {
				t.Errorf("key %d: got %v, %v after asking %v, want %s", n, listings, lists, r.asked, want)
			}
		}
		r.publish("a", signature.History{Keys: []signature.Key{key(1, 20)}, RekorKeys: []signature.RekorKey{logKey(5)}})
		expect(time.Minute, 5, "0 false []")
		expect(time.Hour, 5, "1 true [a]")
		r.publish("a", signature.History{Keys: []signature.Key{key(1, 20)}, RekorKeys: []signature.RekorKey{logKey(6)}})
		expect(0, 6, "0 true []")
		expect(time.Minute, 5, "1 true []")
		expect(0, 6, "1 true [a]")
	})
}

func TestOfflineKeyringAndBuiltInMark(t *testing.T) {
	builtIn := trust.Trust{}.Effective().Issuers[0]
	renamed, moved, rekeyed, anySubmitter := builtIn, builtIn, builtIn, builtIn
	anySubmitter.RekorKeys = nil
	renamed.Name, moved.URL, rekeyed.Keys = "other", "https://other.test", []signature.Key{key(1, 1)}
	carried := must(trust.Parse(must(trust.Trust{}.Effective().MarshalJSON()))).Issuers
	n := new(network)
	for i, issuers := range [][]trust.Issuer{nil, carried, {renamed}, {moved}, {rekeyed}, {anySubmitter}} {
		found := 0
		ring := must(keyring.New(trust.Trust{Issuers: issuers}, true, &http.Client{Transport: n}))
		for signer := range ring.Signers(t.Context(), func(signature.Key) bool { return true }) {
			if found++; signer.Issuer.BuiltIn != (i < 2) {
				t.Errorf("trust %d: BuiltIn is %v", i, signer.Issuer.BuiltIn)
			}
		}
		if found == 0 || n.asked != nil {
			t.Errorf("trust %d: found %d keys after asking %v", i, found, n.asked)
		}
	}
	for range must(keyring.New(trust.Trust{Issuers: []trust.Issuer{}}, true, nil)).Signers(t.Context(), func(signature.Key) bool { return true }) {
		t.Error("an empty section trusts somebody")
	}
}

func TestNewRefuses(t *testing.T) {
	for want, bad := range map[string]trust.Issuer{
		"name is missing": {},
		"must be https":   {Name: "a", URL: "http://issuer.test"},
		"small order":     issuer("a", signature.Key{}),
	} {
		if _, err := keyring.New(trust.Trust{Issuers: []trust.Issuer{bad}}, true, nil); err == nil || !strings.Contains(err.Error(), want) {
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
		"built in":     {arkForge, true},
		"by one key":   {trust.Issuer{Name: "a", History: keys(key(1, 1), arkForge.Keys[1])}, true},
		"by its URL":   {trust.Issuer{Name: "a", URL: "https://Trust.ArkForge.tech.:443/", History: keys(key(1, 1))}, true},
		"by name only": {issuer(arkForge.Name, key(1, 1)), false},
		"with no URL":  {trust.Issuer{Name: "a", History: keys(key(1, 1))}, false},
	} {
		ring := must(keyring.New(trust.Trust{Issuers: []trust.Issuer{test.issuer}}, true, nil))
		signer := rig{ring: ring}.any(t.Context())
		if signer.Issuer.HashesBodies != test.want {
			t.Errorf("%s: HashesBodies is %v", name, !test.want)
		}
	}
}

func (r rig) any(ctx context.Context) keyring.Signer {
	for signer := range r.ring.Signers(ctx, func(signature.Key) bool { return true }) {
		return signer
	}
	return keyring.Signer{}
}
