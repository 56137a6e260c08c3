package canon_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
)

func zeros(n int) string { return strings.Repeat("0", n) }

// halfway lies exactly between 1 and the next float.
const halfway = "100000000000000011102230246251565404236316680908203125"

// forms are also put to CPython, and seed the fuzzer.
var forms = []struct{ text, want string }{
	{" null\r\n", `null`},
	{"\t[ true , false , [ ] , { } ] ", `[true,false,[],{}]`},

	{"\"é\x7f😀\"", `"\u00e9\u007f\ud83d\ude00"`},
	{`"\u00E9\u007F\uD83D\uDE00"`, `"\u00e9\u007f\ud83d\ude00"`},
	{`"\u0041\/\u0022\u005c\u000a\u0000\u001f<>&"`, `"A/\"\\\n\u0000\u001f<>&"`},
	{`"\b\f\n\r\t\\\""`, `"\b\f\n\r\t\\\""`},
	{"\"\ufffd\u2028\U0010ffff\"", `"\ufffd\u2028\udbff\udfff"`},
	{`"\ud800"`, `"\ud800"`},
	{`"\ud83d"`, `"\ud83d"`},
	{`["\ude00\ud83d"]`, `["\ude00\ud83d"]`},
	{`"\ud800\u0041\ud800\\u"`, `"\ud800A\ud800\\u"`},

	{`[1.0,-0.0,1E2,-0,0,-0e0]`, `[1.0,-0.0,100.0,0,0,-0.0]`},
	{`[1e16,1e15,1e-7,0.00001,0.0001]`, `[1e+16,1000000000000000.0,1e-07,1e-05,0.0001]`},
	{`[1.50,9999999999999999.0,1e23,1e-400,-1e-400]`, `[1.5,1e+16,1e+23,0.0,-0.0]`},
	{`[4.9e-324,1.7976931348623158e308]`, `[5e-324,1.7976931348623157e+308]`},
	{
		`[-5E-324,2e-324,-2e-324,3e-324,-0e-300,2.2250738585072011e-308]`,
		`[-5e-324,0.0,-0.0,5e-324,-0.0,2.225073858507201e-308]`,
	},
	{`[12345678901234567890,9007199254740993]`, `[12345678901234567890,9007199254740993]`},
	{"-1" + zeros(4000), "-1" + zeros(4000)},
	{"0." + zeros(200_000) + "25e200001", `2.5`},
	{"-25" + zeros(200_000) + "E-200001", `-2.5`},
	{halfway + zeros(1000) + "e-1053", `1.0`},
	{halfway + zeros(1000) + "1e-1054", `1.0000000000000002`},
	{"-0." + zeros(1000) + "e" + strings.Repeat("9", 30), `-0.0`},
	{"1e-" + strings.Repeat("9", 1000), `0.0`},
	{"1e+" + zeros(1000) + "2", `100.0`},

	{`{"b":{"d":1,"c":[{"f":1,"e":2}]},"a":{}}`, `{"a":{},"b":{"c":[{"e":2,"f":1}],"d":1}}`},
	{`{"😀":1,"＠":2}`, `{"\uff20":2,"\ud83d\ude00":1}`},
	{`{"\ud83d\ude00":1,"\ue000":2,"\ud83d":3,"\ud7ff":4}`, `{"\ud7ff":4,"\ud83d":3,"\ue000":2,"\ud83d\ude00":1}`},
	{`{"a\u0000":1,"a":2,"":3,"\n":4,"A":5}`, `{"":3,"\n":4,"A":5,"a":2,"a\u0000":1}`},
	{
		`{"1234567\u0000":1,"12345678":2,"1234567":3,"12345678":4,"1234567":5}`,
		`{"1234567":5,"1234567\u0000":1,"12345678":4}`,
	},
	{`{"a":1,"b":2,"\u0061":3}`, `{"a":3,"b":2}`},
	{`{"😀":{"b":1,"a":2},"\ud83d\ude00":2}`, `{"\ud83d\ude00":2}`},
	{`{"\ud800":1,"\ud801":2,"\ufffd":3}`, `{"\ud800":1,"\ud801":2,"\ufffd":3}`},
	{`{"seller":"a","Seller":"b","ſeller":"c"}`, `{"Seller":"b","seller":"a","\u017feller":"c"}`},
}

func TestAppend(t *testing.T) {
	for _, c := range forms {
		got, err := canon.Append([]byte("kept"), []byte(c.text))
		if err != nil || string(got) != "kept"+c.want {
			t.Errorf("Append(%.80s) = %.80s, %v; want %.80s", c.text, got, err, c.want)
		}
	}
}

var refusals = []struct{ text, cause string }{
	{``, "empty"},
	{" \n", "empty"},
	{`NaN`, "not JSON"},
	{`[Infinity]`, "not JSON"},
	{`-Infinity`, "not JSON"},
	{`1e400`, "too large"},
	{`1.797693134862315807938e308`, "too large"},
	{`{"a":-1.8e308,"a":1}`, "too large"},
	{"1" + zeros(1000) + ".0", "too large"},
	{"1e" + strings.Repeat("9", 1000), "too large"},
	{"\"\xff\"", "UTF-8"},
	{"{\"\xc3\":1}", "UTF-8"},
	{"[\"\xed\xa0\x80\"]", "UTF-8"},
	{"\"\xf0\x9f\"", "UTF-8"},
	{`{} {}`, "follows"},
	{"1\x00", "follows"},
	{`01`, "not JSON"},
	{`1.`, "not JSON"},
	{`[1,]`, "not JSON"},
	{`{"a":`, "not JSON"},
	{"\"\n\"", "not JSON"},
	{`"\ud800\u12"`, "not JSON"},
	{"\ufeff{}", "not JSON"},
	{`{"` + zeros(5000) + `":?}`, "byte 5004"},
}

func TestRefusals(t *testing.T) {
	for _, c := range refusals {
		got, err := canon.Append([]byte("kept"), []byte(c.text))
		if err == nil || !strings.Contains(err.Error(), c.cause) || len(err.Error()) > 120 || string(got) != "kept" {
			t.Errorf("Append(%.40q) = %.40q, %v; want a short error with %q", c.text, got, err, c.cause)
		}
		if _, err := canon.Sum([]byte(c.text)); err == nil {
			t.Errorf("Sum(%.40q) gave no error", c.text)
		}
	}
}

func TestDepth(t *testing.T) {
	for _, ends := range [][2]string{{"[", "]"}, {`{"a":`, "}"}} {
		for _, depth := range []int{canon.MaxDepth, canon.MaxDepth + 1, 100_000} {
			text := strings.Repeat(ends[0], depth) + "0" + strings.Repeat(ends[1], depth)
			got, err := canon.Append(nil, []byte(text))
			if depth <= canon.MaxDepth && string(got) != text ||
				errors.Is(err, canon.ErrTooDeep) != (depth > canon.MaxDepth) {
				t.Errorf("%d levels of %s: %.20s, %v", depth, ends[0], got, err)
			}
		}
	}
}

func TestManyNames(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for _, newName := range []func() string{
		func() string { return zeros(r.IntN(30)) + strconv.FormatInt(r.Int64N(1000), 2) },
		func() string { return strconv.Itoa(r.IntN(400)) },
	} {
		text, members := []byte(`{"":0`), map[string]any{"": 0}
		for i := range 20_000 {
			name := newName()
			text, members[name] = fmt.Appendf(text, ",%q:%d", name, i), i
		}
		if got, err := canon.Append(nil, append(text, '}')); err != nil || string(got) != model(members) {
			t.Errorf("got %.200s, %v; want %.200s", got, err, model(members))
		}
	}
}

func TestRepeatedNamesDoNotPileUp(t *testing.T) {
	text := []byte("{" + strings.Repeat(`"":0,`, 400_000) + `"":1}`)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got, err := canon.Append(nil, text)
	runtime.ReadMemStats(&after)
	times := int(after.TotalAlloc-before.TotalAlloc) / len(text)
	if err != nil || string(got) != `{"":1}` || times > 18 {
		t.Errorf("got %.20s, %v, in %d times the size of the text", got, err, times)
	}
}

func TestFloatsNearHalfwayRoundAsInStrconv(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	for range 3000 {
		f := math.Float64frombits(r.Uint64N(0x7fe<<52) >> (r.IntN(2) * r.IntN(63))) // about half are subnormal
		middle := new(big.Float).SetPrec(64).Add(big.NewFloat(f), big.NewFloat(math.Nextafter(f, math.Inf(1))))
		text := middle.SetMantExp(middle, -1).Text('e', []int{r.IntN(30), 770}[r.IntN(2)])
		if got, err := canon.Append(nil, []byte(text)); err != nil || string(got) != modelNumber(json.Number(text)) {
			t.Fatalf("%s gives %s, %v", text, got, err)
		}
	}
}

func TestSumOmits(t *testing.T) {
	for text, want := range map[string]string{
		`{"b":1,"x":2,"a":3}`:             `{"a":3,"b":1}`,
		`{"a":1,"x":{"c":1,"b":2}}`:       `{"a":1}`,
		`{"x":1,"z":2}`:                   `{"z":2}`,
		`{"x":1,"\u0078":2,"é":3}`:        `{}`,
		`{"a":{"x":1},"X":2,"xx":3}`:      `{"X":2,"a":{"x":1},"xx":3}`,
		`[{"x":1}]`:                       `[{"x":1}]`,
		`"x"`:                             `"x"`,
		`{"x":0,"a":1` + zeros(999) + `}`: `{"a":1` + zeros(999) + `}`,
	} {
		if got, err := canon.Sum([]byte(text), "x", "é"); err != nil || got != digest.Sum([]byte(want)) {
			t.Errorf("Sum(%.40s) = %v, %v; want the hash of %.40s", text, got, err, want)
		}
	}
}

func TestSumAndLoss(t *testing.T) {
	for want, texts := range map[bool][]string{
		false: {
			`10.0`, `1E2`, `0.10`, `-0`, `-0.0`, `0e-999`, `0.1`, `1e23`, `5e-324`, `100.001e-2`, `0.00001`,
			`123456789012345678901234567890`, "1." + zeros(2000), "0." + zeros(2000) + "25e2001",
			`{"a":{"a":1},"b":{"a":1}}`, `{"a":1,"A":2}`, `{"\ud800":1,"\ud801":2}`, `"1e-400"`,
		},
		true: {
			`0.1000000000000000055511`, `0.10000000000000001`, `1e-400`, `-1e-400`, `3e-324`, `9007199254740993.0`,
			`9999999999999999.0`, `12345678901234567890e0`, "1." + zeros(2000) + "1",
			`{"a":1,"a":1}`, `{"a":1,"b":2,"\u0061":3}`, `{"long enough name":1,"long enough name":2}`,
			"{" + strings.Repeat(`"":0,`, 255) + `"z":0}`,
		},
	} {
		for _, text := range texts {
			for _, nested := range []string{text, `[1.5,` + text + `,2.5]`, `{"z":[{"y":` + text + `}],"x":{}}`} {
				plain, _ := canon.Sum([]byte(nested))
				sum, lossy, err := canon.SumAndLoss([]byte(nested))
				if err != nil || sum != plain || lossy != want {
					t.Errorf("SumAndLoss(%.60s) = %v, %t, %v; want %v, %t", nested, sum, lossy, err, plain, want)
				}
				if _, lossy, _ := canon.SumAndLoss([]byte(nested), "a", "A", "z", ""); lossy != want {
					t.Errorf("SumAndLoss(%.60s) with members omitted: lossy is %t, want %t", nested, lossy, want)
				}
			}
		}
	}
}

func TestLossAgreesWithExactArithmetic(t *testing.T) {
	g := generator{Rand: rand.New(rand.NewPCG(11, 12))}
	counts := map[bool]int{}
	for range 5000 {
		text := g.pick("", "-") + g.float()
		form, err := canon.Append(nil, []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		before, _ := new(big.Rat).SetString(text)
		after, _ := new(big.Rat).SetString(string(form))
		_, lossy, _ := canon.SumAndLoss([]byte(text))
		if lossy != (before.Cmp(after) != 0) {
			t.Fatalf("%s becomes %s, and lossy is %t", text, form, lossy)
		}
		counts[lossy]++
	}
	if counts[true] < 1000 || counts[false] < 1000 {
		t.Errorf("the sample is one-sided: %v", counts)
	}
}
