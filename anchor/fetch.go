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

// A log's answer is cached, so that the proofs of a batch share one request.
// It is not verified, so it expires soon.
const (
	maxAnswers = 1 << 10
	answerTTL  = time.Minute
	// maxCachedSize is several times a real entry, and bounds the memory that answers take.
	maxCachedSize = 16 << 10
)

// A fetcher asks the trusted logs for entries by uuid.
type fetcher struct {
	logs    []*logService
	answers *lru.Cache[string, answer]
	running flight.Group[[]byte]
}

type logService struct {
	client  rekor.Client
	breaker web.Breaker
}

type answer struct {
	entry []byte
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

const notFetched = "the log entry could not be fetched"

var errNoLogURL = fmt.Errorf("%w, or from one that has no url in the trust", rekor.ErrUnknownLog)

// fetch returns one log's entry with the given uuid. Only its body is known to be right.
func (f *fetcher) fetch(ctx context.Context, log *logService, uuid string) ([]byte, error) {
	key := uuid + " " + log.client.URL
	entry, err := f.running.Do(ctx, key, func(ctx context.Context) ([]byte, error) {
		if a, ok := f.answers.Get(key); ok && time.Since(a.at) <= answerTTL {
			return a.entry, a.err
		}
		var a answer
		a.err = log.breaker.Do(ctx, func() error {
			entry, err := log.client.Fetch(ctx, uuid)
			if err == nil {
				a.entry = entry.JSON
			}
			return err
		})
		if errors.Is(a.err, rekor.ErrNotFound) { // a 404 is an answer too, and is cached without its body
			a.err = rekor.ErrNotFound
		} else if a.err != nil {
			return nil, a.err
		}
		a.at = time.Now()
		if len(a.entry) <= maxCachedSize {
			f.answers.Add(key, a)
		}
		return a.entry, a.err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", notFetched, err)
	}
	return entry, nil
}
