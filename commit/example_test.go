package commit_test

import (
	"fmt"

	"github.com/proofkit/proofkit/commit"
	"github.com/proofkit/proofkit/commit/canon"
)

func Example() {
	// Keep the openings, and publish the commitments and their root.
	buyer, seller := commit.NewOpening(canon.String("ACME")), commit.NewOpening(canon.String("api.example.com"))
	commitments := []commit.Commitment{buyer.Commit("buyer"), seller.Commit("seller")}
	root := commit.Root(commitments)

	// Later, show the seller alone. The reader checks the root, then the opening.
	fmt.Println(commit.Root(commitments) == root, commitments[1].OpenedBy(seller))

	seller.Value = canon.String("other.example.com")
	fmt.Println(commitments[1].OpenedBy(seller))
	// Output:
	// true true
	// false
}
