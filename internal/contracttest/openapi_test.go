package contracttest

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	_ "modernc.org/sqlite"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/proofhttp"
	"github.com/proofkit/proofkit/quorum/registry"
)

const ownerKey = "X-Api-Key: the-buyer"

func openDB(t *testing.T) *sql.DB {
	db := must(sql.Open("sqlite", filepath.Join(t.TempDir(), "store.db")))
	t.Cleanup(func() { db.Close() })
	return db
}

// An issuerRig is an issuer whose witnesses are on loopback.
type issuerRig struct {
	*issue.Issuer
	db            *sql.DB
	authorityDown atomic.Bool
}

func startIssuer(t *testing.T) *issuerRig {
	w, rig := prooftest.NewWorld(), &issuerRig{db: openDB(t)}
	log, authority := httptest.NewServer(w.Log),
		httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if rig.authorityDown.Load() {
				rw.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			w.Authority.ServeHTTP(rw, r)
		}))
	t.Cleanup(log.Close)
	t.Cleanup(authority.Close)
	rig.Issuer = must(issue.New(t.Context(), issue.Options{
		DB: rig.db, Key: w.Key, RekorKey: w.RekorKey, Trust: w.Trust(),
		TSAURLs: []string{authority.URL}, RekorURL: log.URL, FirstPause: 10 * time.Millisecond,
	}))
	t.Cleanup(func() { rig.Close(context.Background()) })
	return rig
}

// seal returns the ids of a proof with the fewest members that an owner can fetch, and of one with the most.
func (rig *issuerRig) seal(t *testing.T) (bare, full string) {
	facts := proof.Facts{BuyerFingerprint: digest.Sum([]byte("the-buyer"))}
	bare = must(rig.Seal(t.Context(), issue.Exchange{Request: 1, Response: 2, Facts: facts})).ID()

	facts.RequestData, facts.ResponseData = canon.Value(`{"q":1}`), canon.Value(`[2]`)
	facts.Seller, facts.UpstreamTimestamp, facts.ReceiptHash = "api.example.com",
		time.Now().UTC().Format(http.TimeFormat), digest.Sum(nil)
	facts.Identity = proof.Identity{
		Agent: "did:web:agent.example", Verified: true, DIDResolutionStatus: "bound",
		Consistent: new(false),
	}
	return bare, must(rig.Seal(t.Context(), issue.Exchange{Facts: facts})).ID()
}

func TestIssuerRoutes(t *testing.T) {
	rig := startIssuer(t)
	bodies := filepath.Join(t.TempDir(), "bodies")
	transport := &proofhttp.Transport{Issuer: rig.Issuer, Keep: must(proofhttp.KeepIn(bodies))}
	routes := &proofhttp.Handler{Issuer: rig.Issuer, Transport: transport}
	var impatient atomic.Bool // shortens the wait for a call in flight
	c := newContract(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if impatient.Load() {
			ctx, cancel := context.WithTimeout(r.Context(), time.Second)
			defer cancel()
			r = r.WithContext(ctx)
		}
		routes.ServeHTTP(w, r)
	}))
	bare, full := rig.seal(t)
	at := "/v1/proof/" + full
	paths := []string{at, at + "/full", at + "/tsr", "/v1/pubkey", "/.well-known/did.json", "/healthz"}
	readAll := func(stampStatus string) {
		t.Helper()
		for _, id := range []string{bare, full} {
			c.do(call{target: "GET /v1/proof/" + id + "/full", header: ownerKey, status: 200})
			public := prooftest.ParseDoc(c.do(call{target: "GET /v1/proof/" + id, status: 200}).body)
			if got := public.Get("timestamp_authority.status"); got != stampStatus {
				t.Errorf("the timestamp is %v, want %s", got, stampStatus)
			}
		}
		for _, path := range paths[3:] {
			c.do(call{target: "GET " + path, status: 200})
		}
	}

	intent := must(rig.Begin(t.Context(), issue.Call{Seller: "api.example.com"}))
	impatient.Store(true)
	for _, view := range []string{"", "/full", "/tsr"} {
		c.do(call{target: "GET /v1/proof/" + intent.ID() + view, header: ownerKey, status: 409, code: "in_flight"})
	}
	impatient.Store(false)
	must(intent.Seal(t.Context(), issue.Outcome{}))

	erased := must(rig.Seal(issue.WithRunName(t.Context(), "to erase"), issue.Exchange{
		Request: 1, Response: 2, Facts: proof.Facts{Seller: "api.example.com"},
	}))
	must(rig.Erase(t.Context(), issue.EraseOptions{Run: "to erase"}))
	for _, view := range []string{"", "/full", "/tsr"} {
		c.do(call{target: "GET /v1/proof/" + erased.ID() + view, header: ownerKey, status: 410, code: "erased"})
	}

	readAll("pending_batch")
	c.do(call{target: "GET " + at + "/tsr", status: 404, code: "no_timestamp"})

	rig.authorityDown.Store(true)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := rig.Flush(ctx); err != nil {
		t.Fatal(err)
	}
	for must(rig.Public(ctx, full)).Witnesses().Log == nil {
		time.Sleep(5 * time.Millisecond)
	}
	readAll("submitted")

	rig.authorityDown.Store(false)
	must(rig.Wait(ctx, full))
	readAll("verified")
	c.do(call{target: "GET " + at + "/tsr", status: 200})

	c.do(call{target: "GET " + at + "/full", header: "Authorization: Bearer the-buyer", status: 200})
	c.do(call{target: "GET " + at + "/full", invalid: true, status: 401, code: "missing_key"})
	c.do(call{target: "GET " + at + "/full", header: "X-Api-Key: another", status: 403, code: "forbidden"})
	for _, view := range []string{"", "/full", "/tsr"} {
		c.do(call{target: "GET /v1/proof/" + issue.NewID() + view, header: ownerKey, status: 404, code: "not_found"})
	}
	for _, path := range paths {
		c.everyMethod(path, ownerKey)
	}
	c.noRoute("/v1/other", "IssuerError")

	if err := os.Remove(bodies); err != nil {
		t.Fatal(err)
	}
	c.do(call{target: "GET /healthz", status: 503, code: "bodies_unavailable"})

	history := must(rig.History(ctx))
	must(rig.ForceRetire(ctx, history.Keys[0].ID))
	must(rig.ForceRetire(ctx, history.RekorKeys[0].ID))
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "/healthz" })
	readAll("verified")
	c.do(call{target: "GET /healthz", status: 503, code: "store_unavailable"}) // it has no key to sign with

	// With no key left, the open runs cannot get their last checkpoints.
	ctx, cancel = context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := rig.Close(ctx); err != nil && !errors.Is(err, issue.ErrWaiting) {
		t.Fatal(err)
	}
	rig.db.Close()
	for _, path := range paths {
		c.do(call{target: "GET " + path, header: ownerKey, status: 503, code: "store_unavailable"})
	}
	c.covered("issuer", "IssuerError")
}

// accounts knows each bearer token but "unknown" as an account. Only "free" has not paid.
type accounts struct{}

func (accounts) Authenticate(r *http.Request) (registry.Caller, error) {
	name, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !ok || name == "unknown" {
		return registry.Caller{}, registry.ErrUnauthenticated
	}
	return registry.Caller{Account: name, KeyID: "k1", Paid: name != "free"}, nil
}

func TestRegistryRoutes(t *testing.T) {
	const submit, list, cells = "POST /v1/registry/certificates", "GET /v1/registry/certificates",
		"GET /v1/registry/cells"
	const bearer, lab = "Authorization: Bearer ", "Authorization: Bearer lab"
	db := openDB(t)
	store := must(registry.OpenStore(t.Context(), db))
	usual := registry.NewHandler(store, accounts{}, nil)
	strict := registry.NewServer(store, registry.Options{Auth: accounts{}, RequestsPerMinute: 1, StorageBytes: 1})
	c := newContract(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer limited" {
			strict.ServeHTTP(w, r)
		} else {
			usual.ServeHTTP(w, r)
		}
	}))
	first := sampleCertificate()
	sample, _ := certificate.Verify(t.Context(), first, certificate.Options{})
	sample.Body.Valid, sample.Body.ArmDeltas = false, nil
	second := must(certificate.Sign(t.Context(), sample.Body, certificate.SignOptions{Key: prooftest.NewWorld().Key}))

	filePath := "/v1/registry/certificates/" + sample.ID.String() + "/file"
	file := "GET " + filePath

	for _, k := range []call{
		{target: submit, header: bearer + "limited", body: first, status: 403, code: "storage_limit_reached"},
		{target: submit, header: bearer + "limited", body: first, status: 429, code: "rate_limited"},
		{target: list, header: bearer + "limited", status: 429, code: "rate_limited"},
		{target: file, header: bearer + "limited", status: 429, code: "rate_limited"},

		{target: cells, status: 200},
		{target: list, header: lab, status: 200},
		{target: submit + "?visibility=listed", header: lab, body: first, status: 201},
		{target: submit, header: lab, body: second, status: 201},
		{target: submit + "?visibility=private", header: lab, body: second, status: 200},
		{target: cells, status: 200},
		{target: list + "?limit=1000", header: lab, status: 200},
		{target: file, header: lab, status: 200},

		{
			target: submit + "?visibility=public", header: lab, body: first, invalid: true, status: 400,
			code: "invalid_request",
		},
		{target: submit, body: first, invalid: true, status: 401, code: "unauthorized"},
		{target: submit, header: bearer + "free", body: first, status: 403, code: "paid_plan_required"},
		{target: submit, header: bearer + "rival", body: first, status: 409, code: "certificate_already_registered"},
		{target: list + "?limit=0", header: lab, invalid: true, status: 400, code: "invalid_request"},
		{target: list + "?after=x", header: lab, invalid: true, status: 400, code: "invalid_request"},
		{target: list + "?after=" + sample.ID.String(), header: bearer + "rival", status: 400, code: "invalid_request"},
		{target: list, header: bearer + "unknown", status: 401, code: "unauthorized"},
		{target: file, header: bearer + "unknown", status: 401, code: "unauthorized"},
		{target: file, header: bearer + "rival", status: 404, code: "not_found"},
	} {
		c.do(k)
	}
	etag := c.do(call{target: cells, status: 200}).header.Get("ETag")
	c.do(call{target: cells, header: "If-None-Match: " + etag, status: 304})

	next, _ := prooftest.ParseDoc(c.do(call{target: list + "?limit=1", header: lab, status: 200}).body)["next"].(string)
	c.do(call{target: list + "?after=" + next, header: lab, status: 200})

	// with returns the first certificate, its body's bytes intact, with a member of the second.
	with := func(name string) []byte {
		var own, other map[string]json.RawMessage
		if json.Unmarshal(first, &own) != nil || json.Unmarshal(second, &other) != nil {
			t.Fatal("a certificate is not JSON")
		}
		return bytes.Replace(first, own[name], other[name], 1)
	}
	for class, file := range map[string][]byte{
		"malformed":           []byte("{}"),
		"unsupported_version": bytes.Replace(first, []byte(certificate.Version), []byte("certificate/9"), 1),
		"too_large":           bytes.Repeat([]byte(" "), certificate.MaxSize+1),
		"body_digest":         editedCertificate(),
		"receipt_body":        with("receipt"),
		"signature":           with("signature"),
	} {
		a := c.do(call{target: submit, header: lab, body: file, status: 422, code: "certificate_unverifiable"})
		if got := prooftest.ParseDoc(a.body).Get("error.param"); got != class {
			t.Errorf("the failure class is %v, want %s", got, class)
		}
	}

	c.everyMethod("/v1/registry/certificates", lab)
	c.everyMethod(filePath, lab)
	c.everyMethod("/v1/registry/cells", "")
	c.noRoute("/v1/registry/other", "RegistryError")

	db.Close()
	c.do(call{target: submit, header: lab, body: first, status: 500, code: "internal_error"})
	c.do(call{target: list, header: lab, status: 500, code: "internal_error"})
	c.do(call{target: file, header: lab, status: 500, code: "internal_error"})
	c.do(call{target: cells, status: 500, code: "internal_error"})
	c.covered("registry", "RegistryError")
}

func TestInvalidResponsesAreRefused(t *testing.T) {
	rig := startIssuer(t)
	routes := &proofhttp.Handler{
		Issuer: rig.Issuer,
		Next:   registry.NewHandler(must(registry.OpenStore(t.Context(), rig.db)), accounts{}, nil),
	}
	c := newContract(t, routes)
	_, id := rig.seal(t)
	public := c.do(call{target: "GET /v1/proof/" + id, status: 200})
	owner := c.do(call{target: "GET /v1/proof/" + id + "/full", header: ownerKey, status: 200})
	row := c.do(call{
		target: "POST /v1/registry/certificates", header: "Authorization: Bearer lab",
		body: sampleCertificate(), status: 201,
	})
	edit := func(a answer, path string, value any) answer {
		doc := prooftest.ParseDoc(a.body).With(path, value)
		if value == nil {
			doc = doc.Without(path)
		}
		a.body = doc.JSON()
		return a
	}
	if err := c.validate(edit(public, "seller", "other.example")); err != nil {
		t.Fatalf("an edit that keeps to the contract is refused: %v", err)
	}
	for name, a := range map[string]answer{
		"an undocumented status": {public.request, http.StatusAccepted, public.header, public.body},
		"an undocumented media type": {
			public.request, public.status, http.Header{"Content-Type": {"text/plain"}},
			public.body,
		},
		"an undocumented member":        edit(public, "score", 1),
		"an undocumented inner member":  edit(owner, "parties.email", "x"),
		"an undocumented member of row": edit(row, "rank", 1),
		"a missing member":              edit(public, "hashes.chain", nil),
		"a wrong type":                  edit(row, "valid", "yes"),
		"a secret in the public view": edit(public, "commitment_nonces",
			prooftest.ParseDoc(owner.body)["commitment_nonces"]),
		"no secrets in an owner's view": edit(owner, "chain_data", nil),
	} {
		if c.validate(a) == nil {
			t.Errorf("a response with %s fits the file", name)
		}
	}
}

// An object that takes any member would let a new one go undocumented.
func TestEveryObjectIsClosed(t *testing.T) {
	var walk func(path string, s *openapi3.Schema)
	walk = func(path string, s *openapi3.Schema) {
		more := s.AdditionalProperties
		if len(s.Properties) > 0 && (more.Has == nil || *more.Has) {
			t.Errorf("%s lacks additionalProperties: false", path)
		}
		for name, member := range s.Properties {
			walk(path+"."+name, member.Value)
		}
		for _, element := range []*openapi3.SchemaRef{s.Items, more.Schema} {
			if element != nil {
				walk(path+".*", element.Value)
			}
		}
	}
	for name, schema := range newContract(t, nil).doc.Components.Schemas {
		walk(name, schema.Value)
	}
}
