package tsa

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/keytext"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/tsa/internal/wire"
)

// Verify checks that one of the trusted authorities stamped sum, which is a
// SHA-2 or SHA-3 hash. The token is a whole TimeStampResp or a bare
// TimeStampToken, in DER or BER, of at most 64 KiB.
//
// The token's signature must verify under a pinned signer, or under a
// certificate that is for timestamping alone, is the one that the signed
// attributes name, and chains to a root at the token's time. The first
// authority that accepts the token is reported.
func Verify(token []byte, hash crypto.Hash, sum []byte, trusted []Authority) (*Stamp, error) {
	t, err := parse(token)
	if err != nil {
		return nil, err
	}
	return NewVerifier(trusted).verify(t, hash, sum)
}

// A Verifier checks many tokens against the same authorities. It caches the
// certificate chains that it has verified, and still checks their dates at each
// token's own time. It is safe for concurrent use.
type Verifier struct {
	trusted    []Authority
	chainCache *lru.Cache[digest.Hash, []chain]
}

// NewVerifier returns a verifier for authorities that must not change afterwards.
func NewVerifier(trusted []Authority) *Verifier {
	cache, _ := lru.New[digest.Hash, []chain](maxCachedChains) // fails only for a size that is not positive
	return &Verifier{trusted: trusted, chainCache: cache}
}

// VerifyMessage is [Verify] for the hash of message, by whichever function the token uses.
func (v *Verifier) VerifyMessage(token, message []byte) (*Stamp, error) {
	t, err := parse(token)
	if err != nil {
		return nil, err
	}
	hash := cmp.Or(wire.Hash(t.info.Imprint.Hash), crypto.SHA256)
	return v.verify(t, hash, wire.Sum(hash, message))
}

func (v *Verifier) verify(t *token, hash crypto.Hash, sum []byte) (*Stamp, error) {
	if err := t.checkContent(hash, sum); err != nil {
		return nil, err
	}
	at, timeErr := t.genTime()
	scheme, schemeErr := schemeOf(&t.signer)
	if err := cmp.Or(timeErr, schemeErr); err != nil {
		return nil, err
	}

	s := &search{token: t, chainCache: v.chainCache, time: at, scheme: scheme}
	var outside error
	for i := range v.trusted {
		authority := &v.trusted[i]
		windows := s.pinned(authority)
		if len(windows) == 0 {
			windows = s.chained(authority)
		}
		for _, window := range windows {
			if window.Contains(at) {
				window = authority.Window
			}
			if window.Contains(at) {
				return &Stamp{Time: at, Authority: authority.Name}, nil
			}
			outside = fmt.Errorf("%w: %s, where %s is trusted %v",
				ErrOutsideWindow, at.Format(time.RFC3339), safetext.Quote(authority.Name), window)
		}
	}
	if outside != nil {
		return nil, outside
	}
	return nil, s.explain(v.trusted)
}

// checkContent checks that the signed content is a timestamp of sum. What shows
// the token to be false comes before what only cannot be checked.
func (t *token) checkContent(hash crypto.Hash, sum []byte) error {
	imprint := wire.Hash(t.info.Imprint.Hash)
	signing := wire.Hash(t.signer.Digest)
	switch {
	case imprint != 0 && len(t.info.Imprint.Sum) != imprint.Size(),
		imprint == hash && !bytes.Equal(t.info.Imprint.Sum, sum):
		return ErrOtherHash
	case signing != 0 && !bytes.Equal(t.contentDigest, wire.Sum(signing, t.content)):
		return errors.New("its content is not what was signed")
	case t.info.Version != 1:
		return unsupported("its version is %d", t.info.Version)
	case slices.ContainsFunc(t.info.Extensions, func(e wire.Extension) bool { return e.Critical }):
		return unsupported("it has a critical extension, which may limit what it states")
	case imprint == 0:
		return unsupportedAlgorithm("imprint", t.info.Imprint.Hash)
	case imprint != hash:
		return unsupported("it stamps a %v hash, which cannot be compared with a %v one", imprint, hash)
	case imprint == crypto.SHA1:
		return unsupported("it stamps a SHA-1 hash, which is too weak")
	}
	return nil
}

// A search looks for an authority that vouches for one token.
type search struct {
	*token
	time       time.Time
	scheme     scheme
	chainCache *lru.Cache[digest.Hash, []chain]

	tried    []triedKey
	embedded []*x509.Certificate // parsed on first use: a pinned signer needs none

	skipped  error // why one of the token's certificates is not usable
	chainErr error // why a chain that names a trusted root did not verify
	pinErr   error // why a pin with the signer's serial did not verify
}

type triedKey struct {
	key crypto.PublicKey
	err error
}

// checkSignature checks that key made the token's signature. No key is tried twice.
func (s *search) checkSignature(key crypto.PublicKey) error {
	for _, tried := range s.tried {
		if keytext.Equal(key, tried.key) {
			return tried.err
		}
	}
	signed := s.signer.SignedBytes()
	err := s.scheme.verify(key, signed, s.signer.Signature)
	if errors.Is(err, errSignature) {
		// BER lets the attributes travel in any order. DER, which is signed, sorts them.
		sorted, _ := asn1.MarshalWithParams(s.attributes, "set") // raw values always encode
		switch {
		case !bytes.Equal(sorted, signed) && s.scheme.verify(key, sorted, s.signer.Signature) == nil:
			err = nil
		case s.rewritten(s.signer.Attributes.Bytes):
			err = unsupported("its signed attributes are in BER, and its signature is not over their DER form")
		case s.scheme.named != 0 && s.scheme.named != s.scheme.hash:
			err = unsupported("its digest algorithm is %v, but its signature uses %v", s.scheme.hash, s.scheme.named)
		}
	}
	s.tried = append(s.tried, triedKey{key, err})
	return err
}

// pinned returns the window of each pin of authority that signed the token.
func (s *search) pinned(authority *Authority) []signature.Window {
	var windows []signature.Window
	serial := s.signerID.Serial
	for _, pin := range authority.Signers {
		if serial != nil && (pin.Serial == nil || pin.Serial.Cmp(serial) != 0) {
			continue
		}
		err := s.checkSignature(pin.Key)
		switch {
		case err == nil:
			windows = append(windows, pin.Window)
		case serial != nil && !errors.Is(err, errKeyType): // with another type of key, it only shares the serial
			s.pinErr = cmp.Or(s.pinErr, err)
		}
	}
	return windows
}

// chained returns a window for each chain from the token's signer to a root of authority.
func (s *search) chained(authority *Authority) []signature.Window {
	if len(authority.Roots) == 0 && len(authority.RootKeys) == 0 {
		return nil
	}
	var windows []signature.Window
	certs := s.available(*authority)
	for _, cert := range certs {
		if s.pointsTo(cert) && s.checkSigner(cert) == nil {
			chains, err := s.chains(cert, certs, authority)
			for _, chain := range chains {
				windows = append(windows, chain.window(s.time))
			}
			s.chainErr = cmp.Or(s.chainErr, err)
		}
	}
	return windows
}

// available returns the certificates of the token and of the authorities, each once.
func (s *search) available(authorities ...Authority) []*x509.Certificate {
	if s.embedded == nil {
		s.embedded, s.skipped = s.certificates()
	}
	certs := slices.Clone(s.embedded)
	for _, authority := range authorities {
		certs = slices.Concat(certs, authority.Certificates, authority.Roots)
	}
	slices.SortFunc(certs, func(a, b *x509.Certificate) int { return bytes.Compare(a.Raw, b.Raw) })
	return slices.CompactFunc(certs, (*x509.Certificate).Equal)
}

// checkSigner checks all that RFC 3161 asks of the signer's certificate but its chain.
func (s *search) checkSigner(cert *x509.Certificate) error {
	if err := s.checkSignature(cert.PublicKey); err != nil {
		return err
	}
	critical := slices.ContainsFunc(cert.Extensions, func(e pkix.Extension) bool {
		return e.Critical && e.Id.Equal(wire.OIDExtKeyUsage)
	})
	if !critical || len(cert.UnknownExtKeyUsage) > 0 || !slices.Equal(cert.ExtKeyUsage, timestamping()) {
		return errors.New("its signer's certificate does not have timestamping as its one critical usage")
	}
	return s.checkNamed(cert)
}

// explain says why no authority accepted the token: it is false, its authority
// is unknown, or a certificate that it needs is not supported.
func (s *search) explain(trusted []Authority) error {
	var signerErr error
	for _, cert := range s.available(trusted...) {
		if !s.pointsTo(cert) {
			continue
		}
		signerErr = s.checkSigner(cert)
		// A sound certificate outweighs a pin, since two issuers may use one serial.
		switch {
		case signerErr != nil:
			continue
		case s.skipped != nil:
			return unsupported("its signer %s has no chain to a trusted root, and %v", subject(cert), s.skipped)
		case s.chainErr != nil:
			return s.chainErr
		}
		return noChain(cert)
	}
	switch {
	case signerErr != nil:
		return signerErr
	case s.skipped != nil: // this may be the signer's certificate, which would outweigh a pin
		return unsupported("%v", s.skipped)
	case s.pinErr != nil:
		return s.pinErr
	}
	return fmt.Errorf("%w: its signer is not pinned, and the signer's certificate is missing", ErrUnknownAuthority)
}
