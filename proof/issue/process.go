package issue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/proofkit/proofkit/internal/privatefile"
)

const (
	// processLease is how long a process on PostgreSQL counts as alive after it last said so.
	processLease = 10 * time.Second
	// renewAfter is how much of a lease is used before it is renewed.
	renewAfter = 2 * time.Second
	// lockInfix comes between the name of a SQLite file and a process's id in that of its lock file.
	lockInfix = "-process-"
)

// A process is one issuer as the others on its store see it. It owns intents and
// holds runs, which the others finish once it is dead.
//
// On a SQLite file it is alive while it holds the lock on a file of its own, so
// also while it is suspended. On any other database it is alive until its lease
// lapses by the database's clock.
type process struct {
	id         string
	transient  bool
	lockPrefix string // the path of any process's lock file without its id; empty if leases are used

	mu     sync.Mutex
	unlock func() error // nil unless the lock is held
	left   bool
	// graceUntil gives the others time to renew their leases after an outage that
	// kept this process from renewing its own.
	graceUntil time.Time
}

// newProcess returns a process on the SQLite file at path, or on another database if that is empty.
func newProcess(path string, transient bool) (*process, error) {
	p := &process{id: rand.Text(), transient: transient}
	if path == "" {
		return p, nil
	}
	// Every process must find the same lock files, whichever link it opened.
	path, err := filepath.EvalSymlinks(path)
	p.lockPrefix = path + lockInfix
	return p, err
}

// join adds the process to the store.
func (p *process) join(q queries) error {
	p.removeStaleLocks()
	return p.renew(q)
}

// removeStaleLocks removes the lock files of dead processes, for which a missing
// one says the same. Files are created and locked in a write transaction, so in
// one, none is about to be locked. A file that stays does no harm.
func (p *process) removeStaleLocks() {
	if p.lockPrefix == "" {
		return
	}
	dir, prefix := filepath.Split(p.lockPrefix)
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		id, isLock := strings.CutPrefix(file.Name(), prefix)
		if !isLock || len(id) != len(p.id) {
			continue
		}
		if held, err := privatefile.IsLocked(p.lockPrefix + id); err == nil && !held {
			_ = os.Remove(p.lockPrefix + id)
		}
	}
}

// keepAlive renews the process if that is due. One that was declared dead
// carries on from here: what the others have finished for it stays finished.
func (p *process) keepAlive(q queries) error {
	own, err := q.process(p.id)
	if err != nil || !own.needsRenewal() {
		return err
	}
	if own.id != "" && own.remaining < processLease/2 {
		p.mu.Lock()
		p.graceUntil = time.Now().Add(processLease / 2)
		p.mu.Unlock()
	}
	return p.renew(q)
}

func (row processRow) needsRenewal() bool { return row.remaining < processLease-renewAfter }

func (p *process) renew(q queries) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.left {
		return nil
	}
	if p.lockPrefix == "" {
		return q.saveProcess(p.id, p.transient, processLease)
	}
	if p.lostLock() {
		p.releaseLocked()
		unlock, err := privatefile.Lock(context.Background(), p.lockPrefix+p.id, time.Second)
		if err != nil {
			return fmt.Errorf("the lock file of this process: %w", err)
		}
		p.unlock = unlock
	}
	return q.saveProcess(p.id, p.transient, noExpiry)
}

// lostLock reports whether the process needs a lock file and has none, as after someone deleted it.
func (p *process) lostLock() bool {
	if p.lockPrefix == "" {
		return false
	}
	_, err := os.Stat(p.lockPrefix + p.id)
	return errors.Is(err, os.ErrNotExist)
}

// leave ends the process's lease, and has it never renewed.
func (p *process) leave(q queries) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.left = true
	return q.saveProcess(p.id, p.transient, -noExpiry)
}

// release frees the lock file, after which the process is dead.
func (p *process) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.left = true
	p.releaseLocked()
}

func (p *process) releaseLocked() {
	if p.unlock != nil {
		_ = cmp.Or(p.unlock(), os.Remove(p.lockPrefix+p.id)) // the next start removes a file that stays
		p.unlock = nil
	}
}

// isDead reports whether a process of the store is dead.
func (p *process) isDead(other processRow) (bool, error) {
	if other.remaining <= 0 || p.lockPrefix == "" {
		return other.remaining <= 0, nil
	}
	held, err := privatefile.IsLocked(p.lockPrefix + other.id)
	return err == nil && !held, err
}

// deadOthers returns the ids of the other processes that are dead. It names
// none after an outage, which may have kept them from renewing their leases too.
func (p *process) deadOthers(q queries) (dead []string, errs error) {
	all, err := q.processes()
	if err != nil {
		return nil, err
	}
	for _, other := range all {
		if other.id == p.id {
			if other.remaining < processLease/2 || p.inGrace() {
				return nil, nil
			}
			continue
		}
		isDead, err := p.isDead(other)
		if isDead {
			dead = append(dead, other.id)
		}
		errs = errors.Join(errs, err)
	}
	return dead, errs
}

func (p *process) inGrace() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Now().Before(p.graceUntil)
}

// isLastIssuer reports whether no other process is alive, apart from transient ones.
func (p *process) isLastIssuer(q queries) (bool, error) {
	all, err := q.processes()
	for _, other := range all {
		if other.id == p.id || other.transient {
			continue
		}
		if dead, err := p.isDead(other); !dead {
			return false, err
		}
	}
	return err == nil, err
}
