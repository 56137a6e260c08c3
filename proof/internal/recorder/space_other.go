//go:build !linux && !darwin && !freebsd

package recorder

// checkFreeSpace cannot tell here, so a full disk shows only when a write fails.
func checkFreeSpace(string, int64) error { return nil }
