package signature

import (
	"reflect"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/internal/testenv"
)

func TestMergeNeverWidens(t *testing.T) {
	logKey := p256().Public()
	history := func(windows []Window) (h History) {
		for _, w := range windows {
			h.Keys = append(h.Keys, Key{"", public(1), w})
			h.RekorKeys = append(h.RekorKeys, RekorKey{"", logKey, w})
		}
		return h
	}
	twice := []Window{days(1, 2), days(5, 9)}
	for name, test := range map[string]struct{ old, other, want []Window }{
		"added":              {nil, []Window{days(1, 2)}, []Window{days(1, 2)}},
		"dropped by other":   {[]Window{days(1, 2)}, nil, []Window{days(1, 2)}},
		"bounded":            {[]Window{{}}, []Window{days(5, 9)}, []Window{days(5, 9)}},
		"narrowed":           {[]Window{days(1, 20)}, []Window{days(5, 9)}, []Window{days(5, 9)}},
		"not widened":        {[]Window{days(5, 9)}, []Window{days(1, 20)}, []Window{days(5, 9)}},
		"not unbounded":      {[]Window{days(5, 9)}, []Window{{}}, []Window{days(5, 9)}},
		"added twice":        {nil, []Window{days(1, 2), days(5, 9)}, []Window{days(1, 2), days(5, 9)}},
		"listed twice":       {twice, twice, twice},
		"twice, newer first": {[]Window{{}}, []Window{days(5, 9), days(1, 2)}, []Window{days(1, 9)}},
		"taken up again":     {[]Window{{}}, []Window{days(1, 2), days(5, 0)}, []Window{days(1, 0)}},
		"open one first":     {[]Window{{}}, []Window{days(5, 0), days(1, 2)}, []Window{days(1, 0)}},
	} {
		old := history(test.old)
		if got := old.Merge(history(test.other)); !reflect.DeepEqual(got, history(test.want)) {
			t.Errorf("%s: got %v, want %v", name, got.Keys, test.want)
		}
		if !reflect.DeepEqual(old, history(test.old)) {
			t.Errorf("%s: Merge changed its receiver", name)
		}
	}
}

func TestMergeKeepsKeysApart(t *testing.T) {
	a, b := p256().Public(), p256().Public()
	old := History{
		Keys:        []Key{{"mine", public(1), Window{}}, {"", public(2), Window{}}},
		RekorKeys:   []RekorKey{{"a", a, Window{}}},
		RetiredKeys: []PublicKey{public(4)},
	}
	other := History{
		Keys:        []Key{{"mine", public(3), days(1, 2)}, {"two", public(2), Window{}}, {"theirs", public(1), Window{}}},
		RekorKeys:   []RekorKey{{"a", b, days(1, 2)}},
		RetiredKeys: []PublicKey{public(4)},
	}
	want := History{
		Keys:        []Key{old.Keys[0], other.Keys[1], other.Keys[0]},
		RekorKeys:   []RekorKey{old.RekorKeys[0], other.RekorKeys[0]},
		RetiredKeys: []PublicKey{public(4)},
	}
	if got := old.Merge(other); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func rotated() History {
	return History{
		Keys: []Key{
			{"old", public(1), days(1, 2)},
			{"", public(2), days(2, 0)},
			{"new", public(3), days(3, 0)},
			{"lost", public(4), days(4, 5)},
		},
		RekorKeys: []RekorKey{{"r1", p256().Public(), days(1, 0)}, {"r2", p256().Public(), days(2, 3)}},
	}
}

func TestPubkeyDocument(t *testing.T) {
	h := rotated()
	text := string(must(h.PubkeyDocument()))
	read := must(ParseHistory([]byte(text)))
	if string(must(read.PubkeyDocument())) != text || !reflect.DeepEqual(read.Keys, h.Keys) {
		t.Errorf("read back %v", read)
	}
	// An old client reads only the current keys.
	head, _, _ := strings.Cut(text, `"keys"`)
	got := must(ParseHistory([]byte(head + `"end":0}`)))
	if len(got.Keys) != 1 || got.Keys[0] != (Key{"new", public(3), Window{}}) ||
		len(got.RekorKeys) != 1 || got.RekorKeys[0].ID != "r1" {
		t.Errorf("the current keys are %v", got)
	}
}

func TestDIDDocumentLeavesOutRetiredKeys(t *testing.T) {
	text := must(rotated().DIDDocument("issuer.test:8443"))
	want := History{Keys: []Key{{public(2).Fingerprint(), public(2), Window{}}, {"new", public(3), Window{}}}}
	got := must(ParseHistory(text))
	if !reflect.DeepEqual(got, want) || strings.Count(string(text), `"did:web:issuer.test%3A8443#new"`) != 3 {
		t.Errorf("got %v from %s", got, text)
	}
}

func TestCurrentKeyDoesNotUndoItsRetirement(t *testing.T) {
	key := public(1).String()
	text := `{"pubkey":"` + key + `","keys":[{"public":"` + key + `","retired_at":"2026-01-02T00:00:00Z"}]}`
	got := must(ParseHistory([]byte(text)))
	if len(got.Keys) != 1 || got.Keys[0].Window != days(0, 2) {
		t.Errorf("got %v", got)
	}
}

func TestPublishedHistories(t *testing.T) {
	for file, want := range map[string]struct {
		keys, rekorKeys int
		id, window      string
	}{
		"published_keys.json": {3, 3, "key-1", "from 2026-02-26T00:00:00Z"},
		"pubkey.json":         {1, 0, "", "at any time"},
		"did.json":            {1, 0, "key-1", "at any time"},
	} {
		h := must(ParseHistory(testenv.ReadShared(t, "data/arkforge/"+file)))
		first := h.Keys[0]
		if len(h.Keys) != want.keys || len(h.RekorKeys) != want.rekorKeys || first.ID != want.id ||
			first.String() != want.window ||
			first.Public.String() != "ed25519:ZLlGE0eN0eTNUE9vaK1tStf6AuoFUWqJBvqx7QgxfEY" {
			t.Errorf("%s: got %v", file, h)
		}
	}
}

func FuzzParseHistory(f *testing.F) {
	f.Add(must(rotated().PubkeyDocument()))
	f.Add(must(rotated().DIDDocument("issuer.test")))
	for text := range badHistories() {
		f.Add([]byte(text))
	}
	for _, text := range publishedForms() {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := ParseHistory(data)
		if err != nil {
			return
		}
		for _, key := range h.Keys {
			must(key.Public.Verifier())
		}
		if !reflect.DeepEqual(h.Merge(h).RekorKeys, h.Merge(h).Merge(h).RekorKeys) {
			t.Error("reading a history again changes it")
		}
		again := must(ParseHistory(must(h.PubkeyDocument())))
		for i, key := range h.Keys {
			if again.Keys[i].Public != key.Public || again.Keys[i].Window != key.Window ||
				h.Merge(h).Keys[i].Window != key.Window {
				t.Errorf("%v became %v", key, again.Keys[i])
			}
		}
	})
}
