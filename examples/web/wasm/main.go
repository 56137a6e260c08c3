//go:build js && wasm

// Wasm is the part of the page that runs in a worker. It checks the files in the
// global named job, posts its progress and its result, and exits.
package main

import (
	"context"
	"errors"
	"io"
	"syscall/js"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/proofkit/proofkit/examples/web/internal/inspect"
)

const (
	// Each read is a slow call to the browser, so files are read in blocks, and the latest are cached.
	blockSize    = 256 << 10
	cachedBlocks = 512

	progressInterval = 100 * time.Millisecond
)

func main() {
	if result, err := check(js.Global().Get("job")); err != nil {
		post("error", err.Error())
	} else {
		post("result", string(result))
	}
}

func check(given js.Value) ([]byte, error) {
	cache, err := simplelru.NewLRU[blockKey, []byte](cachedBlocks, nil)
	if err != nil {
		return nil, err
	}
	job := inspect.Job{Signer: given.Get("signer").String()}
	files := given.Get("files")
	for i := range files.Length() {
		f := files.Index(i)
		size := int64(f.Get("file").Get("size").Float())
		job.Files = append(job.Files, inspect.File{
			Name: f.Get("name").String(), Answer: f.Get("answer").String(),
			Size: size, Content: &blob{f.Get("file"), size, cache},
		})
	}
	var last time.Time
	job.Progress = func(activity string, done, total int) {
		if time.Since(last) >= progressInterval {
			last = time.Now()
			post("progress", map[string]any{"activity": activity, "done": done, "total": total})
		}
	}
	return json.Marshal(inspect.Inspect(context.Background(), job), jsontext.AllowInvalidUTF8(true))
}

func post(kind string, value any) { js.Global().Call("postMessage", map[string]any{kind: value}) }

// A blob is a browser's file, which may be larger than memory. WebAssembly
// has one thread and never preempts a goroutine, so the cache needs no lock.
type blob struct {
	file  js.Value
	size  int64
	cache *simplelru.LRU[blockKey, []byte]
}

type blockKey struct {
	*blob
	start int64
}

func (b *blob) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		if at < 0 || at >= b.size {
			return n, io.EOF
		}
		block, err := b.block(at - at%blockSize)
		if err != nil {
			return n, err
		}
		n += copy(p[n:], block[at%blockSize:])
	}
	return n, nil
}

func (b *blob) block(start int64) ([]byte, error) {
	if block, ok := b.cache.Get(blockKey{b, start}); ok {
		return block, nil
	}
	block := make([]byte, min(blockSize, b.size-start))
	piece := js.Global().Call("readPiece", b.file, start, len(block))
	if piece.IsNull() || js.CopyBytesToGo(block, piece) < len(block) {
		return nil, errors.New("it has changed or moved since you gave it, so give it again")
	}
	b.cache.Add(blockKey{b, start}, block)
	return block, nil
}
