package issue

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/privatefile"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
)

// Trust returns the trust that verifies this store's proofs: its key history as
// the only issuer, and every witness that an issuer has used on it. A section
// that has always been the built-in one stays nil. Call it again after a key
// was added or retired.
//
// If a witness was configured several times, the latest start decides its
// window. So to stop trusting one, start with it retired in [Options.Trust].
func (s *Store) Trust(ctx context.Context) (trust.Trust, error) {
	return read(ctx, s, func(q queries) (trust.Trust, error) { return q.trust(s.name) })
}

func (q queries) trust(issuerName string) (trust.Trust, error) {
	history, err := q.history()
	if err != nil {
		return trust.Trust{}, err
	}
	files, err := q.trustFiles()
	if err != nil {
		return trust.Trust{}, err
	}
	all := trust.Trust{Issuers: []trust.Issuer{{Name: issuerName, History: history}}}
	var ownAuthorities, ownLogs bool
	for _, file := range files {
		t, err := trust.Parse(file)
		if err != nil {
			return trust.Trust{}, fmt.Errorf("%w: its list of witnesses: %w", errDamaged, err)
		}
		ownAuthorities = ownAuthorities || t.Authorities != nil
		ownLogs = ownLogs || t.Logs != nil
		t = t.Effective()
		all.Authorities = appendOthers(all.Authorities, t.Authorities, authorityKeys)
		all.Logs = appendOthers(all.Logs, t.Logs, logKeys)
	}
	if !ownAuthorities {
		all.Authorities = nil
	}
	if !ownLogs {
		all.Logs = nil
	}
	return all, nil
}

// appendOthers appends the earlier witnesses that share no key with a later one.
func appendOthers[W any](later, earlier []W, keys func(W) []digest.Hash) []W {
	var known []digest.Hash
	for _, witness := range later {
		known = append(known, keys(witness)...)
	}
	return append(later, slices.DeleteFunc(slices.Clone(earlier), func(witness W) bool {
		return slices.ContainsFunc(keys(witness), func(key digest.Hash) bool { return slices.Contains(known, key) })
	})...)
}

func authorityKeys(a tsa.Authority) []digest.Hash {
	keys := slices.Clone(a.RootKeys)
	for _, root := range a.Roots {
		keys = append(keys, digest.Sum(root.RawSubjectPublicKeyInfo))
	}
	for _, signer := range a.Signers {
		keys = append(keys, keyHash(signer.Key))
	}
	return keys
}

func logKeys(log rekor.Log) []digest.Hash { return []digest.Hash{keyHash(log.Key)} }

func keyHash(key crypto.PublicKey) digest.Hash {
	der, _ := x509.MarshalPKIXPublicKey(key) // it was parsed from this form
	return digest.Sum(der)
}

// WriteTrustFile saves [Store.Trust] as a trust file, unless the file is up to
// date. Several processes may do so at once; they lock a file write.lock beside it.
func (s *Store) WriteTrustFile(ctx context.Context, path string) error {
	text, err := s.trustFile(ctx)
	if old, _ := os.ReadFile(path); err != nil || bytes.Equal(old, text) {
		return err
	}
	return privatefile.Locked(ctx, filepath.Dir(path), func() error {
		// Read again under the lock, so that an older version never replaces a newer one.
		text, err := s.trustFile(ctx)
		if err != nil {
			return err
		}
		return privatefile.Write(path, bytes.NewReader(text))
	})
}

func (s *Store) trustFile(ctx context.Context) ([]byte, error) {
	t, err := s.Trust(ctx)
	if err != nil {
		return nil, err
	}
	text, err := t.MarshalJSON()
	return append(text, '\n'), err
}

func (i *Issuer) updateTrustFile(ctx context.Context) error {
	if i.opts.TrustFile == "" {
		return nil
	}
	return i.WriteTrustFile(ctx, i.opts.TrustFile)
}

// witnessFile returns the witnesses of the options as a trust file for the store's list.
func (o *Options) witnessFile() ([]byte, error) {
	witnesses := trust.Trust{Authorities: slices.Clone(o.Trust.Authorities), Logs: o.Trust.Logs}
	for n, authority := range witnesses.Authorities {
		witnesses.Authorities[n].Name = cmp.Or(authority.Name, "unnamed authority") // a file requires a name
	}
	file, err := witnesses.MarshalJSON()
	if err == nil {
		_, err = trust.Parse(file) // an unreadable entry would break [Store.Trust] forever
	}
	if err != nil {
		return nil, fmt.Errorf("the trusted witnesses cannot be stored: %w", err)
	}
	return file, nil
}

// testAuthority is the name of the timestamp authority of issuetest.Options.
const testAuthority = "tsa.test"

// checkWitnesses keeps test witnesses and real ones on separate stores, since
// any issuer anchors the pending batches of all others.
//
// A library issuer of schema version 1 left no mark. Its store counts as a test
// store only if it has timestamps and all are from the test authority, so
// proofs whose origin is unknown are treated as real.
func (o *Options) checkWitnesses(q queries) error {
	isTest, err := q.markedAsTest()
	if err == nil && !isTest.Valid {
		isTest, err = q.onlyStampedBy(testAuthority)
		// An issuer that configures that authority by hand has not changed its witnesses.
		if isTest.Bool && slices.ContainsFunc(o.Trust.Authorities, isTestAuthority) {
			return err
		}
	}
	switch {
	case err != nil || !isTest.Valid || isTest.Bool == o.TestWitnesses:
		return err
	case isTest.Bool:
		return ErrTestStore
	}
	return ErrRealStore
}

func isTestAuthority(a tsa.Authority) bool { return a.Name == testAuthority }
