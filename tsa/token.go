package tsa

import (
	"bytes"
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/digitorus/timestamp"

	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/tsa/internal/wire"
)

// These bound the work that a token can ask for. Real ones have up to 7 KiB,
// 4 certificates and 4096-bit keys.
const (
	maxSize         = 64 << 10
	maxCertificates = 16
	maxRSABits      = 8192
	minRSABits      = 1024 // crypto/rsa checks nothing shorter
)

// A token is a TimeStampToken that has been read, and not yet verified.
//
// It is read with encoding/asn1, since the BER reader of digitorus/pkcs7 takes
// time and memory exponential in the size of a crafted token.
type token struct {
	content []byte // the encoding of info
	info    wire.TSTInfo
	time    time.Time
	bag     []asn1.RawValue // the certificates

	signer        wire.SignerInfo
	signerID      wire.IssuerAndSerial // zero if the signer is named by key identifier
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
func parse(der []byte) (*token, error) {
	if len(der) > maxSize {
		return nil, fmt.Errorf("it is larger than the limit of %d KiB", maxSize>>10)
	}
	if response := new(wire.Response); decode(der, response) {
		return parseResponse(response)
	}
	return parseToken(der)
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
		return nil, errors.New("it is not an RFC 3161 token in DER")
	}
	data := &outer.Data
	switch {
	case !data.Content.Type.Equal(wire.OIDTSTInfo):
		return nil, errors.New("its content is not a timestamp")
	case len(data.Signers) != 1:
		return nil, fmt.Errorf("it has %d signers instead of one", len(data.Signers))
	case len(data.Certificates) > maxCertificates:
		return nil, fmt.Errorf("it has more than the limit of %d certificates", maxCertificates)
	}

	t := &token{content: data.Content.Bytes, bag: data.Certificates, signer: data.Signers[0]}
	if !decode(t.content, &t.info) || t.info.Version != 1 {
		return nil, unreadable("content")
	}
	var err error
	t.time, err = time.Parse(wire.GenTimeLayout, string(t.info.GenTime.Bytes))
	if err != nil || t.time.IsZero() {
		return nil, unreadable("time")
	}
	id := t.signer.ID
	byKeyID := id.Class == asn1.ClassContextSpecific && id.Tag == 0 && len(id.Bytes) > 0
	if !byKeyID && !decode(id.FullBytes, &t.signerID) {
		return nil, unreadable("signer's name")
	}
	if err := t.parseAttributes(); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *token) parseAttributes() error {
	var attributes []wire.Attribute
	if _, err := asn1.UnmarshalWithParams(t.signer.SignedBytes(), &attributes, "set"); err != nil {
		return unreadable("signed attributes")
	}
	// Only this copy of the content type is signed.
	var contentType asn1.ObjectIdentifier
	if !decode(only(attributes, wire.OIDContentType), &contentType) || !contentType.Equal(wire.OIDTSTInfo) {
		return errors.New("its content is not signed as a timestamp")
	}
	if !decode(only(attributes, wire.OIDMessageDigest), &t.contentDigest) {
		return unreadable("message digest")
	}
	for _, version := range []struct {
		oid         asn1.ObjectIdentifier
		defaultHash crypto.Hash
	}{{wire.OIDSigningCert, crypto.SHA1}, {wire.OIDSigningCertV2, crypto.SHA256}} {
		if !slices.ContainsFunc(attributes, func(a wire.Attribute) bool { return a.Type.Equal(version.oid) }) {
			continue
		}
		var named wire.SigningCertificate
		if !decode(only(attributes, version.oid), &named) || len(named.IDs) == 0 {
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

// only returns the value of an attribute, or nil unless it has exactly one.
func only(attributes []wire.Attribute, oid asn1.ObjectIdentifier) []byte {
	var values []asn1.RawValue
	for _, attribute := range attributes {
		if attribute.Type.Equal(oid) {
			values = append(values, attribute.Values...)
		}
	}
	if len(values) != 1 {
		return nil
	}
	return values[0].FullBytes
}

// certificates returns the token's usable certificates. The others are no
// fault of the token: they may be attribute certificates, or on a rare curve.
func (t *token) certificates() []*x509.Certificate {
	var certs []*x509.Certificate
	for _, raw := range t.bag {
		cert, err := x509.ParseCertificate(raw.FullBytes)
		if err != nil || cert.PublicKey == nil {
			continue
		}
		if key, ok := cert.PublicKey.(*rsa.PublicKey); ok && (key.N.BitLen() < minRSABits || key.N.BitLen() > maxRSABits) {
			continue
		}
		certs = append(certs, cert)
	}
	return certs
}

// pointsTo reports whether cert is one that the token gives as its signer's.
func (t *token) pointsTo(cert *x509.Certificate) bool {
	if t.signerID.Serial == nil {
		// A renewed certificate keeps its key identifier, so that alone is not enough.
		return bytes.Equal(cert.SubjectKeyId, t.signer.ID.Bytes) && t.checkNamed(cert) == nil
	}
	return bytes.Equal(cert.RawIssuer, t.signerID.Issuer.FullBytes) && cert.SerialNumber.Cmp(t.signerID.Serial) == 0
}

// checkNamed checks that the signed attributes name cert as the signer's.
func (t *token) checkNamed(cert *x509.Certificate) error {
	if len(t.signerCerts) == 0 {
		return errors.New("its signed attributes name no certificate")
	}
	for _, id := range t.signerCerts {
		hash := wire.Hash(id.Hash)
		if hash == 0 {
			return unsupported(id.Hash)
		}
		if !bytes.Equal(id.Sum, wire.Sum(hash, cert.Raw)) {
			return errors.New("its signed attributes name another certificate than the signer's")
		}
	}
	return nil
}
