package vectors_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/vectors"
)

// TestMain lets the test binary act as another verifier, called as: BINARY act EXIT OUTPUT ARGS...
func TestMain(m *testing.M) {
	if len(os.Args) < 4 || os.Args[1] != "act" {
		os.Exit(m.Run())
	}
	switch output := os.Args[3]; output {
	case "hang":
		time.Sleep(time.Hour)
	case "flood":
		fmt.Print(strings.Repeat(" ", 2<<20))
	case "echo":
		args := os.Args[4:]
		for i, arg := range args {
			if filepath.IsAbs(arg) {
				args[i] = "<" + string(prooftest.Must(os.ReadFile(arg))) + ">"
			}
		}
		fmt.Printf(`{"detail": %q}`, strings.Join(args, " ")+os.Getenv("TRUST_LAYER_BASE"))
	default:
		fmt.Print(output)
		fmt.Fprint(os.Stderr, "an error message")
	}
	os.Exit(prooftest.Must(strconv.Atoi(os.Args[2])))
}

func act(t *testing.T, exit int, output string, timeout time.Duration, c vectors.Case) (vectors.Answer, error) {
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	verify := prooftest.Must(vectors.Command([]string{
		prooftest.Must(os.Executable()), "act", strconv.Itoa(exit),
		output,
	}, timeout))
	return verify(t.Context(), c)
}

func TestCommandArguments(t *testing.T) {
	t.Setenv("TRUST_LAYER_BASE", "http://127.0.0.1:1")
	for want, c := range map[string]vectors.Case{
		"--json --trust <t> prf_1": {Trust: []byte("t"), ID: "prf_1"},
		"--json --trust <t> --offline --min-witnesses 2 --signer a --signer b " +
			"--disclose <d> --request <q> --response <> <p>": {
			Trust: []byte("t"), Document: []byte("p"), Offline: true, MinWitnesses: 2, Signers: []string{"a", "b"},
			Disclosure: []byte("d"), Request: []byte("q"), Response: []byte{},
		},
		"--json --trust <t> --served-rows <r> --transcript <s> <c>": {
			Trust: []byte("t"), Document: []byte("c"),
			ServedRows: []byte("r"), Transcript: []byte("s"),
		},
	} {
		if answer, err := act(t, 0, "echo", time.Minute, c); err != nil || answer.Report.Detail != want {
			t.Errorf("got %+v, %v; want %s", answer.Report, err, want)
		}
	}
}

func TestCommandAnswers(t *testing.T) {
	for exit, want := range []check.Verdict{"verified", "failed", "malformed", "waiting", "incomplete"} {
		answer, err := act(t, exit, "text for people", time.Minute, vectors.Case{})
		if err != nil || answer != (vectors.Answer{Verdict: want}) {
			t.Errorf("exit %d: %+v, %v; want %s and no report", exit, answer, err, want)
		}
	}
	answer, err := act(t, 1, "\ufeff\r\n{\"reason\": \"bad_token\", \"witnessed_at\": null, \"own\": 1}\r\n",
		time.Minute, vectors.Case{})
	if err != nil || answer.Report == nil || answer.Report.Reason != check.ReasonBadToken {
		t.Errorf("got %+v, %v; want the report", answer, err)
	}
}

func TestCommandWithoutAnswer(t *testing.T) {
	for _, test := range []struct {
		exit    int
		output  string
		timeout time.Duration
		want    string
	}{
		{70, "", time.Minute, `no verdict (exit status 70), and said "an error message"`},
		{0, `{"verdict": `, time.Minute, "report cannot be read"},
		{0, "flood", time.Minute, "more than 1 MiB"},
		{0, "hang", 50 * time.Millisecond, "did not end within 50ms"},
	} {
		_, err := act(t, test.exit, test.output, test.timeout, vectors.Case{})
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%v, want an error with %q", err, test.want)
		}
	}
}
