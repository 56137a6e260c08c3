package check_test

import (
	"errors"
	"fmt"

	"github.com/proofkit/proofkit/check"
)

func Example() {
	// A verifier returns a report like this one for a proof whose batch is still open.
	report := &check.Report{
		Checks: []check.Result{
			check.NameSignature.Pass("signed by issuer.example"),
			check.NameTimestamp.Because(check.ReasonBatchPending, "it comes when the batch is anchored"),
		},
		Proven: check.Fields{{Name: "seller", Value: []byte(`"api.example.com"`)}},
	}
	report.Decide(1)

	switch err := report.Err(); {
	case err == nil:
		fmt.Println("rely on", report.Proven)
	case errors.Is(err, check.ErrWaiting):
		fmt.Println("ask again later:", report.Reason)
	default:
		fmt.Println(err)
	}
	_, proven := report.Proven.Text("seller")
	claimed, _ := report.Claimed.Text("seller")
	fmt.Println(proven, claimed)
	// Output:
	// ask again later: batch_pending
	// false api.example.com
}
