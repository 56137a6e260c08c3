//go:build !unix || aix

package recorder

import "math"

func descriptorLimit() int { return math.MaxInt32 }
