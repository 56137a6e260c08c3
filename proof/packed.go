package proof

import (
	"bytes"
	"crypto"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/proof/internal/textpack"
	"github.com/proofkit/proofkit/signature"
)

// A Packed is a pending proof as its issuer stores it: some 300 secret bytes,
// and the values that a store keeps in columns of their own. Every later release
// reads it. Most programs leave this to package issue.
type Packed struct {
	ID        string
	ChainHash digest.Hash
	// Buyer is the buyer's fingerprint, or zero for none.
	Buyer digest.Hash
	Key   signature.PublicKey
	KeyID string
	// Data is the rest. It may also be the JSON of the owner's view, which the
	// first release stored, and then Key and KeyID are not needed.
	Data []byte
}

// Data is these parts in order, with texts as package textpack writes them:
//
//	format       1 byte: packedFormat
//	flags        1 byte
//	seed         32 bytes
//	signature    64 bytes
//	time         a varint of seconds since 1970
//	texts        seller, transaction id, agent, DID resolution status, upstream timestamp
//	request      the text of its data if hasRequestData, else its hash
//	response     likewise
//	receipt      its hash, if hasReceipt
//	checksum     4 bytes: see [Packed.checksum]
const (
	packedFormat = 1
	packedHeader = 2 + len(seed{}) + len(signature.Signature{})
)

const (
	hasRequestData = 1 << iota
	hasResponseData
	hasReceipt
	isVerified
	hasConsistent
	isConsistent
)

// These errors say nothing of the content, which is secret.
var (
	errPackedFormat   = errors.New("it is in no format that this version of proofkit knows")
	errPackedChecksum = errors.New("it does not match its checksum")
	errPackedForm     = errors.New("it cannot be read")
	errPackedChain    = errors.New("it does not have its chain hash")
	errPackedDraft    = errors.New("it is not signed yet")
	errPackedAltered  = errors.New("it is not as it was signed")
)

// SealPacked is [Seal], and also returns the proof in its form for storage.
func SealPacked(id string, facts Facts, signer crypto.Signer, keyID string) (*Proof, Packed, error) {
	secret := newSeed()
	p, err := seal(id, &facts, secret, signer, keyID)
	if err != nil {
		return nil, Packed{}, err
	}
	return p, pack(p, &facts, secret), nil
}

// PackFacts checks that a proof can have these facts, and returns them in the
// form for storage. It is no proof, and has no chain hash: only [Packed.Facts] reads it.
func PackFacts(id string, facts Facts) (Packed, error) {
	if err := facts.validate(); err != nil {
		return Packed{}, err
	}
	return Packed{ID: id}.with(&facts, new(seed), new(signature.Signature)), nil
}

// Draft returns a proof that has its chain hash and no signature yet, in its form
// for storage. [Packed.Sign] completes it.
func Draft(id string, facts Facts) (Packed, error) {
	if err := facts.validate(); err != nil {
		return Packed{}, err
	}
	secret := newSeed()
	chain := unsigned(id, &facts, secret, signature.PublicKey{}, "").ChainHash()
	return Packed{ID: id, ChainHash: digest.Hash(chain)}.with(&facts, secret, new(signature.Signature)), nil
}

// Sign completes a [Draft], or gives a proof another key's signature in place of its own. The chain hash stays.
func (p Packed) Sign(signer crypto.Signer, keyID string) (Packed, error) {
	if p.isJSON() || p.ChainHash == (digest.Hash{}) {
		return Packed{}, errors.New("it is neither a draft nor a packed proof")
	}
	facts, err := p.Facts()
	if err != nil {
		return Packed{}, err
	}
	secret := (*seed)(p.Data[2:])
	signed, err := seal(p.ID, &facts, secret, signer, keyID)
	if err != nil {
		return Packed{}, err
	}
	return pack(signed, &facts, secret), nil
}

func pack(p *Proof, f *Facts, secret *seed) Packed {
	columns := Packed{ID: p.ID(), ChainHash: digest.Hash(p.ChainHash()), Key: *p.record.Key, KeyID: p.record.KeyID}
	return columns.with(f, secret, p.record.Signature)
}

// with returns p with its buyer and its data.
func (p Packed) with(f *Facts, secret *seed, sig *signature.Signature) Packed {
	var flags byte
	set := func(flag byte, on bool) {
		if on {
			flags |= flag
		}
	}
	set(hasRequestData, f.RequestData != nil)
	set(hasResponseData, f.ResponseData != nil)
	set(hasReceipt, f.ReceiptHash != digest.Hash{})
	set(isVerified, f.Identity.Verified)
	set(hasConsistent, f.Identity.Consistent != nil)
	set(isConsistent, f.Identity.Consistent != nil && *f.Identity.Consistent)

	data := append(make([]byte, 0, 384), packedFormat, flags)
	data = append(data, secret[:]...)
	data = append(data, sig[:]...)
	data = binary.AppendVarint(data, f.Time.Unix())
	data = textpack.Context{}.Append(data, f.Seller)
	texts := textpack.Context{Host: f.Seller, Time: f.Time.Unix()}
	for _, text := range f.packedTexts() {
		data = texts.Append(data, *text)
	}
	appendSide := func(document canon.Value, hash digest.Hash) {
		if document != nil {
			data = texts.Append(data, string(document))
		} else {
			data = append(data, hash[:]...)
		}
	}
	appendSide(f.RequestData, f.RequestHash)
	appendSide(f.ResponseData, f.ResponseHash)
	if flags&hasReceipt != 0 {
		data = append(data, f.ReceiptHash[:]...)
	}

	p.Buyer = f.BuyerFingerprint
	p.Data = binary.BigEndian.AppendUint32(data, p.checksum(data))
	return p
}

// packedTexts returns the texts that follow the seller.
func (f *Facts) packedTexts() [4]*string {
	return [...]*string{&f.TransactionID, &f.Identity.Agent, &f.Identity.DIDResolutionStatus, &f.UpstreamTimestamp}
}

// checksum is the CRC-32 of the columns and of the data before it. It catches
// damage to the id, the key and the signature, which the chain hash does not cover.
func (p Packed) checksum(data []byte) uint32 {
	columns := append(make([]byte, 0, 256), p.ChainHash[:]...)
	columns = append(columns, p.Buyer[:]...)
	columns = append(columns, p.Key[:]...)
	columns = append(append(columns, p.KeyID...), 0)
	columns = append(append(columns, p.ID...), 0)
	return crc32.Update(crc32.ChecksumIEEE(columns), crc32.IEEETable, data)
}

func (p Packed) isJSON() bool { return bytes.HasPrefix(p.Data, []byte("{")) }

// Unpack returns the owner's view as it was sealed. It fails if any member of p has been damaged.
func (p Packed) Unpack() (*Proof, error) {
	if p.isJSON() {
		return p.parse()
	}
	facts, err := p.Facts()
	if err != nil {
		return nil, err
	}
	if p.Key == (signature.PublicKey{}) {
		return nil, errPackedDraft
	}
	secret := (*seed)(p.Data[2:])
	rebuilt := unsigned(p.ID, &facts, secret, p.Key, p.KeyID)
	rebuilt.record.Signature = new(signature.Signature(p.Data[2+len(secret):]))
	if digest.Hash(rebuilt.ChainHash()) != p.ChainHash {
		return nil, errPackedChain
	}
	return rebuilt, nil
}

// Facts returns what the proof records, for a search. That is quicker than
// [Packed.Unpack], and notices less damage if Data is JSON.
func (p Packed) Facts() (Facts, error) {
	if p.isJSON() {
		return p.statedFacts()
	}
	end := len(p.Data) - crc32.Size
	switch {
	case end < packedHeader:
		return Facts{}, errPackedForm
	case p.Data[0] != packedFormat:
		return Facts{}, errPackedFormat
	case binary.BigEndian.Uint32(p.Data[end:]) != p.checksum(p.Data[:end]):
		return Facts{}, errPackedChecksum
	}
	flags := p.Data[1]
	seconds, size := binary.Varint(p.Data[packedHeader:end])
	if size <= 0 {
		return Facts{}, errPackedForm
	}
	f := Facts{Time: time.Unix(seconds, 0).UTC(), BuyerFingerprint: p.Buyer}
	in := unpacker{rest: p.Data[packedHeader+size : end], texts: make([]byte, 0, 640)}
	f.Seller = string(in.text())
	in.context = textpack.Context{Host: f.Seller, Time: seconds}
	for _, text := range f.packedTexts() {
		*text = string(in.text())
	}
	f.RequestData, f.RequestHash = in.side(flags&hasRequestData != 0)
	f.ResponseData, f.ResponseHash = in.side(flags&hasResponseData != 0)
	if flags&hasReceipt != 0 {
		f.ReceiptHash = in.hash()
	}
	f.Identity.Verified = flags&isVerified != 0
	if flags&hasConsistent != 0 {
		f.Identity.Consistent = new(flags&isConsistent != 0)
	}
	if in.failed || len(in.rest) > 0 {
		return Facts{}, errPackedForm
	}
	return f, nil
}

// An unpacker reads the parts of packed data in order.
type unpacker struct {
	rest    []byte
	context textpack.Context
	texts   []byte // all that were read, to share one allocation
	failed  bool
}

func (u *unpacker) text() []byte {
	start := len(u.texts)
	texts, rest, err := u.context.Read(u.texts, u.rest, jsonio.MaxDocument)
	if err != nil {
		u.failed = true
		return nil
	}
	u.texts = texts
	u.rest = rest
	return texts[start:len(texts):len(texts)]
}

func (u *unpacker) hash() (h digest.Hash) {
	size := copy(h[:], u.rest)
	u.rest = u.rest[size:]
	u.failed = u.failed || size < len(h)
	return h
}

func (u *unpacker) side(hasData bool) (canon.Value, digest.Hash) {
	if !hasData {
		return nil, u.hash()
	}
	data := u.text()
	return data, digest.Sum(data)
}

// parse reads Data as JSON. That has no checksum, so it takes the checks of a verifier to notice damage.
func (p Packed) parse() (*Proof, error) {
	parsed, err := Parse(p.Data)
	if err != nil {
		return nil, errPackedForm
	}
	r := &parsed.record
	if r.ID != p.ID || digest.Hash(parsed.ChainHash()) != p.ChainHash {
		return nil, errPackedChain
	}
	v := parsed.newVerification()
	if v.checkChain().Status != check.StatusPass || v.checkDisclosure().Status != check.StatusPass ||
		v.bound.Present() != r.Commitments.fields() || r.Key == nil || r.Signature == nil {
		return nil, errPackedAltered
	}
	key, err := r.Key.Verifier()
	if err != nil || !key.Verify(signedMessage(p.ChainHash), *r.Signature) {
		return nil, errPackedAltered
	}
	return parsed, nil
}

// statedFacts reads the facts from JSON, and skips the nonces and commitments that are most of it.
func (p Packed) statedFacts() (Facts, error) {
	var stated struct {
		exchangeData `json:",embed"`
		Values       struct {
			RequestHash       digest.Hash `json:"request_hash"`
			ResponseHash      digest.Hash `json:"response_hash"`
			Time              time.Time   `json:"timestamp"`
			TransactionID     string      `json:"transaction_id"`
			Seller            string      `json:"seller"`
			UpstreamTimestamp string      `json:"upstream_timestamp"`
			ReceiptHash       digest.Hash `json:"receipt_content_hash"`
			Agent             string      `json:"agent_identity"`
			Verified          bool        `json:"agent_identity_verified"`
			Status            string      `json:"did_resolution_status"`
			Consistent        *bool       `json:"identity_consistent"`
		} `json:"chain_data"`
	}
	if jsonio.Unmarshal(p.Data, &stated) != nil || stated.Values.Time.IsZero() {
		return Facts{}, errPackedForm
	}
	v := &stated.Values
	return Facts{
		RequestHash: v.RequestHash, ResponseHash: v.ResponseHash,
		RequestData: stated.RequestData, ResponseData: stated.ResponseData,
		Time: v.Time, TransactionID: v.TransactionID, BuyerFingerprint: p.Buyer,
		Seller: v.Seller, UpstreamTimestamp: v.UpstreamTimestamp, ReceiptHash: v.ReceiptHash,
		Identity: Identity{Agent: v.Agent, Verified: v.Verified, DIDResolutionStatus: v.Status, Consistent: v.Consistent},
	}, nil
}
