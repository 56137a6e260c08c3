package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// readerTimeout is how long [Store.Purge] waits for readers that still need the WAL.
const readerTimeout = time.Minute

// WriteAndYield is [Store.Write] for one step of a long job. Afterwards it waits as
// long as the step took, since SQLite's lock has no queue, and a job that took
// it again at once would starve a server in another process.
func (s *Store) WriteAndYield(ctx context.Context, do func(*Tx) error) error {
	var locked time.Time
	err := s.Write(ctx, func(tx *Tx) error {
		locked = time.Now()
		return do(tx)
	})
	if err != nil || s.postgres {
		return err
	}
	return pause(ctx, time.Since(locked))
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Purge removes what is left of rows that were deleted or changed.
//
// On SQLite, no byte of them is in the file or its WAL when Purge returns nil. It
// reads the whole file, and takes the write lock only briefly. The exception is a
// database whose pages it cannot edit (see [readLayout]), which VACUUM locks and rewrites.
//
// On PostgreSQL it vacuums and analyzes the given tables. That frees the space of old
// rows that no transaction can still see, and neither overwrites it nor touches the WAL.
func (s *Store) Purge(ctx context.Context, tables ...string) error {
	if s.postgres {
		_, err := s.db.ExecContext(ctx, "VACUUM (ANALYZE) "+strings.Join(tables, ", "))
		return explainUnder(ctx, err)
	}
	if s.file == "" {
		return nil
	}
	err := s.zeroUnusedSpace(ctx)
	if errors.Is(err, errCannotEditPages) {
		err = s.outsideTransaction(ctx, "VACUUM")
	}
	if err != nil {
		return err
	}
	return s.emptyWAL(ctx)
}

// emptyWAL moves the WAL into the file, where it overwrites the old pages, and truncates it.
func (s *Store) emptyWAL(ctx context.Context) error {
	for deadline := time.Now().Add(readerTimeout); ; {
		// The first does the copying and takes no lock. The second keeps writers waiting for at most sqliteWait.
		if _, err := s.checkpoint(ctx, "PASSIVE"); err != nil {
			return err
		}
		if busy, err := s.checkpoint(ctx, "TRUNCATE"); !busy {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w: a long reader, such as a backup, keeps its write-ahead log from being emptied", ErrLocked)
		}
		if err := pause(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
}

func (s *Store) checkpoint(ctx context.Context, mode string) (busy bool, err error) {
	tx, err := s.newTx(ctx, time.Now().Add(s.beginTimeout))
	if err != nil {
		return false, err
	}
	defer tx.close()
	_, err = tx.Exec(sqliteWait)
	err = cmp.Or(err, tx.Row("PRAGMA wal_checkpoint("+mode+")").Scan(&busy, new(int), new(int)))
	if errors.Is(err, ErrLocked) {
		return true, nil
	}
	return busy, err
}
