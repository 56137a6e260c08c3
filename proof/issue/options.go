package issue

import (
	"cmp"
	"context"
	"crypto"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/proof/event"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
)

// NoGap as [Options.BatchGap] lets a batch close right after another. It is
// for witnesses that you run yourself.
const NoGap time.Duration = -1

// Options configure an [Issuer]. Only DB and the keys are required: KeyDir,
// or else Key and RekorKey.
type Options struct {
	// DB is a SQLite or PostgreSQL database, as from the driver modernc.org/sqlite
	// or github.com/jackc/pgx/v5/stdlib. Commits are durable whatever its DSN
	// says, and a SQLite file is made private.
	DB *sql.DB
	// Name is what [Store.Trust] calls the issuer: "self-issued" if empty.
	Name string

	// KeyDir is a directory for the private keys, as signing.key and rekor.key
	// in PEM. Missing keys are generated at its first use, and a retired one is
	// replaced. After that, a missing or damaged key is an error. Give each
	// replica a directory of its own.
	//
	// For a key that is kept elsewhere, or that replicas share, set Key or
	// RekorKey. If only one is set, KeyDir holds the other.
	KeyDir string
	// KeyPassword returns the password of an encrypted key file in KeyDir. It is
	// called each time that the file is read, unless the environment variable
	// PROOFKIT_KEY_PASSWORD is set. A key that replaces a retired one gets the same
	// password; any other that the issuer generates is not encrypted.
	KeyPassword func(path string) ([]byte, error)
	// Key is the Ed25519 key that signs proofs. Package kms opens one in a KMS.
	//
	// A signer that is not a key in memory gets 10 seconds, and each signature is
	// verified under the public key that it had at the start. If it fails and has
	// the method Latest(context.Context) (crypto.Signer, error), the issuer calls
	// that to see whether the key was rotated, and if so moves to the new one.
	Key crypto.Signer
	// RekorKey is the ECDSA P-256 key that signs log entries. It is guarded as Key is.
	RekorKey crypto.Signer
	// NextKey returns a key of the same type in place of a Key or RekorKey that
	// was retired, at the start or later. If it is nil, the signer's method Latest
	// is called. With neither, the work of a retired key fails with [ErrKeyRetired].
	NextKey func(ctx context.Context, retired crypto.Signer) (crypto.Signer, error)

	// TSAURLs are the timestamp authorities, in the order in which they are
	// tried: FreeTSA, DigiCert and Sectigo if empty.
	TSAURLs []string
	// TSAGap is the least time between two requests to one of them, by all the
	// store's issuers together. Sectigo gets at least the 15 seconds that it asks for.
	// If they all have a gap, BatchGap is raised to a third more than the shortest.
	TSAGap time.Duration
	// RekorURL is the log. If empty, it is the first in Trust that has a URL,
	// which by default is Sigstore's public log.
	RekorURL string
	// Trust is what the witnesses' answers must verify under. Its issuers play no part.
	Trust trust.Trust
	// HTTPClient calls the witnesses: [http.DefaultClient] if nil. It must not
	// be a client whose calls this issuer records.
	HTTPClient *http.Client
	// TestWitnesses says that the witnesses are for tests, as package issuetest's
	// are. A store is for test witnesses or for real ones, never both: see
	// [ErrTestStore] and [ErrRealStore].
	TestWitnesses bool
	// TrustFile, if not empty, is a path at which the issuer keeps [Store.Trust]
	// as a trust file. A new key is in the file before it signs.
	TrustFile string

	// BatchSize is the number of proofs at which a batch closes: 100 if zero.
	// The checkpoints of their runs come on top.
	BatchSize int
	// BatchAge is how long after its first proof a batch closes: 10 minutes if zero.
	BatchAge time.Duration
	// BatchGap is the least time between two batches: 10 seconds if zero, and
	// none if [NoGap]. During the gap, and while 16 batches have no witness, the
	// open batch grows instead of closing.
	BatchGap time.Duration
	// FirstPause is the backoff after a witness first fails: a second if zero. It
	// grows to 60 times that. A replica's lease on a batch lasts 10 times that.
	FirstPause time.Duration

	// StopTimeout is how long calls in flight may continue after their run was
	// ended on request: 20 seconds if zero.
	StopTimeout time.Duration
	// Transient marks a short-lived tool, such as one that only ends a run. It does
	// not count as an issuer of the store, so no run ends as stopped when it closes,
	// and none stays open because of it.
	Transient bool

	// Logger, if not nil, logs batches, keys and errors. It gets no secrets.
	Logger *slog.Logger
	// Observer, if not nil, hears of calls, commits and witnesses. Package metrics has one.
	Observer event.Observer

	poll time.Duration // if not zero, the poll interval, for tests that span hours
}

// complete fills in the defaults, and refuses options that cannot work.
func (o Options) complete() (Options, error) {
	switch {
	case o.BatchSize < 0 || o.BatchSize > maxBatch:
		return o, fmt.Errorf("the batch size is %d, want 1 to %d", o.BatchSize, maxBatch)
	case o.BatchAge < 0 || o.FirstPause < 0 || o.StopTimeout < 0 || o.BatchGap < 0 && o.BatchGap != NoGap:
		return o, errors.New("the batch age, the batch gap, the first pause and the stop timeout cannot be negative")
	case o.TSAGap < 0:
		return o, errors.New("the gap between requests to a timestamp authority cannot be negative")
	case o.KeyDir != "" && (o.Key != nil && o.RekorKey != nil || o.Key == nil && o.RekorKey == nil && o.NextKey != nil):
		return o, errors.New("KeyDir takes the place of Key, RekorKey and NextKey: leave those out")
	}
	o.Name = cmp.Or(o.Name, defaultName)
	o.BatchSize = cmp.Or(o.BatchSize, 100)
	o.BatchAge = cmp.Or(o.BatchAge, 10*time.Minute)
	o.BatchGap = max(cmp.Or(o.BatchGap, 10*time.Second), 0)
	o.FirstPause = cmp.Or(o.FirstPause, time.Second)
	o.StopTimeout = cmp.Or(o.StopTimeout, 20*time.Second)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if err := o.completeWitnesses(); err != nil {
		return o, err
	}
	// Batches must close more slowly than they can be stamped, or a backlog would never end.
	o.BatchGap = max(o.BatchGap, o.shortestTSAGap()/3*4)
	return o, nil
}

func (o *Options) shortestTSAGap() time.Duration {
	client := tsa.Client{MinGap: o.TSAGap}
	shortest := client.Gap(o.TSAURLs[0])
	for _, address := range o.TSAURLs {
		shortest = min(shortest, client.Gap(address))
	}
	return shortest
}

// completeWitnesses picks a public witness only if its answers would be trusted.
func (o *Options) completeWitnesses() error {
	trusted := o.Trust.Effective()
	if len(trusted.Authorities) == 0 || len(trusted.Logs) == 0 {
		return errors.New("an issuer needs a trusted timestamp authority and a trusted log")
	}
	if len(o.TSAURLs) == 0 {
		public := trust.Trust{}.Effective().Authorities
		if !slices.ContainsFunc(trusted.Authorities, func(a tsa.Authority) bool {
			return slices.ContainsFunc(public, func(p tsa.Authority) bool { return p.Name == a.Name })
		}) {
			return errors.New("none of the public timestamp authorities is trusted: give the URL of one that is")
		}
		o.TSAURLs = tsa.DefaultURLs()
	}
	for _, log := range trusted.Logs {
		o.RekorURL = cmp.Or(o.RekorURL, log.URL)
	}
	if o.RekorURL == "" {
		return errors.New("no trusted log has a URL: give the URL of one")
	}
	// The URLs stay out of the messages, since they may hold passwords.
	if !isHTTP(o.RekorURL) {
		return errors.New("the URL of the log is not an http or https URL")
	}
	for n, address := range o.TSAURLs {
		if !isHTTP(address) {
			return fmt.Errorf("the URL of timestamp authority %d is not an http or https URL", n+1)
		}
	}
	return nil
}

func isHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

func (o *Options) client(store *Store) *anchor.Client {
	trusted := o.Trust.Effective()
	return &anchor.Client{
		Timestamps: &tsa.Client{
			URLs: slices.Clone(o.TSAURLs), Authorities: trusted.Authorities, HTTPClient: o.HTTPClient,
			MinGap: o.TSAGap, Limiter: storeLimiter{store},
		},
		Log: &rekor.Client{URL: o.RekorURL, Logs: trusted.Logs, HTTPClient: o.HTTPClient},
	}
}

// pollInterval is how often the store is read for what time and other replicas have changed.
func (o *Options) pollInterval() time.Duration {
	shortest := min(time.Second, o.FirstPause, o.BatchAge/10, cmp.Or(o.BatchGap/10, time.Second))
	return cmp.Or(o.poll, max(shortest, 10*time.Millisecond))
}

// leaseTime is how long other replicas leave a job to the one that took it.
func (o *Options) leaseTime() time.Duration { return max(10*o.FirstPause, time.Second) }
