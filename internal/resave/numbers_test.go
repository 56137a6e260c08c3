package resave

import (
	"fmt"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/commit/canon"
)

// records returns a JSON array of n copies of format, in which %[1]d is the position.
func records(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return "[" + strings.Join(items, ",") + "]"
}

func TestNumbers(t *testing.T) {
	integers := records(40, "%d")
	floats := records(40, "%d.0")
	for name, test := range map[string]struct{ original, saved, want string }{
		"float to integer": {`{"amount":10.0}`, "{\r\n  \"amount\": 10\r\n}", "the number 10.0 was rewritten as 10"},
		"integer to float": {`{"amount":10}`, `{"amount":1e1}`, "the number 10 was rewritten as 10.0"},
		"at the top":       {`0.0`, `0`, "the number 0.0 was rewritten as 0"},
		"negative":         {`[-3.0,1.5]`, `[-3,1.5]`, "-3.0 was rewritten as -3"},
		"large float":      {`[1e20]`, `[100000000000000000000]`, "1e+20 was rewritten as 100000000000000000000"},
		"large integer":    {`[100000000000000000000]`, `[1e20]`, "rewritten as 1e+20"},
		"some of a few":    {`[1.0,2,3.0,4,5,6.0,7,8.0]`, `[1,2,3,4,5,6,7,8]`, "4 whole numbers"},
		"both directions":  {`{"a":1.0,"b":2}`, `{"b":2.0,"a":1}`, "2 whole numbers"},
		"all of many":      {records(20_000, "%d.0"), records(20_000, "%d"), "20000 whole numbers"},
		"one of many":      {strings.Replace(integers, "17", "17.0", 1), integers, "the number 17.0"},
		"all but one":      {strings.Replace(floats, "17.0", "17", 1), integers, "39 whole numbers"},
		"by member name": {
			records(500, `{"id":%[1]d,"price":%[1]d.0,"box":[{"n":1},2.0,[3.0]],"\ud800":7}`),
			records(500, `{"id":%[1]d,"price":%[1]d,"box":[{"n":1},2,[3]],"\ud800":7}`),
			"1500 whole numbers",
		},
		"deepest": {
			strings.Repeat("[", canon.MaxDepth) + "1.0" + strings.Repeat("]", canon.MaxDepth),
			strings.Repeat("[", canon.MaxDepth) + "1" + strings.Repeat("]", canon.MaxDepth),
			"the number 1.0",
		},

		"no difference":    {`[1.0]`, `[1.00]`, ""},
		"another amount":   {`{"amount":10.0}`, `{"amount":11}`, ""},
		"another member":   {`{"amount":10.0,"to":"a"}`, `{"amount":10,"to":"b"}`, ""},
		"inside a string":  {`["10.0",1]`, `["10",1]`, ""},
		"value is rounded": {`[9007199254740992.0]`, `[9007199254740993]`, ""},
		"fraction is cut":  {`[10.5]`, `[10]`, ""},
		"not JSON":         {`[10.0]`, `[10`, ""},
		"too many":         {records(60_000, "%d.0"), records(60_000, "%d"), ""},
		"too large":        {records(200_000, "%d.0"), records(200_000, "%d"), ""},
	} {
		want, err := canon.Sum([]byte(test.original))
		if err != nil {
			t.Fatal(err)
		}
		got := Numbers([]byte(test.saved), want)
		if !strings.Contains(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

// BenchmarkNumbers measures searches that find nothing, and so use their whole budget.
func BenchmarkNumbers(b *testing.B) {
	for name, text := range map[string]string{
		"12-numbers":   records(12, `{"n%[1]d":%[1]d}`),
		"many-names":   records(50_000, `{"n%[1]d":%[1]d}`),
		"long-name":    `{"` + strings.Repeat("n", 500_000) + `":` + records(maxNumbers, "%d") + "}",
		"huge-floats":  "[" + strings.Repeat("1e308,", maxNumbers-1) + "1]",
		"only-numbers": "[" + strings.Repeat("1,", maxNumbers-1) + "1]",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Numbers([]byte(text), [32]byte{})
			}
		})
	}
}
