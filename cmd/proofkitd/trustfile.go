package main

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

const (
	issuerName = "self-issued"
	// trustInterval is how soon the trust file shows what another process did.
	trustInterval = 500 * time.Millisecond
)

// A trustKeeper keeps a state directory's trust file equal to what the store says.
type trustKeeper struct {
	dir     stateDir
	history func(context.Context) (signature.History, error)
	list    witnessList

	mu        sync.Mutex
	coming    signature.History // keys that the issuer is about to add to the store
	version   int64             // of the list, when witnesses was read from it
	witnesses trust.Trust
}

// refresh writes the file, unless it is right.
func (k *trustKeeper) refresh(ctx context.Context) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	history, err := k.history(ctx)
	if err != nil {
		return err
	}
	version, err := k.list.version(ctx)
	if err != nil {
		return err
	}
	if version != k.version {
		witnesses, err := k.list.all(ctx)
		if err != nil {
			return err
		}
		k.version, k.witnesses = version, witnesses
	}
	t := k.witnesses
	t.Issuers = []trust.Issuer{{Name: issuerName, History: history.Merge(k.coming)}}
	text, err := t.MarshalJSON()
	if err != nil {
		return err
	}
	text = append(text, '\n')
	if old, err := os.ReadFile(k.dir.path(trustFile)); err == nil && bytes.Equal(old, text) {
		return nil
	}
	return k.dir.write(trustFile, text)
}

// announce lists a new key before it signs, so that the file is never behind a proof.
func (k *trustKeeper) announce(ctx context.Context, key crypto.PublicKey) error {
	k.mu.Lock()
	if signing, ok := key.(ed25519.PublicKey); ok {
		k.coming.Keys = []signature.Key{{Public: signature.PublicKey(signing)}}
	} else {
		k.coming.RekorKeys = []signature.RekorKey{{Public: key}}
	}
	k.mu.Unlock()
	return k.refresh(ctx)
}

// follow refreshes the file until ctx ends. It logs a fault once, not at every try.
func (k *trustKeeper) follow(ctx context.Context, log *slog.Logger) {
	failing := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(trustInterval):
		}
		err := k.refresh(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			log.Error("the trust file could not be brought up to date", "error", err)
		}
		failing = err != nil
	}
}
