package proof_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/proof"
)

// parseAfter checks that a parser that has seen one text reads another as Parse does.
// It reports whether the second took its witnesses from the first.
func parseAfter(t *testing.T, first, second []byte) (shared bool) {
	t.Helper()
	parser := proof.NewParser()
	seen, seenErr := parser.Parse(first)
	got, gotErr := parser.Parse(second)
	want, wantErr := proof.Parse(second)
	if !reflect.DeepEqual(gotErr, wantErr) {
		t.Fatalf("got error %v, want %v, for %s", gotErr, wantErr, second)
	}
	if gotErr != nil {
		return false
	}
	if textOf(got) != textOf(want) || !reflect.DeepEqual(verify(got), verify(want)) {
		t.Fatalf("got %s\nwant %s", textOf(got), textOf(want))
	}
	return seenErr == nil && got.Witnesses().Log != nil && got.SharesWitnesses(seen)
}

func TestParserReadsWitnessesOnceForEachBatch(t *testing.T) {
	batch := world.PublicBatch(2)
	for name, save := range map[string]func([]byte) []byte{
		"sorted":   func(text []byte) []byte { return text },
		"exported": func(text []byte) []byte { return []byte(textOf(pt.Must(proof.Parse(text)))) },
		"indented": func(text []byte) []byte {
			return slices.Concat([]byte("\ufeff"), pt.Must(json.MarshalIndent(raw(text), "\r", "\t")))
		},
		"log first": func(text []byte) []byte {
			d := pt.ParseDoc(text)
			return fmt.Appendf(nil, `{"transparency_log" : %s,%s`,
				d["transparency_log"].(doc).JSON(), d.Without("transparency_log").JSON()[1:])
		},
		"log alone": func(text []byte) []byte { return pt.ParseDoc(text).Without("timestamp_authority").JSON() },
	} {
		first := save(batch[0])
		if !parseAfter(t, first, save(batch[1])) {
			t.Errorf("%s: the witnesses were read twice", name)
		}
	}
}

// misplacedWitnesses returns a proof, and others of its batch in which the text of
// its witnesses is changed, or is not where a reader finds the witnesses.
func misplacedWitnesses() (first []byte, others map[string][]byte) {
	batch := world.PublicBatch(2)
	d := pt.ParseDoc(batch[1])
	stamp, log := d["timestamp_authority"], d["transparency_log"]
	logText := log.(doc).JSON()
	return d.JSON(), map[string][]byte{
		"edited":          d.With("transparency_log.integrated_time", 1).JSON(),
		"removed":         d.Without("transparency_log").JSON(),
		"swapped":         d.With("timestamp_authority", log).With("transparency_log", stamp).JSON(),
		"renamed":         d.Without("transparency_log").With("u", log).JSON(),
		"after an empty":  d.With("transparency_log", doc{}).With("u", log).JSON(),
		"before an empty": d.With("transparency_log", doc{}).With("tr", log).JSON(),
		"before a copy":   d.With("tr", log).JSON(),
		"beside a null":   d.With("transparency_log", nil).With("u", log).JSON(),
		"nested":          d.With("transparency_log", doc{"transparency_log": log}).JSON(),
		"in a value":      d.With("transparency_log", doc{}).With("transaction_success", log).JSON(),
		"in a string":     bytes.Replace(d.JSON(), logText, slices.Concat([]byte(`{},"u":"`), logText, []byte(`"`)), 1),
		"twice":           d.Twice("transparency_log", log),
		"too deep":        d.With("u", raw(nested(64))).JSON(),
		"not UTF-8":       bytes.Replace(d.JSON(), []byte("prf_"), []byte("\xff"), 1),
		"too large":       d.With("u", strings.Repeat("a", 1<<20-len(d.JSON()))).JSON(),
		"text after":      append(d.JSON(), '}'),
		"envelope":        pt.Envelope(d, pt.Response).JSON(),
		"wraps a proof":   d.With("proof", d.Without("timestamp_authority", "transparency_log")).JSON(),
		"two proofs":      d.With("proof", d).JSON(),
	}
}

func TestParserTakesWitnessesOnlyFromTheirPlace(t *testing.T) {
	first, others := misplacedWitnesses()
	for name, text := range others {
		t.Run(name, func(t *testing.T) {
			if parseAfter(t, first, text) {
				t.Error("it got the cached witnesses")
			}
			parseAfter(t, text, first)
		})
	}
}

func TestParserKeepsNoneOfItsInput(t *testing.T) {
	parser := proof.NewParser()
	text := world.PublicBatch(1)[0]
	pt.Must(parser.Parse(text))
	// If the cache pointed into text, the edit would seem to be what was read before.
	copy(text[bytes.Index(text, []byte(`"uuid":"`))+len(`"uuid":"`):], "x")
	_, err := parser.Parse(text)
	wantError(t, err, "uuid")
}

func TestChangingAProofsWitnessesChangesNoProof(t *testing.T) {
	parser := proof.NewParser()
	batch := world.PublicBatch(2)
	w := pt.Must(parser.Parse(batch[0])).Witnesses()
	clear(w.Timestamp.Token)
	clear(w.Log.Entry)
	*w.Log.LogIndex++
	*w.Log.IntegratedTime++
	w.Timestamp.Provider = "another"
	w.Log.UUID = ""
	if got, want := textOf(pt.Must(parser.Parse(batch[1]))), textOf(pt.Must(proof.Parse(batch[1]))); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestParserIsSafeForConcurrentUse(t *testing.T) {
	parser := proof.NewParser()
	texts := slices.Concat(world.PublicBatch(8), world.PublicBatch(8))
	parsed := make([]*proof.Proof, len(texts))
	var wg sync.WaitGroup
	for i, text := range texts {
		wg.Go(func() { parsed[i] = pt.Must(parser.Parse(text)) })
	}
	wg.Wait()
	// They are compared at the end, when a proof that pointed into a reused buffer would have changed.
	for i, text := range texts {
		if want := textOf(pt.Must(proof.Parse(text))); textOf(parsed[i]) != want {
			t.Errorf("got %s\nwant %s", textOf(parsed[i]), want)
		}
	}
}

func FuzzParser(f *testing.F) {
	first, others := misplacedWitnesses()
	f.Add(first, first)
	for _, text := range others {
		f.Add(first, text[:min(len(text), 1<<15)])
	}
	f.Fuzz(func(t *testing.T, first, second []byte) { parseAfter(t, first, second) })
}
