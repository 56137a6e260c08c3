package signature

import (
	"bytes"
	"crypto/ed25519"
	"crypto/fips140"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"filippo.io/edwards25519"

	"github.com/proofkit/proofkit/internal/versus"
)

func scalarOf(parts ...[]byte) *edwards25519.Scalar {
	sum := sha512.Sum512(slices.Concat(parts...))
	return must(edwards25519.NewScalar().SetUniformBytes(sum[:]))
}

// torsion returns n times a point of order 8.
func torsion(n int) *edwards25519.Point {
	const order8 = "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05"
	unit := must(new(edwards25519.Point).SetBytes(must(hex.DecodeString(order8))))
	sum := edwards25519.NewIdentityPoint()
	for range n {
		sum.Add(sum, unit)
	}
	return sum
}

// An oddPoint is an encoding of [log]B plus a point of small order. Signing with
// one as the key or as R gives the inputs on which Ed25519 libraries disagree.
type oddPoint struct {
	kind    string
	encoded []byte
	log     *edwards25519.Scalar
}

func oddPoints(seed string) (points []oddPoint) {
	zero, log := edwards25519.NewScalar(), scalarOf([]byte(seed))
	prime := new(edwards25519.Point).ScalarBaseMult(log)
	points = append(points, oddPoint{"prime order", prime.Bytes(), log})
	for n := range 8 {
		points = append(points, oddPoint{"small order", torsion(n).Bytes(), zero})
		if n > 0 {
			points = append(points, oddPoint{"mixed order", new(edwards25519.Point).Add(prime, torsion(n)).Bytes(), log})
		}
	}
	// The other spellings of the points of small order: y + p for y, or a sign on an x of zero.
	for _, e := range [][3]byte{
		{0x01, 0x00, 0x80}, {0xec, 0xff, 0xff}, {0xed, 0xff, 0x7f},
		{0xed, 0xff, 0xff}, {0xee, 0xff, 0x7f}, {0xee, 0xff, 0xff},
	} {
		points = append(points, oddPoint{"non-canonical", slices.Concat(e[:1], bytes.Repeat(e[1:2], 30), e[2:]), zero})
	}
	return points
}

// sign returns a signature that satisfies the equation, apart from the components of small order.
func (key oddPoint) sign(r oddPoint, message []byte) Signature {
	s := edwards25519.NewScalar().MultiplyAdd(scalarOf(r.encoded, key.encoded, message), key.log, r.log)
	return Signature(slices.Concat(r.encoded, s.Bytes()))
}

// plusOrder adds n times the group's order to S, for n up to 14.
func plusOrder(sig Signature, n int64) Signature {
	s, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
	slices.Reverse(sig[32:])
	s.Mul(s, big.NewInt(n)).Add(s, new(big.Int).SetBytes(sig[32:])).FillBytes(sig[32:])
	slices.Reverse(sig[32:])
	return sig
}

// tableOf returns the table of any point, even one that [PublicKey.Verifier] refuses.
func tableOf(key []byte) *table { return newTable(must(new(edwards25519.Point).SetBytes(key))) }

// agreed returns the answer that the table and the standard library must both give.
func agreed(t *testing.T, table *table, key, message []byte, sig Signature) bool {
	t.Helper()
	want := ed25519.Verify(key, message, sig[:])
	if got := table.verify(key, message, sig); got != want {
		t.Fatalf("key %x, message %x, signature %x: got %v, crypto/ed25519 says %v", key, message, sig[:], got, want)
	}
	return want
}

func TestTableAgreesOnOddPoints(t *testing.T) {
	accepted := map[[2]string]bool{}
	for _, key := range oddPoints("key") {
		table := tableOf(key.encoded)
		for _, r := range oddPoints("nonce") {
			for n := range 6 {
				message := []byte{byte(n)}
				sig := key.sign(r, message)
				if !agreed(t, table, key.encoded, message, sig) {
					continue
				}
				accepted[[2]string{key.kind, r.kind}] = true
				for _, times := range []int64{1, 2, 8, 14} {
					if agreed(t, table, key.encoded, message, plusOrder(sig, times)) {
						t.Errorf("S + %d L verifies", times)
					}
				}
			}
		}
	}
	// Agreeing only on refusals would show little.
	for _, key := range []string{"small order", "mixed order", "non-canonical"} {
		for _, r := range []string{"prime order", "small order", "mixed order"} {
			if !accepted[[2]string{key, r}] {
				t.Errorf("no signature verified with a %s key and a %s R", key, r)
			}
		}
	}
}

func TestTableAgreesOnEveryFlippedBit(t *testing.T) {
	key := public(1)
	table := tableOf(key[:])
	for bit := range 8 * ed25519.SignatureSize {
		message := bytes.Repeat([]byte{byte(bit)}, bit)
		sig := must(Sign(private(1), message))
		if !agreed(t, table, key[:], message, sig) || agreed(t, table, key[:], append(message, 0), sig) {
			t.Fatal("a signature must verify for its own message alone")
		}
		sig[bit/8] ^= 1 << (bit % 8)
		if agreed(t, table, key[:], message, sig) {
			t.Errorf("the signature verifies with bit %d flipped", bit)
		}
	}
}

// A hash seldom gives a run of the digits at which a carry starts or stops, so these scalars are made of them.
func TestTableMultiplies(t *testing.T) {
	point := new(edwards25519.Point).Add(edwards25519.NewGeneratorPoint(), torsion(1))
	table := newTable(point)
	one := must(edwards25519.NewScalar().SetCanonicalBytes(append([]byte{1}, make([]byte, 31)...)))
	scalars := []*edwards25519.Scalar{edwards25519.NewScalar(), one, edwards25519.NewScalar().Negate(one)}
	random := rand.New(rand.NewPCG(1, 2))
	edges := []int64{radix - 1, radix / 2, radix/2 + 1, radix/2 - 1, 0, 1}
	for n := range 300 {
		number := big.NewInt(int64(n % 4))
		for range numDigits - 1 {
			number.Lsh(number, digitBits).Add(number, big.NewInt(edges[random.IntN(1+n%len(edges))]))
		}
		encoded := number.FillBytes(make([]byte, 32))
		slices.Reverse(encoded)
		scalars = append(scalars, must(edwards25519.NewScalar().SetCanonicalBytes(encoded)))
	}
	for _, scalar := range scalars {
		sum := edwards25519.NewIdentityPoint()
		table.addMultiple(sum, scalar)
		if sum.Equal(new(edwards25519.Point).ScalarMult(scalar, point)) != 1 {
			t.Fatalf("wrong multiple for %x", scalar.Bytes())
		}
	}
}

// FuzzTable signs with odd points, and then changes the signature by a mask.
func FuzzTable(f *testing.F) {
	keys := oddPoints("key")
	var tables []*table
	for i, key := range keys {
		tables = append(tables, tableOf(key.encoded))
		f.Add(uint8(i), uint8(0), uint8(0), []byte("message"), []byte(nil))
		f.Add(uint8(i), uint8(i), uint8(i), []byte(nil), []byte{0x80})
	}
	f.Fuzz(func(t *testing.T, keyIndex, rIndex, orders uint8, message, mask []byte) {
		i := int(keyIndex) % len(keys)
		r := oddPoints(string(message))[int(rIndex)%len(keys)]
		sig := plusOrder(keys[i].sign(r, message), int64(orders%15))
		for at, b := range mask {
			sig[at%len(sig)] ^= b
		}
		agreed(t, tables[i], keys[i].encoded, message, sig)
		// The mask also serves as an arbitrary key.
		if point, err := new(edwards25519.Point).SetBytes(mask); err == nil {
			agreed(t, newTable(point), mask, message, sig)
		}
	})
}

func limitedVerifier(n byte, limit *tableLimit) *Verifier {
	v := must(public(n).Verifier())
	v.limit = limit
	return v
}

// exercise gives the verifier of key n so many good signatures, and as many bad ones.
func exercise(t *testing.T, v *Verifier, n byte, signatures int) {
	t.Helper()
	sig := must(Sign(private(n), nil))
	for range signatures {
		if !v.Verify(nil, sig) || v.Verify([]byte{0}, sig) {
			t.Error("a signature must verify for its own message alone")
		}
	}
}

func TestOnlyValidSignaturesEarnATable(t *testing.T) {
	v := limitedVerifier(1, &tableLimit{max: 1})
	exercise(t, v, 1, earnTable-1)
	if v.table.Load() != nil {
		t.Fatal("the key has a table too early")
	}
	exercise(t, v, 1, 1)
	if has := v.table.Load() != nil; has == fips140.Enabled() {
		t.Errorf("has a table: %v, in FIPS mode: %v", has, fips140.Enabled())
	}
}

func TestNoTableInFIPSMode(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^TestOnlyValidSignaturesEarnATable$")
	cmd.Env = append(os.Environ(), "GODEBUG=fips140=on")
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS")) {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestTablesAreLimitedAndNeverEvicted(t *testing.T) {
	if fips140.Enabled() {
		t.Skip("FIPS mode builds no tables")
	}
	limit := &tableLimit{max: 1}
	first, second := limitedVerifier(1, limit), limitedVerifier(2, limit)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { exercise(t, first, 1, earnTable) })
	}
	wg.Wait()
	built := first.table.Load()
	exercise(t, second, 2, 2*earnTable)
	if built == nil || first.table.Load() != built || second.table.Load() != nil {
		t.Fatal("the first key must keep the only table")
	}

	// The first verifier is garbage from here on.
	for deadline := time.Now().Add(time.Minute); limit.used.Load() > 0 && time.Now().Before(deadline); {
		runtime.GC()
	}
	exercise(t, second, 2, earnTable)
	if second.table.Load() == nil {
		t.Error("the second key did not get the place that was freed")
	}
}

func BenchmarkVerify(b *testing.B) {
	// So many signatures touch all of both tables, as an audit does.
	messages, signatures := make([][]byte, 1000), make([]Signature, 1000)
	for i := range messages {
		messages[i] = fmt.Appendf(nil, "%064x", i)
		signatures[i] = must(Sign(private(1), messages[i]))
	}
	run := func(b *testing.B, n int, verifier func() *Verifier) {
		versus.Run(b, "ed25519", versus.Ed25519(n), n, func() {
			v := verifier()
			for i := range n {
				if !v.Verify(messages[i], signatures[i]) {
					b.Fatal("a good signature was refused")
				}
			}
		})
	}
	known := must(public(1).Verifier())
	b.Run("known-key", func(b *testing.B) { run(b, len(messages), func() *Verifier { return known }) })
	// The worst case: a key builds its table and never uses it.
	b.Run("table-wasted", func(b *testing.B) {
		run(b, earnTable, func() *Verifier { return limitedVerifier(1, &tableLimit{max: 1}) })
	})
}
