package statedir_test

import (
	"crypto/elliptic"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/proofkit/proofkit/proof/issue/statedir"
)

func TestEncryptedKeyNeedsItsPassword(t *testing.T) {
	opts := statedir.Options{Location: statedir.Location{Dir: t.TempDir()}, Dev: true}
	password := []byte("secret")
	key, _, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), cryptoutils.StaticPasswordFunc(password))
	noError(t, err)
	noError(t, os.WriteFile(filepath.Join(opts.Dir, "rekor.key"), key, 0o600))

	if _, err := statedir.Start(t.Context(), opts); err == nil || !strings.Contains(err.Error(), "PROOFKIT_KEY_PASSWORD") {
		t.Errorf("with no password: %v", err)
	}
	opts.Issuer.KeyPassword = func(string) ([]byte, error) { return password, nil }
	noError(t, must(statedir.Start(t.Context(), opts)).Close(t.Context()))
}
