package proofhttp_test

import (
	"context"
	"database/sql"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
)

// devIssuer starts an issuer with witnesses in this process. Its store is in dir, or in memory if that is empty.
func devIssuer(dir string) (issuer *issue.Issuer, stop func()) {
	name := ":memory:"
	if dir != "" {
		name = filepath.Join(dir, "proofs.db")
	}
	db := must(sql.Open("sqlite", name))
	issuer = must(issue.New(context.Background(), issuetest.Options(db)))
	return issuer, func() {
		issuer.Close(context.Background())
		db.Close()
	}
}

// anchored returns the owner's view of a proof with both its witnesses, and a verifier that asks for both.
func anchored(ctx context.Context, issuer *issue.Issuer, id string) (*proof.Proof, *proofkit.Verifier) {
	if err := issuer.Flush(ctx); err != nil {
		panic(err)
	}
	options := proofkit.Options{Trust: must(issuer.Trust(ctx)), Offline: true, MinWitnesses: 2}
	return must(issuer.Wait(ctx, id)), must(proofkit.NewVerifier(options))
}
