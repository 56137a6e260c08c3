package tsa

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"time"

	"github.com/digitorus/timestamp"

	"github.com/proofkit/proofkit/internal/keytext"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/tsa/internal/wire"
)

// These bound the work that a token can ask for. Real ones have up to 7 KiB and 4 certificates.
const (
	maxSize         = 64 << 10
	maxCertificates = 16
)

var errNotAToken = errors.New("it is not an RFC 3161 token")

// A token is a TimeStampToken that has been parsed, and not yet verified.
//
// It is parsed with toDER and encoding/asn1, since the BER reader of
// digitorus/pkcs7 takes time and memory exponential in the size of a crafted token.
type token struct {
	ber     []byte // the token as it came, if that was not DER
	content []byte // the signed encoding of info
	info    wire.TSTInfo
	bag     []asn1.RawValue // the certificates

	signer        wire.SignerInfo
	signerID      wire.IssuerAndSerial // zero if the signer is named by key identifier
	signerKeyID   []byte
	attributes    []asn1.RawValue
	contentDigest []byte
	signerCerts   []wire.CertID // the signer's certificate, once for each attribute that names it
}

// decode reports whether der is exactly one encoding of a T.
func decode[T any](der []byte, into *T) bool {
	rest, err := asn1.Unmarshal(der, into)
	return err == nil && len(rest) == 0
}

func unreadable(part string) error { return fmt.Errorf("its %s cannot be read", part) }

// parse reads a TimeStampResp or a bare TimeStampToken.
func parse(ber []byte) (t *token, err error) {
	if len(ber) > maxSize {
		return nil, unsupported("it is larger than the limit of %d KiB", maxSize>>10)
	}
	der, err := toDER(ber)
	var response wire.Response
	switch {
	case errors.Is(err, errNotBER):
		return nil, errNotAToken
	case err != nil:
		return nil, err
	case decode(der, &response):
		t, err = parseResponse(&response)
	default:
		t, err = parseToken(der)
	}
	if err == nil && !bytes.Equal(ber, der) {
		t.ber = ber
	}
	return t, err
}

func parseResponse(response *wire.Response) (*token, error) {
	status := timestamp.Status(response.Status.Code)
	if status == timestamp.Granted || status == timestamp.GrantedWithMods {
		return parseToken(response.Token.FullBytes)
	}
	reason := status.String()
	if text := response.Status.Text; len(text) > 0 {
		reason += ", " + safetext.Quote(string(text[0].Bytes))
	}
	return nil, fmt.Errorf("the authority did not grant it (%s)", reason)
}

func parseToken(der []byte) (*token, error) {
	var outer wire.Token
	if !decode(der, &outer) || !outer.Type.Equal(wire.OIDSignedData) {
		return nil, errNotAToken
	}
	data := &outer.Data
	switch {
	case !data.Content.Type.Equal(wire.OIDTSTInfo):
		return nil, errors.New("its content is not a timestamp")
	case len(data.Signers) != 1:
		return nil, fmt.Errorf("it has %d signers instead of one", len(data.Signers))
	}

	t := &token{content: data.Content.Bytes, bag: data.Certificates, signer: data.Signers[0]}
	info, err := toDER(t.content)
	if errors.Is(err, ErrUnsupported) {
		return nil, err
	}
	if err != nil || !decode(info, &t.info) {
		return nil, unreadable("content")
	}
	if id := t.signer.ID; id.Class == asn1.ClassContextSpecific && id.Tag == 0 {
		t.signerKeyID = id.Bytes
		if id.IsCompound { // toDER cannot know that this tag is that of a string
			t.signerKeyID, _ = joinSegments(id.Bytes)
		}
	}
	if len(t.signerKeyID) == 0 && !decode(t.signer.ID.FullBytes, &t.signerID) {
		return nil, unreadable("signer's name")
	}
	return t, t.parseAttributes()
}

func (t *token) parseAttributes() error {
	if _, err := asn1.UnmarshalWithParams(t.signer.SignedBytes(), &t.attributes, "set"); err != nil {
		return unreadable("signed attributes")
	}
	values := make(map[string][]asn1.RawValue)
	for _, raw := range t.attributes {
		// One that cannot be decoded, such as one whose OID holds a UUID, is not one that we need.
		var attribute wire.Attribute
		if decode(raw.FullBytes, &attribute) {
			values[attribute.Type.String()] = append(values[attribute.Type.String()], attribute.Values...)
		}
	}
	// Only this copy of the content type is signed.
	var contentType asn1.ObjectIdentifier
	if !decodeOnly(values[wire.OIDContentType.String()], &contentType) || !contentType.Equal(wire.OIDTSTInfo) {
		return errors.New("its content is not signed as a timestamp")
	}
	if !decodeOnly(values[wire.OIDMessageDigest.String()], &t.contentDigest) {
		return unreadable("message digest")
	}
	for _, version := range []struct {
		oid         asn1.ObjectIdentifier
		defaultHash crypto.Hash
	}{{wire.OIDSigningCert, crypto.SHA1}, {wire.OIDSigningCertV2, crypto.SHA256}} {
		value, present := values[version.oid.String()]
		if !present {
			continue
		}
		var named wire.SigningCertificate
		if !decodeOnly(value, &named) || len(named.IDs) == 0 {
			return unreadable("signing certificate attribute")
		}
		id := named.IDs[0] // any others are of the chain
		if id.Hash.Algorithm == nil {
			id.Hash = wire.HashID(version.defaultHash)
		}
		t.signerCerts = append(t.signerCerts, id)
	}
	return nil
}

// decodeOnly decodes the value of an attribute, which must have exactly one.
func decodeOnly[T any](values []asn1.RawValue, into *T) bool {
	return len(values) == 1 && decode(values[0].FullBytes, into)
}

// genTime returns the time that the token states, or an [ErrUnsupported].
func (t *token) genTime() (time.Time, error) {
	text := string(t.info.GenTime.Bytes)
	at, err := time.Parse(wire.GenTimeLayout, text)
	if err != nil || at.IsZero() { // crypto/x509 would take the zero time for the present
		return time.Time{}, unsupported("its time is written %s", safetext.Quote(text))
	}
	return at.UTC(), nil
}

// rewritten reports whether toDER changed a part of the token. If it did, a
// signature or hash over that part may have been made over other bytes.
func (t *token) rewritten(part []byte) bool { return t.ber != nil && !bytes.Contains(t.ber, part) }

// certificates returns the token's usable certificates, and why some other one
// is not usable. That does not make the token false: it may be on a rare curve.
func (t *token) certificates() (certs []*x509.Certificate, skipped error) {
	for i, raw := range t.bag {
		if i == maxCertificates {
			return certs, fmt.Errorf("it has more than the limit of %d certificates", maxCertificates)
		}
		if raw.Class != asn1.ClassUniversal {
			continue // an attribute certificate, which is in no chain
		}
		cert, err := x509.ParseCertificate(raw.FullBytes)
		if err != nil {
			skipped = fmt.Errorf("one of its certificates cannot be read: %s", safetext.Quote(err.Error()))
		} else if err := keytext.Check(cert.PublicKey, maxRSABits); err != nil {
			skipped = fmt.Errorf("the key of %s %w", subject(cert), err)
		} else if t.hasSignerID(cert) && t.checkNamed(cert) != nil && t.rewritten(cert.Raw) {
			skipped = fmt.Errorf("the certificate of %s is not in DER", subject(cert))
		} else {
			certs = append(certs, cert)
		}
	}
	return certs, skipped
}

func subject(cert *x509.Certificate) string { return safetext.Quote(cert.Subject.String()) }

// hasSignerID reports whether cert has the signer's issuer and serial, or its key identifier.
func (t *token) hasSignerID(cert *x509.Certificate) bool {
	if t.signerID.Serial == nil {
		return bytes.Equal(cert.SubjectKeyId, t.signerKeyID)
	}
	return bytes.Equal(cert.RawIssuer, t.signerID.Issuer.FullBytes) && cert.SerialNumber.Cmp(t.signerID.Serial) == 0
}

// pointsTo reports whether cert is one that the token gives as its signer's.
func (t *token) pointsTo(cert *x509.Certificate) bool {
	// A renewed certificate keeps its key identifier, so that alone is not enough.
	return t.hasSignerID(cert) && (t.signerID.Serial != nil || !errors.Is(t.checkNamed(cert), errOtherCertificate))
}

var errOtherCertificate = errors.New("its signed attributes name another certificate than the signer's")

// checkNamed checks that the signed attributes name cert as the signer's.
func (t *token) checkNamed(cert *x509.Certificate) error {
	if len(t.signerCerts) == 0 {
		return errors.New("its signed attributes name no certificate")
	}
	for _, id := range t.signerCerts {
		hash := wire.Hash(id.Hash)
		if hash == 0 {
			return unsupportedAlgorithm("certificate hash", id.Hash)
		}
		if !bytes.Equal(id.Sum, wire.Sum(hash, cert.Raw)) {
			return errOtherCertificate
		}
	}
	return nil
}
