package trust

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/keytext"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/tsa"
)

// file is the JSON of a trust file.
type file struct {
	Issuers     []Issuer        `json:"issuers,omitzero"`
	Authorities []fileAuthority `json:"timestamp_authorities,omitzero"`
	Logs        []fileLog       `json:"logs,omitzero"`
}

type fileAuthority struct {
	Name             string               `json:"name"`
	Roots            keytext.Certificates `json:"roots_pem,omitzero"`
	RootKeys         []digest.Hash        `json:"root_keys_sha256,omitzero"`
	Certificates     keytext.Certificates `json:"certificates_pem,omitzero"`
	Signers          []fileSigner         `json:"signers,omitzero"`
	signature.Window `json:",embed"`
}

type fileSigner struct {
	Serial           string            `json:"serial"`
	Public           keytext.PublicKey `json:"public_pem"`
	signature.Window `json:",embed"`
}

type fileLog struct {
	URL              string            `json:"url,omitzero"`
	Public           keytext.PublicKey `json:"public_pem"`
	signature.Window `json:",embed"`
}

// Parse reads a trust file, in which a section that is left out stays built in.
//
// It also reads Sigstore's trusted_root.json or client trust configuration. That
// replaces both the logs and the authorities, even where it lists none. Witnesses
// in it whose key or root certificate cannot be used are skipped.
func Parse(data []byte) (Trust, error) {
	text, err := jsonio.Text(data, jsonio.MaxDocument)
	if err == nil {
		err = jsonio.CheckDepth(text)
	}
	switch {
	case err != nil:
		return Trust{}, err
	case isSigstore(text):
		return parseSigstore(text)
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("-----BEGIN")):
		return Trust{}, errors.New(`this is PEM, not a trust file: in one, a log's key goes under "logs" ` +
			`and an authority's certificates under "timestamp_authorities"`)
	}
	var members map[string]jsonio.Raw
	if err := jsonio.Unmarshal(text, &members); err != nil {
		return Trust{}, err
	}
	if members["signed"] != nil && members["signatures"] != nil {
		return Trust{}, errors.New("this is TUF metadata: want the trusted_root.json that its repository distributes")
	}
	// A misspelt section would silently leave the built-in one in force.
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if name != "issuers" && name != "timestamp_authorities" && name != "logs" && !isRemark(name, members[name]) {
			return Trust{}, fmt.Errorf(`%s is not a section of a trust file: `+
				`those are "issuers", "timestamp_authorities" and "logs" `+
				`(an issuer's key document is added as an issuer instead)`, safetext.Quote(name))
		}
	}
	var f file
	if err := jsonio.Unmarshal(text, &f, keytext.Dates()); err != nil {
		return Trust{}, err
	}
	return f.trust()
}

// isRemark reports whether a member is a note for people.
func isRemark(name string, value jsonio.Raw) bool {
	return value == nil || strings.HasPrefix(name, "_") || strings.HasPrefix(name, "$") ||
		name == "comment" || name == "note"
}

func (f file) trust() (Trust, error) {
	for i, issuer := range f.Issuers {
		if err := issuer.Validate(); err != nil {
			return Trust{}, fmt.Errorf("issuers.%d: %w", i, err)
		}
	}
	authorities, err := convert("timestamp_authorities", f.Authorities, fileAuthority.authority)
	if err != nil {
		return Trust{}, err
	}
	logs, err := convert("logs", f.Logs, fileLog.log)
	if err != nil {
		return Trust{}, err
	}
	return Trust{f.Issuers, authorities, logs}, nil
}

// Validate refuses an issuer with no name, with a URL that is neither https nor
// on loopback, or with a key that is unsafe to trust.
func (issuer Issuer) Validate() error {
	if issuer.Name == "" {
		return errors.New("name is missing")
	}
	if issuer.URL != "" {
		if err := web.CheckSecure(issuer.URL); err != nil {
			return err
		}
	}
	return issuer.History.Validate()
}

func (a fileAuthority) authority() (tsa.Authority, error) {
	if a.Name == "" {
		return tsa.Authority{}, errors.New("name is missing")
	}
	signers, err := convert("signers", a.Signers, fileSigner.signer)
	return tsa.Authority{
		Name:         a.Name,
		Roots:        a.Roots,
		RootKeys:     a.RootKeys,
		Certificates: a.Certificates,
		Signers:      signers,
		Window:       a.Window,
	}, err
}

func (s fileSigner) signer() (tsa.Signer, error) {
	serial, ok := new(big.Int).SetString(s.Serial, 16)
	switch {
	case !ok:
		return tsa.Signer{}, errors.New("serial is not a number in hex")
	case s.Public.Key == nil:
		return tsa.Signer{}, errors.New("public_pem is missing")
	}
	return tsa.Signer{Serial: serial, Key: s.Public.Key, Window: s.Window}, nil
}

func (l fileLog) log() (rekor.Log, error) {
	if l.Public.Key == nil {
		return rekor.Log{}, errors.New("public_pem is missing")
	}
	return rekor.Log{URL: l.URL, Key: l.Public.Key, Window: l.Window}, nil
}

// convert maps the elements of a section, and keeps a nil section apart from an empty one.
func convert[From, To any](name string, section []From, each func(From) (To, error)) ([]To, error) {
	if section == nil {
		return nil, nil
	}
	converted := make([]To, len(section))
	for i, element := range section {
		var err error
		if converted[i], err = each(element); err != nil {
			return nil, fmt.Errorf("%s.%d: %w", name, i, err)
		}
	}
	return converted, nil
}

// MarshalJSON writes t as a trust file, leaving out the sections that are nil.
func (t Trust) MarshalJSON() ([]byte, error) {
	authorities, _ := convert("", t.Authorities, func(a tsa.Authority) (fileAuthority, error) {
		signers, _ := convert("", a.Signers, func(s tsa.Signer) (fileSigner, error) {
			return fileSigner{s.Serial.Text(16), keytext.PublicKey{Key: s.Key}, s.Window}, nil
		})
		return fileAuthority{a.Name, a.Roots, a.RootKeys, a.Certificates, signers, a.Window}, nil
	})
	logs, _ := convert("", t.Logs, func(l rekor.Log) (fileLog, error) {
		return fileLog{l.URL, keytext.PublicKey{Key: l.Key}, l.Window}, nil
	})
	return jsonio.Marshal(file{t.Issuers, authorities, logs}, jsonio.Indented, keytext.Dates())
}

// UnmarshalJSON is [Parse], for a trust that is part of a larger configuration.
func (t *Trust) UnmarshalJSON(data []byte) (err error) {
	*t, err = Parse(data)
	return err
}
