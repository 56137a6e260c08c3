package sqlstore

import "time"

// SetLockTimeout shortens the wait for another process.
func (s *Store) SetLockTimeout(d time.Duration) { s.lockTimeout = d }
