package split

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/verdict"
)

type cutter = func(*bufio.Reader) iter.Seq[Piece]

// outline gives each piece as its place and its text, or its place and "!" and the reason.
func outline(cut cutter, r io.Reader) string {
	var pieces []string
	for piece := range cut(bufio.NewReaderSize(r, 64<<10)) {
		if piece.Err != nil {
			piece.Text = []byte("!" + verdict.Refused("", piece.Err).Reason)
		}
		pieces = append(pieces, piece.Place+strings.TrimSpace(string(piece.Text)))
	}
	return strings.Join(pieces, " ")
}

var cuts = []struct {
	cut         cutter
	input, want string
}{
	{Lines, "", ""},
	{Lines, "{}\n\n \t\r\nbad\r\n{\"a\":1}", `:1{} :4bad :5{"a":1}`},
	{Lines, "{}\n\ufeff\r\n\ufeff{}\n\ufeff", ":1{} :3{}"},
	{Lines, "\xef\n{}", ":1\xef :2{}"},
	{Values, " {}\r\n", "{}"},
	{Values, "{}{\n}\n[]", "#1{} #2{\n}"},
	{Values, "[{}]", "#1{}"},
	{Values, "[{}, [1], 2] {}", "#1{} #2[1] #32 #4{}"},
	{Values, "[]", "!not_a_proof"},
	{Values, "<html>", "!not_json"},
	{Values, `{"a":`, "!not_json"},
	{Values, "{} and more", "!not_json"},
	{Values, "{} {} ]{}", "#1{} #2!not_json"},
	{Values, "[{}", "#1!not_json"},
	{Values, `{"a":1,"a":2}`, `{"a":1,"a":2}`},
	{Values, "{}\ufeff{}\r\n\ufeff\ufeff[{},\ufeff{}]\ufeff", "#1{} #2{} #3{} #4{}"},
	{Values, "{\"\ufeff\":\"\uff01\ufeff\"}\ufeff{}", "#1{\"\ufeff\":\"\uff01\ufeff\"} #2{}"},
	{Values, "{\ufeff}", "!not_json"},
	{Values, "{}\uff01", "!not_json"},
	{Values, "{}" + strings.Repeat(" \ufeff", maxMarks+1), "!not_json"},
	{Values, strings.Repeat("[", 20000), "!too_deep"},
	{Stream, "\n\n{}\nbad\n{}", ":3{} :4bad :5{}"},
	{Stream, "{}", ":1{}"},
	{Stream, "{\n}\n{}\n", "#1{\n} #2{}"},
	{Stream, "[{},{}]\n", "#1{} #2{}"},
	{Stream, "{} {}\n", "#1{} #2{}"},
}

func TestCuts(t *testing.T) {
	for _, test := range cuts {
		for _, r := range []io.Reader{strings.NewReader(test.input), iotest.OneByteReader(strings.NewReader(test.input))} {
			if got := outline(test.cut, r); got != test.want {
				t.Errorf("%.60q: got %q, want %q", test.input, got, test.want)
			}
		}
		for range test.cut(bufio.NewReader(strings.NewReader(test.input))) {
			break // going on after this would panic
		}
	}
}

// An endless reader repeats its text.
type endless string

func (e endless) Read(p []byte) (int, error) {
	n := len(p) - len(p)%len(e)
	if n == 0 {
		return copy(p, e), nil
	}
	for done := copy(p, e); done < n; done *= 2 {
		copy(p[done:n], p[:done])
	}
	return n, nil
}

func TestLimitsAndFaults(t *testing.T) {
	then := func(head string, rest ...io.Reader) io.Reader {
		return io.MultiReader(strings.NewReader(head), io.MultiReader(rest...))
	}
	broken := iotest.ErrReader(errors.New("disk fault"))
	for name, test := range map[string]struct {
		cut   cutter
		input io.Reader
		want  string
	}{
		"endless line": {Lines, then("{}\n", endless("x")), ":1{} :2!too_large"},
		"overlong line": {
			Lines, then("", io.LimitReader(endless("x"), jsonio.MaxBody+1<<17), then("\n{}")), ":1!too_large :2{}",
		},
		"endless blank lines":  {Stream, endless("\n"), "!too_large"},
		"blanks after a line":  {Stream, then("{}\n", endless(" ")), ":1{} :2!too_large"},
		"endless string":       {Values, then(`{} {"a":"`, endless("x")), "#1{} #2!too_large"},
		"fault in lines":       {Lines, then("{}\n{", broken), ":1{} :2!unreadable"},
		"fault in values":      {Values, then(`{} {"a":[`, broken), "#1{} #2!unreadable"},
		"fault in a first one": {Stream, then("{", broken), "!unreadable"},
	} {
		if got := outline(test.cut, test.input); got != test.want {
			t.Errorf("%s: got %.100q, want %q", name, got, test.want)
		}
	}
}

func TestWhiteSpaceCountsTowardsTheSizeOfAFile(t *testing.T) {
	for piece := range Values(bufio.NewReader(strings.NewReader("{}" + strings.Repeat("\n", jsonio.MaxDocument)))) {
		if len(piece.Text) != jsonio.MaxDocument+2 {
			t.Errorf("got %d bytes, %v", len(piece.Text), piece.Err)
		}
	}
}

func FuzzSplit(f *testing.F) {
	for _, test := range cuts {
		f.Add(test.input)
	}
	f.Fuzz(func(t *testing.T, input string) {
		for _, cut := range []cutter{Lines, Values, Stream} {
			whole := outline(cut, strings.NewReader(input))
			dripped := outline(cut, iotest.OneByteReader(strings.NewReader(input)))
			if whole != dripped {
				t.Errorf("got %q at once, and %q byte by byte", whole, dripped)
			}
		}
		pieces, rest := 0, input
		for piece := range Values(bufio.NewReader(strings.NewReader(input))) {
			pieces++
			if piece.Err != nil || piece.Text == nil {
				continue
			}
			var found bool
			_, rest, found = strings.Cut(rest, strings.TrimSpace(string(piece.Text)))
			if !found || !jsontext.Value(piece.Text).IsValid(jsonio.Lenient) {
				t.Errorf("%q is not the next JSON value of the input", piece.Text)
			}
		}
		if pieces == 0 {
			t.Error("no piece")
		}
	})
}
