package signature

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/proofkit/proofkit/internal/keytext"
)

// A jwk is a JSON Web Key. RFC 8037 defines its Ed25519 form.
type jwk struct {
	Type    string `json:"kty"`
	Curve   string `json:"crv"`
	X       string `json:"x"`
	Private string `json:"d,omitzero"`
}

// addJWK adds key with the bytes in j. Its errors start with the name of the bad member.
func (h *History) addJWK(key Key, j jwk) error {
	if j.Private != "" {
		return inMember("d", errPrivateKey)
	}
	if j.Type != "OKP" || j.Curve != "Ed25519" {
		return nil
	}
	return inMember("x", h.addMultibase(key, "u"+j.X, true))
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
		if raw, ok := public.(ed25519.PublicKey); ok {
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
		if err := h.addLine(line); err != nil {
			return fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return nil
}

// addLine adds the key on a line, if that is an Ed25519 key. Its errors never quote the line, which may be a secret.
func (h *History) addLine(line string) error {
	words := strings.Fields(line)
	if len(words) == 0 || strings.HasPrefix(words[0], "#") {
		return nil
	}
	switch first := strings.Trim(words[0], `"`); { // jq prints a string in quotes
	case strings.HasPrefix(first, prefix):
		return h.addText(Key{}, first)
	case strings.HasPrefix(first, "did:key:"):
		multibase, _, _ := strings.Cut(strings.TrimPrefix(first, "did:key:"), "#")
		return h.addMultibase(Key{}, multibase, false)
	case first == ssh.KeyAlgoED25519:
		public, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if err != nil || public.Type() != ssh.KeyAlgoED25519 {
			return errors.New("what follows ssh-ed25519 is not such a key in base64")
		}
		return h.add(Key{}, public.(ssh.CryptoPublicKey).CryptoPublicKey().(ed25519.PublicKey))
	case len(words) == 1 || !strings.HasPrefix(words[1], "AAAA"): // how every other OpenSSH key starts
		return errors.New(`not JSON, PEM, an OpenSSH public key, a did:key, or "ed25519:" and a key`)
	}
	return nil
}

// addText adds key with the bytes in the text form of a [PublicKey].
func (h *History) addText(key Key, text string) error {
	public, err := ParsePublicKey(text)
	if err != nil {
		return err
	}
	return h.add(key, public[:])
}

// The multicodec prefixes of Ed25519 keys.
const (
	multicodecPublic  = "\xed\x01"
	multicodecPrivate = "\x80\x26"
)

// maxMultibase is long enough for an Ed25519 key in hex, and bounds the quadratic cost of base58.
const maxMultibase = 100

// addMultibase adds key with the bytes in a multibase text, if they are an Ed25519 key.
// If the caller knows that they must be one, the multicodec prefix is optional.
func (h *History) addMultibase(key Key, text string, isEd25519 bool) error {
	if len(text) > maxMultibase && !isEd25519 {
		return nil
	}
	raw, err := decodeMultibase(text)
	switch bare := len(raw) == ed25519.PublicKeySize; {
	case err != nil:
		return err
	case bare && isEd25519:
		return h.add(key, raw)
	case !bare && bytes.HasPrefix(raw, []byte(multicodecPublic)):
		return h.add(key, raw[len(multicodecPublic):])
	case !bare && bytes.HasPrefix(raw, []byte(multicodecPrivate)):
		return errPrivateKey
	case isEd25519:
		return errors.New("not the Ed25519 key that its type says")
	}
	return nil
}

func decodeMultibase(text string) ([]byte, error) {
	if text == "" || len(text) > maxMultibase {
		return nil, errors.New("not the length of an Ed25519 key")
	}
	switch text[0] {
	case 'z':
		return decodeBase58(text[1:])
	case 'u', 'U', 'm', 'M':
		return keytext.DecodeBase64(text[1:])
	case 'f', 'F':
		return hex.DecodeString(text[1:])
	}
	return nil, errors.New("not multibase in base58 (z), base64 (u, m) or hex (f)")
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
