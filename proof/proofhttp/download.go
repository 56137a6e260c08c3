package proofhttp

import (
	"bytes"
	"context"
	"net/http"
	"sync"
	"time"
)

// A download is the response body that the caller gets. One goroutine, pump,
// reads the upstream's body to its end and then seals the proof, whatever the
// caller does meanwhile.
type download struct {
	call     *call
	relay    *relay
	upstream *http.Response // the pump's, since reading its body sets its trailers
	response *http.Response // the caller's copy
	record   *recording
	// buffered marks a body that is taken for one message, not for a stream, unless it is slow or long.
	buffered bool

	hangUp   func()
	trailers sync.Once
	done     chan struct{} // closed when failure is final
	failure  *StoreError
}

func newDownload(c *call, upstream *http.Response) *download {
	if upstream.Body == nil { // as http.Client allows of a RoundTripper
		upstream.Body = http.NoBody
	}
	// A response made by hand often leaves its length at zero, whatever its body.
	if upstream.ContentLength == 0 && upstream.Body != http.NoBody && upstream.Header.Get("Content-Length") == "" && upstream.ProtoMajor < 2 {
		upstream.ContentLength = -1
	}
	response, media := *upstream, mediaType(upstream.Header)
	d := &download{
		call: c, relay: newRelay(), upstream: upstream, response: &response,
		record:   c.transport.record(upstream.Header),
		buffered: isJSON(media) || media != "text/event-stream" && upstream.ContentLength > 0 && upstream.ContentLength <= window,
		hangUp:   sync.OnceFunc(func() { upstream.Body.Close() }),
		done:     make(chan struct{}),
	}
	if response.Header == nil {
		response.Header = make(http.Header)
	}
	response.Header.Set(ProofHeader, c.sealing.ID)
	response.Request, response.Body, response.Trailer = c.request, d, upstream.Trailer.Clone()
	response.Trailer.Del(ProofHeader)
	return d
}

// start begins to read the body, and returns the response when the caller may have it.
func (d *download) start() (*http.Response, error) {
	status := d.upstream.StatusCode
	empty := d.upstream.ContentLength == 0 || d.call.request.Method == http.MethodHead ||
		status == http.StatusNoContent || status == http.StatusNotModified
	go d.pump()
	switch {
	case empty: // its header is its end
		<-d.done
	case d.buffered:
		d.relay.settle()
	}
	if failure := d.failed(); failure != nil {
		if empty || status/100 == 3 {
			return nil, failure
		}
		if !failure.Sealed {
			d.response.Header.Del(ProofHeader)
		}
	}
	return d.response, nil
}

func (d *download) pump() {
	err := d.copy()
	d.cut(context.Canceled)
	d.record.finish(isEnd(err))
	d.failure = d.call.seal(d.upstream.StatusCode, d.record)
	d.record.spool.free()
	d.call.release()
	close(d.done)
	if d.failure != nil {
		err = d.failure
	}
	d.relay.end(err, d.failure == nil)
}

// copy records and relays the body, and returns why it ended.
func (d *download) copy() error {
	buf := chunks.Get()
	defer chunks.Put(buf)
	var last lastWord
	for size, drained := int64(0), 0; drained < drainBytes; {
		n, err := d.upstream.Body.Read(buf)
		d.call.progress()
		if err != nil && !isEnd(err) && d.call.ctx.Err() != nil {
			err = context.Cause(d.call.ctx)
		}
		if failure := d.record.write(buf[:n]); failure != nil {
			n, err = 0, failure
		}
		size += int64(n)
		h := holdNot
		switch {
		case err != nil, size > 0 && size == d.upstream.ContentLength:
			h = holdToEnd
		case n == 0:
			continue
		case d.buffered, last.isDone(buf[:n]):
			h = holdBriefly // an SDK stops here, without waiting for the end
		}
		if !d.relay.put(buf[:n], h) {
			drained += n
		}
		if err != nil {
			return err
		}
	}
	return errDrainExpired
}

const doneMark = "[DONE]"

// A lastWord is the end of a stream so far, less white space after each read.
type lastWord []byte

// isDone adds p, and reports whether the stream now ends in [DONE], however that was cut into reads.
func (w *lastWord) isDone(p []byte) bool {
	tail := func(b []byte) []byte { return b[max(len(b)-len(doneMark), 0):] }
	*w = tail(append(*w, tail(bytes.TrimSpace(p))...))
	return string(*w) == doneMark
}

// leave is the caller's going. The upstream gets a moment to finish.
func (d *download) leave(why error) {
	if d.relay.leave(why) && !d.ended() {
		time.AfterFunc(drainTime, func() { d.cut(errDrainExpired) })
	}
}

// cut breaks off the transfer.
func (d *download) cut(why error) {
	d.call.cancel(why)
	d.hangUp()
}

func (d *download) ended() bool {
	select {
	case <-d.done:
		return true
	default:
		return false
	}
}

// failed returns the failure to store, if there has been one yet.
func (d *download) failed() *StoreError {
	if !d.ended() {
		return nil
	}
	return d.failure
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.relay.Read(p)
	if isEnd(err) {
		d.trailers.Do(func() {
			d.response.Trailer = d.upstream.Trailer
			d.response.Trailer.Del(ProofHeader)
		})
	}
	return n, err
}

// Close returns when the proof is on disk.
func (d *download) Close() error {
	d.leave(http.ErrBodyReadAfterClose)
	if <-d.done; d.failure != nil {
		return d.failure
	}
	return nil
}
