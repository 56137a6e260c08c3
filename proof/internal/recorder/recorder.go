// Package recorder takes a call from its intent to its proof, whatever protocol
// carries it. Every face that records, such as the HTTP transport and the proxy,
// goes through these steps:
//
//	call, err := r.Admit(ctx, description) // takes a place among the calls in flight
//	defer call.Close()                     // seals the intent even after a panic
//	request := call.RequestBody(format)    // write the body, and Finish it now or later
//	err = call.Begin()                     // stores the intent; only now may a byte be sent
//	response := call.ResponseBody(format)  // write the body, and Finish it
//	result := call.Seal(outcome)           // keeps the bodies, then stores the proof
//
// A shortage of memory, disk or file descriptors refuses new calls. It never
// breaks a call that has begun.
package recorder

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/proofkit/proofkit/proof/event"
	"github.com/proofkit/proofkit/proof/issue"
)

const (
	// maxCalls limits the calls in flight where file descriptors do not.
	maxCalls = 10_000
	// descriptorsPerCall is a connection to the upstream and two spool files.
	descriptorsPerCall = 3
	// reservedDescriptors are for the store, the witnesses and the logs.
	reservedDescriptors = 32
	// roomPerCall is the free space that each call in flight needs before another is admitted.
	roomPerCall = 64 << 10
)

// Options configure a [Recorder].
type Options struct {
	// Issuer seals the proofs. Only an [*issue.Issuer] stores intents: see [Sealer].
	Issuer Sealer
	// Keep, if not nil, keeps the bodies. See [Directory.Keep].
	Keep KeepFunc
	// TempDir holds the bodies that do not fit in memory. Empty means [os.TempDir].
	TempDir string
	// MaxCalls limits the calls in flight. Zero derives it from the limit on file descriptors.
	MaxCalls int
	// Logger gets a line for each call. Nil logs nothing.
	Logger *slog.Logger
}

// A Recorder records calls. It is safe for concurrent use.
type Recorder struct {
	issuer    *issue.Issuer // nil if the sealer is the user's own
	begin     func(context.Context, issue.Call) (intent, error)
	directory *Directory // keeps bodies before their proof is sealed
	keep      KeepFunc   // keeps bodies afterwards; at most one of the two is set
	memory    *memory
	tempDir   string
	logger    *slog.Logger
	observer  event.Observer // the issuer's, which may be nil
	maxCalls  int
	inFlight  atomic.Int64
}

// New returns a recorder. It holds nothing that needs closing.
func New(opts Options) *Recorder {
	r := &Recorder{
		issuer:   issuerOf(opts.Issuer),
		keep:     opts.Keep,
		memory:   newMemory(),
		tempDir:  cmp.Or(opts.TempDir, os.TempDir()),
		logger:   cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		maxCalls: opts.MaxCalls,
	}
	if r.maxCalls <= 0 {
		r.maxCalls = callsFor(descriptorLimit())
	}
	if r.issuer == nil {
		r.begin = beginUnstored(opts.Issuer)
		return r
	}
	r.begin = beginStored(r.issuer)
	r.observer = r.issuer.Observer()
	r.directory = directoryOf(opts.Keep)
	if r.directory != nil {
		r.keep = nil
	}
	return r
}

// MaxConnections is how many connections a server in front of a recorder should
// hold open at once: half of the file descriptors. The calls get the other half.
func MaxConnections() int { return descriptorLimit() / 2 }

func callsFor(descriptors int) int {
	return min(max((descriptors/2-reservedDescriptors)/descriptorsPerCall, 1), maxCalls)
}

// Issuer returns the issuer that stores the intents, or nil for a Sealer of the user's own.
func (r *Recorder) Issuer() *issue.Issuer { return r.issuer }

// MaxCalls returns the limit on calls in flight.
func (r *Recorder) MaxCalls() int { return r.maxCalls }

// Buffers returns the pool of buffers through which bodies are copied.
func (r *Recorder) Buffers() *BufferPool { return &r.memory.buffers }

// takePlace counts one more call in flight, unless that would endanger the others.
func (r *Recorder) takePlace() *Refusal {
	calls := r.inFlight.Add(1)
	refusal := r.checkRoom(calls)
	if refusal != nil {
		r.inFlight.Add(-1)
	}
	return refusal
}

func (r *Recorder) checkRoom(calls int64) *Refusal {
	if calls > int64(r.maxCalls) {
		return &Refusal{Reason: event.Overloaded, Err: errors.New("the limit on calls in flight is reached")}
	}
	needed := calls * roomPerCall
	if r.directory != nil {
		if err := checkFreeSpace(r.directory.path, needed); err != nil {
			return &Refusal{Reason: event.BodiesUnavailable, Err: err}
		}
	}
	if r.memory.available() < roomPerCall {
		if err := checkFreeSpace(r.tempDir, needed); err != nil {
			return &Refusal{Reason: event.Overloaded, Err: err}
		}
	}
	return nil
}

// Health returns the [*Refusal] that calls get while the store, the signer or the
// directory of bodies fails, or else nil. It returns when ctx ends, at the latest.
func (r *Recorder) Health(ctx context.Context) error {
	if r.issuer != nil {
		if err := r.issuer.Health(ctx); err != nil {
			return &Refusal{Reason: event.StoreUnavailable, Err: err}
		}
	}
	if r.directory != nil {
		if err := r.directory.check(ctx); err != nil {
			return &Refusal{Reason: event.BodiesUnavailable, Err: err}
		}
	}
	return nil
}
