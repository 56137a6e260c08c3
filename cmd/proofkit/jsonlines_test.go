package main

import (
	"bytes"
	"testing"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/cli"
)

func TestJSONLinesAreThoseOfWriteJSON(t *testing.T) {
	const trap = `é,"proven":`
	passed := []check.Result{{Name: check.NameSignature, Status: check.StatusPass, Detail: trap}}
	failed := []check.Result{{Name: check.NameSignature, Status: check.StatusFail, Detail: trap}}
	fields := check.Fields{{Name: "a", Value: []byte(`{"a":1,"proven":2}`)}}
	var lines jsonLines
	for i, r := range []check.Report{
		{Kind: check.KindProof, Checks: []check.Result{}},
		{Kind: check.KindProof, Checks: passed, Proven: fields},
		{Kind: check.KindProof, Checks: passed, Source: trap, Notes: []string{"proven", trap}, Claimed: fields},
		{Kind: check.KindProof, Checks: failed},
		{Kind: check.KindProof},
		{Kind: check.KindRuns, Checks: passed, Runs: []check.Run{{}}},
		{Kind: check.KindProof, Checks: passed},
	} {
		var got, want bytes.Buffer
		if err := cli.WriteJSON(&want, &r); err != nil {
			t.Fatal(err)
		}
		if err := lines.write(&got, &r); err != nil || got.String() != want.String() {
			t.Errorf("report %d: %v\n got %s\nwant %s", i, err, &got, &want)
		}
	}
}
