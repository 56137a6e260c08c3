package issue

import (
	"context"
	"crypto"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/tsa"
)

// A witness is one of the two, named as its column of issuer_batches.
type witness string

const (
	timestampWitness witness = "stamp"
	logWitness       witness = "entry"
)

func (w witness) String() string {
	if w == logWitness {
		return "log entry"
	}
	return "timestamp"
}

const (
	// catchUp is how many batches a witness is asked for at once after it has
	// answered. Until then it is asked for one, however many wait.
	catchUp = 4
	// maxBehind is how long before its batch closed a witness may be dated.
	// With maxAhead, it makes up the 5 minutes that verifiers allow.
	maxBehind = 4 * time.Minute
)

// rounds returns the step that obtains one kind of witness for the batches that are next.
func (i *Issuer) rounds(w witness) func(context.Context) error {
	width := 1
	return func(ctx context.Context) error {
		jobs, err := i.takeJobs(ctx, w, width)
		if err != nil || len(jobs) == 0 {
			return err
		}
		faults := i.round(ctx, jobs)
		if err = errors.Join(faults...); err == nil {
			width = catchUp
			return nil
		}
		width = 1
		var rest time.Duration
		for _, fault := range faults {
			rest = max(rest, web.RetryAfter(fault))
		}
		// To the back of the queue, so that a batch that is always refused holds up no other.
		err = errors.Join(err, i.holdJobs(ctx, jobs))
		sleep(ctx, min(rest, time.Hour))
		return err
	}
}

// round works on jobs side by side, until they are done or their turn is over.
func (i *Issuer) round(ctx context.Context, jobs []job) []error {
	turn, cancel := context.WithTimeout(ctx, i.turn)
	defer cancel()
	// Close has no time to sit out a long pause. A round that is more than a
	// few seconds old is most likely in one, so it makes way for a new try.
	started := time.Now()
	defer context.AfterFunc(i.closing, func() {
		if time.Since(started) > i.turn/60 {
			cancel()
		}
	})()

	faults := make([]error, len(jobs))
	var all sync.WaitGroup
	for n := range jobs {
		all.Go(func() {
			j := &jobs[n]
			answer, err := i.ask(turn, j)
			if err == nil {
				err = i.keep(ctx, j, answer)
			}
			if err != nil && !errors.Is(err, errJobGone) {
				faults[n] = fmt.Errorf("%s: %w", j.id(), err)
			}
		})
	}
	all.Wait()
	return faults
}

// ask returns the JSON of a verified witness. It tries until ctx ends.
func (i *Issuer) ask(ctx context.Context, j *job) ([]byte, error) {
	if j.witness == logWitness {
		return i.askLog(ctx, j)
	}
	answer, err := i.client.Timestamp(ctx, j.root)
	if err != nil {
		return nil, err
	}
	imprint := digest.Sum(j.root[:])
	stamp, err := tsa.Verify(answer.Token, crypto.SHA256, imprint[:], i.client.Timestamps.Authorities)
	if err != nil {
		return nil, err
	}
	if err := j.date(stamp.Time); err != nil {
		return nil, err
	}
	return jsonio.Marshal(answer)
}

func (i *Issuer) askLog(ctx context.Context, j *job) ([]byte, error) {
	for j.proposal == nil {
		k := i.logging.current.Load()
		err := i.propose(ctx, j, k)
		if errors.Is(err, ErrKeyRetired) {
			err = i.replace(ctx, &i.logging, k)
		}
		if err != nil {
			return nil, err
		}
	}
	answer, err := i.client.Submit(ctx, j.proposal)
	if err != nil {
		return nil, err
	}
	if err := j.date(time.Unix(*answer.IntegratedTime, 0)); err != nil {
		// The log would answer this proposal with the same time for good.
		return nil, errors.Join(err, i.db.Write(ctx, func(tx *sqlstore.Tx) error {
			_, err := tx.Exec(withdraw+`WHERE batch = $1 AND proposal = $2`, j.first, j.proposal)
			return err
		}))
	}
	return jsonio.Marshal(answer)
}

// withdraw starts the statement that has proposals signed anew.
const withdraw = `UPDATE issuer_jobs SET proposal = NULL, proposer = NULL `

// date notes the witness's time. It refuses one that is before the proofs,
// since that would make them fail for good.
func (j *job) date(witnessed time.Time) error {
	j.witnessedAt = witnessed
	if behind := time.UnixMilli(j.closedAt).Sub(witnessed); behind > maxBehind {
		return fmt.Errorf("the %v is dated %v before the batch closed: this machine's clock or the witness's is wrong", j.witness, behind.Round(time.Second))
	}
	return nil
}

// propose gives j its stored proposal, which is signed with k unless another replica was first.
func (i *Issuer) propose(ctx context.Context, j *job, k *key) error {
	signed, err := anchor.Propose(k.signer, j.root)
	if err != nil {
		return err
	}
	return i.db.Write(ctx, func(tx *sqlstore.Tx) error {
		if usable, err := maySign(tx, k.id); err != nil {
			return err
		} else if !usable {
			return ErrKeyRetired
		}
		if _, err := tx.Exec(`UPDATE issuer_jobs SET proposal = $3, proposer = $4 WHERE batch = $1 AND witness = $2 AND proposal IS NULL`,
			j.first, string(logWitness), signed, k.id); err != nil {
			return err
		}
		err := tx.Row(`SELECT proposal FROM issuer_jobs WHERE batch = $1 AND witness = $2`, j.first, string(logWitness)).Scan(&j.proposal)
		if errors.Is(err, sql.ErrNoRows) {
			return errJobGone
		}
		return err
	})
}
