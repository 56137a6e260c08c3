package cli

import (
	"fmt"
	"os"

	"github.com/proofkit/proofkit/internal/walk"
)

// CheckNotInput refuses an output file that reading one of the inputs could read, under any name.
func CheckNotInput(target string, inputs []string) error {
	existing, err := os.Stat(target)
	if err != nil || !existing.Mode().IsRegular() {
		return nil //nolint:nilerr // there is no file to lose
	}
	for _, input := range inputs {
		if reaches(input, existing) {
			return fmt.Errorf("%s is one of the inputs, and would be lost", target)
		}
	}
	return nil
}

func reaches(input string, file os.FileInfo) bool {
	isFile := func(info os.FileInfo, err error) bool { return err == nil && os.SameFile(info, file) }
	if input == "-" {
		return isFile(os.Stdin.Stat())
	}
	if !isDir(input) {
		return isFile(os.Stat(input))
	}
	for path, err := range walk.Files(input) {
		if err == nil && isFile(os.Stat(path)) {
			return true
		}
	}
	return false
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
