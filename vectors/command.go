package vectors

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/zipfile"
	"github.com/proofkit/proofkit/vectors/internal/format"
)

// Command returns a [Verifier] that runs a program once for each case, for at
// most timeout. No shell reads argv, which is the program and its first arguments.
//
// The case follows as the arguments of "proofkit verify --json", or of
// "certverify verify --json". The exit code is the verdict, as in
// [check.Verdict.ExitCode]. Standard output is the report if it starts with "{".
func Command(argv []string, timeout time.Duration) (Verifier, error) {
	switch {
	case len(argv) == 0:
		return nil, errors.New("the command is empty")
	case timeout <= 0:
		return nil, errors.New("the timeout must be more than zero")
	}
	if _, err := exec.LookPath(argv[0]); err != nil {
		return nil, err
	}
	argv = slices.Clone(argv)
	return func(ctx context.Context, c Case) (Answer, error) {
		dir, err := os.MkdirTemp("", "proofkit-vector-")
		if err != nil {
			return Answer{}, err
		}
		defer os.RemoveAll(dir)
		args, err := c.arguments(dir)
		if err != nil {
			return Answer{}, err
		}
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the command did not end within %v", timeout))
		defer cancel()
		return execute(ctx, slices.Concat(argv, args))
	}, nil
}

// arguments writes the case's files into dir, under names that do not
// reveal the expected result, and returns the arguments of the command.
func (c Case) arguments(dir string) (args []string, err error) {
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.WriteFile(path, content, 0o600))
		return path
	}
	args = []string{"--json", "--trust", write("trust.json", c.Trust)}
	if c.Offline {
		args = append(args, "--offline")
	}
	if c.MinWitnesses > 0 {
		args = append(args, "--min-witnesses", strconv.Itoa(c.MinWitnesses))
	}
	if c.AllowWithheld {
		args = append(args, "--allow-withheld")
	}
	if c.MaxDelay > 0 {
		args = append(args, "--max-delay", fmt.Sprintf("%ds", c.MaxDelay/time.Second))
	}
	for _, signer := range c.Signers {
		args = append(args, "--signer", signer)
	}
	for _, expectation := range c.Expect {
		args = append(args, "--expect", expectation)
	}
	if c.Bodies != nil {
		bodies := filepath.Join(dir, "bodies")
		err = errors.Join(err, os.CopyFS(bodies, c.Bodies))
		args = append(args, "--bodies", bodies)
	}
	for _, file := range []struct {
		flag    string
		content []byte
	}{
		{"disclose", c.Disclosure}, {"request", c.Request}, {"response", c.Response},
		{"served-rows", c.ServedRows}, {"transcript", c.Transcript},
	} {
		if file.content != nil {
			args = append(args, "--"+file.flag, write(file.flag, file.content))
		}
	}
	input := c.ID
	switch {
	case input != "":
	case zipfile.HasSignature(c.Document):
		input = write("document.zip", c.Document)
	default:
		input = write("document.json", c.Document)
	}
	return append(args, input), err
}

func execute(ctx context.Context, argv []string) (Answer, error) {
	var stdout, stderr limitedBuffer
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	// The variable would add an issuer to the vector's trust.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "TRUST_LAYER_BASE=")
	})
	cmd.WaitDelay = time.Second // a child that it leaves behind may hold the pipes open
	err := cmd.Run()
	switch {
	case ctx.Err() != nil:
		return Answer{}, context.Cause(ctx)
	case cmd.ProcessState == nil:
		return Answer{}, err
	case stdout.overflowed:
		return Answer{}, errors.New("the command printed more than 1 MiB")
	}
	var answer Answer
	for _, verdict := range format.Verdicts() {
		if verdict.ExitCode() == cmd.ProcessState.ExitCode() {
			answer.Verdict = verdict
		}
	}
	if answer.Verdict == "" {
		return answer, fmt.Errorf("the command ended with no verdict (%v), and said %s", cmd.ProcessState,
			safetext.Quote(strings.TrimSpace(string(stderr.data))))
	}
	text, _ := jsonio.Text(stdout.data, jsonio.MaxBody) // output that is not text is no report
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		answer.Report = new(check.Report)
		if err := jsonio.Unmarshal(text, answer.Report); err != nil {
			return answer, fmt.Errorf("the command's report cannot be read: %w", err)
		}
	}
	return answer, nil
}

// limitedBuffer keeps the first mebibyte that is written to it.
type limitedBuffer struct {
	data       []byte
	overflowed bool
}

func (c *limitedBuffer) Write(p []byte) (int, error) {
	room := min(len(p), jsonio.MaxDocument-len(c.data))
	c.data = append(c.data, p[:room]...)
	c.overflowed = c.overflowed || room < len(p)
	return len(p), nil
}
