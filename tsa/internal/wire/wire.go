// Package wire declares the ASN.1 structures of a timestamp (RFC 3161, 5652
// and 5035) for encoding/asn1. Optional members at the end of a structure are
// left out where nothing uses them: the decoder skips them.
package wire

import (
	"crypto"
	_ "crypto/sha1" // for ESSCertID
	_ "crypto/sha256"
	_ "crypto/sha3"
	_ "crypto/sha512"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/big"
)

// The media types of RFC 3161 section 3.4.
const (
	QueryType = "application/timestamp-query"
	ReplyType = "application/timestamp-reply"
)

// GenTimeLayout is the layout of genTime. Parsing takes any fraction of a second, and an offset.
const GenTimeLayout = "20060102150405.999999999Z0700"

// Content types, attributes, extensions and algorithms.
var (
	OIDSignedData    = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 2}
	OIDTSTInfo       = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 1, 4}
	OIDContentType   = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 3}
	OIDMessageDigest = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 4}
	OIDSigningCert   = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 2, 12}
	OIDSigningCertV2 = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 2, 47}
	OIDExtKeyUsage   = asn1.ObjectIdentifier{2, 5, 29, 37}
	OIDRSAPSS        = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 10}
	OIDMGF1          = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 8}
)

// hashes lists each hash function with the OIDs of itself, of RSA with it, and of ECDSA with it.
var hashes = [...]struct {
	oid        asn1.ObjectIdentifier
	rsa, ecdsa string
}{
	crypto.SHA1:       {asn1.ObjectIdentifier{1, 3, 14, 3, 2, 26}, pkcs1 + "5", ansi + "1"},
	crypto.SHA224:     {nistHash(4), pkcs1 + "14", ansi + "3.1"},
	crypto.SHA256:     {nistHash(1), pkcs1 + "11", ansi + "3.2"},
	crypto.SHA384:     {nistHash(2), pkcs1 + "12", ansi + "3.3"},
	crypto.SHA512:     {nistHash(3), pkcs1 + "13", ansi + "3.4"},
	crypto.SHA512_256: {nistHash(6), pkcs1 + "16", ""},
	crypto.SHA3_256:   {nistHash(8), nist + "14", nist + "10"},
	crypto.SHA3_384:   {nistHash(9), nist + "15", nist + "11"},
	crypto.SHA3_512:   {nistHash(10), nist + "16", nist + "12"},
}

// The arcs of signature algorithms.
const pkcs1, ansi, nist = "1.2.840.113549.1.1.", "1.2.840.10045.4.", "2.16.840.1.101.3.4.3."

func nistHash(n int) asn1.ObjectIdentifier {
	return asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 2, n}
}

// SignatureAlgorithm returns the type of key that id is for, and the hash in its name if it has one.
func SignatureAlgorithm(id pkix.AlgorithmIdentifier) (x509.PublicKeyAlgorithm, crypto.Hash) {
	oid := id.Algorithm.String()
	switch oid {
	case pkcs1 + "1", OIDRSAPSS.String():
		return x509.RSA, 0
	case "1.2.840.10045.2.1":
		return x509.ECDSA, 0
	case "1.3.101.112":
		return x509.Ed25519, 0
	}
	for hash, known := range hashes {
		switch oid {
		case known.rsa:
			return x509.RSA, crypto.Hash(hash)
		case known.ecdsa:
			return x509.ECDSA, crypto.Hash(hash)
		}
	}
	return x509.UnknownPublicKeyAlgorithm, 0
}

// Hash returns the hash function that id names, or 0 for an unknown one.
func Hash(id pkix.AlgorithmIdentifier) crypto.Hash {
	for hash, known := range hashes {
		if known.oid.Equal(id.Algorithm) {
			return crypto.Hash(hash)
		}
	}
	return 0
}

// HashID is the inverse of [Hash].
func HashID(hash crypto.Hash) pkix.AlgorithmIdentifier {
	return pkix.AlgorithmIdentifier{Algorithm: hashes[hash].oid}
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

// PSSParameters is RSASSA-PSS-params without the defaults that mean SHA-1.
type PSSParameters struct {
	Hash pkix.AlgorithmIdentifier `asn1:"explicit,tag:0"`
	Mask struct {
		Function asn1.ObjectIdentifier
		Hash     pkix.AlgorithmIdentifier
	} `asn1:"explicit,tag:1"`
	SaltLength int `asn1:"optional,explicit,tag:2,default:20"`
}

// TSTInfo is what an authority states.
type TSTInfo struct {
	Version    int
	Policy     asn1.RawValue // encoding/asn1 refuses an OID that holds a UUID
	Imprint    Imprint
	Serial     asn1.RawValue // and a number with padding
	GenTime    asn1.RawValue // time.Time would drop a fraction, and refuse one that ends in 0
	Accuracy   struct{}      `asn1:"optional"`
	Ordering   bool          `asn1:"optional"`
	Nonce      *big.Int      `asn1:"optional"`
	Name       asn1.RawValue `asn1:"optional,tag:0"`
	Extensions []Extension   `asn1:"optional,tag:1"`
}

// Extension is an extension of a TSTInfo. Unlike that of [pkix.Extension], its OID may hold a UUID.
type Extension struct {
	ID       asn1.RawValue
	Critical bool          `asn1:"optional"`
	Value    asn1.RawValue `asn1:"optional"`
}

// Imprint is a MessageImprint.
type Imprint struct {
	Hash pkix.AlgorithmIdentifier
	Sum  []byte
}
