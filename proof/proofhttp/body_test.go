package proofhttp_test

import (
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

const jsonType = "application/json"

func TestWhichHash(t *testing.T) {
	long := `{"b": "` + strings.Repeat("x", 300<<10) + `", "a": 1}`
	tests := []struct{ media, body, canonical string }{
		{jsonType, ` {"b": 0.10, "a": 2} `, `{"a":2,"b":0.1}`},
		{jsonType, `{"a": 1, "a": 2}`, ""},
		{jsonType, `{"eth": 1.000000000000000001}`, ""},
		{"application/ld+json; charset=utf-8", `1E2`, `100.0`},
		{jsonType, long, `{"a":1,"b":"` + strings.Repeat("x", 300<<10) + `"}`},
		{"text/plain", long, ""},
		{"application/x-ndjson", `{}`, ""},
		{jsonType, ``, ""},
		{jsonType, `{"a":`, ""},
		{jsonType, `{}{}`, ""},
		{jsonType, "\ufeff{}", ""},
		{jsonType, strings.Repeat("[", 1001) + strings.Repeat("]", 1001), ""},
	}
	temp := t.TempDir()
	r := newRig(t, proxied, echo, func(_ *rig, t *proofhttp.Transport) { t.TempDir = temp })
	for _, test := range tests {
		r.post(test.body, "Content-Type", test.media)
		want := [2]string{sum(test.canonical), ""}
		if test.canonical == "" {
			want = [2]string{"", sum(test.body)}
		}
		v := r.verifyKept(test.body, test.body)
		if [2]string{v.Request.JSON, v.Request.Bytes} != want || [2]string{v.Response.JSON, v.Response.Bytes} != want {
			t.Errorf("%s %.20q: got %+v and %+v", test.media, test.body, v.Request, v.Response)
		}
	}
	if left := must(os.ReadDir(temp)); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
}

func TestJSONLimit(t *testing.T) {
	largest := strings.Repeat(" ", exchange.MaxJSON-1) + "1"
	r := newRig(t, wrapped, func(w http.ResponseWriter, r *http.Request) {
		must(io.Copy(io.Discard, r.Body))
		w.Header().Set("Content-Type", jsonType)
		send(w, largest+" ")
	}, keepNothing)
	v := r.verify(r.post(largest, "Content-Type", jsonType).id(), "1", largest+" ")
	if v.Request.JSON == "" || v.Response.Bytes == "" {
		t.Errorf("got %+v and %+v", v.Request, v.Response)
	}
}

func TestCompressed(t *testing.T) {
	const text = `{"a": 1}`
	var deflated strings.Builder
	w := zlib.NewWriter(&deflated)
	must(io.WriteString(w, text))
	w.Close()
	tests := []struct {
		coding, wire, plain string
		truncated           bool
	}{
		{"gzip", gzipped(text), text, false},
		{"X-Gzip", gzipped(text[:3]) + gzipped(text[3:]), text, false},
		{"deflate", deflated.String(), text, false},
		{"deflate", deflated.String()[2 : deflated.Len()-4], text, false}, // with no zlib wrapper
		{"deflate", "", "", false},
		{"gzip", strings.TrimSuffix(gzipped(text), "\x00"), text, true},
		{"gzip", text, text, false},
		{"gzip", "", "", false},
		{"zstd", strings.Join(compressed("zstd", text[:3], text[3:]), ""), text, false},
		{"zstd", compressed("zstd", text)[0], text, true},
		{"zstd", "\x28\xb5\x2f\xfd", "\x28\xb5\x2f\xfd", false},
		{"br", "\x0b\x00", "\x0b\x00", false},
	}
	eachWay(t, func(t *testing.T, w way) {
		r := newRig(t, w, echo)
		for _, test := range tests {
			a := r.post(test.wire, "Content-Type", jsonType, "Content-Encoding", test.coding, "Accept-Encoding", "gzip")
			if a.err != nil || a.body != test.wire || a.header.Get("Content-Encoding") != test.coding {
				t.Fatalf("%+v: got %+v", test, a)
			}
			if v := r.verifyKept(test.plain, test.plain); v.Request.Truncated != test.truncated ||
				v.Response.Truncated != test.truncated {
				t.Errorf("%+v: got %+v and %+v", test, v.Request, v.Response)
			}
		}
		if a := r.post(gzipped(text), "Content-Encoding", "gzip"); a.body != text { // which net/http decompresses
			t.Errorf("got %+v", a)
		}
		r.verifyKept(text, text)
	})
}

func TestAcceptEncoding(t *testing.T) {
	r := newRig(t, wrapped, func(w http.ResponseWriter, r *http.Request) { send(w, r.Header.Get("Accept-Encoding")) })
	for offer, want := range map[string]string{
		"gzip, deflate":           "gzip, deflate",
		"identity":                "identity",
		"br, GZIP;q=0.5, zstd, *": "GZIP;q=0.5",
		"br":                      "identity",
	} {
		req := r.request(http.MethodGet, "/", nil, "Accept-Encoding", offer)
		if a := r.do(req); a.body != want || req.Header.Get("Accept-Encoding") != offer {
			t.Errorf("%q was sent as %q, and left as %q", offer, a.body, req.Header.Get("Accept-Encoding"))
		}
	}
}

func TestCompressionBomb(t *testing.T) {
	bomb := strings.Repeat(gzipped(strings.Repeat("\x00", 1<<20)), 1<<10) // 1 GiB
	r := newRig(t, wrapped, func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			w.Header().Set("Content-Encoding", "gzip")
			send(w, bomb)
		}
	}, keepNothing)
	for _, a := range []answer{r.post(bomb, "Content-Encoding", "gzip"), r.get("/", "Accept-Encoding", "gzip")} {
		if a.err == nil || !strings.Contains(a.err.Error(), "decompresses past the limit") {
			t.Errorf("got status %d and %v", a.status, a.err)
		}
	}
}

func TestKeepIn(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "bodies")
	r := newRig(t, wrapped, echo, keepIn(dir))
	ids := make([]string, 8)
	var callers sync.WaitGroup
	for i := range ids {
		callers.Go(func() { ids[i] = r.post(strings.Repeat("x", i*100<<10)).id() })
	}
	callers.Wait()
	for _, id := range ids {
		name := filepath.Join(dir, id)
		r.verify(id, string(must(os.ReadFile(name+".request"))), string(must(os.ReadFile(name+".response"))))
		for _, path := range []string{dir, name + ".request", name + ".response"} {
			if mode := must(os.Stat(path)).Mode(); mode&0o077 != 0 && runtime.GOOS != "windows" {
				t.Errorf("%s has mode %v", path, mode)
			}
		}
	}
	if files := must(os.ReadDir(dir)); len(files) != 2*len(ids) {
		t.Errorf("kept %v", files)
	}
	if _, err := proofhttp.KeepIn(filepath.Join(dir, ids[0]+".request")); err == nil {
		t.Error("a file passed for a directory")
	}
}

func TestBodiesThatCannotBeKept(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		dir := filepath.Join(t.TempDir(), "bodies")
		var calls atomic.Int32
		r := newRig(t, w, func(w http.ResponseWriter, r *http.Request) {
			if calls.Add(1) == 1 {
				// The request is kept before it is sent.
				if files := must(filepath.Glob(filepath.Join(dir, "*.request"))); len(files) != 1 {
					t.Errorf("kept %v", files)
				}
				os.RemoveAll(dir)
			}
			echo(w, r)
		}, keepIn(dir))

		// The call under way is delivered, since nobody else will have its response.
		a := r.post("lost")
		failure, typed := errors.AsType[*proofhttp.StoreError](a.err)
		if a.body != "lost" || w.proxy && a.err != nil || !w.proxy && (!typed || !failure.Sealed) {
			t.Fatalf("got %+v", a)
		}
		r.verify(a.id(), "lost", "lost")

		r.wantRefused(r.post("refused"), "bodies_unavailable")
		if w.proxy && r.get("/healthz").status != http.StatusServiceUnavailable || calls.Load() != 1 {
			t.Errorf("/healthz is well, or the upstream was called again")
		}
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		if a := r.post("kept"); a.err != nil || a.body != "kept" || w.proxy && r.get("/healthz").status != http.StatusOK {
			t.Errorf("after the repair: got %+v", a)
		}
	})
}

func TestLargeJSONWithNowhereToSpool(t *testing.T) {
	t.Parallel()
	// Each takes 32 MiB of the budget, which has room for three.
	const callers = 4
	large := `"` + strings.Repeat("x", 17<<20) + `"`
	r := newRig(t, wrapped, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", jsonType)
		send(w, large)
	}, keepNothing, func(_ *rig, transport *proofhttp.Transport) {
		transport.TempDir = filepath.Join(t.TempDir(), "missing")
	})
	responses := make([]unread, callers)
	for i := range responses {
		responses[i] = r.open(r.request(http.MethodGet, "/", nil))
	}
	for _, resp := range responses {
		expect(t, resp.Body, large[:len(large)-1<<18])
	}
	asBytes := 0
	for _, resp := range responses {
		must(io.Copy(io.Discard, resp.Body))
		v := r.verify(resp.Header.Get(proofhttp.ProofHeader), "", large)
		if v.Response.Truncated {
			t.Errorf("got %+v", v.Response)
		}
		if v.Response.Bytes != "" {
			asBytes++
		}
	}
	if asBytes == 0 || asBytes == callers {
		t.Errorf("%d of %d responses were hashed as bytes", asBytes, callers)
	}
}

// Whatever an upstream sends reaches the caller unchanged, and what is kept has the recorded hash.
func FuzzResponse(f *testing.F) {
	f.Add(jsonType, "", `{"a": 1}`)
	f.Add(jsonType, "gzip", gzipped(`[1.0]`))
	f.Add("text/event-stream", "gzip", gzipped(event)[:20])
	f.Add("", "deflate", "\x78\x9c\x00")
	f.Fuzz(func(t *testing.T, media, coding, body string) {
		r := newRig(t, wrapped, nil, withBase(func(*http.Request) (*http.Response, error) {
			header := http.Header{"Content-Type": {media}, "Content-Encoding": {coding}, "Date": {media}}
			return &http.Response{StatusCode: http.StatusOK, Header: header,
				Body: io.NopCloser(strings.NewReader(body))}, nil
		}))
		a := r.get("/")
		if a.err != nil || a.body != body {
			t.Fatalf("got %+v", a)
		}
		r.verify(a.id(), "", string(receive(t, r.kept).response))
	})
}
