package quorum_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/proofkit/proofkit/quorum"
)

func TestDocsStateTheThresholds(t *testing.T) {
	docs, err := os.ReadFile("../docs/certificates.md")
	if err != nil {
		t.Fatal(err)
	}
	for pattern, want := range map[string]int{
		`QuorumListed = (\d+)`:                    quorum.QuorumListed,
		`QuorumFingerprints = (\d+)`:              quorum.QuorumFingerprints,
		`"needs": \{"listed": (\d+)`:              quorum.QuorumListed,
		`"needs": \{[^}]*"fingerprints": (\d+)\}`: quorum.QuorumFingerprints,
	} {
		matches := regexp.MustCompile(pattern).FindAllSubmatch(docs, -1)
		if len(matches) == 0 {
			t.Errorf("the docs have no %s", pattern)
		}
		for _, match := range matches {
			if string(match[1]) != strconv.Itoa(want) {
				t.Errorf("the docs say %s, and the code %d", match[0], want)
			}
		}
	}
}

func TestQuorumNeedsBothThresholds(t *testing.T) {
	for counts, want := range map[quorum.Counts]bool{
		{}: false, {4, 4}: false, {5, 2}: false, {500, 1}: false, {5, 3}: true, {6, 6}: true,
	} {
		if got := quorum.Judge(quorum.Cell{}, counts); got.Quorum != want {
			t.Errorf("%+v", got)
		}
	}
}

func TestCellOfDoesNotModifyTheArms(t *testing.T) {
	arms := []string{"b", "a", "B"}
	if cell := quorum.CellOf("w", arms); cell.Arms != "B,a,b" || !slices.Equal(arms, []string{"b", "a", "B"}) {
		t.Errorf("%+v from %q", cell, arms)
	}
}

func ExampleTally() {
	cell := quorum.CellOf("2023-01-01/2023-03-31", []string{"true_date", "shifted"})
	var tally quorum.Tally
	for run := range 5 {
		tally.Add(fmt.Sprint("run ", run), cell, "key A")
	}
	tally.Add("run 0", cell, "key B") // a copy counts for nothing
	fmt.Println(tally.Standings()[0].Counts, tally.Standings()[0].Quorum)

	tally.Add("run 5", cell, "key B")
	tally.Add("run 6", cell, "key C")
	fmt.Println(tally.Standings()[0].Counts, tally.Standings()[0].Quorum)
	// Output:
	// {5 1} false
	// {7 3} true
}
