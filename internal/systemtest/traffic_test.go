//go:build linux && !race

package systemtest

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/proofkit/proofkit/internal/proctest"
)

// A kind is a sort of exchange.
type kind int

const (
	plainJSON kind = iota
	lossyJSON      // its canonical form would change a number
	stream
	gzipped
	largeResponse
	largeRequest // of unknown length, so that its intent has no digest
	redirect
	dropped // the upstream closes the connection without an answer
	kinds
)

// A hangUp is when a caller leaves.
type hangUp int

const (
	never hangUp = iota
	onArrival
	afterHeader
	onTimer // at a random moment, which may be before the intent
	hangUps
)

var runNames = []string{"north", "south", ""}

// A call is what is to happen in one exchange, and what did.
type call struct {
	n      int
	kind   kind
	hangUp hangUp
	delay  time.Duration // of the upstream, and of a hang-up on a timer
	run    string
	hold   <-chan struct{} // if not nil, the upstream ends its answer only once that is closed

	// The traffic's mutex guards the rest.
	cancel   context.CancelFunc
	arrivals int
	status   int
	proofID  string
	whole    bool // the caller read the upstream's answer to its end
}

func (c *call) String() string {
	return fmt.Sprintf("call %d (kind %d, hang-up %d, status %d)", c.n, c.kind, c.hangUp, c.status)
}

func (c *call) request() []byte {
	if c.kind == largeRequest {
		return bytes.Repeat(fmt.Appendf(nil, "upload %08d\n", c.n), 10_000)
	}
	return fmt.Appendf(nil, `{"charge": %d}`, c.n)
}

func (c *call) response() (contentType string, body []byte) {
	switch c.kind {
	case lossyJSON:
		return "application/json", fmt.Appendf(nil, `{"wei": 1%020d1}`, c.n)
	case stream:
		return "text/event-stream", fmt.Appendf(nil, "data: first of %d\n\ndata: second\n\ndata: [DONE]\n\n", c.n)
	case largeResponse:
		return "application/octet-stream", bytes.Repeat(fmt.Appendf(nil, "report %08d\n", c.n), 10_000)
	case dropped:
		return "", nil
	}
	return "application/json", fmt.Appendf(nil, `{"charged": %d}`, c.n)
}

// traffic is an upstream, the proxies in front of it, and their callers.
type traffic struct {
	t        *testing.T
	upstream *httptest.Server
	client   *http.Client
	replicas []*replica

	mu     sync.Mutex
	random *rand.Rand
	calls  []*call
}

func newTraffic(t *testing.T, seed uint64) *traffic {
	tr := &traffic{t: t, random: rand.New(rand.NewPCG(seed, 6962))}
	tr.upstream = httptest.NewServer(http.HandlerFunc(tr.answer))
	t.Cleanup(tr.upstream.Close)
	tr.client = &http.Client{
		Timeout:       proctest.Patience,
		Transport:     &http.Transport{MaxIdleConnsPerHost: 16},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	t.Cleanup(tr.client.CloseIdleConnections)
	return tr
}

// answer is the upstream.
func (tr *traffic) answer(w http.ResponseWriter, r *http.Request) {
	n, _ := strconv.Atoi(path.Base(r.URL.Path))
	tr.mu.Lock()
	c := tr.calls[n]
	c.arrivals++
	if c.hangUp == onArrival {
		c.cancel()
	}
	tr.mu.Unlock()
	if _, err := io.Copy(io.Discard, r.Body); err != nil || c.kind == dropped {
		panic(http.ErrAbortHandler)
	}
	time.Sleep(c.delay)

	contentType, body := c.response()
	w.Header().Set("Content-Type", contentType)
	switch c.kind {
	case redirect:
		w.Header().Set("Location", "https://elsewhere.invalid/")
		w.WriteHeader(http.StatusSeeOther)
	case gzipped:
		w.Header().Set("Content-Encoding", "gzip")
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(body) // a buffer takes everything
		packer.Close()
		body = packed.Bytes()
	}
	_, _ = w.Write(body[:len(body)/2]) // the proxy may be gone
	if c.kind == stream || c.kind == largeResponse {
		_ = http.NewResponseController(w).Flush()
		time.Sleep(c.delay)
	}
	if c.hold != nil {
		select {
		case <-c.hold:
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		}
	}
	_, _ = w.Write(body[len(body)/2:])
}

// add numbers a call.
func (tr *traffic) add(c *call) *call {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	c.n = len(tr.calls)
	tr.calls = append(tr.calls, c)
	return c
}

func (tr *traffic) intN(n int) int {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.random.IntN(n)
}

// randomCall returns the next call of the seeded sequence, in which one caller in five hangs up.
func (tr *traffic) randomCall() *call {
	tr.mu.Lock()
	c := &call{
		kind:  kind(tr.random.IntN(int(kinds))),
		delay: time.Duration(tr.random.IntN(10_000)) * time.Microsecond,
		run:   runNames[tr.random.IntN(len(runNames))],
	}
	if tr.random.IntN(5) == 0 {
		c.hangUp = hangUp(1 + tr.random.IntN(int(hangUps)-1))
	}
	tr.mu.Unlock()
	return tr.add(c)
}

// send makes a call through the proxy at address. It is a POST, which no client repeats by itself.
func (tr *traffic) send(address string, c *call) {
	ctx, cancel := context.WithCancel(tr.t.Context())
	defer cancel()
	tr.mu.Lock()
	c.cancel = cancel
	tr.mu.Unlock()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost,
		fmt.Sprintf("http://%s/call/%d", address, c.n), bytes.NewReader(c.request()))
	if err != nil {
		panic(err)
	}
	if c.kind == largeRequest {
		request.ContentLength = -1
	} else {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.run != "" {
		request.Header.Set("X-Proofkit-Run", c.run)
	}
	if c.hangUp == onTimer {
		time.AfterFunc(c.delay, cancel)
	}
	response, err := tr.client.Do(request)
	if err != nil {
		return
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusServiceUnavailable && response.Header.Get("Retry-After") == "" {
		tr.t.Errorf("call %d was refused without Retry-After", c.n)
	}
	tr.mu.Lock()
	c.status = response.StatusCode
	c.proofID = response.Header.Get("X-ArkForge-Proof-ID")
	tr.mu.Unlock()
	if c.hangUp == afterHeader {
		return
	}
	got, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusBadRequest {
		return
	}
	if _, want := c.response(); !bytes.Equal(got, want) {
		tr.t.Errorf("call %d seemed to end well with %d of its %d bytes", c.n, len(got), len(want))
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	c.whole = true
}

// load has four callers call each replica that is up, until stop is called.
func (tr *traffic) load() (stop func()) {
	ctx, cancel := context.WithCancel(tr.t.Context())
	var callers sync.WaitGroup
	for n := range 4 * len(tr.replicas) {
		r := tr.replicas[n%len(tr.replicas)]
		callers.Go(func() {
			// The pause bounds the number of calls that a fast machine makes while a test waits.
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				if address := r.address.Load(); address != nil {
					tr.send(*address, tr.randomCall())
				}
			}
		})
	}
	stop = func() {
		cancel()
		callers.Wait()
	}
	tr.t.Cleanup(stop)
	return stop
}

// hold starts a stream, and returns once its header has come. Calling finish lets it end, and waits for that.
func (tr *traffic) hold(r *replica) (c *call, finish func()) {
	tr.t.Helper()
	release := make(chan struct{})
	c = tr.add(&call{kind: stream, hold: release})
	address := *r.address.Load()
	var caller sync.WaitGroup
	caller.Go(func() { tr.send(address, c) })
	finish = sync.OnceFunc(func() {
		close(release)
		caller.Wait()
	})
	tr.t.Cleanup(finish)
	tr.awaitTotal(1, func(other *call) bool { return other == c && c.status != 0 })
	return c, finish
}

// holdUnbroken is hold for a call that must end well, whatever happens meanwhile.
func (tr *traffic) holdUnbroken(r *replica) (finish func()) {
	tr.t.Helper()
	c, end := tr.hold(r)
	return func() {
		end()
		if !c.whole {
			tr.t.Errorf("%v was under way, and broke", c)
		}
	}
}

func arrived(c *call) bool  { return c.arrivals > 0 }
func answered(c *call) bool { return c.whole }
func refused(c *call) bool  { return c.status == http.StatusServiceUnavailable }

func (tr *traffic) count(matches func(*call) bool) (n int) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for _, c := range tr.calls {
		if matches(c) {
			n++
		}
	}
	return n
}

// await waits until n more calls match than do now.
func (tr *traffic) await(n int, matches func(*call) bool) {
	tr.t.Helper()
	tr.awaitTotal(tr.count(matches)+n, matches)
}

func (tr *traffic) awaitTotal(n int, matches func(*call) bool) {
	tr.t.Helper()
	proctest.Eventually(tr.t, func() error {
		if got := tr.count(matches); got < n {
			return fmt.Errorf("only %d of %d calls got that far", got, n)
		}
		return nil
	})
}
