// Package plural puts a number before an English noun.
package plural

import "strconv"

// Count returns "1 step" or "2 steps", for a noun whose plural adds an s.
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.FormatInt(int64(n), 10) + " " + noun
}
