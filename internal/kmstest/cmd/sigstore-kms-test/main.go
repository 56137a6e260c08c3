// Command sigstore-kms-test is a KMS plug-in for tests. Its key is the file that
// the reference names, and a file beside it makes it fail: see package kmstest.
//
// It signs with Sigstore's own signers, as a usual plug-in does, and so ignores a digest for Ed25519.
package main

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin/handler"
)

func main() {
	if err := serve(); err != nil {
		_ = handler.WriteErrorResponse(os.Stdout, err) // the exit code tells too
		os.Exit(1)
	}
}

func serve() error {
	args, err := handler.GetPluginArgs(os.Args)
	if err != nil {
		return err
	}
	if deadline := args.InitOptions.CtxDeadline; deadline != nil {
		return fmt.Errorf("every request would fail after %v", deadline)
	}
	path := args.InitOptions.KeyResourceID
	fault, _ := os.ReadFile(path + ".fault") // usually there is none
	switch string(fault) {
	case "down":
		return errors.New("the KMS is down")
	case "hang":
		time.Sleep(time.Minute)
	case "empty":
		_, err := fmt.Print("{}")
		return err
	}
	key, err := signature.LoadSignerVerifierFromPEMFile(path, args.InitOptions.HashFunc, cryptoutils.SkipPassword)
	if err != nil {
		return err
	}
	_, err = handler.Dispatch(os.Stdout, os.Stdin, args, service{key})
	return err
}

type service struct{ signature.SignerVerifier }

func (service) CreateKey(context.Context, string) (crypto.PublicKey, error) {
	return nil, errors.ErrUnsupported
}

func (service) CryptoSigner(context.Context, func(error)) (crypto.Signer, crypto.SignerOpts, error) {
	return nil, nil, errors.ErrUnsupported
}

func (service) SupportedAlgorithms() []string { return nil }

func (service) DefaultAlgorithm() string { return "" }
