// Package wire declares the ASN.1 structures of a timestamp (RFC 3161, 5652
// and 5035) for encoding/asn1. Optional members at the end of a structure are
// left out where nothing uses them: the decoder skips them.
package wire

import (
	"crypto"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/big"
)

// The media types of RFC 3161 section 3.4.
const (
	QueryType = "application/timestamp-query"
	ReplyType = "application/timestamp-reply"
)

// GenTimeLayout is the layout of genTime. Parsing takes any fraction of a second.
const GenTimeLayout = "20060102150405.999999999Z"

// Content types, attributes and extensions.
var (
	OIDSignedData    = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 2}
	OIDTSTInfo       = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 1, 4}
	OIDContentType   = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 3}
	OIDMessageDigest = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 4}
	OIDSigningCert   = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 2, 12}
	OIDSigningCertV2 = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 2, 47}
	OIDExtKeyUsage   = asn1.ObjectIdentifier{2, 5, 29, 37}
)

var hashOIDs = [...]asn1.ObjectIdentifier{
	crypto.SHA1:   {1, 3, 14, 3, 2, 26},
	crypto.SHA256: {2, 16, 840, 1, 101, 3, 4, 2, 1},
	crypto.SHA384: {2, 16, 840, 1, 101, 3, 4, 2, 2},
	crypto.SHA512: {2, 16, 840, 1, 101, 3, 4, 2, 3},
}

// Hash returns the hash function that id names, or 0 for an unknown one.
func Hash(id pkix.AlgorithmIdentifier) crypto.Hash {
	for hash, oid := range hashOIDs {
		if oid.Equal(id.Algorithm) {
			return crypto.Hash(hash)
		}
	}
	return 0
}

// HashID is the inverse of [Hash].
func HashID(hash crypto.Hash) pkix.AlgorithmIdentifier {
	return pkix.AlgorithmIdentifier{Algorithm: hashOIDs[hash]}
}

// Sum hashes data.
func Sum(hash crypto.Hash, data []byte) []byte {
	h := hash.New()
	h.Write(data)
	return h.Sum(nil)
}

// Response is a TimeStampResp.
type Response struct {
	Status Status
	Token  asn1.RawValue `asn1:"optional"`
}

// Status is a PKIStatusInfo.
type Status struct {
	Code int
	Text []asn1.RawValue `asn1:"optional"`
}

// Token is a TimeStampToken: a ContentInfo that holds SignedData.
type Token struct {
	Type asn1.ObjectIdentifier
	Data SignedData `asn1:"explicit,tag:0"`
}

// SignedData is the CMS structure of that name.
type SignedData struct {
	Version      int
	Digests      []pkix.AlgorithmIdentifier `asn1:"set"`
	Content      Content
	Certificates []asn1.RawValue `asn1:"optional,tag:0"`
	CRLs         asn1.RawValue   `asn1:"optional,tag:1"`
	Signers      []SignerInfo    `asn1:"set"`
}

// Content is an EncapsulatedContentInfo.
type Content struct {
	Type  asn1.ObjectIdentifier
	Bytes []byte `asn1:"explicit,tag:0"`
}

// SignerInfo is the CMS structure of that name.
type SignerInfo struct {
	Version    int
	ID         asn1.RawValue // an IssuerAndSerial, or a key identifier under tag 0
	Digest     pkix.AlgorithmIdentifier
	Attributes asn1.RawValue `asn1:"tag:0"`
	Algorithm  pkix.AlgorithmIdentifier
	Signature  []byte
}

// SignedBytes returns what the signature covers: the attributes, tagged as a SET.
func (s *SignerInfo) SignedBytes() []byte {
	return append([]byte{0x31}, s.Attributes.FullBytes[1:]...)
}

// IssuerAndSerial is an IssuerAndSerialNumber.
type IssuerAndSerial struct {
	Issuer asn1.RawValue
	Serial *big.Int
}

// Attribute is one signed attribute.
type Attribute struct {
	Type   asn1.ObjectIdentifier
	Values []asn1.RawValue `asn1:"set"`
}

// SigningCertificate is the value of either version of that attribute.
type SigningCertificate struct {
	IDs []CertID
}

// CertID is an ESSCertID or an ESSCertIDv2.
type CertID struct {
	Hash pkix.AlgorithmIdentifier `asn1:"optional"`
	Sum  []byte
}

// PSSParameters is RSASSA-PSS-params without its SHA-1 defaults.
type PSSParameters struct {
	Hash pkix.AlgorithmIdentifier `asn1:"explicit,tag:0"`
	Mask struct {
		Function asn1.ObjectIdentifier
		Hash     pkix.AlgorithmIdentifier
	} `asn1:"explicit,tag:1"`
	SaltLength int `asn1:"explicit,tag:2"`
}

// TSTInfo is what an authority states.
type TSTInfo struct {
	Version  int
	Policy   asn1.ObjectIdentifier
	Imprint  Imprint
	Serial   *big.Int
	GenTime  asn1.RawValue // time.Time would drop a fraction, and refuse one that ends in 0
	Accuracy struct{}      `asn1:"optional"`
	Ordering bool          `asn1:"optional"`
	Nonce    *big.Int      `asn1:"optional"`
}

// Imprint is a MessageImprint.
type Imprint struct {
	Hash pkix.AlgorithmIdentifier
	Sum  []byte
}
