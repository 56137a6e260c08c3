package rekortest_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/internal/wire"
	"github.com/proofkit/proofkit/rekor/rekortest"
)

const entries = "/api/v1/log/entries"

var (
	key = must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	sum = digest.Sum([]byte("a batch root"))
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func call(log *rekortest.Log, method, target string, body []byte) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	log.ServeHTTP(w, httptest.NewRequest(method, target, bytes.NewReader(body)))
	return w
}

// served verifies the one entry in an answer, and returns it with its name.
func served(t *testing.T, log *rekortest.Log, w *httptest.ResponseRecorder) (string, wire.Entry) {
	t.Helper()
	if _, err := rekor.Verify(w.Body.Bytes(), crypto.SHA256, sum[:], []rekor.Log{log.Trust()}); err != nil {
		t.Fatalf("answer %d: %v", w.Code, err)
	}
	var answer map[string]wire.Entry
	if err := jsonio.Read(w.Body.Bytes(), &answer); err != nil {
		t.Fatal(err)
	}
	uuid := slices.Collect(maps.Keys(answer))[0]
	return uuid, answer[uuid]
}

func TestProtocol(t *testing.T) {
	log := must(rekortest.New(rekortest.Options{}))
	proposal := must(rekor.Sign(key, sum))
	w := call(log, http.MethodPost, entries, proposal)
	uuid, first := served(t, log, w)
	if w.Code != http.StatusCreated || w.Header().Get("ETag") != uuid || w.Header().Get("Location") != entries+"/"+uuid {
		t.Errorf("POST: %d, %v", w.Code, w.Header())
	}
	if *first.LogIndex == *first.Verification.InclusionProof.LogIndex {
		t.Error("the global index is the in-tree one")
	}
	w = call(log, http.MethodPost, entries, append(proposal, '\n'))
	if w.Code != http.StatusConflict || w.Header().Get("Location") != entries+"/"+uuid {
		t.Errorf("second POST: %d, %v", w.Code, w.Header())
	}
	for _, target := range []string{"/" + uuid, "/" + uuid[16:], fmt.Sprint("?logIndex=", *first.LogIndex)} {
		name, e := served(t, log, call(log, http.MethodGet, entries+target, nil))
		if name != uuid || *e.Verification.InclusionProof.TreeSize <= *first.Verification.InclusionProof.TreeSize {
			t.Errorf("GET %s: %s in a tree of %d", target, name, *e.Verification.InclusionProof.TreeSize)
		}
	}
	w = call(log, http.MethodGet, "/api/v1/log/publicKey", nil)
	if !bytes.Equal(w.Body.Bytes(), must(cryptoutils.MarshalPublicKeyToPEM(log.Trust().Key))) {
		t.Errorf("the public key is %s", w.Body)
	}

	for target, want := range map[string]int{
		"/" + sum.String(): 404, "/" + strings.Repeat("1", 16) + uuid[16:]: 404, "?logIndex=0": 404,
		"/abc": 422, "?logIndex=-1": 422, "": 422,
	} {
		if w := call(log, http.MethodGet, entries+target, nil); w.Code != want {
			t.Errorf("GET %s: %d, want %d", target, w.Code, want)
		}
	}
	for body, want := range map[string]int{
		"": 400, "{}": 400, strings.Replace(string(proposal), sum.String(), digest.Sum(nil).String(), 1): 400,
		strings.Repeat(" ", 2<<20): 413,
	} {
		if w := call(log, http.MethodPost, entries, []byte(body)); w.Code != want {
			t.Errorf("POST %.80q: %d, want %d", body, w.Code, want)
		}
	}
}

func TestEveryEntryStaysProvable(t *testing.T) {
	for _, length := range []int{0, 1, 32} {
		log := must(rekortest.New(rekortest.Options{PathLength: length}))
		added := make([]*rekor.Entry, 37)
		var wg sync.WaitGroup
		for i := range added {
			wg.Go(func() { added[i] = must(log.Add(must(rekor.Sign(key, sum)), time.Unix(int64(i), 0))) })
		}
		wg.Wait()
		for i, entry := range added {
			must(rekor.Verify(entry.JSON, crypto.SHA256, sum[:], []rekor.Log{log.Trust()}))
			_, e := served(t, log, call(log, http.MethodGet, entries+"/"+entry.UUID, nil))
			if nodes := len(e.Verification.InclusionProof.Hashes); nodes < length || *e.IntegratedTime != int64(i) {
				t.Errorf("entry %d: time %d and %d nodes, want at least %d", i, *e.IntegratedTime, nodes, length)
			}
		}
	}
}

func TestAddKeepsTheFirstTime(t *testing.T) {
	log := must(rekortest.New(rekortest.Options{}))
	proposal := must(rekor.Sign(key, sum))
	if _, err := log.Add(proposal, time.Time{}); err == nil {
		t.Error("added an entry with no time")
	}
	must(log.Add(proposal, time.Unix(1, 0)))
	again := must(log.Add(proposal, time.Unix(2, 0)))
	if r := must(rekor.Verify(again.JSON, crypto.SHA256, sum[:], []rekor.Log{log.Trust()})); r.Time.Unix() != 1 {
		t.Errorf("the entry is dated %v", r.Time)
	}
}

func TestKeyMustGoWithTheHash(t *testing.T) {
	p384 := must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))
	r := wire.Rekord{Hash: crypto.SHA256, Sum: sum[:], KeyPEM: must(cryptoutils.MarshalPublicKeyToPEM(p384.Public()))}
	r.Signature = must(ecdsa.SignASN1(rand.Reader, p384, r.Sum))
	if w := call(must(rekortest.New(rekortest.Options{})), http.MethodPost, entries,
		must(r.Body())); w.Code != http.StatusBadRequest {
		t.Errorf("P-384 with SHA-256: %d, %s", w.Code, w.Body)
	}
}

func TestPathLengthIsBounded(t *testing.T) {
	for _, length := range []int{-1, 33} {
		if _, err := rekortest.New(rekortest.Options{PathLength: length}); err == nil {
			t.Errorf("accepted %d", length)
		}
	}
}

func BenchmarkSignAndAdd(b *testing.B) {
	log := must(rekortest.New(rekortest.Options{PathLength: 30}))
	for b.Loop() {
		must(log.Add(must(rekor.Sign(key, sum)), time.Now()))
	}
}
