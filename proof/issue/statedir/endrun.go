package statedir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/proofkit/proofkit/proof/issue"
)

// secondWitnessWait is how long [EndRun] keeps its own issuer for a witness that the run can do without.
const secondWitnessWait = 5 * time.Second

// EndRun ends the open run of a name, and returns once its last checkpoint has a
// witness. An issuer that is running does the work with its own witnesses. If
// there is none, EndRun starts one with opts for as long as it takes, as with
// [Options.Shared]. The directory must have been used, and decides Dev.
func EndRun(ctx context.Context, opts Options, name string) error {
	store, err := OpenStore(ctx, opts.Location)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := store.EndRun(ctx, name); !errors.Is(err, issue.ErrNoIssuer) {
		return err
	}

	id, err := dir(opts.Dir).identity()
	if err != nil {
		return err
	}
	if id == nil {
		return fmt.Errorf("%w, so ending a run takes the keys of a state directory that has been used with it",
			issue.ErrNoIssuer)
	}
	opts.Dev = id.Dev
	opts.Shared = true
	opts.Issuer.Transient = true
	opts.Issuer.BatchGap = issue.NoGap
	issuer, err := Start(ctx, opts)
	if err != nil {
		return err
	}
	err = issuer.EndRun(ctx, name)

	ctx, cancel := context.WithTimeout(ctx, secondWitnessWait)
	defer cancel()
	if closeErr := issuer.Close(ctx); !errors.Is(closeErr, issue.ErrWaiting) {
		return cmp.Or(err, closeErr)
	}
	return err
}
