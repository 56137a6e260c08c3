package trust_test

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/trust"
)

func TestEverySpellingOfATrustedRoot(t *testing.T) {
	root := string(trustedRoot(prooftest.NewWorld(), "", "a name"))
	want := text(must(trust.Parse([]byte(root))))
	snakeCase := strings.NewReplacer(
		`"mediaType"`, `"media_type"`, `"baseUrl"`, `"base_url"`, `"publicKey"`, `"public_key"`,
		`"rawBytes"`, `"raw_bytes"`, `"validFor"`, `"valid_for"`, `"certChain"`, `"cert_chain"`,
		`"commonName"`, `"common_name"`, `"timestampAuthorities"`, `"timestamp_authorities"`,
		`"trustedRoot"`, `"trusted_root"`,
	)
	urlSafe := strings.NewReplacer("+", "-", "/", "_", "=", "")
	config := `{"mediaType":"application/vnd.dev.sigstore.clienttrustconfig.v0.1+json","signingConfig":{},` +
		`"trustedRoot":` + root + `}`
	var oneLine bytes.Buffer
	if err := json.Compact(&oneLine, []byte(root)); err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"snake case":           snakeCase.Replace(root),
		"URL-safe, unpadded":   regexp.MustCompile(`"rawBytes":"[^"]*"`).ReplaceAllStringFunc(root, urlSafe.Replace),
		"fractional times":     strings.ReplaceAll(root, ":00Z", ":00.000Z"),
		"client configuration": config,
		"that, in snake case":  snakeCase.Replace(config),
		"JSON Lines":           sigstoreHead + `"tlogs":null}` + "\n" + oneLine.String() + "\n",
	} {
		if got, err := trust.Parse([]byte(file)); err != nil || text(got) != want || file == root {
			t.Errorf("%s: got %s, %v", name, text(got), err)
		}
	}
}

func rootLog(der []byte) string {
	return fmt.Sprintf(`{"publicKey":{"rawBytes":%q,"validFor":{"start":"2026-01-01T00:00:00.25Z"}}}`,
		base64.StdEncoding.EncodeToString(der))
}

func TestAnUnusableWitnessIsSkipped(t *testing.T) {
	unknown := rootLog(must(hex.DecodeString("300d300706052b0601037f03020000")))
	rsaKey := must(rsa.GenerateKey(rand.Reader, 2048))
	rootCert := prooftest.NewWorld().Authority.Trust().Roots[0]
	good := fmt.Sprintf(`{"rawBytes":%q}`, base64.StdEncoding.EncodeToString(rootCert.Raw))
	const bad = `{"rawBytes":"AAAA"}`
	got := must(trust.Parse(fmt.Appendf(nil, sigstoreHead+`"tlogs":[%s,%s],"timestampAuthorities":[
		{"subject":{"commonName":"bad root"},"certChain":{"certificates":[%[3]s,%[4]s]}},
		{"subject":{"commonName":"bad signer"},"certChain":{"certificates":[%[4]s,%[3]s]}}]}`,
		unknown, rootLog(x509.MarshalPKCS1PublicKey(&rsaKey.PublicKey)), good, bad)))
	start := time.Date(2026, 1, 1, 0, 0, 0, 25e7, time.UTC)
	if len(got.Logs) != 1 || !rsaKey.PublicKey.Equal(got.Logs[0].Key) || !got.Logs[0].ValidFrom.Equal(start) {
		t.Errorf("the logs are %v", got.Logs)
	}
	if len(got.Authorities) != 1 || got.Authorities[0].Name != "bad signer" {
		t.Errorf("the authorities are %v", got.Authorities)
	}

	_, err := trust.Parse([]byte(sigstoreHead + `"tlogs":[` + unknown + `]}`))
	if err == nil || !strings.Contains(err.Error(), "not of a supported type") {
		t.Errorf("with no usable witness: %v", err)
	}
}
