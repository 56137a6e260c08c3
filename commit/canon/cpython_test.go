package canon_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/internal/testenv"
)

// reference reads documents that end in a zero byte, and prints a line for each.
const reference = `
import json, sys
dumps = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode
texts = sys.stdin.buffer.read().decode().split("\0")[:-1]
sys.stdout.buffer.write("".join(dumps(json.loads(text)) + "\n" for text in texts).encode())
`

func TestAgreesWithCPython(t *testing.T) {
	python := exec.CommandContext(t.Context(), testenv.Program(t, "python3"), "-c", reference)
	g := generator{Rand: rand.New(rand.NewPCG(1, 2))}
	for _, c := range forms {
		g.write(c.text, "\x00")
	}
	for power := -1074; power <= 1023; power++ { // where the gaps between floats change
		f := math.Ldexp(1, power)
		g.write(fmt.Sprintf("[%.17e,%.17e,%.17e]\x00", math.Nextafter(f, 0), f, math.Nextafter(f, math.Inf(1))))
	}
	for range 100_000 {
		g.value(3)
		g.write("\x00")
	}
	var stderr strings.Builder
	python.Stdin, python.Stderr = bytes.NewReader(g.text), &stderr
	output, err := python.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &stderr)
	}
	texts, wants := bytes.Split(g.text, []byte{0}), bytes.Split(output, []byte("\n"))
	if len(wants) != len(texts) {
		t.Fatalf("CPython gave %d lines for %d", len(wants), len(texts))
	}
	for i, text := range texts[:len(texts)-1] {
		if got, err := canon.Append(nil, text); err != nil || !bytes.Equal(got, wants[i]) {
			t.Fatalf("Append(%.2000q)\n got %s, %v\nwant %s", text, got, err, wants[i])
		}
	}
}

// A generator writes random JSON in many spellings.
type generator struct {
	*rand.Rand
	text []byte
}

func (g *generator) write(parts ...string) {
	for _, part := range parts {
		g.text = append(g.text, part...)
	}
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) space() { g.write(g.pick("", "", "", "", " ", "\t", "\r\n  ")) }

func (g *generator) value(depth int) {
	g.space()
	switch kind := g.IntN(6 + 2*min(depth, 2)); kind {
	case 0:
		g.write(g.pick("null", "true", "false", "0", "-0", "-0.0"))
	case 1:
		g.write(g.pick("", "-"), g.digits(40))
	case 2, 3:
		g.write(g.pick("", "-"), g.float())
	case 4, 5:
		g.string(8)
	case 6:
		g.list("[", "]", func() { g.value(depth - 1) })
	default:
		g.list("{", "}", func() {
			g.space()
			g.string(2)
			g.space()
			g.write(":")
			g.value(depth - 1)
		})
	}
	g.space()
}

func (g *generator) list(opening, closing string, item func()) {
	g.write(opening)
	g.space()
	for i := range g.IntN(6) {
		if i > 0 {
			g.write(",")
		}
		item()
	}
	g.write(closing)
}

func (g *generator) digits(most int) string {
	digits := []byte{byte('1' + g.IntN(9))}
	for range g.IntN(most) {
		digits = append(digits, byte('0'+g.IntN(10)))
	}
	return string(digits)
}

func (g *generator) float() string {
	f := math.Float64frombits(g.Uint64N(math.Float64bits(1e308)))
	switch g.IntN(6) {
	case 0:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case 1:
		return strconv.FormatFloat(f, 'E', g.IntN(30), 64)
	case 2:
		return g.digits(17) + "." + zeros(g.IntN(3)) + g.digits(6) + zeros(g.IntN(3))
	case 3:
		return "0." + zeros(g.IntN(7)) + g.digits(18)
	case 4:
		return g.digits(18) + g.pick("e", "E", "e+", "e-", "E-0") + strconv.Itoa(g.IntN(25))
	default:
		if g.IntN(50) == 0 {
			digits := g.digits(1200)
			return digits + "e" + strconv.Itoa(g.IntN(640)-340-len(digits))
		}
		return g.digits(20) + "e" + strconv.Itoa(g.IntN(630)-345)
	}
}

// runeRanges are narrow in places, so that names repeat and surrogates pair up.
var runeRanges = [][2]rune{
	{'a', 'b'}, {'a', 'b'}, {0, 0x80}, {0x80, 0x800}, {0x800, 0xffff},
	{0xd800, 0xdfff}, {0xdbff, 0xdc00}, {0xfffd, 0x10001}, {0x10000, 0x10ffff},
}

func (g *generator) string(most int) {
	g.write(`"`, g.pick("", "", "", "", "prefix_", "long_prefix_"))
	for range g.IntN(most + 1) {
		bounds := runeRanges[g.IntN(len(runeRanges))]
		r := bounds[0] + g.Int32N(bounds[1]-bounds[0]+1)
		switch escape := g.pick(`\u%04x`, `\u%04X`); {
		case g.IntN(12) == 0:
			g.write(`\`, g.pick(`"`, `\`, "/", "b", "f", "n", "r", "t"))
		case r >= ' ' && r != '"' && r != '\\' && !utf16.IsSurrogate(r) && g.IntN(3) > 0:
			g.write(string(r))
		case r > 0xffff:
			high, low := utf16.EncodeRune(r)
			g.text = fmt.Appendf(g.text, escape+escape, high, low)
		default:
			g.text = fmt.Appendf(g.text, escape, r)
		}
	}
	g.write(`"`)
}
