package keyfile

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/elliptic"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"

	"github.com/proofkit/proofkit/internal/keytext"
	"github.com/proofkit/proofkit/internal/testenv"
)

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func answer(password string) PasswordFunc {
	return func(string) ([]byte, error) { return []byte(password), nil }
}

func unsetPassword(t testing.TB) {
	t.Setenv(PasswordVariable, "")
	noError(t, os.Unsetenv(PasswordVariable))
}

// generated returns the text of a new key file, and its key.
func generated(t testing.TB, kind Kind) (string, crypto.Signer) {
	t.Helper()
	text, err := kind.Generate()
	noError(t, err)
	key, err := kind.Parse("key", text, nil)
	noError(t, err)
	return string(text), key
}

// wantError also checks that a sound file is not called damaged.
func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) ||
		strings.HasPrefix(err.Error(), "it is damaged") != strings.HasPrefix(words, "it is damaged") {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

// runTool runs a command that writes the file "key" in dir, and returns that file.
func runTool(t *testing.T, dir, command string) []byte {
	t.Helper()
	words := strings.Fields(command)
	for i := range words {
		words[i] = strings.Trim(words[i], "'")
	}
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, words[0]), words[1:]...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	data, err := os.ReadFile(filepath.Join(dir, "key"))
	noError(t, err)
	return data
}

func TestKeysFromOpenSSLAndSSHKeygen(t *testing.T) {
	unsetPassword(t)
	const (
		genpkey   = "openssl genpkey -out key -algorithm "
		ecparam   = "openssl ecparam -genkey -out key -name "
		convert   = " -in source -out key -passout pass:secret"
		sshKeygen = "ssh-keygen -q -a 1 -f key -t "
	)
	for _, c := range []struct {
		kind             Kind
		command, wantErr string
	}{
		{Ed25519, genpkey + "ed25519", ""},
		{Ed25519, genpkey + "ed25519 -text", ""},
		{Ed25519, genpkey + "ed25519 -aes256 -pass pass:secret", ""},
		{Ed25519, "openssl pkcs8 -topk8 -scrypt" + convert, ""},
		{Ed25519, "openssl req -x509 -subj /CN=x -newkey ed25519 -nodes -keyout key -out key", ""},
		{Ed25519, sshKeygen + "ed25519 -N ''", ""},
		{Ed25519, sshKeygen + "ed25519 -N secret", ""},
		{P256, ecparam + "prime256v1", ""},
		{P256, "openssl ec" + convert, ""},
		{P256, "openssl ec -aes128" + convert, ""},
		{P256, "openssl pkcs8 -topk8" + convert, ""},
		{P256, sshKeygen + "ecdsa -N secret", ""},
		{P256, sshKeygen + "ecdsa -N secret -m PEM", ""},

		{Ed25519, genpkey + "rsa -pkeyopt rsa_keygen_bits:1024", "an RSA key, not an Ed25519 key"},
		{Ed25519, sshKeygen + "rsa -b 1024 -N secret", "an RSA key"},
		{Ed25519, genpkey + "x25519", "an X25519 key"},
		{Ed25519, genpkey + "ed448", "type of key that is not supported"},
		{Ed25519, genpkey + "ed448 -aes256 -pass pass:secret", "or the key is neither Ed25519"},
		{Ed25519, genpkey + "ed25519 -outform DER", "binary"},
		{Ed25519, "openssl pkey -pubout" + convert, "a public key"},
		{Ed25519, "openssl req -x509 -subj /CN=x -key source -out key", "X.509 certificate"},
		{Ed25519, "openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES" + convert, "encrypted in a way"},
		{Ed25519, "openssl pkcs8 -topk8 -v2 camellia128" + convert, "encrypted in a way"},
		{Ed25519, "openssl pkcs8 -topk8 -v2 aes256 -v2prf hmacWithSHA512" + convert, "encrypted in a way"},
		{Ed25519, sshKeygen + "ed25519 -N secret -Z aes256-gcm@openssh.com", "encrypted in a way"},
		{Ed25519, sshKeygen + "ed25519 -N secret -Z chacha20-poly1305@openssh.com", "encrypted in a way"},
		{Ed25519, genpkey + "ed25519 -aes256 -pass pass:other", "password is wrong"},
		{Ed25519, sshKeygen + "ed25519 -N other", "password is wrong"},
		{P256, sshKeygen + "ecdsa -N other -m PEM", "password is wrong"},
		{P256, "openssl ec -camellia128" + convert, "encrypted in a way"},
		{P256, genpkey + "ed25519", "an Ed25519 key, not an ECDSA P-256 key"},
		{P256, ecparam + "secp384r1", "an ECDSA P-384 key"},
		{P256, ecparam + "secp256k1", "type of key that is not supported"},
		{P256, ecparam + "prime256v1 -param_enc explicit", "named curve"},
		{P256, genpkey + "ec -pkeyopt group:P-256 -pkeyopt ec_param_enc:explicit", "named curve"},
	} {
		t.Run(c.command, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			text, source := generated(t, c.kind)
			noError(t, os.WriteFile(filepath.Join(dir, "source"), []byte(text), 0o600))
			key, err := c.kind.Parse("key", runTool(t, dir, c.command), answer("secret"))
			if c.wantErr != "" {
				wantError(t, err, c.wantErr)
				return
			}
			noError(t, err)
			if strings.Contains(c.command, "source") && !keytext.Equal(key.Public(), source.Public()) {
				t.Error("the converted file gave another key")
			}
			if line, err := os.ReadFile(filepath.Join(dir, "key.pub")); err == nil {
				public, err := ssh.NewPublicKey(key.Public())
				noError(t, err)
				if !bytes.HasPrefix(line, bytes.TrimSpace(ssh.MarshalAuthorizedKey(public))) {
					t.Error("the key is not the one in key.pub")
				}
				_, err = c.kind.Parse("key.pub", line, nil)
				wantError(t, err, "a public key")
			}
		})
	}
}

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	text, want := generated(t, Ed25519)
	otherKind, _ := generated(t, P256)
	_, otherPublic, _ := strings.Cut(otherKind, "END PRIVATE KEY-----\n")
	private, public, _ := strings.Cut(text, "-----BEGIN PUBLIC")
	wide, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	noError(t, err)
	for name, saved := range map[string]string{
		"BOM":                  "\ufeff" + text,
		"CRLF":                 strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":                   strings.ReplaceAll(text, "\n", "\r"),
		"UTF-16":               wide,
		"indented":             "key: |\n  " + strings.ReplaceAll(text, "\n", " \n  "),
		"blank lines":          strings.ReplaceAll(text, "\n", "\n\n"),
		"no final line end":    strings.TrimSpace(private),
		"Latin-1 text":         "friendlyName: cl\xe9\n" + text + "the end",
		"public key first":     "-----BEGIN PUBLIC" + public + private,
		"unrelated public key": private + otherPublic,
	} {
		key, err := Ed25519.Parse("key", []byte(saved), nil)
		if err != nil || !keytext.Equal(key.Public(), want.Public()) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	unsetPassword(t)
	text, key := generated(t, Ed25519)
	other, _ := generated(t, Ed25519)
	private, _, _ := strings.Cut(text, "-----BEGIN PUBLIC")
	_, otherPublic, _ := strings.Cut(other, "END PRIVATE KEY-----\n")
	openSSH, err := ssh.MarshalPrivateKey(key, "")
	noError(t, err)
	openSSH.Bytes[bytes.Index(openSSH.Bytes, key.(ed25519.PrivateKey).Seed())]++
	for _, c := range []struct{ text, words string }{
		{" \n", "empty"},
		{`{"a": 1}`, "no private key in PEM"},
		{"PuTTY-User-Key-File-3: ssh-ed25519\n", "puttygen"},
		{"-----BEGIN PGP PRIVATE KEY BLOCK-----\n", "OpenPGP"},
		{text + other, "more than one private key"},
		{text[:60] + "\n" + other, "more than one private key"},
		{private + otherPublic, "halves do not match"},
		{text[:60], "it is damaged"},
		{strings.ReplaceAll(text, "\n", " "), "it is damaged: its PEM block was cut short or edited, or lost its line"},
		{strings.Replace(text, "MC4C", "MC8C", 1), "it is damaged"},
		{string(pem.EncodeToMemory(openSSH)), "it is damaged"},
	} {
		_, err := Ed25519.Parse("key", []byte(c.text), nil)
		wantError(t, err, c.words)
	}
}

func TestTruncatedCiphertextDoesNotPanic(t *testing.T) {
	unsetPassword(t)
	block, _ := pem.Decode(runTool(t, t.TempDir(), "openssl genpkey -out key -algorithm ed25519 -aes256 -pass pass:secret"))
	var info struct {
		Algorithm  asn1.RawValue
		Ciphertext []byte
	}
	_, err := asn1.Unmarshal(block.Bytes, &info)
	noError(t, err)
	info.Ciphertext = info.Ciphertext[1:]
	block.Bytes, err = asn1.Marshal(info)
	noError(t, err)
	_, err = Ed25519.Parse("key", pem.EncodeToMemory(block), answer("secret"))
	wantError(t, err, "it is damaged")
}

func TestPasswordSources(t *testing.T) {
	unsetPassword(t)
	cancelled := func(string) ([]byte, error) { return nil, errors.New("cancelled") }
	// An empty password is what cosign uses when its user presses Enter.
	text, _, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), cryptoutils.StaticPasswordFunc([]byte{}))
	noError(t, err)

	_, err = P256.Parse("key", text, nil)
	wantError(t, err, "no password was given; set "+PasswordVariable)
	_, err = P256.Parse("key", text, cancelled)
	wantError(t, err, "cancelled")
	_, err = P256.Parse("key", bytes.ReplaceAll(text, []byte("SIGSTORE"), []byte("COSIGN")), answer(""))
	noError(t, err)
	plain, _ := generated(t, P256)
	_, err = P256.Parse("key", []byte(plain), cancelled)
	noError(t, err)

	t.Setenv(PasswordVariable, "")
	_, err = P256.Parse("key", text, cancelled)
	noError(t, err)
	t.Setenv(PasswordVariable, "other")
	_, err = P256.Parse("key", text, answer(""))
	wantError(t, err, "the password in "+PasswordVariable+" is wrong")
}

func TestVerifiersDoNotLinkThisPackage(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "go", "list", "-deps", ".", "./certificate", "./cmd/proofkit")
	cmd.Dir = testenv.Root()
	deps, err := cmd.Output()
	noError(t, err)
	if bytes.Contains(deps, []byte("internal/keyfile")) {
		t.Error("a program that only verifies links the reader of private keys")
	}
}

func FuzzKeyFile(f *testing.F) {
	unsetPassword(f)
	kinds := []Kind{Ed25519, P256}
	for _, kind := range kinds {
		text, key := generated(f, kind)
		openSSH, err := ssh.MarshalPrivateKey(key, "")
		noError(f, err)
		f.Add([]byte(text))
		f.Add(pem.EncodeToMemory(openSSH))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, kind := range kinds {
			if key, err := kind.Parse("key", text, nil); err == nil && KindOf(key.Public()) != kind {
				t.Errorf("a %T passed for an %s key", key, kind)
			}
		}
	})
}
