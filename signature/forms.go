package signature

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/proofkit/proofkit/internal/keytext"
)

// A jwk is a JSON Web Key. RFC 8037 defines its Ed25519 form.
type jwk struct {
	Type    string `json:"kty"`
	Curve   string `json:"crv"`
	X       string `json:"x"`
	Private string `json:"d,omitzero"`
}

// addJWK adds key with the bytes in j. Its errors start with the member at fault.
func (h *History) addJWK(key Key, j jwk) error {
	if j.Private != "" {
		return inMember("d", errPrivateKey)
	}
	if j.Type != "OKP" || j.Curve != "Ed25519" {
		return nil
	}
	raw, err := keytext.DecodeBase64(j.X)
	if err == nil {
		err = h.add(key, raw)
	}
	return inMember("x", err)
}

// addPEM adds key once for each Ed25519 public key among PEM blocks.
func (h *History) addPEM(key Key, text []byte) error {
	blocks, err := keytext.Blocks(text)
	if err != nil {
		return err
	}
	for i, block := range blocks {
		if block.Type != "PUBLIC KEY" {
			continue
		}
		public, err := keytext.ParseDER(block.Bytes)
		if err == nil {
			raw, _ := public.(ed25519.PublicKey)
			err = h.add(key, raw)
		}
		if err != nil && !errors.Is(err, keytext.ErrUnsupported) {
			return fmt.Errorf("PEM block %d: %w", i+1, err)
		}
	}
	return nil
}

// addLines adds the key on each line that is not blank or a # comment.
func (h *History) addLines(text string) error {
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if len(words) == 0 || strings.HasPrefix(words[0], "#") {
			continue
		}
		raw, err := decodeLine(words)
		if err == nil {
			err = h.add(Key{}, raw)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return nil
}

// sshHeader starts the wire form of an Ed25519 key, as RFC 8709 defines it. The 32 bytes follow.
// Reading it here keeps x/crypto/ssh, 250 kB of code, out of every verifier.
const sshHeader = "\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"

// decodeLine returns the bytes of the Ed25519 key on a line, or nil for a key of another type.
// Its errors never quote the line, which may be a secret.
func decodeLine(words []string) ([]byte, error) {
	first := strings.Trim(words[0], `"`) // as jq prints a string
	switch {
	case strings.HasPrefix(first, prefix):
		key, err := ParsePublicKey(first)
		return key[:], err
	case strings.HasPrefix(first, "did:key:"):
		multibase, _, _ := strings.Cut(strings.TrimPrefix(first, "did:key:"), "#")
		return decodeMultikey(multibase, false)
	case first == "ssh-ed25519" && len(words) > 1:
		wire, err := base64.StdEncoding.DecodeString(words[1])
		raw, ok := bytes.CutPrefix(wire, []byte(sshHeader))
		if err != nil || !ok {
			return nil, errors.New("what follows ssh-ed25519 is not such a key in base64")
		}
		return raw, nil
	case len(words) > 1 && strings.HasPrefix(words[1], "AAAA"): // how every OpenSSH key starts
		return nil, nil
	}
	return nil, errors.New(`not JSON, PEM, an OpenSSH public key, a did:key, or "ed25519:" and a key`)
}

// The multicodec prefixes of Ed25519 keys.
const (
	multicodecPublic  = "\xed\x01"
	multicodecPrivate = "\x80\x26"
)

// decodeMultikey returns the bytes of the Ed25519 key in a multibase text, or nil for a key of
// another type. If the caller knows that it is an Ed25519 key, the multicodec prefix is optional.
func decodeMultikey(text string, isEd25519 bool) ([]byte, error) {
	const maxLength = 100 // enough for hex; it also bounds the quadratic cost of base58
	if len(text) > maxLength && !isEd25519 {
		return nil, nil
	}
	if text == "" || len(text) > maxLength {
		return nil, errors.New("not the length of an Ed25519 key")
	}
	var raw []byte
	var err error
	switch digits := text[1:]; text[0] {
	case 'z':
		raw, err = decodeBase58(digits)
	case 'u', 'U', 'm', 'M':
		raw, err = keytext.DecodeBase64(digits)
	case 'f', 'F':
		raw, err = hex.DecodeString(digits)
	default:
		err = errors.New("not multibase in base58 (z), base64 (u, m) or hex (f)")
	}
	switch {
	case err != nil:
		return nil, err
	case len(raw) == ed25519.PublicKeySize && isEd25519:
		return raw, nil
	case len(raw) == ed25519.PublicKeySize: // no prefix, so its type is unknown
		return nil, nil
	case bytes.HasPrefix(raw, []byte(multicodecPublic)):
		return raw[len(multicodecPublic):], nil
	case bytes.HasPrefix(raw, []byte(multicodecPrivate)):
		return nil, errPrivateKey
	case isEd25519:
		return nil, errors.New("not the Ed25519 key that its type says")
	}
	return nil, nil
}

// decodeBase58 decodes Bitcoin's base58, in which each leading "1" is a zero byte.
func decodeBase58(text string) ([]byte, error) {
	const alphabet = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
	number := new(big.Int)
	for _, r := range text {
		digit := strings.IndexRune(alphabet, r)
		if digit < 0 {
			return nil, errors.New("not base58")
		}
		number.Mul(number, big.NewInt(58)).Add(number, big.NewInt(int64(digit)))
	}
	zeros := len(text) - len(strings.TrimLeft(text, "1"))
	return append(make([]byte, zeros), number.Bytes()...), nil
}
