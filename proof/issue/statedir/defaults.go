package statedir

import (
	"fmt"
	"os"
	"path/filepath"
)

// Default returns the state directory for a user who names none. It is in
// [os.UserConfigDir], and is another one for [Options.Dev].
func Default(dev bool) (string, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("there is no default state directory: %w", err)
	}
	if dev {
		return filepath.Join(config, "proofkit", "dev-state"), nil
	}
	return filepath.Join(config, "proofkit", "state"), nil
}

// BodyDir returns where the processes that share a state directory keep bodies.
func BodyDir(stateDir string) string { return filepath.Join(stateDir, "bodies") }

// IsDev reports whether a state directory is for [Options.Dev]. It is an error if no issuer has started there.
func IsDev(stateDir string) (bool, error) {
	id, err := dir(stateDir).identity()
	if err == nil && id == nil {
		err = fmt.Errorf("no issuer has started in %s", stateDir)
	}
	return err == nil && id.Dev, err
}
