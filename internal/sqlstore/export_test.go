package sqlstore

import "time"

// MaxWAL is the size past which the WAL is truncated.
const MaxWAL = maxWAL

// SetTimeouts sets the time that a transaction has to begin, and that each statement has.
func (s *Store) SetTimeouts(d time.Duration) {
	s.beginTimeout = d
	s.answerTimeout = d
}

// Pooled reports whether the store has found a pooler.
func (s *Store) Pooled() bool { return s.pooled }
