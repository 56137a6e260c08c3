package issue

import (
	"context"
	"time"
)

// Kill stops the issuer as a crash would: it closes no batch and hands nothing over.
func (i *Issuer) Kill() {
	i.refuse()
	i.stop()
	<-i.stopped
}

// LimitTrees empties the cache of trees, and gives it room for so many leaves.
func (s *Store) LimitTrees(leaves int64) { s.trees = newTreeCache(leaves) }

// CachedTrees returns how many trees the cache holds.
func (s *Store) CachedTrees() int { return s.trees.trees.Len() }

// Completed returns the options with their defaults.
func (o Options) Completed() (Options, error) { return o.complete() }

// ValidID reports whether id has the form of those from NewID.
func ValidID(id string) bool { return validID(id) }

// ProcessID returns the id by which the store knows the issuer.
func (i *Issuer) ProcessID() string { return i.process.id }

// PollEvery sets the poll interval.
func (o *Options) PollEvery(d time.Duration) { o.poll = d }

// RecoverDead looks for dead processes now.
func (i *Issuer) RecoverDead(ctx context.Context) error { return i.recoverDead(ctx) }
