package recorder

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/proofkit/proofkit/proof/exchange"
)

// A recorder's memory for bodies has two parts, so that it cannot deadlock.
// Nobody waits for memory to spool a body: without it the body goes to a file.
// Whoever has memory to parse a body waits for nothing else.
const (
	spoolBudget = 96 << 20
	parseBudget = exchange.MaxJSON

	bufferSize = 32 << 10
)

// memory is the budgets and buffers that the calls of one recorder share.
type memory struct {
	spooled atomic.Int64
	parsing *semaphore.Weighted
	buffers BufferPool
}

func newMemory() *memory { return &memory{parsing: semaphore.NewWeighted(parseBudget)} }

// reserve takes size bytes of the spools' budget, if it has them.
func (m *memory) reserve(size int) bool {
	if m.spooled.Add(int64(size)) > spoolBudget {
		m.release(size)
		return false
	}
	return true
}

func (m *memory) release(size int) { m.spooled.Add(-int64(size)) }

func (m *memory) available() int64 { return spoolBudget - m.spooled.Load() }

// A BufferPool holds buffers for copying. It is a [net/http/httputil.BufferPool].
type BufferPool struct{ pool sync.Pool }

// Get returns a buffer.
func (b *BufferPool) Get() []byte {
	if buffer, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

// Put takes back a buffer that came from Get.
func (b *BufferPool) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }
