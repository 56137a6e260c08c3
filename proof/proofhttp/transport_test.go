package proofhttp_test

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

func sum(text string) string { return digest.Sum([]byte(text)).String() }

type baseFunc func(*http.Request) (*http.Response, error)

func (f baseFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func withBase(f baseFunc) func(*rig, *proofhttp.Transport) {
	return func(_ *rig, t *proofhttp.Transport) { t.Base = f }
}

func TestExchange(t *testing.T) {
	const date, request, response = "Wed, 23 Sep 2026 07:21:44 GMT", `{"b": 1.0, "a": "é"}`, `{"error": "no"}`
	eachWay(t, func(t *testing.T, w way) {
		r := newRig(t, w, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "bearer secret-key" || r.URL.RawQuery != "q=secret;%zz" {
				t.Errorf("the upstream got %v and %q", r.Header, r.URL.RawQuery)
			}
			must(io.ReadAll(r.Body))
			w.Header().Set("Content-Type", "application/problem+json; charset")
			w.Header().Set("Date", date)
			w.Header().Set("Set-Cookie", "secret")
			w.Header().Set(proofhttp.ProofHeader, "forged")
			w.Header().Set("Trailer", "Checksum, "+proofhttp.ProofHeader)
			w.WriteHeader(http.StatusTeapot)
			send(w, response)
			w.Header().Set("Checksum", "1")
		})
		req := r.request(http.MethodPut, "/a?q=secret;%zz#secret", strings.NewReader(request),
			"Content-Type", "Application/JSON", "Authorization", "bearer secret-key",
			proofhttp.IdentityHeader, "did:web:agent")
		req.URL.User = url.UserPassword("secret", "secret")
		before := time.Now()
		a := r.do(req)
		if a.err != nil || a.status != http.StatusTeapot || a.body != response ||
			a.header.Get("Set-Cookie") != "secret" ||
			len(a.header.Values(proofhttp.ProofHeader)) != 1 || len(a.trailer) != 1 || a.trailer.Get("Checksum") != "1" {
			t.Fatalf("got %+v", a)
		}
		v := r.verify(a.id(), request, response)
		wantRequest := document{
			Method: "PUT", Target: r.upstream + "/a", Salt: v.Request.Salt, Began: v.Request.Began,
			Query: sum("q=secret;%zz"), JSON: sum(`{"a":"\u00e9","b":1.0}`),
		}
		began := must(time.Parse("2006-01-02T15:04:05.000Z", v.Request.Began))
		if began.Before(before.Truncate(time.Millisecond)) || began.After(time.Now()) {
			t.Errorf("it began at %v, and was made at %v", began, before)
		}
		wantResponse := document{Status: 418, Salt: v.Response.Salt, JSON: sum(`{"error":"no"}`)}
		if v.Request != wantRequest || v.Response != wantResponse || len(v.Request.Salt) != 32 ||
			v.Request.Salt == v.Response.Salt {
			t.Errorf("recorded %+v and %+v", v.Request, v.Response)
		}
		f := v.Facts
		if f.Buyer != sum("secret-key") || f.Seller != "127.0.0.1" || f.Date != date || f.TransactionID == "" ||
			f.Agent != "did:web:agent" || f.Verified || f.DIDStatus != "unverified" {
			t.Errorf("recorded %+v", f)
		}
		if text := v.text + r.logged(); strings.Contains(text, "secret") {
			t.Errorf("a secret is in %s", text)
		}
	})
}

func TestContext(t *testing.T) {
	r := newRig(t, wrapped, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			w.Header().Set("Location", "/new")
			w.WriteHeader(http.StatusTemporaryRedirect)
		}
		echo(w, r)
	})
	r.client.CheckRedirect = nil
	ctx, outer := proofhttp.Collect(t.Context())
	ctx = proofhttp.WithTransactionID(proofhttp.WithBuyer(ctx, "buyer"), "order-7")
	ctx, inner := proofhttp.Collect(proofhttp.WithIdentity(ctx, proof.Identity{Agent: "me", Verified: true}))
	req := r.request(http.MethodPost, "/old", strings.NewReader("hi"), "Authorization", "other",
		proofhttp.IdentityHeader, "other")
	a := r.do(req.WithContext(ctx))
	proofs := inner.Proofs()
	if len(proofs) != 2 || len(outer.Proofs()) != 2 || proofs[1].ID() != a.id() {
		t.Fatalf("collected %v and %v for %+v", proofs, outer.Proofs(), a)
	}
	for i, status := range []int{307, 200} {
		v := r.verify(proofs[i].ID(), "hi", "hi")
		f := v.Facts
		if v.Response.Status != status || v.Response.Redirect != "" || f.Buyer != sum("buyer") ||
			f.TransactionID != "order-7" || f.Agent != "me" || !f.Verified || f.DIDStatus != "" {
			t.Errorf("attempt %d: %+v", i, v)
		}
	}
}

type closeCounter struct {
	io.Reader
	closed atomic.Int32
}

func (c *closeCounter) Close() error {
	c.closed.Add(1)
	return nil
}

func TestRefusedBeforeTheCall(t *testing.T) {
	r := newRig(t, wrapped, func(http.ResponseWriter, *http.Request) { t.Error("the upstream was called") })
	long := strings.Repeat("x", 33<<10)
	for want, req := range map[string]*http.Request{
		"upgraded": r.request(http.MethodGet, "/", nil, "Upgrade", "websocket", "Connection", "Upgrade"),
		"CONNECT":  r.request(http.MethodConnect, "/", nil),
		"32 KiB":   r.request(http.MethodGet, "/"+long, nil),
		"8 KiB":    r.request(http.MethodGet, "/", nil, proofhttp.IdentityHeader, long),
		"UTF-8": r.request(http.MethodGet, "/",
			nil).WithContext(proofhttp.WithTransactionID(t.Context(), "\xff")),
		"without an agent": r.request(http.MethodGet, "/",
			nil).WithContext(proofhttp.WithIdentity(t.Context(), proof.Identity{Verified: true})),
	} {
		body := &closeCounter{Reader: strings.NewReader("x")}
		req.Body = body
		if a := r.do(req); a.err == nil || !strings.Contains(a.err.Error(), want) || body.closed.Load() != 1 {
			t.Errorf("%s: got %.200v, and the body was closed %d times", want, a.err, body.closed.Load())
		}
	}
	r.client.Transport = new(proofhttp.Transport)
	if a := r.get("/"); a.err == nil || !strings.Contains(a.err.Error(), "no Issuer") {
		t.Errorf("got %v", a.err)
	}
}

func TestOddDateAndHost(t *testing.T) {
	for _, odd := range []string{"tomorrow", "\xff\xfe", strings.Repeat("é", 5000),
		"Wed, 23 Sep 2026 07:21:44." + strings.Repeat("0", 9000) + " GMT"} {
		r := newRig(t, wrapped, nil, withBase(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Date": {odd}},
				Body: io.NopCloser(strings.NewReader("ok"))}, nil
		}))
		req := r.request(http.MethodGet, "/", nil)
		req.URL.Host = odd // the base above dials nothing
		req.Host = ""
		if v := r.verify(r.do(req).id(), "", "ok"); v.Facts.Date != "" {
			t.Errorf("recorded the date %.40q", v.Facts.Date)
		}
	}
}
