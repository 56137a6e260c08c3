package keyfile

import "regexp"

// IsReference reports whether name is that of a key in a KMS, and not of a file.
func IsReference(name string) bool {
	// A scheme has at least two letters, since one is a drive on Windows.
	return regexp.MustCompile(`^[A-Za-z][-+.\w]+://`).MatchString(name)
}
