// Package tlscert reads a server's TLS certificate and key, and reloads them when they are renewed.
package tlscert

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/keytext"
)

// pollInterval is how soon a renewed certificate is in use.
const pollInterval = time.Second

// A Pair is a certificate chain and its private key, in PEM files. Both may be in one file.
type Pair struct {
	certPath, keyPath string
	current           atomic.Pointer[tls.Certificate]
}

// Load reads the two files.
func Load(certPath, keyPath string) (*Pair, error) {
	if err := keytext.CheckPath(certPath + keyPath); err != nil {
		return nil, fmt.Errorf("the TLS certificate or key: %w", err)
	}
	p := &Pair{certPath: certPath, keyPath: keyPath}
	certificate, err := p.read()
	if err != nil {
		return nil, err
	}
	p.current.Store(certificate)
	return p, nil
}

// Config returns a server's configuration, with which each handshake gets the latest certificate.
func (p *Pair) Config() *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.current.Load(), nil },
	}
}

// Expiry returns when the certificate in use expires.
func (p *Pair) Expiry() time.Time { return p.current.Load().Leaf.NotAfter }

// Watch reloads the files until ctx ends. While they cannot be used, as halfway through
// a renewal, the last good pair stays in use. It compares their content, which
// is right however they are replaced: in place, by a rename, or by a new symbolic link.
func (p *Pair) Watch(ctx context.Context, log *slog.Logger) {
	p.announce(log)
	lastFailure := ""
	for {
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return
		}
		certificate, err := p.read()
		if err != nil {
			if err.Error() != lastFailure {
				log.Warn("reloading the TLS certificate failed, so the last one stays in use", "error", err)
			}
			lastFailure = err.Error()
			continue
		}
		lastFailure = ""
		if !slices.EqualFunc(certificate.Certificate, p.current.Load().Certificate, bytes.Equal) {
			p.current.Store(certificate)
			p.announce(log)
		}
	}
}

func (p *Pair) announce(log *slog.Logger) {
	expiry := p.Expiry()
	if time.Now().After(expiry) {
		log.Warn("the TLS certificate has expired, so clients will refuse it", "file", p.certPath, "expires", expiry)
	} else {
		log.Info("TLS certificate loaded", "file", p.certPath, "expires", expiry)
	}
}

func (p *Pair) read() (*tls.Certificate, error) {
	chain, err := readBlocks(p.certPath, "CERTIFICATE")
	if err != nil {
		return nil, fmt.Errorf("the TLS certificate %s: %w", p.certPath, err)
	}
	key, err := readBlocks(p.keyPath, "PRIVATE KEY")
	if err == nil && bytes.Contains(key, []byte("ENCRYPTED")) {
		err = errors.New("it is encrypted: save it without a password, as with 'openssl pkey'")
	}
	if err != nil {
		return nil, fmt.Errorf("the TLS key %s: %w", p.keyPath, err)
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("the TLS key %s cannot be used with the first certificate in %s: %w",
			p.keyPath, p.certPath, err)
	}
	return &certificate, nil
}

// lineStart matches any line ending with the indentation after it, as in PEM that is copied out of YAML.
var lineStart = regexp.MustCompile(`(^|[\r\n])\s*`)

// readBlocks returns the PEM blocks in a file whose type ends with kind.
func readBlocks(path, kind string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the path
	}
	defer file.Close()
	text, err := jsonio.ReadAll(jsonio.TextReader(file), jsonio.MaxDocument)
	if err != nil {
		return nil, err
	}
	blocks, err := keytext.Blocks(lineStart.ReplaceAll(text, []byte("\n")))
	if err != nil {
		return nil, fmt.Errorf("%w: it is cut short, or in another format such as DER or PKCS #12", err)
	}
	var wanted []byte
	for _, block := range blocks {
		if strings.HasSuffix(block.Type, kind) {
			wanted = append(wanted, pem.EncodeToMemory(block)...)
		}
	}
	if wanted == nil {
		return nil, fmt.Errorf("it has no PEM block of a %s", kind)
	}
	return wanted, nil
}
