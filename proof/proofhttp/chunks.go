package proofhttp

import "sync"

// chunks holds the buffers through which bodies are copied.
var chunks chunkPool

const chunkSize = 32 << 10

type chunkPool struct{ pool sync.Pool }

func (c *chunkPool) Get() []byte {
	if chunk, ok := c.pool.Get().(*[chunkSize]byte); ok {
		return chunk[:]
	}
	return make([]byte, chunkSize)
}

func (c *chunkPool) Put(chunk []byte) { c.pool.Put((*[chunkSize]byte)(chunk)) }
