package statedir_test

import (
	"crypto/ed25519"
	"crypto/elliptic"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/statedir"
	"github.com/proofkit/proofkit/signature"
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

func TestNextKeyHasTheSamePassword(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	opts := statedir.Options{Location: statedir.Location{Dir: t.TempDir()}, Dev: true}
	password := cryptoutils.StaticPasswordFunc([]byte("secret"))
	opts.Issuer.KeyPassword = func(string) ([]byte, error) { return password(false) }
	_, key, _ := ed25519.GenerateKey(nil)
	der := must(cryptoutils.MarshalPrivateKeyToEncryptedDER(key, password))
	path := filepath.Join(opts.Dir, "signing.key")
	noError(t, os.WriteFile(path, cryptoutils.PEMEncode(cryptoutils.EncryptedSigstorePrivateKeyPEMType, der), 0o600))

	issuer := must(statedir.Start(ctx, opts))
	for n, deleted := range []bool{false, true} {
		if deleted {
			noError(t, os.Remove(path))
		}
		must(issuer.Retire(ctx, must(issuer.History(ctx)).Keys[n].ID))
		must(issuer.Seal(ctx, issue.Exchange{Request: 1, Response: 2}))
		text := must(os.ReadFile(path))
		if _, err := cryptoutils.UnmarshalPEMToPrivateKey(text, nil); err == nil {
			t.Fatal("the next key opens with no password")
		}
		next := must(cryptoutils.UnmarshalPEMToPrivateKey(text, password)).(ed25519.PrivateKey)
		if must(signature.PublicKeyOf(next)) != must(issuer.History(ctx)).Keys[n+1].Public {
			t.Error("the file does not hold the next key")
		}
	}
	noError(t, issuer.Close(ctx))
}
