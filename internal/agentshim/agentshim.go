// Package agentshim is "proofkitd record" without its flags: it runs an agent in
// place of this process, records its calls as one run, and writes the run file.
package agentshim

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/proofkit/proofkit/internal/child"
	"github.com/proofkit/proofkit/internal/heldrun"
	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/statedir"
	"github.com/proofkit/proofkit/run"
)

const (
	defaultWitnessTimeout = time.Minute
	// secondWitnessTimeout is how long a run that has one witness waits for the other.
	secondWitnessTimeout = 8 * time.Second
)

// Options configure [Run].
type Options struct {
	// Command is the agent's program and arguments.
	Command []string
	// Upstreams are VAR=URL. If there are none, they are those of OpenAI and Anthropic.
	Upstreams []string
	// Name is the run's name. If empty, it is the name of the program.
	Name string
	// Output is the path of the run file.
	Output string
	// State is the issuer's. Its directory is the user's default one if empty.
	State statedir.Options
	// WitnessTimeout is how long the end of the run waits for a witness: a minute if zero.
	WitnessTimeout time.Duration
}

// A Result is what became of a recording.
type Result struct {
	// Code is the agent's exit code, or a shell's for a program that could not start.
	Code int
	// Dir is the absolute path of the state directory.
	Dir string
	// Run is zero if no call came, and the rest is then zero too.
	Run issue.RunInfo
	// Written is whether the run file was written, and Witnessed whether the run's end has a witness.
	Written, Witnessed bool
	// KeysFile has the issuer's public keys. TrustFile is empty if the witnesses are the built-in ones.
	KeysFile, TrustFile string
	// Overlapping is the other runs of the state directory that may have had calls meanwhile.
	Overlapping []issue.RunInfo
}

// Run records one run of an agent, which gets this process's standard streams and signals.
// The context bounds only the start.
func Run(ctx context.Context, opts Options) (result Result, err error) {
	// A wrong call leaves no state directory behind.
	if _, err := exec.LookPath(opts.Command[0]); err != nil {
		return Result{Code: child.StartFailureCode(err)}, err
	}
	upstreams, err := opts.complete()
	if err != nil {
		return Result{}, err
	}
	issuer, err := statedir.Start(ctx, opts.State)
	if err != nil {
		return Result{}, err
	}
	s := &session{opts: opts, issuer: issuer, log: opts.State.Issuer.Logger, began: time.Now().Truncate(time.Second)}
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.begin(ctx, upstreams); err != nil {
		return Result{}, err
	}

	cmd := exec.Command(opts.Command[0], opts.Command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = slices.Concat(keyfile.EnvironWithoutPassword(), s.environ)
	agent, err := child.Start(cmd)
	if err != nil {
		return Result{Code: child.StartFailureCode(err)}, err
	}
	defer agent.Release()
	result = Result{Code: agent.Wait(), Dir: opts.State.Dir}
	err = s.finish(context.WithoutCancel(ctx), &result)
	return result, err
}

// complete fills in the defaults, and refuses what would fail only after the agent has run.
func (o *Options) complete() (upstreams []upstream, err error) {
	o.Name = cmp.Or(o.Name, run.NameOf(filepath.Base(o.Command[0])))
	o.WitnessTimeout = cmp.Or(o.WitnessTimeout, defaultWitnessTimeout)
	o.State.Shared = true
	o.State.Issuer.Logger = cmp.Or(o.State.Issuer.Logger, slog.New(slog.DiscardHandler))
	if o.State.Dir == "" {
		if o.State.Dir, err = statedir.Default(o.State.Dev); err != nil {
			return nil, err
		}
	}
	if o.State.Dir, err = filepath.Abs(o.State.Dir); err != nil {
		return nil, err
	}
	if err := cmp.Or(run.CheckName(o.Name), issue.CheckRunFilePath(o.Output)); err != nil {
		return nil, err
	}
	return parseUpstreams(o.Upstreams)
}

// A session is an issuer with the run that it holds, and the proxies that lead into that run.
type session struct {
	opts   Options
	issuer *statedir.Issuer
	log    *slog.Logger
	// began is cut to the second, as the times of steps are. endedBefore tells a
	// run that ended earlier in that second from one that overlaps.
	began       time.Time
	endedBefore map[string]bool

	held *issue.Run
	// environ is the variables that lead the agent to the proxies and to the run.
	environ  []string
	cleanups []func()
}

func (s *session) begin(ctx context.Context, upstreams []upstream) (err error) {
	s.endedBefore = map[string]bool{}
	for info, err := range s.issuer.Runs(ctx, issue.RunFilter{Period: issue.Period{Since: s.began}}) {
		if err != nil {
			return err
		}
		s.endedBefore[info.ID] = info.Ended != ""
	}
	if s.held, err = s.issuer.BeginRun(ctx, s.opts.Name); err != nil {
		return err
	}
	announced := heldrun.Run{Dir: s.opts.State.Dir, ID: s.held.ID()}
	s.environ = append(announced.Environ(), bypassProxies()...)
	if withdraw, err := announced.Announce(ctx); err != nil {
		s.log.WarnContext(ctx, "an MCP server whose environment is stripped will not join this run", "error", err)
	} else {
		s.cleanups = append(s.cleanups, withdraw)
	}
	return s.startProxies(upstreams)
}

// finish ends the run, waits for its witnesses, and writes its file.
func (s *session) finish(ctx context.Context, result *Result) error {
	// The agent is gone, so from now on a signal means that the user will not wait for the witnesses.
	waiting, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	waiting, cancel := context.WithTimeout(waiting, s.opts.WitnessTimeout)
	defer cancel()
	ended := time.Now()
	endErr := s.held.End(waiting)
	result.Witnessed = endErr == nil
	waiting, cancel = context.WithTimeout(waiting, secondWitnessTimeout)
	defer cancel()
	closeErr := s.issuer.Issuer.Close(waiting) // which leaves the store open

	if err := s.describe(ctx, ended, result); err != nil || result.Run.ID == "" {
		return err
	}
	writeErr := s.held.WriteFile(ctx, s.opts.Output)
	result.Written = writeErr == nil || errors.Is(writeErr, issue.ErrWaiting)
	return errors.Join(unlessWaiting(endErr), unlessWaiting(closeErr), unlessWaiting(writeErr))
}

// unlessWaiting drops an error that says only that a witness is missing, which a [Result] says too.
func unlessWaiting(err error) error {
	if errors.Is(err, issue.ErrWaiting) {
		return nil
	}
	return err
}

// describe fills in what the store says of the run, its neighbours and its keys.
func (s *session) describe(ctx context.Context, ended time.Time, result *Result) (err error) {
	var others []issue.RunInfo
	for info, err := range s.issuer.Runs(ctx, issue.RunFilter{}) {
		switch {
		case err != nil:
			return err
		case info.Steps == 0 || s.endedBefore[info.ID]:
		case info.ID == s.held.ID():
			result.Run = info
		case !info.FirstStepAt.After(ended) && (info.Ended == "" || !info.LastStepAt.Before(s.began)):
			others = append(others, info)
		}
	}
	if result.Run.ID == "" {
		return nil
	}
	result.Overlapping = others
	trusted, err := s.issuer.Trust(ctx)
	if err != nil {
		return err
	}
	if trusted.Authorities != nil || trusted.Logs != nil {
		result.TrustFile = statedir.TrustFile(s.opts.State.Dir)
	}
	result.KeysFile, err = s.issuer.SavePublicKeys(ctx)
	return err
}

func (s *session) close() error {
	for _, cleanup := range s.cleanups {
		cleanup()
	}
	ctx, cancel := context.WithTimeout(context.Background(), secondWitnessTimeout)
	defer cancel()
	return unlessWaiting(s.issuer.Close(ctx))
}
