package mcpshim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/proofkit/proofkit/internal/heldrun"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/statedir"
	"github.com/proofkit/proofkit/proof/proofmcp"
	"github.com/proofkit/proofkit/run"
)

// witnessTimeout is how long the end of a session waits for the witnesses.
const witnessTimeout = 8 * time.Second

// locate settles Dir and Dev, and returns the run of the "proofkitd record" above
// this process if that is on the same directory. With no Dir, it takes that
// run's directory, or else the default. The run's directory decides Dev.
func (o *Options) locate() (*heldrun.Run, error) {
	above, err := heldrun.Find()
	if err != nil {
		return nil, err
	}
	if above != nil && (o.Dir == "" || isSameDir(o.Dir, above.Dir)) {
		o.Dir = above.Dir
		if o.Dev, err = statedir.IsDev(o.Dir); err != nil {
			return nil, fmt.Errorf("the state directory of the run above this process: %w", err)
		}
		return above, nil
	}
	if above != nil {
		o.Logger.Warn("these calls will not be in the run of the record above, which has another state directory",
			"state", o.Dir, "record_state", above.Dir)
	}
	if o.Dir == "" {
		o.Dir, err = statedir.Default(o.Dev)
	}
	return nil, err
}

func isSameDir(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// A recording is a recorder with its issuer and its run.
type recording struct {
	*proofmcp.Recorder
	issuer *statedir.Issuer
	log    *slog.Logger
	join   func(context.Context) context.Context
	own    *issue.Run // nil if the run is not this session's alone
}

func startRecording(ctx context.Context, opts Options, above *heldrun.Run) (*recording, error) {
	state := statedir.Options{Location: statedir.Location{Dir: opts.Dir}, Dev: opts.Dev, Shared: true, Keys: opts.Keys}
	state.Issuer.Logger = opts.Logger
	issuer, err := statedir.Start(ctx, state)
	if err != nil {
		return nil, err
	}
	rec := &recording{issuer: issuer, log: opts.Logger}
	rec.Recorder, err = proofmcp.New(proofmcp.Options{
		Issuer: issuer.Issuer, BodyDir: statedir.BodyDir(opts.Dir), Server: opts.ServerName, Logger: opts.Logger,
	})
	switch {
	case err != nil:
	case opts.Run != nil:
		rec.join = func(ctx context.Context) context.Context { return issue.WithRunName(ctx, *opts.Run) }
	case above != nil:
		rec.join = func(ctx context.Context) context.Context { return issue.WithRunID(ctx, above.ID) }
	default:
		// A held run, since unrelated servers share names such as npx.
		rec.own, err = issuer.BeginRun(ctx, run.NameOf(opts.ServerName))
		rec.join = rec.own.Context
	}
	if err != nil {
		return nil, errors.Join(err, rec.finish(ctx))
	}
	return rec, nil
}

// finish ends the session's own run, and closes the issuer.
func (r *recording) finish(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	var endErr error
	if r.own != nil {
		endErr = r.own.End(ctx)
	}
	failures := []error{endErr, r.issuer.Close(ctx)}
	waiting := false
	for i, err := range failures {
		if errors.Is(err, issue.ErrWaiting) { // not a failure, since nothing is lost
			waiting = true
			failures[i] = nil
		}
	}
	if waiting {
		r.log.WarnContext(ctx, "some proofs still lack a witness, which any later process on the state will obtain")
	}
	return errors.Join(failures...)
}
