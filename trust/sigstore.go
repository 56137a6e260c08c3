package trust

import (
	"cmp"
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"net/url"
	"time"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/tsa"
)

// trustedRoot is the part of Sigstore's trusted_root.json that names witnesses.
// Its certificate authorities sign code, not time, and are left out.
type trustedRoot struct {
	Logs        []rootLog       `json:"tlogs"`
	Authorities []rootAuthority `json:"timestampAuthorities"`
}

type rootLog struct {
	URL string `json:"baseUrl"`
	Key struct {
		DER    []byte     `json:"rawBytes"`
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
			DER []byte `json:"rawBytes"`
		} `json:"certificates"`
	} `json:"certChain"`
	Window rootWindow `json:"validFor"`
}

type rootWindow struct {
	ValidFrom time.Time `json:"start"`
	RetiredAt time.Time `json:"end"`
}

func parseTrustedRoot(data []byte) (t Trust, err error) {
	var root trustedRoot
	if err := jsonio.Read(data, &root); err != nil {
		return Trust{}, err
	}
	if t.Logs, err = convert("tlogs", root.Logs, rootLog.log); err != nil {
		return Trust{}, err
	}
	if t.Authorities, err = convert("timestampAuthorities", root.Authorities, rootAuthority.authority); err != nil {
		return Trust{}, err
	}
	return t, nil
}

func (l rootLog) log() (rekor.Log, error) {
	key, err := x509.ParsePKIXPublicKey(l.Key.DER)
	if err != nil {
		return rekor.Log{}, errors.New("publicKey.rawBytes is not a public key")
	}
	// The file gives no API version. Sigstore's Ed25519 logs are Rekor v2, which
	// cannot be asked for an entry, so their 404 must not count against a proof.
	if _, v2 := key.(ed25519.PublicKey); v2 {
		l.URL = ""
	}
	return rekor.Log{URL: l.URL, Key: key, Window: signature.Window(l.Key.Window)}, nil
}

func (a rootAuthority) authority() (tsa.Authority, error) {
	var chain []*x509.Certificate
	for _, raw := range a.Chain.Certificates {
		cert, err := x509.ParseCertificate(raw.DER)
		if err != nil {
			return tsa.Authority{}, err
		}
		chain = append(chain, cert)
	}
	if len(chain) == 0 {
		return tsa.Authority{}, errors.New("certChain is empty")
	}
	name := cmp.Or(a.Subject.Name, "unnamed authority")
	if u, err := url.Parse(a.URL); err == nil {
		name = cmp.Or(u.Hostname(), name)
	}
	root := len(chain) - 1
	return tsa.Authority{Name: name, Roots: chain[root:], Certificates: chain[:root], Window: signature.Window(a.Window)}, nil
}
