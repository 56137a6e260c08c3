package registry

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"unique"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/quorum"
)

const (
	// chunkCells is the mean number of cells in a chunk of a board.
	chunkCells = 32
	// largeCell is the size from which a cell is a chunk by itself, so that changes to its neighbors do not copy it.
	largeCell = 2 << 10
)

// A boardFormat is one way to write the cells.
type boardFormat struct {
	contentType           string
	head, separator, tail string
	empty                 string // the whole text if there is no cell
	appendCell            func([]byte, quorum.Standing) []byte
}

func jsonFormat() boardFormat {
	const head, tail = `{"cells":[`, "]}\n"
	return boardFormat{
		contentType: "application/json", head: head, separator: ",", tail: tail, empty: head + tail,
		appendCell: func(text []byte, cell quorum.Standing) []byte {
			encoded, _ := jsonio.Marshal(cell) // strings and numbers always encode
			return append(text, encoded...)
		},
	}
}

// A board is one version of the cells, encoded once for all its readers.
//
// A slow reader keeps its version alive, and under steady writes each reader has another. So
// the text is in interned chunks, and two versions share all but the chunks of the cells that differ.
type board struct {
	version string
	load    uint64 // which of its cache's loads made it
	chunks  []unique.Handle[string]
	size    int
	etag    string // a hash of the text, so that all replicas agree
}

func (f boardFormat) encode(cells []quorum.Standing) *board {
	b := new(board)
	hash := sha256.New()
	var chunk, cellText []byte
	flush := func() {
		b.chunks = append(b.chunks, unique.Make(string(chunk)))
		b.size += len(chunk)
		hash.Write(chunk)
		chunk = chunk[:0]
	}
	before := f.head
	for _, cell := range cells {
		cellText = f.appendCell(cellText[:0], cell)
		large := len(cellText) >= largeCell
		chunk = append(chunk, before...)
		// A cell's name decides whether it starts a chunk, so a new cell moves no other boundary.
		if large || crc32.ChecksumIEEE([]byte(cell.Window+cell.Arms))%chunkCells == 0 {
			flush()
		}
		chunk = append(chunk, cellText...)
		if large {
			flush()
		}
		before = f.separator
	}
	if len(cells) == 0 {
		chunk = append(chunk, f.empty...)
	} else {
		chunk = append(chunk, f.tail...)
	}
	flush()
	b.etag = fmt.Sprintf(`"%x"`, hash.Sum(nil)[:16])
	return b
}

// A boardCache holds the newest board in one format.
type boardCache struct {
	store   *Store
	format  boardFormat
	newest  atomic.Pointer[board]
	loads   atomic.Uint64 // how many have started
	loading chan struct{} // held during a load, so that a crowd causes one
}

func newBoardCache(store *Store, format boardFormat) *boardCache {
	return &boardCache{store: store, format: format, loading: make(chan struct{}, 1)}
}

// get returns a board with every write that any process had committed when get was called.
func (c *boardCache) get(ctx context.Context) (*board, error) {
	earlierLoads := c.loads.Load()
	version, err := c.store.boardVersion(ctx)
	if err != nil {
		return nil, err
	}
	isFresh := func(b *board) bool { return b != nil && (b.version == version || b.load > earlierLoads) }
	if b := c.newest.Load(); isFresh(b) {
		return b, nil
	}
	select {
	case c.loading <- struct{}{}:
		defer func() { <-c.loading }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if b := c.newest.Load(); isFresh(b) {
		return b, nil
	}
	load := c.loads.Add(1)
	cells, loaded, err := c.store.cells(ctx)
	if err != nil {
		return nil, err
	}
	b := c.format.encode(cells)
	b.version = loaded
	b.load = load
	c.newest.Store(b)
	return b, nil
}

func (c *boardCache) serve(x *exchange) error {
	b, err := c.get(x.Context())
	if err != nil {
		return err
	}
	header := x.w.Header()
	header.Set("ETag", b.etag)
	header.Set("Cache-Control", "no-cache")
	// The quotes delimit a tag, so this also finds it in a list, or marked as weak by a proxy.
	if known := strings.Join(x.Header.Values("If-None-Match"), ","); known == "*" || strings.Contains(known, b.etag) {
		x.outcome = outcomeNotModified
		x.w.WriteHeader(http.StatusNotModified)
		return nil
	}
	header.Set("Content-Type", c.format.contentType)
	header.Set("Content-Length", strconv.Itoa(b.size))
	if x.Method != http.MethodHead {
		b.send(x.w)
	}
	return nil
}

// send stops if the client disconnects.
func (b *board) send(w io.Writer) {
	for _, chunk := range b.chunks {
		if _, err := io.WriteString(w, chunk.Value()); err != nil {
			return
		}
	}
}

// serveCells lets a page on any origin read the cells, and revalidate them.
func (h *handler) serveCells(x *exchange) error {
	header := x.w.Header()
	header.Set("Access-Control-Allow-Origin", "*")
	if x.Method != http.MethodOptions {
		header.Set("Access-Control-Expose-Headers", "ETag")
		return h.cells.serve(x)
	}
	header.Set("Access-Control-Allow-Methods", "GET, HEAD")
	header.Set("Access-Control-Allow-Headers", "*")
	header.Set("Access-Control-Max-Age", "86400")
	x.w.WriteHeader(http.StatusNoContent)
	return nil
}
