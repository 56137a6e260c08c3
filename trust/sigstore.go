package trust

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/keytext"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/tsa"
)

// trustedRoot is the part of Sigstore's TrustedRoot that names witnesses, or a
// ClientTrustConfig around one. Its certificate authorities sign code, not time,
// and are left out.
type trustedRoot struct {
	MediaType   string          `json:"mediaType"`
	Inner       *trustedRoot    `json:"trustedRoot"`
	Logs        []rootLog       `json:"tlogs"`
	Authorities []rootAuthority `json:"timestampAuthorities"`
}

type rootLog struct {
	URL string `json:"baseUrl"`
	Key struct {
		DER    protoBytes `json:"rawBytes"`
		Window rootWindow `json:"validFor"`
	} `json:"publicKey"`
}

type rootAuthority struct {
	URL     string `json:"uri"`
	Subject struct {
		Name string `json:"commonName"`
	} `json:"subject"`
	Chain struct {
		// Certificates runs from the signer to the root.
		Certificates []struct {
			DER protoBytes `json:"rawBytes"`
		} `json:"certificates"`
	} `json:"certChain"`
	Window rootWindow `json:"validFor"`
}

// rootWindow is a [signature.Window] under Sigstore's member names.
type rootWindow struct {
	ValidFrom time.Time `json:"start"`
	RetiredAt time.Time `json:"end"`
}

// protoBytes is bytes in protobuf's JSON, which allows every variant of base64.
type protoBytes []byte

func (b *protoBytes) UnmarshalText(text []byte) (err error) {
	*b, err = keytext.DecodeBase64(string(text))
	return err
}

// protoNames accepts both spellings that protobuf's JSON has for a field, such as baseUrl and base_url.
func protoNames() json.Options { return json.MatchCaseInsensitiveNames(true) }

// isSigstore reports whether text starts with one of Sigstore's documents.
func isSigstore(text []byte) bool {
	var head struct {
		MediaType string `json:"mediaType"`
	}
	_ = json.UnmarshalDecode(jsontext.NewDecoder(bytes.NewReader(text)), &head, protoNames()) // the parser reports errors
	return strings.Contains(head.MediaType, "sigstore")
}

// parseSigstore reads one trusted root or several in a row, as "gh attestation trusted-root" prints them.
func parseSigstore(text []byte) (Trust, error) {
	// Protobuf's JSON leaves out an empty list, so a missing section trusts nobody.
	t := Trust{Authorities: []tsa.Authority{}, Logs: []rekor.Log{}}
	var skipped error
	for dec := jsontext.NewDecoder(bytes.NewReader(text)); ; {
		var root trustedRoot
		err := json.UnmarshalDecode(dec, &root, protoNames())
		if errors.Is(err, io.EOF) {
			break
		}
		switch {
		case err != nil:
			return Trust{}, jsonio.Explain(text, err)
		case root.Inner != nil:
			root = *root.Inner
		case !strings.Contains(root.MediaType, "sigstore.trustedroot"):
			return Trust{}, fmt.Errorf("this is Sigstore's %s, with no trusted root in it: want its trusted_root.json",
				safetext.Quote(root.MediaType))
		}
		skipped = cmp.Or(skipped, t.addWitnesses(root))
	}
	if skipped != nil && len(t.Logs) == 0 && len(t.Authorities) == 0 {
		return Trust{}, fmt.Errorf("none of its witnesses can be used: %w", skipped)
	}
	return t, nil
}

// addWitnesses adds the witnesses of root that can be used, and returns why the first other one cannot.
// Sigstore adds new types of key over time, and those must not invalidate the rest.
func (t *Trust) addWitnesses(root trustedRoot) (skipped error) {
	for i, listed := range root.Logs {
		log, err := listed.log()
		if err != nil {
			skipped = cmp.Or(skipped, fmt.Errorf("tlogs.%d.publicKey.rawBytes: %w", i, err))
			continue
		}
		t.Logs = append(t.Logs, log)
	}
	for i, listed := range root.Authorities {
		authority, err := listed.authority()
		if err != nil {
			skipped = cmp.Or(skipped, fmt.Errorf("timestampAuthorities.%d: %w", i, err))
			continue
		}
		t.Authorities = append(t.Authorities, authority)
	}
	return skipped
}

func (l rootLog) log() (rekor.Log, error) {
	key, err := keytext.ParseDER(l.Key.DER)
	// The file gives no API version. Sigstore's Ed25519 logs are Rekor v2, which cannot be asked for an entry.
	if _, v2 := key.(ed25519.PublicKey); v2 {
		l.URL = ""
	}
	return rekor.Log{URL: l.URL, Key: key, Window: signature.Window(l.Key.Window)}, err
}

func (a rootAuthority) authority() (tsa.Authority, error) {
	chain := a.Chain.Certificates
	if len(chain) == 0 {
		return tsa.Authority{}, errors.New("certChain is empty")
	}
	root, err := x509.ParseCertificate(chain[len(chain)-1].DER)
	if err != nil {
		return tsa.Authority{}, fmt.Errorf("its root certificate cannot be read: %w", err)
	}
	authority := tsa.Authority{
		Name:   cmp.Or(a.Subject.Name, "unnamed authority"),
		Roots:  []*x509.Certificate{root},
		Window: signature.Window(a.Window),
	}
	if u, err := url.Parse(a.URL); err == nil {
		authority.Name = cmp.Or(u.Hostname(), authority.Name)
	}
	// The other certificates only help to reach the root, so one that cannot be read is skipped.
	for _, raw := range chain[:len(chain)-1] {
		if cert, err := x509.ParseCertificate(raw.DER); err == nil {
			authority.Certificates = append(authority.Certificates, cert)
		}
	}
	return authority, nil
}
