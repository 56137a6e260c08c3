package vectors_test

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/vectors"
)

func ownFile() []byte { return prooftest.Must(os.ReadFile("testdata/hashing.json")) }

// eachOfficialFile runs a test on each file in the official format, which has count vectors.
func eachOfficialFile(t *testing.T, test func(t *testing.T, data []byte, count int)) {
	t.Run("own", func(t *testing.T) { test(t, ownFile(), 4) })
	t.Run("official", func(t *testing.T) { test(t, testenv.ReadShared(t, "data/arkforge/test-vectors.json"), 9) })
	t.Run("derived", func(t *testing.T) { test(t, testenv.ReadShared(t, "data/vectors-3.1-derived.json"), 6) })
}

func TestOfficialPassesHoweverSaved(t *testing.T) {
	eachOfficialFile(t, func(t *testing.T, data []byte, count int) {
		for form, saved := range map[string][]byte{
			"as it is":  data,
			"BOM, CRLF": append([]byte("\ufeff"), bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))...),
			"UTF-16LE":  prooftest.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(data)),
			"UTF-16BE":  prooftest.Must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes(data)),
		} {
			outcomes, err := vectors.RunOfficial(saved)
			if err != nil || len(outcomes) != count || !vectors.Passed(outcomes) || vectors.IsSuite(saved) {
				t.Errorf("%s: %v, %v; want %d passes", form, outcomes, err, count)
			}
		}
	})
}

// eachExpectedLeaf calls try with copies of a file in which one value below a member named under is another.
func eachExpectedLeaf(t *testing.T, data []byte, under string, try func(where jsontext.Pointer, edited []byte)) {
	t.Helper()
	dec, leaves := jsontext.NewDecoder(bytes.NewReader(data), jsontext.AllowInvalidUTF8(true)), 0
	for dec.PeekKind() != 0 {
		container, length := dec.StackIndex(dec.StackDepth())
		if kind := dec.PeekKind(); strings.ContainsRune("{}[]", rune(kind)) || container == '{' && length%2 == 0 {
			prooftest.Must(dec.ReadToken())
			continue
		}
		old := string(prooftest.Must(dec.ReadValue()))
		if !strings.Contains(string(dec.StackPointer()), "/"+under+"/") {
			continue
		}
		leaves++
		end := int(dec.InputOffset())
		for _, other := range otherValues(old) {
			try(dec.StackPointer(), []byte(string(data[:end-len(old)])+other+string(data[end:])))
		}
	}
	if leaves == 0 {
		t.Fatal("the file expects nothing")
	}
}

// otherValues returns the nearest values to a scalar, and one of another type.
func otherValues(old string) []string {
	var n int64
	switch {
	case old == "null":
		return []string{"false", `""`}
	case old == "true":
		return []string{"false", "1"}
	case json.Unmarshal([]byte(old), &n) == nil:
		return []string{string(prooftest.Must(json.Marshal(n + 1))), "null"}
	case len(old) > 2 && old[0] == '"' && old[1] != '0':
		return []string{`"0` + old[2:], "null"}
	case len(old) > 2 && old[0] == '"':
		return []string{`"1` + old[2:], "null"}
	}
	return []string{`"x"`}
}

func TestOfficialFailsOnAnyExpectedValueChanged(t *testing.T) {
	eachOfficialFile(t, func(t *testing.T, data []byte, _ int) {
		eachExpectedLeaf(t, data, "expected", func(where jsontext.Pointer, edited []byte) {
			outcomes, err := vectors.RunOfficial(edited)
			if err != nil || len(failures(outcomes)) != 1 {
				t.Errorf("with %s changed, these fail: %v, %v; want just that vector", where, failures(outcomes), err)
			}
		})
	})
}

func TestOfficialFaults(t *testing.T) {
	for _, test := range []struct{ old, edit, want string }{
		{`"canonical_json"`, `"blake3"`, `no spec_version "2.1" has the algorithm "blake3"`},
		{`"batch_merkle"`, `"batch_verkle"`, `unknown algorithm "batch_verkle"`},
		{`"2.1"`, `"2.0"`, `no spec_version "2.0"`},
		{`"3.1"`, `"3.0"`, "chain_hash is"},
		{`"expected": {`, `"expected": {"signature": null,`, "expected.signature is not something"},
		{`"expected": {`, `"expected": {"root": "",`, "expected.root is not something"},
		{`"expected": {`, `"expected": {}, "was": {`, "expects nothing"},
		{`"leaf_index": 0`, `"side": "left", "leaf_index": 0`, "inclusion is"},
		{`"leaf_index": 0`, `"leaf_index": -1`, "no leaf -1"},
		{`"inclusion": [`, `"inclusion": [], "was": [`, "inclusion is"},
		{`"api_key"`, `"key"`, "lacks a request, a response or an api_key"},
		{`"seller"`, `"vendor"`, "lacks seller"},
		{`"nonces"`, `"salts"`, "lacks a nonce"},
		{`"chain_hashes"`, `"leaves"`, "lacks chain_hashes"},
	} {
		outcomes, err := vectors.RunOfficial(bytes.Replace(ownFile(), []byte(test.old), []byte(test.edit), 1))
		if got := failures(outcomes); err != nil || len(got) != 1 || !strings.Contains(got[0], test.want) {
			t.Errorf("%s: %v, %v; want one failure with %q", test.edit, got, err, test.want)
		}
	}
}

func TestOfficialRefusals(t *testing.T) {
	for data, want := range map[string]string{
		``:                "empty",
		`{}`:              "no vectors",
		`{"vectors": []}`: "no vectors",
		`{"vectors": 9}`:  "vectors",
		`<html></html>`:   "HTML",
		`{"vectors": [{"expected": {"root": 1, "root": 2}}]}`: "root",
	} {
		outcomes, err := vectors.RunOfficial([]byte(data))
		if err == nil || !strings.Contains(err.Error(), want) || vectors.Passed(outcomes) {
			t.Errorf("%s: %v, want an error with %q", data, err, want)
		}
	}
}

func FuzzRunOfficial(f *testing.F) {
	f.Add(ownFile())
	f.Add([]byte(`{"vectors":[null,{"algorithm":"batch_merkle","input":{"chain_hashes":[null]},` +
		`"expected":{"inclusion":[null]}}]}`))
	f.Add([]byte(`{"vectors":[{"input":{"request":1,"response":2,"api_key":"","transaction_id":[],` +
		`"timestamp":{},"seller":null},"expected":{"chain_hash":""}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if outcomes, err := vectors.RunOfficial(data); (err == nil) != (len(outcomes) > 0) {
			t.Fatalf("%d outcomes, with the error %v", len(outcomes), err)
		}
	})
}

// failures returns a line for each vector that failed.
func failures(outcomes []vectors.Outcome) (lines []string) {
	for _, outcome := range outcomes {
		if len(outcome.Faults) > 0 {
			lines = append(lines, outcome.Name+": "+strings.Join(outcome.Faults, "; "))
		}
	}
	return lines
}
