// Package mint writes timestamp tokens. A token is drafted and then signed, so
// that a test can alter any part of it in between.
package mint

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"math/big"
	"time"

	"github.com/proofkit/proofkit/tsa/internal/wire"
)

var (
	// Policy is the policy of every token: an OID under the arc kept for examples.
	Policy = asn1.ObjectIdentifier{2, 999, 3161}

	oidRSA             = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 1}
	oidECDSAWithSHA256 = asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 3, 2}
)

// TimestampingOnly returns the extension that RFC 3161 asks of a signer's
// certificate. crypto/x509 would not mark it critical.
func TimestampingOnly() pkix.Extension {
	usages := []asn1.ObjectIdentifier{{1, 3, 6, 1, 5, 5, 7, 3, 8}}
	return pkix.Extension{Id: wire.OIDExtKeyUsage, Critical: true, Value: Value(usages).FullBytes}
}

// A Draft is a token that is yet to be signed.
type Draft struct {
	Info         wire.TSTInfo
	Content      []byte           // if set, it is signed in place of the DER of Info
	Attributes   []wire.Attribute // all but the message digest
	Signer       wire.SignerInfo  // without attributes and signature
	Certificates []*x509.Certificate
	Key          crypto.Signer
	Options      crypto.SignerOpts
}

// New drafts a token in which the holder of cert and key states that it saw imprint at a time.
func New(cert *x509.Certificate, key crypto.Signer, imprint wire.Imprint, at time.Time) (*Draft, error) {
	var algorithm pkix.AlgorithmIdentifier
	switch key.Public().(type) {
	case *ecdsa.PublicKey:
		algorithm.Algorithm = oidECDSAWithSHA256
	case *rsa.PublicKey:
		algorithm = pkix.AlgorithmIdentifier{Algorithm: oidRSA, Parameters: asn1.NullRawValue}
	default:
		return nil, errors.New("the signer's key must be ECDSA or RSA")
	}
	serial := make([]byte, 16)
	rand.Read(serial)
	id := wire.IssuerAndSerial{Issuer: asn1.RawValue{FullBytes: cert.RawIssuer}, Serial: cert.SerialNumber}
	return &Draft{
		Info: wire.TSTInfo{
			Version: 1,
			Policy:  Value(Policy),
			Imprint: imprint,
			Serial:  Value(new(big.Int).SetBytes(serial)),
			GenTime: asn1.RawValue{Tag: asn1.TagGeneralizedTime, Bytes: at.UTC().AppendFormat(nil, wire.GenTimeLayout)},
		},
		Attributes: []wire.Attribute{
			Attribute(wire.OIDContentType, wire.OIDTSTInfo),
			Attribute(wire.OIDSigningCertV2,
				wire.SigningCertificate{IDs: []wire.CertID{{Sum: wire.Sum(crypto.SHA256, cert.Raw)}}}),
		},
		Signer: wire.SignerInfo{
			Version:   1,
			ID:        Value(id),
			Digest:    wire.HashID(crypto.SHA256),
			Algorithm: algorithm,
		},
		Key:     key,
		Options: crypto.SHA256,
	}, nil
}

// Sign returns the signed token.
func (d *Draft) Sign() (wire.Token, error) {
	content, err := asn1.Marshal(d.Info)
	if err != nil {
		return wire.Token{}, err
	}
	if d.Content != nil {
		content = d.Content
	}
	signer := d.Signer
	digest := Attribute(wire.OIDMessageDigest, wire.Sum(wire.Hash(signer.Digest), content))
	signer.Attributes.FullBytes, err = asn1.MarshalWithParams(append([]wire.Attribute{digest}, d.Attributes...),
		"set,tag:0")
	if err != nil {
		return wire.Token{}, err
	}
	if signer.Signature, err = crypto.SignMessage(d.Key, rand.Reader, signer.SignedBytes(), d.Options); err != nil {
		return wire.Token{}, err
	}
	data := wire.SignedData{
		Version: 3,
		Digests: []pkix.AlgorithmIdentifier{signer.Digest},
		Content: wire.Content{Type: wire.OIDTSTInfo, Bytes: content},
		Signers: []wire.SignerInfo{signer},
	}
	for _, cert := range d.Certificates {
		data.Certificates = append(data.Certificates, asn1.RawValue{FullBytes: cert.Raw})
	}
	return wire.Token{Type: wire.OIDSignedData, Data: data}, nil
}

// Granted returns the TimeStampResp that carries token.
func Granted(token wire.Token) []byte { return Value(wire.Response{Token: Value(token)}).FullBytes }

// Attribute returns an attribute with one value.
func Attribute[T any](oid asn1.ObjectIdentifier, value T) wire.Attribute {
	return wire.Attribute{Type: oid, Values: []asn1.RawValue{Value(value)}}
}

// Value encodes v. It panics if v has no encoding, which is a bug in the caller.
func Value[T any](v T) asn1.RawValue {
	der, err := asn1.Marshal(v)
	if err != nil {
		panic(err)
	}
	return asn1.RawValue{FullBytes: der}
}
