package cli

import (
	"fmt"

	"github.com/proofkit/proofkit/internal/report"
	"github.com/proofkit/proofkit/trust"
)

// TrustUsage is the help text of a --trust flag.
const TrustUsage = "a trust `file`, whose sections replace the built-in ones, " +
	"or Sigstore's trusted_root.json, which replaces all witnesses"

// LoadTrust reads the file of a --trust flag. With no path it returns the built-in trust.
func LoadTrust(path string) (trust.Trust, error) { return new(FileLog).LoadTrust(path) }

// LoadTrust is like the function [LoadTrust].
func (l *FileLog) LoadTrust(path string) (trust.Trust, error) {
	if path == "" {
		return trust.Trust{}, nil
	}
	data, err := l.ReadFile(report.RoleTrust, path)
	if err != nil {
		return trust.Trust{}, fmt.Errorf("--trust: %w", err)
	}
	t, err := trust.Parse(data)
	if err != nil {
		return trust.Trust{}, fmt.Errorf("--trust: %s: %w", path, err)
	}
	return t, nil
}
