package signature

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func private(n byte) ed25519.PrivateKey { return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, 32)) }
func public(n byte) PublicKey           { return must(PublicKeyOf(private(n))) }
func p256() *ecdsa.PrivateKey           { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// The first vector of RFC 8032, section 7.1.
func TestKnownSignature(t *testing.T) {
	const seed = "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60"
	key := ed25519.NewKeyFromSeed(must(hex.DecodeString(seed)))
	public, sig := must(PublicKeyOf(key)), must(Sign(key, nil))
	if public.String() != "ed25519:11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo" ||
		public.Fingerprint() != "21fe31dfa154a261" || !strings.HasPrefix(hex.EncodeToString(sig[:]), "e5564300c360ac72") {
		t.Errorf("key %v, fingerprint %s, signature %x", public, public.Fingerprint(), sig[:])
	}
	var read Signature
	if err := read.UnmarshalText(must(sig.MarshalText())); err != nil || read.String() != sig.String() {
		t.Errorf("read %v, %v", read, err)
	}
	verifier := must(public.Verifier())
	if !verifier.Verify(nil, sig) || verifier.Verify([]byte{0}, sig) || new(Verifier).Verify(nil, sig) {
		t.Error("the signature must verify for its message and key alone")
	}
	if verifier.Verify(nil, plusOrder(sig, 1)) {
		t.Error("S + L verifies")
	}
}

func TestUnsafeKeys(t *testing.T) {
	zeros, ones := strings.Repeat("00", 30), strings.Repeat("ff", 30)
	for key, want := range map[string]string{
		"01" + zeros + "00": "small order", // the identity
		"01" + zeros + "80": "small order",
		"ee" + ones + "7f":  "small order",
		"ec" + ones + "7f":  "small order", // order 2
		"00" + zeros + "00": "small order", // order 4
		"26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05": "small order", // order 8
		"c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a": "small order",
		"02" + zeros + "00": "not a point",
		"f0" + ones + "7f":  "canonical", // y = p + 3
	} {
		key := PublicKey(must(hex.DecodeString(key)))
		_, direct := key.Verifier()
		errs := []error{direct}
		for _, doc := range []string{
			key.String(),
			`{"pubkey":"` + key.String() + `"}`,
			`{"keys":[{"public":"` + key.String() + `"}]}`,
			`{"retired_keys":["` + key.String() + `"]}`,
			didOf(`"publicKeyJwk":%s`, jwkOf(key)),
		} {
			_, err := ParseHistory([]byte(doc))
			errs = append(errs, err)
		}
		for i, err := range errs {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%x, way %d: got %v, want %q", key[:], i, err, want)
			}
		}
	}
}

func TestKeyHasOneSpelling(t *testing.T) {
	const digits = "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"
	for _, text := range []string{
		"", digits, "Ed25519:" + digits, prefix + digits + "=", prefix + digits + "\n",
		prefix + digits + "AAAA", prefix + digits[:42] + "!", prefix + digits[:42] + "p",
		prefix + digits[:41] + "A", prefix + digits[:41] + "A\n",
		prefix + strings.ReplaceAll(digits, "_", "/"), prefix + strings.Repeat("A", 200),
	} {
		if key, err := ParsePublicKey(text); err == nil || key != (PublicKey{}) {
			t.Errorf("%q: got %v, %v", text, key, err)
		}
	}
}

// A remote signs as a key service might.
type remote struct {
	public crypto.PublicKey
	sig    []byte
	err    error
}

func (r remote) Public() crypto.PublicKey                                  { return r.public }
func (r remote) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) { return r.sig, r.err }

func TestSignRefuses(t *testing.T) {
	for want, signer := range map[string]crypto.Signer{
		"no signing key":    nil,
		"has 0 bytes":       ed25519.PrivateKey(nil),
		"*ecdsa.PublicKey":  p256(),
		"not an Ed25519":    remote{public: make(ed25519.PublicKey, 31)},
		"returned 63 bytes": remote{public: private(1).Public(), sig: make([]byte, 63)},
		"signing: denied":   remote{public: private(1).Public(), err: errors.New("denied")},
	} {
		if _, err := Sign(signer, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// days returns a window in January 2026, with 0 for no bound.
func days(from, until int) Window {
	day := func(n int) (t time.Time) {
		if n != 0 {
			t = time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC)
		}
		return t
	}
	return Window{day(from), day(until)}
}

func TestWindow(t *testing.T) {
	w := days(10, 20)
	for _, test := range []struct {
		window           Window
		at               time.Time
		contains, admits bool
	}{
		{w, w.ValidFrom, true, true},
		{w, w.RetiredAt, true, true},
		{w, w.ValidFrom.Add(-1), false, true},
		{w, w.RetiredAt.Add(1), false, true},
		{w, w.ValidFrom.Add(-5 * time.Minute), false, true},
		{w, w.ValidFrom.Add(-5*time.Minute - 1), false, false},
		{w, w.RetiredAt.Add(15 * time.Minute), false, true},
		{w, w.RetiredAt.Add(15*time.Minute + 1), false, false},
		{days(0, 20), time.Time{}.Add(-time.Hour), true, true},
		{days(10, 0), w.RetiredAt.AddDate(500, 0, 0), true, true},
	} {
		if test.window.Contains(test.at) != test.contains || test.window.Admits(test.at) != test.admits {
			t.Errorf("%v at %v: want contains %v, admits %v", test.window, test.at, test.contains, test.admits)
		}
	}
	for window, want := range map[Window]string{
		{}: "at any time", days(1, 0): "from 2026-01-01T00:00:00Z", days(0, 2): "until 2026-01-02T00:00:00Z",
		days(1, 2): "from 2026-01-01T00:00:00Z until 2026-01-02T00:00:00Z",
	} {
		if window.String() != want {
			t.Errorf("got %v, want %s", window, want)
		}
	}
}
