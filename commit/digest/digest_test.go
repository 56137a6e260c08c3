package digest_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/commit/digest"
)

// abc is the hash of "abc" in FIPS 180-2.
const abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

func Example() {
	stated, err := digest.Parse("sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad")
	fmt.Println(stated == digest.Sum([]byte("abc")), err)
	fmt.Println(digest.Prefixed(stated))
	// Output:
	// true <nil>
	// sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad
}

func TestJSON(t *testing.T) {
	type pair struct {
		Bare     digest.Hash
		Prefixed digest.Prefixed
	}
	want := pair{digest.Sum([]byte("abc")), digest.Prefixed(digest.Sum([]byte("abc")))}
	if text, err := json.Marshal(want); err != nil || string(text) != `{"Bare":"`+abc+`","Prefixed":"sha256:`+abc+`"}` {
		t.Errorf("wrote %s, %v", text, err)
	}
	var got pair
	err := json.Unmarshal([]byte(`{"Bare":"sha256:`+abc+`","Prefixed":"`+abc+`"}`), &got)
	if err != nil || got != want {
		t.Errorf("read %v, %v", got, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		abc, "sha256:" + abc, "", abc[1:], abc + "00", "B" + abc[1:], "g" + abc[1:], abc[:63] + "\n",
		"SHA256:" + abc, "sha256:sha256:" + abc, " " + abc,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		digits := strings.TrimPrefix(text, "sha256:")
		valid := len(digits) == 64 && strings.Trim(digits, "0123456789abcdef") == ""
		hash, err := digest.Parse(text)
		if valid != (err == nil) || valid && hash.String() != digits || !valid && hash != (digest.Hash{}) {
			t.Errorf("Parse(%q) = %v, %v", text, hash, err)
		}
	})
}
