//go:build js && wasm

// Wasm is the part of the page that runs in a worker. It checks the files in the
// global named job, posts its progress and its result, and exits.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"syscall/js"

	"github.com/proofkit/proofkit/examples/web/internal/view"
)

func main() {
	job := js.Global().Get("job")
	result := view.Inspect(context.Background(), view.Job{
		Documents:  files(job.Get("documents")),
		Issuers:    files(job.Get("issuers")),
		Trust:      file(job.Get("trust")),
		Disclosure: file(job.Get("disclosure")),
		Request:    file(job.Get("request")),
		Response:   file(job.Get("response")),
		ServedRows: file(job.Get("rows")),
		Transcript: file(job.Get("transcript")),
		Signer:     job.Get("signer").String(),
		Progress:   func(done int) { post("progress", done) },
	})
	if text, err := json.Marshal(result); err != nil {
		post("error", err.Error())
	} else {
		post("result", string(text))
	}
}

func post(kind string, value any) { js.Global().Call("postMessage", map[string]any{kind: value}) }

func files(list js.Value) []*view.File {
	all := make([]*view.File, list.Length())
	for i := range all {
		f := list.Index(i)
		all[i] = &view.File{Name: f.Get("name").String(), Size: int64(f.Get("size").Float()), Content: blob{f}}
	}
	return all
}

func file(list js.Value) *view.File {
	if all := files(list); len(all) > 0 {
		return all[0]
	}
	return nil
}

// A blob is a browser's file. It is read in pieces, so it may be larger than memory.
type blob struct{ file js.Value }

func (b blob) ReadAt(p []byte, offset int64) (int, error) {
	piece := js.Global().Call("readPiece", b.file, offset, len(p))
	if piece.Type() == js.TypeString {
		return 0, fmt.Errorf("the browser could not read the file (%s); if it has changed, choose it again", piece.String())
	}
	if n := js.CopyBytesToGo(p, piece); n < len(p) {
		return n, io.EOF
	}
	return len(p), nil
}
