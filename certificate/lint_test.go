package certificate_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/internal/certtest"
)

const soundBody = `{"run_id": "r", "harness": "h", "model": "m", "window": "2023-01-01/2023-03-31",
 "arms": ["true_date", "shifted"], "valid": true,
 "arm_deltas": [{"arm": "shifted", "baseline": "true_date", "metric": "m", "n": 62, "delta": 1, "low": 0.5, "high": 2}],
 "positive_control": {"name": "leak", "detected": true, "score": 0.9},
 "date_probe": {"trials": 10, "recovered": 10}, "audit_findings": [{"rule": "r", "quote": "q", "step": 0}],
 "files": {"served_rows": {"sha256": "` + someHash + `", "bytes": 1},
           "transcript": {"sha256": "` + someHash + `", "bytes": 1}}}`

const someHash = "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881"

// edited returns soundBody with each old text replaced by the new one after it.
func edited(t *testing.T, edits ...string) string {
	t.Helper()
	body := soundBody
	for n := 0; n < len(edits); n += 2 {
		body = replace(t, body, edits[n], edits[n+1])
	}
	return body
}

func lint(t *testing.T, body string) (faults, warnings []string) {
	t.Helper()
	warn := func(warning string) { warnings = append(warnings, warning) }
	opts := certificate.SignOptions{Key: certtest.Key(1), Warn: warn}
	data, err := certificate.SignJSON(t.Context(), []byte(body), opts)
	refused, ok := errors.AsType[*certificate.BodyError](err)
	if ok != (data == nil) {
		t.Fatalf("signing gave %d bytes and %v", len(data), err)
	}
	if ok {
		for _, fault := range refused.Faults {
			faults = append(faults, fault.Error())
		}
	}
	return faults, warnings
}

func TestImpossibleNumbersAreRefusedButStillVerify(t *testing.T) {
	for want, edit := range map[string][]string{
		`body.arm_deltas.0.n: is -1, and cannot be negative`:                 {`"n": 62`, `"n": -1`},
		`body.arm_deltas.0.low: is 3, which is above high, 2`:                {`"low": 0.5`, `"low": 3`},
		`body.arm_deltas.0.arm: "masked" is not one of the arms`:             {`"arm": "shifted"`, `"arm": "masked"`},
		`body.arm_deltas.0.baseline: "" is not one of the arms`:              {`: "true_date"`, `: ""`},
		`body.date_probe.recovered: is 50, which is more than the 10 trials`: {`"recovered": 10`, `"recovered": 50`},
		`body.date_probe.recovered: is -2, and cannot be negative`:           {`"recovered": 10`, `"recovered": -2`},
		`body.date_probe.trials: is -1, and cannot be negative`:              {`"trials": 10`, `"trials": -1`},
		`body.audit_findings.0.step: is -1, and cannot be negative`:          {`"step": 0`, `"step": -1`},
	} {
		body := edited(t, edit...)
		faults, _ := lint(t, body)
		certtest.Equal(t, faults, []string{want})
		if c, report := verify(t, signRaw(t, body, ""), certificate.Options{}); c == nil {
			t.Errorf("%s: one that was signed before no longer verifies: %v", want, report.Err())
		}
	}
}

func TestEachFaultIsNamedOnce(t *testing.T) {
	faults, warnings := lint(t, edited(t,
		`"harness": "h", `, ``,
		`"model": "m"`, `"model": null`,
		`"2023-01-01/2023-03-31"`, `2023`,
		`"shifted"]`, `"shifted", 7, "a,b", "shifted"]`,
		`"n": 62`, `"n": -62`,
		`"high": 2}`, `"high": "2"}, []`,
		`{"name": "leak", "detected": true, "score": 0.9}`, `true`,
		`"trials": 10`, `"trials": 1.5`,
		`"bytes": 1}`, `"bytes": "1"}`))
	certtest.Equal(t, faults, []string{
		`body.model: is null`,
		`body.window: is a number, want a string`,
		`body.arms.2: is a number, want a string`,
		`body.arm_deltas.0.high: is not a number that fits a 64-bit float`,
		`body.arm_deltas.1: is an array, want an object`,
		`body.positive_control: is a boolean, want an object`,
		`body.date_probe.trials: is not a whole number of 64 bits, in plain digits`,
		`body.harness: is missing`,
		`body.arms: "a,b" holds a comma`,
		`body.arms: "shifted" appears twice`,
		`body.arm_deltas.0.n: is -62, and cannot be negative`,
		`body: files.served_rows.bytes: is not a whole number of 64 bits, in plain digits`,
	})
	certtest.Equal(t, warnings, nil)
}

func TestSignNamesTheFaultsOfAStruct(t *testing.T) {
	body, err := certificate.ParseBody([]byte(soundBody))
	certtest.NoError(t, err)
	body.Window = "\xff"
	body.PositiveControl.Score = math.Inf(1)
	body.DateProbe.Recovered = 11
	_, err = certificate.Sign(t.Context(), *body, certificate.SignOptions{Key: certtest.Key(1)})
	if refused, ok := errors.AsType[*certificate.BodyError](err); !ok || len(refused.Faults) != 3 {
		t.Errorf("got %v, want three faults", err)
	}
}

func TestTheListOfFaultsIsBounded(t *testing.T) {
	body := edited(t, `"arm_deltas": [`, `"arm_deltas": [`+strings.Repeat("{},", 1000))
	_, err := certificate.SignJSON(t.Context(), []byte(body), certificate.SignOptions{Key: certtest.Key(1)})
	if refused, ok := errors.AsType[*certificate.BodyError](err); !ok || len(refused.Faults) != 100 || !refused.More {
		t.Errorf("got %.200v", err)
	}
}

func TestNearMissesAreSignedWithAWarning(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"date_probe"`, `"dateprobe"`, `"dateprobe" will be signed as an unknown member; did you mean "date_probe"?`},
		{`"date_probe"`, `"DateProbe"`, `did you mean "date_probe"?`},
		{`"date_probe"`, `"date_porbe"`, `did you mean "date_probe"?`},
		{`"audit_findings"`, `"audit-finding"`, `did you mean "audit_findings"?`},
		{`"valid"`, `"invalid_reason": [], "valid"`, `did you mean "invalid_reasons"?`},
		{`03-31"`, `03-31 "`, `body.window: "2023-01-01/2023-03-31 " starts or ends with a space`},
		{`03-31"`, `03\u200b-31"`, `has an invisible character`},
		{`2023-03-31`, `2022-03-31`, `ends before it starts`},
		{`2023-01-01/2023-03-31`, ``, `body.window: is empty`},
		{`"shifted"]`, `"shifted", " masked"]`, `body.arms: " masked" starts or ends with a space`},
		{`"shifted"]`, `"shifted", "Shifted"]`, `differ only in case`},
		{`"delta": 1`, `"delta": -1`, `outside its interval`},
		{`"arm": "shifted"`, `"arm": "true_date"`, `is the arm itself`},
		{`"valid"`, `"invalid_reasons": ["x"], "valid"`, `body.valid: is true`},
		{`"valid"`, `"date_probes": 1, "seed": 2, "date": 3, "valid"`, ``},
		{`"low": 0.5, "high": 2`, `"low": 1, "high": 1`, ``},
	} {
		faults, warnings := lint(t, edited(t, c.old, c.new))
		warned := strings.Join(warnings, "")
		if faults != nil || len(warnings) != min(len(c.want), 1) || !strings.Contains(warned, c.want) {
			t.Errorf("%s: the faults are %q and the warnings %q, want %q", c.new, faults, warnings, c.want)
		}
	}
}
