//go:build !linux && !darwin && !windows

package ancestry

func parentOf(int) int { return 0 }

func pidNamespace() string { return "" }
