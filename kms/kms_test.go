package kms_test

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/internal/keytext"
	"github.com/proofkit/proofkit/internal/kmstest"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/kms"
)

var service *kmstest.KMS

func TestMain(m *testing.M) {
	dir := prooftest.Must(os.MkdirTemp("", "kms-"))
	defer os.RemoveAll(dir)
	service = kmstest.Install(dir)
	m.Run()
}

func TestAPluginSignsAsTheKeyItselfDoes(t *testing.T) {
	t.Parallel()
	message := []byte("a message")
	key := service.NewKey(t, keyfile.Ed25519)
	local := prooftest.Must(kms.SigningKey(t.Context(), key.File, nil))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	remote := prooftest.Must(kms.SigningKey(ctx, key.Reference, nil))
	cancel() // it bounds only the opening
	sig, err := remote.Sign(nil, message, crypto.Hash(0))
	if err != nil || !ed25519.Verify(local.Public().(ed25519.PublicKey), message, sig) {
		t.Errorf("Ed25519: %x, %v", sig, err)
	}
	if _, err := remote.Sign(nil, message, crypto.SHA512); err == nil {
		t.Error("it signed a digest as if that were the message")
	}

	sum := sha256.Sum256(message)
	key = service.NewKey(t, keyfile.P256)
	local = prooftest.Must(kms.RekorKey(t.Context(), key.File, nil))
	remote = prooftest.Must(kms.RekorKey(t.Context(), key.Reference, nil))
	for range 40 { // more than may be in progress at once
		sig, err = remote.Sign(nil, sum[:], crypto.SHA256)
		if err != nil || !ecdsa.VerifyASN1(local.Public().(*ecdsa.PublicKey), sum[:], sig) {
			t.Fatalf("P-256: %x, %v", sig, err)
		}
	}
}

func TestASignerKeepsItsKeyThroughARotation(t *testing.T) {
	t.Parallel()
	key := service.NewKey(t, keyfile.Ed25519)
	signer := prooftest.Must(kms.SigningKey(t.Context(), key.Reference, nil)).(*kms.Signer)
	first := signer.Public()
	key.Rotate()
	sig, err := signer.Sign(nil, []byte("m"), nil)
	if sig != nil || err == nil || !strings.Contains(err.Error(), "rotated") {
		t.Errorf("after a rotation: %x, %v", sig, err)
	}
	latest := prooftest.Must(signer.Latest(t.Context()))
	prooftest.Must(latest.Sign(nil, []byte("m"), nil))
	if !keytext.Equal(signer.Public(), first) || keytext.Equal(latest.Public(), first) {
		t.Errorf("the key was %x and is %x, and the latest is %x", first, signer.Public(), latest.Public())
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	t.Parallel()
	failing := func(fault kmstest.Fault) string {
		key := service.NewKey(t, keyfile.Ed25519)
		key.Set(fault)
		return key.Reference
	}
	ed25519Key := service.NewKey(t, keyfile.Ed25519)
	for name, want := range map[string]string{
		"absent://key":         "the program sigstore-kms-absent, is not on PATH",
		"absent.key":           "the key file cannot be read",
		"C://absent.key":       "the key file cannot be read",
		"./test://absent.key":  "the key file cannot be read",
		failing(kmstest.Down):  "the KMS is down",
		failing(kmstest.Empty): "its answer cannot be used",
		ed25519Key.Reference:   "it is not an ECDSA P-256 key",
		ed25519Key.File:        "not an ECDSA P-256 key",
	} {
		signer, err := kms.RekorKey(t.Context(), name, nil)
		if signer != nil || err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}

	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := kms.SigningKey(ctx, failing(kmstest.Hang), nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a plug-in that hangs: %v", err)
	}
}
