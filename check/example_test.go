package check_test

import (
	"errors"
	"fmt"

	"github.com/proofkit/proofkit/check"
)

func Example() {
	// A verifier returns a report like this one for a proof whose batch is still open.
	report := &check.Report{
		Verdict: check.VerdictWaiting,
		Reason:  check.ReasonBatchPending,
		Claimed: check.Fields{{Name: "seller", Value: []byte(`"api.example.com"`)}},
	}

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
