package commit_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/commit"
	"github.com/proofkit/proofkit/commit/canon"
)

const nonceText = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"

func opening(t *testing.T, value string) (o commit.Opening) {
	t.Helper()
	if err := json.Unmarshal([]byte(`{"nonce": "`+nonceText+`", "value": `+value+`}`), &o); err != nil {
		t.Fatal(err)
	}
	return o
}

// The expected hashes are from Python's hashlib.
func TestKnownCommitmentAndRoot(t *testing.T) {
	list := []commit.Commitment{
		opening(t, `"é"`).Commit("c"), opening(t, "null").Commit("a"),
		opening(t, "1.00").Commit("b"),
	}
	if got := list[0].Hash.String(); got != "09bdba0f759fa3605279e84f9563fbad6675db53e6a14adde827699e5331ba80" {
		t.Errorf("the commitment is %s", got)
	}
	for _, order := range [][]commit.Commitment{list, {list[1], list[2], list[0]}} {
		before := slices.Clone(order)
		got := commit.Root(order).String()
		if got != "54e254a833e94867eddca6ed0169d832dbc5d291fcc2f13bd5027ae0f61e5a2b" || !slices.Equal(order, before) {
			t.Errorf("the root is %s, and the list is now %v", got, order)
		}
	}
}

func TestOnlyItsOwnOpeningOpensACommitment(t *testing.T) {
	for _, value := range []canon.Value{canon.Value("1"), canon.String(strings.Repeat("long", 500))} {
		o := commit.NewOpening(value)
		c := o.Commit("price")
		if !c.OpenedBy(o) {
			t.Error("its opening does not open it")
		}
		for name, opens := range map[string]bool{
			"a new nonce":    c.OpenedBy(commit.NewOpening(value)),
			"a longer value": c.OpenedBy(commit.Opening{Nonce: o.Nonce, Value: append(slices.Clone(value), '0')}),
			"no value":       c.OpenedBy(commit.Opening{Nonce: o.Nonce}),
			"another field":  commit.Commitment{Field: "cost", Hash: c.Hash}.OpenedBy(o),
		} {
			if opens {
				t.Errorf("%s opens it", name)
			}
		}
	}
}

func TestANonceHasOneSpelling(t *testing.T) {
	text, err := json.Marshal(opening(t, "null"))
	if err != nil || string(text) != `{"nonce":"`+nonceText+`","value":null}` {
		t.Errorf("written as %s, %v", text, err)
	}
	// One byte more would let the nonce take the 1 from a value of 12.
	for _, text := range []string{
		"", nonceText[2:], nonceText + "31", strings.ToUpper(nonceText),
		"sha256:" + nonceText, "sha256:" + nonceText[7:], "g" + nonceText[1:],
	} {
		if err := new(commit.Nonce).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was read", text)
		}
	}
}
