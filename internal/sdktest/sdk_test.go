package sdktest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	_ "modernc.org/sqlite"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

const apiKey = "sk-test-key"

var chat = openai.ChatCompletionNewParams{
	Model:    "mock",
	Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Say héllo")},
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// An attempt is the two bodies of one call, as the mock saw them.
type attempt struct{ request, response string }

// A rig is the SDK's client, calling a mock of the API through proofhttp.
type rig struct {
	t      *testing.T
	client openai.Client
	issuer *issue.Issuer
	bodies string
	// heard is signalled for each event that the SDK has yielded.
	heard chan struct{}

	mu       sync.Mutex
	failures []int // statuses that the mock answers first
	attempts []*attempt
}

func eachWay(t *testing.T, test func(*testing.T, *rig), change ...func(*proofhttp.Transport)) {
	for _, way := range []string{"transport", "proxy"} {
		t.Run(way, func(t *testing.T) {
			r := &rig{t: t, issuer: newIssuer(t), bodies: t.TempDir(), heard: make(chan struct{}, 8)}
			transport := &proofhttp.Transport{
				Issuer: r.issuer, OwnerHeader: "Authorization", Keep: must(proofhttp.KeepIn(r.bodies)),
			}
			for _, f := range change {
				f(transport)
			}
			base, client := serve(t, r), &http.Client{Transport: transport}
			if way == "proxy" {
				base = serve(t, &proofhttp.Handler{Issuer: r.issuer,
					Next: must(proofhttp.NewProxy(base, transport, nil))})
				client = new(http.Client)
			}
			r.client = openai.NewClient(option.WithBaseURL(base+"/v1"), option.WithAPIKey(apiKey),
				option.WithHTTPClient(client))
			test(t, r)
		})
	}
}

func newIssuer(t *testing.T) *issue.Issuer {
	db := must(sql.Open("sqlite", filepath.Join(t.TempDir(), "proofs.db")))
	t.Cleanup(func() { db.Close() })
	issuer := must(issue.New(t.Context(), issuetest.Options(db)))
	t.Cleanup(func() { issuer.Close(context.Background()) })
	return issuer
}

// ServeHTTP is the mock. It sends no event before the SDK has yielded the last.
func (r *rig) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a := &attempt{request: string(must(io.ReadAll(req.Body)))}
	r.attempts = append(r.attempts, a)
	send := func(text string) {
		a.response += text
		fmt.Fprint(w, text)
		w.(http.Flusher).Flush()
	}
	w.Header().Set("Content-Type", "application/json")
	switch {
	case len(r.attempts) <= len(r.failures):
		w.Header().Set("Retry-After-Ms", "1")
		w.WriteHeader(r.failures[len(r.attempts)-1])
		send(fmt.Sprintf(`{"error": {"message": "attempt %d"}}`, len(r.attempts)))
	case !strings.Contains(a.request, `"stream":true`):
		send(`{"id": "c", "object": "chat.completion", ` +
			`"choices": [{"index": 0, "message": {"role": "assistant", "content": "héllo"}}]}`)
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		for _, text := range []string{"hé", "l", "lo"} {
			send(`data: {"id": "c", "object": "chat.completion.chunk", ` +
				`"choices": [{"index": 0, "delta": {"content": "` + text + `"}}]}` + "\n\n")
			select {
			case <-r.heard:
			case <-req.Context().Done():
			}
		}
		send("data: [DONE]\n\n")
		time.Sleep(200 * time.Millisecond) // by when the SDK has hung up
		send(": bye\n\n")
	}
}

func (r *rig) seen() []*attempt {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.attempts
}

// verify checks that each of n attempts has a whole proof of its own, which verifies against the kept bodies.
func (r *rig) verify(n int) {
	t := r.t
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	if len(r.seen()) != n {
		t.Fatalf("the API was called %d times, want %d", len(r.seen()), n)
	}
	unproved := make(map[attempt]bool)
	for _, a := range r.seen() {
		unproved[*a] = true
	}
	verifier := must(proofkit.NewVerifier(proofkit.Options{Trust: must(r.issuer.Trust(ctx)), Offline: true,
		MinWitnesses: 2}))
	requests := must(filepath.Glob(filepath.Join(r.bodies, "*.request")))
	if len(requests) != n {
		t.Fatalf("kept %v", requests)
	}
	for _, path := range requests {
		id := strings.TrimSuffix(filepath.Base(path), ".request")
		if _, err := r.issuer.Public(ctx, id); err != nil { // which waits for a call in flight
			t.Fatal(err)
		}
		if err := r.issuer.Flush(ctx); err != nil {
			t.Fatal(err)
		}
		input := proofkit.Input{
			Document: must(must(r.issuer.Wait(ctx, id)).MarshalJSON()),
			Request:  must(os.ReadFile(filepath.Join(r.bodies, id+".request"))),
			Response: must(os.ReadFile(filepath.Join(r.bodies, id+".response"))),
		}
		delete(unproved, attempt{string(input.Request), string(input.Response)})
		if _, err := verifier.Verify(ctx, input); err != nil {
			t.Error(err)
		}
		if text := string(input.Document); strings.Contains(text, "truncated") || strings.Contains(text, apiKey) {
			t.Errorf("the proof is truncated or has the key: %s", text)
		}
		input.Response = append(input.Response, 'x')
		if _, err := verifier.Verify(ctx, input); !errors.Is(err, check.ErrFailed) {
			t.Errorf("another response gave %v", err)
		}
	}
	for a := range unproved {
		t.Errorf("no proof has the bodies %+v", a)
	}
}

func (r *rig) stream(ctx context.Context) (text string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	stream := r.client.Chat.Completions.NewStreaming(ctx, chat)
	for stream.Next() {
		text += stream.Current().Choices[0].Delta.Content
		r.heard <- struct{}{}
	}
	closeErr := stream.Close()
	return text, errors.Join(stream.Err(), closeErr)
}

func TestStream(t *testing.T) {
	eachWay(t, func(t *testing.T, r *rig) {
		if text, err := r.stream(t.Context()); text != "héllo" || err != nil {
			t.Fatalf("got %q, %v", text, err)
		}
		r.verify(1)
	})
}

func TestEachRetryHasAProof(t *testing.T) {
	eachWay(t, func(t *testing.T, r *rig) {
		r.failures = []int{http.StatusTooManyRequests, http.StatusInternalServerError}
		ctx, collector := proofhttp.Collect(t.Context())
		if text, err := r.stream(ctx); text != "héllo" || err != nil {
			t.Fatalf("got %q, %v", text, err)
		}
		if strings.HasSuffix(t.Name(), "transport") && len(collector.Proofs()) != 3 {
			t.Errorf("collected %v", collector.Proofs())
		}
		r.verify(3)
	})
}

func TestCompletion(t *testing.T) {
	eachWay(t, func(t *testing.T, r *rig) {
		if text := must(r.client.Chat.Completions.New(t.Context(), chat)).Choices[0].Message.Content; text != "héllo" {
			t.Errorf("got %q", text)
		}
		r.verify(1)
	})
}

func TestNoCallWithoutAnIntent(t *testing.T) {
	eachWay(t, func(t *testing.T, r *rig) {
		r.issuer.Close(t.Context())
		_, err := r.client.Chat.Completions.New(t.Context(), chat, option.WithMaxRetries(0))
		_, refused := errors.AsType[*proofhttp.RefusedError](err)
		answer, answered := errors.AsType[*openai.Error](err)
		if !refused && (!answered || answer.StatusCode != http.StatusServiceUnavailable) || len(r.seen()) != 0 {
			t.Errorf("got %v, and the API was called %d times", err, len(r.seen()))
		}
	})
}

type failingSealer struct{}

func (failingSealer) Seal(context.Context, issue.Exchange) (*proof.Proof, error) {
	return nil, errors.New("the disk is full")
}

func TestStoreFailureIsNotRetried(t *testing.T) {
	eachWay(t, func(t *testing.T, r *rig) {
		_, err := r.client.Chat.Completions.New(t.Context(), chat)
		if _, typed := errors.AsType[*proofhttp.StoreError](err); err == nil ||
			strings.HasSuffix(t.Name(), "transport") && !typed {
			t.Errorf("got %v", err)
		}
		if calls := len(r.seen()); calls != 1 {
			t.Errorf("the API was called %d times", calls)
		}
	}, func(t *proofhttp.Transport) { t.Issuer = failingSealer{} })
}
