package statedir

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/proofkit/proofkit/proof/issue"
)

// witnesses says where an issuer's witnesses are. A directory remembers any but
// the public ones. Otherwise a tool that shares it and names none would send the
// batches of a private store to a public log, which keeps them forever.
type witnesses struct {
	TSAURLs  []string `json:"tsa_urls,omitempty"`
	TSAGap   int64    `json:"tsa_gap_ms,omitzero"`
	RekorURL string   `json:"rekor_url,omitempty"`
	Test     bool     `json:"test,omitzero"`
}

func namesWitnesses(opts *issue.Options) bool {
	return len(opts.TSAURLs) > 0 || opts.RekorURL != "" || opts.Trust.Authorities != nil || opts.Trust.Logs != nil
}

// loadWitnesses gives opts the witnesses of the last start, and the trust that the store has for them.
func (d dir) loadWitnesses(ctx context.Context, store *issue.Store, opts *issue.Options) error {
	var last witnesses
	found, err := d.readJSON(witnessesFile, &last)
	if !found {
		return err
	}
	opts.TSAURLs = last.TSAURLs
	opts.TSAGap = max(opts.TSAGap, time.Duration(last.TSAGap)*time.Millisecond)
	opts.RekorURL = last.RekorURL
	opts.TestWitnesses = last.Test
	opts.Trust, err = store.Trust(ctx)
	return err
}

func (d dir) saveWitnesses(ctx context.Context, opts *issue.Options) error {
	if namesWitnesses(opts) {
		return d.writeJSON(ctx, witnessesFile,
			witnesses{opts.TSAURLs, opts.TSAGap.Milliseconds(), opts.RekorURL, opts.TestWitnesses})
	}
	if err := os.Remove(d.path(witnessesFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
