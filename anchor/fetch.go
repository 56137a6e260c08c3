package anchor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/proofkit/proofkit/internal/flight"
	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/rekor"
)

// A log's answer is shared by the proofs of a batch that come close together.
// It is not verified, so it is not kept for long.
const (
	maxAnswers = 1 << 10
	answerLife = time.Minute
	// maxKept is several times a real entry, and bounds the memory that answers take.
	maxKept = 16 << 10
)

// A fetcher asks the trusted logs for entries by uuid.
type fetcher struct {
	logs    []*logService
	answers *lru.Cache[string, answer]
	running flight.Group[EntryJSON]
}

type logService struct {
	client  rekor.Client
	breaker web.Breaker
}

type answer struct {
	entry EntryJSON
	err   error
	at    time.Time
}

func newFetcher(logs []rekor.Log, client *http.Client) *fetcher {
	f := new(fetcher)
	f.answers, _ = lru.New[string, answer](maxAnswers) // fails only for a size that is not positive
	seen := map[string]bool{"": true}
	for _, log := range logs {
		if !seen[log.URL] {
			seen[log.URL] = true
			f.logs = append(f.logs, &logService{client: rekor.Client{URL: log.URL, HTTPClient: client}})
		}
	}
	return f
}

// fetch returns an entry, rekor.ErrNotFound, or an error that matches errNoAnswer.
func (f *fetcher) fetch(ctx context.Context, uuid string) (EntryJSON, error) {
	entry, err := f.running.Do(ctx, uuid, func(ctx context.Context) (EntryJSON, error) {
		a, ok := f.answers.Get(uuid)
		if !ok || time.Since(a.at) > answerLife {
			a.entry, a.err = f.ask(ctx, uuid)
			// The breakers remember a log that is down.
			if a.at = time.Now(); len(a.entry) <= maxKept && (a.err == nil || errors.Is(a.err, rekor.ErrNotFound)) {
				f.answers.Add(uuid, a)
			}
		}
		return a.entry, a.err
	})
	if err != nil && !errors.Is(err, rekor.ErrNotFound) {
		err = fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	return entry, err
}

// ask tries each log. An entry is missing only if every one of them says so.
func (f *fetcher) ask(ctx context.Context, uuid string) (EntryJSON, error) {
	if len(f.logs) == 0 {
		return "", fmt.Errorf("%w, or from one that has no url in the trust", rekor.ErrUnknownLog)
	}
	outcome := rekor.ErrNotFound
	for _, log := range f.logs {
		var entry *rekor.Entry
		err := log.breaker.Do(ctx, func() (err error) {
			if entry, err = log.client.Fetch(ctx, uuid); errors.Is(err, rekor.ErrNotFound) {
				return nil
			}
			return err
		})
		if err != nil {
			outcome = err
		} else if entry != nil {
			return EntryJSON(entry.JSON), nil
		}
	}
	return "", outcome
}
