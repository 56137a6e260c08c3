package issuetest_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
)

func Example() {
	ctx := context.Background()
	db, _ := sql.Open("sqlite", ":memory:")
	opts := issuetest.Options(db)
	opts.BatchSize = 1 // so that no proof waits for others
	issuer, err := issue.New(ctx, opts)
	if err != nil {
		log.Fatal(err)
	}
	defer issuer.Close(ctx)

	sealed, _ := issuer.Seal(ctx, issue.Exchange{Request: "ping", Response: "pong"})
	anchored, err := issuer.Wait(ctx, sealed.ID())
	fmt.Println(sealed.Pending(), anchored.Pending(), err)
	// Output: true false <nil>
}
