package certificate_test

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/trust"
)

// A spot is a member or an element: it starts at from, and its value runs from start to end.
type spot struct {
	path             string
	from, start, end int
}

func spots(t testing.TB, text string) (all []spot) {
	dec := jsontext.NewDecoder(strings.NewReader(text))
	next := func() int { return len(text) - len(strings.TrimLeft(text[dec.InputOffset():], " \n,:")) }
	var walk func(from int)
	walk = func(from int) {
		start := next()
		token, err := dec.ReadToken()
		certtest.NoError(t, err)
		if kind := token.Kind(); kind == '{' || kind == '[' {
			for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
				from := next()
				if kind == '{' {
					certtest.NoError(t, dec.SkipValue())
				}
				walk(from)
			}
			_, err = dec.ReadToken()
			certtest.NoError(t, err)
		}
		all = append(all, spot{string(dec.StackPointer()), from, start, int(dec.InputOffset())})
	}
	walk(0)
	return all[:len(all)-1]
}

func (s spot) set(text, value string) string { return text[:s.start] + value + text[s.end:] }

func (s spot) drop(text string) string {
	if rest, ok := strings.CutPrefix(text[s.end:], ","); ok {
		return text[:s.from] + rest
	}
	return strings.TrimRight(text[:s.from], " \n,") + text[s.end:]
}

func TestNoChangeVerifiesWithOtherValues(t *testing.T) {
	client, witnesses := newWitnesses(t)
	anchored, err := certificate.Anchor(t.Context(), []byte(signRaw(t, plainBody, `, "note": "signed"`)), client)
	certtest.NoError(t, err)
	text, opts := string(anchored), certificate.Options{Witnesses: witnesses}
	want, wantReport := verify(t, text, opts)
	certtest.NoError(t, wantReport.Err())

	random, all := rand.New(rand.NewPCG(4, 4)), spots(t, text)
	for _, s := range all {
		value := text[s.start:s.end]
		mutants := []string{s.drop(text), s.set(text, value+","+text[s.from:s.end])}
		for _, other := range []string{`null`, `true`, `0`, `""`, `[]`, `{}`, "[" + value + "]"} {
			mutants = append(mutants, s.set(text, other))
		}
		for range 4 {
			changed := []byte(value)
			changed[random.IntN(len(changed))] ^= 1 << random.IntN(7)
			mutants = append(mutants, s.set(text, string(changed)))
			if o := all[random.IntN(len(all))]; o.start >= s.end {
				mutants = append(mutants, s.set(o.set(text, value), text[o.start:o.end]))
			}
		}
		inWitness := strings.HasPrefix(s.path, "/t")
		for _, mutant := range mutants {
			got, report := verify(t, mutant, opts)
			switch {
			case mutant == text:
			case got == nil && !inWitness && report.FailureClass == "":
				t.Errorf("%s: no failure class: %s", s.path, report.Detail)
			case got != nil &&
				(!inWitness || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(report.Proven, wantReport.Proven)):
				t.Errorf("%s: verified:\n%s", s.path, mutant)
			case !report.WitnessedAt.IsZero() && report.WitnessedAt.Before(wantReport.WitnessedAt):
				t.Errorf("%s: witnessed earlier, at %v", s.path, report.WitnessedAt)
			}
		}
	}
}

func TestEachMemberIsRequiredUnlessOptional(t *testing.T) {
	optional := map[string]bool{"/invalid_reasons": true, "/date_probe": true, "/audit_findings": true}
	for _, s := range spots(t, plainBody) {
		bodies := map[string]string{"is null": s.set(plainBody, "null")}
		if isMember := s.from != s.start; isMember {
			bodies["is missing"] = s.drop(plainBody)
		}
		for wantErr, body := range bodies {
			_, report := verify(t, signRaw(t, body, ""), certificate.Options{})
			if optional[s.path] {
				certtest.NoError(t, report.Err())
			} else {
				wantRefusal(t, report, "malformed", "body"+strings.ReplaceAll(s.path, "/", ".")+": "+wantErr)
			}
		}
	}
}

func FuzzVerify(f *testing.F) {
	client, witnesses := newWitnesses(f)
	plain := []byte(signRaw(f, plainBody, `, "n": 1e3`))
	anchored, err := certificate.Anchor(f.Context(), plain, client)
	certtest.NoError(f, err)
	f.Add(plain)
	f.Add(anchored)
	_, want := verify(f, string(plain), certificate.Options{})
	f.Fuzz(func(t *testing.T, data []byte) {
		c, report := verify(t, string(data), certificate.Options{})
		if (c == nil) != (report.FailureClass != "") || c != nil && !reflect.DeepEqual(report.Proven, want.Proven) {
			t.Fatalf("%+v", report)
		}
		_, full := verify(t, string(data), certificate.Options{Witnesses: witnesses})
		certtest.Equal(t, full.FailureClass, report.FailureClass)
		_, err := jsonio.Marshal(full)
		certtest.NoError(t, err)
	})
}

// FuzzSignJSON reaches the bodies that FuzzVerify cannot, because it cannot forge their signatures.
func FuzzSignJSON(f *testing.F) {
	f.Add([]byte(plainBody))
	f.Add([]byte(replace(f, plainBody, `"n": 62`, `"n": 62, "\ud800": [1e5, "é"]`)))
	witnesses := anchor.NewVerifier(trust.Trust{}, true, nil)
	f.Fuzz(func(t *testing.T, body []byte) {
		data, err := certificate.SignJSON(t.Context(), body, certificate.SignOptions{
			Key: certtest.Key(1), ServedRows: strings.NewReader(rows),
		})
		if err != nil {
			return
		}
		c, report := verify(t, string(data), certificate.Options{ServedRows: strings.NewReader(rows), Witnesses: witnesses})
		certtest.Equal(t, report.Verdict, check.VerdictVerified)
		numbers, err := jsonio.Marshal(c.Body.ArmDeltas)
		if err != nil || !jsontext.Value(numbers).IsValid() {
			t.Fatalf("%s: %v", numbers, err)
		}
	})
}
