package proofhttp

import (
	"bytes"
	"io"
	"net/http"
	"sync"

	"github.com/proofkit/proofkit/proof/internal/recorder"
)

// A download records the upstream's response body, and relays it to the caller.
type download struct {
	source   *http.Response
	body     *recorder.Body
	relay    *relay
	progress func()
	buffered bool // see answer
	tail     streamTail
}

// copy returns why the body ended: io.EOF if it is whole. Every byte that is hashed goes to the relay.
func (d *download) copy(buffer []byte) error {
	var size, drained int64
	for drained < drainBytes {
		n, err := d.source.Body.Read(buffer)
		d.progress()
		d.tail.grew = false
		if failure := d.body.Write(buffer[:n]); failure != nil {
			err = failure
		}
		size += int64(n)

		release := releaseNow
		switch {
		case err != nil, size > 0 && size == d.source.ContentLength:
			release = releaseAtEnd
		case n == 0:
			continue
		case d.buffered, d.tail.mayBeLast():
			release = releaseAfterLinger
		}
		if !d.relay.put(buffer[:n], release) {
			drained += int64(n)
		}
		if err != nil {
			return err
		}
	}
	return errDrainExpired
}

const doneEvent = "[DONE]"

// A streamTail watches the last decompressed bytes of a stream, less white space after each write.
type streamTail struct {
	last []byte
	grew bool
}

func (t *streamTail) Write(p []byte) (int, error) {
	tail := func(b []byte) []byte { return b[max(len(b)-len(doneEvent), 0):] }
	t.last = tail(append(t.last, tail(bytes.TrimSpace(p))...))
	t.grew = t.grew || len(p) > 0
	return len(p), nil
}

// mayBeLast reports whether an SDK may stop at the bytes just read, without waiting for the end. That is
// so at [DONE], and where our decompressor made nothing of them yet, since the caller's may see further.
func (t *streamTail) mayBeLast() bool { return string(t.last) == doneEvent || !t.grew }

// normalize makes a response that was built by hand look like one from the network.
func normalize(response *http.Response) {
	if response.Header == nil {
		response.Header = make(http.Header)
	}
	if response.Body == nil { // as http.Client allows of a RoundTripper
		response.Body = http.NoBody
	}
	// Its length is often left at zero, whatever its body.
	unset := response.ContentLength == 0 && response.Header.Get("Content-Length") == "" && response.ProtoMajor < 2
	if unset && response.Body != http.NoBody {
		response.ContentLength = -1
	}
}

func isEmpty(response *http.Response, method string) bool {
	return response.ContentLength == 0 || method == http.MethodHead ||
		response.StatusCode == http.StatusNoContent || response.StatusCode == http.StatusNotModified
}

func isOneMessage(response *http.Response, format recorder.Format) bool {
	short := response.ContentLength > 0 && response.ContentLength <= relayWindow
	return format.JSON || short && mediaType(response.Header) != "text/event-stream"
}

// A responseBody is the body that the caller gets.
type responseBody struct {
	call       *call
	trailer    *http.Header // of the caller's response
	setTrailer sync.Once
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.call.relay.Read(p)
	if !isEOF(err) {
		return n, err
	}
	if failure := b.call.storeError(); failure != nil {
		if n > 0 { // readers may drop an error that comes with all the bytes that they asked for
			return n, nil
		}
		return 0, failure
	}
	b.setTrailer.Do(func() {
		*b.trailer = b.call.trailer
		b.trailer.Del(ProofHeader)
	})
	return n, io.EOF
}

// Close returns when the proof is on disk.
func (b *responseBody) Close() error {
	b.call.abandon(http.ErrBodyReadAfterClose)
	<-b.call.done
	if failure := b.call.storeError(); failure != nil {
		return failure
	}
	return nil
}
