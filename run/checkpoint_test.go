package run_test

import (
	"strings"
	"testing"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/run"
)

func TestCheckpoint(t *testing.T) {
	want := run.Checkpoint{
		Salt: run.NewID(), Run: run.NewID(), Name: "Zürich", Steps: 206, Root: digest.Sum(nil), Number: 17,
		Bodies: true, Follows: run.NewID(), Ended: run.EndedIdle,
	}
	doc := prooftest.ParseDoc(prooftest.Must(want.Data()))
	if got, err := run.ParseCheckpoint(doc.With("later", 1).JSON()); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, member := range []string{"type", "salt", "run", "name", "steps", "root", "number"} {
		if _, err := run.ParseCheckpoint(doc.Without(member).JSON()); err == nil {
			t.Errorf("a checkpoint needs no %s", member)
		}
	}
	for member, values := range map[string][]any{
		"type": {"proofkit.run/2"}, "salt": {"00"}, "run": {strings.Repeat("A", 32)}, "root": {"00"},
		"name": {"a\nb", "\u0085", strings.Repeat("a", 201), 1}, "steps": {0, 1.5, "1"}, "number": {0, -1},
		"bodies": {1}, "follows": {"", "x"}, "ended": {"", "done", true},
	} {
		for _, value := range values {
			_, err := run.ParseCheckpoint(doc.With(member, value).JSON())
			if err == nil || !strings.Contains(err.Error(), member) {
				t.Errorf("%s=%v: got %v", member, value, err)
			}
		}
	}
	if _, err := (run.Checkpoint{}).Data(); err == nil {
		t.Error("the zero checkpoint is valid")
	}
}

func TestNameOf(t *testing.T) {
	for identity, want := range map[string]string{
		"":                             "",
		"did:web:a":                    "did:web:a",
		"a\x00b\xff":                   "a\ufffdb\ufffd",
		"a" + strings.Repeat("é", 100): "a" + strings.Repeat("é", 99),
	} {
		if got := run.NameOf(identity); got != want || run.CheckName(got) != nil {
			t.Errorf("NameOf(%q) = %q, want %q", identity, got, want)
		}
	}
}
