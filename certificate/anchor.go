package certificate

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/commit/digest"
)

// Anchor returns a copy of a certificate with a timestamp and a log entry
// added, which show that the result existed by then. The witnesses see only a
// hash. The body, the signature and the id stay as they are.
//
// The client tries until ctx ends, so give that a deadline. After an error the
// certificate is unchanged, and can be anchored later.
func Anchor(ctx context.Context, data []byte, client *anchor.Client) ([]byte, error) {
	if client == nil || client.Timestamps == nil || client.Log == nil {
		return nil, errors.New("anchoring needs a timestamp authority and a log")
	}
	if _, report := verify(ctx, data, Options{}); report.Err() != nil {
		return nil, report.Err()
	}
	d, err := parse(data)
	if err != nil {
		return nil, err
	}
	if d.anchored {
		return nil, errors.New("the certificate has witnesses already")
	}
	// A certificate accepts a log entry from any key, so use a throwaway one.
	submitter, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	witnesses, err := client.Witness(ctx, digest.Sum(d.message), submitter)
	if err != nil {
		return nil, err
	}
	open := bytes.TrimSpace(bytes.TrimSuffix(bytes.TrimSpace(d.text), []byte("}")))
	anchored, err := appendMembers(open, witnesses)
	if err == nil {
		_, err = parse(anchored)
	}
	if err != nil {
		return nil, fmt.Errorf("the certificate cannot take witnesses: %w", err)
	}
	return anchored, nil
}
