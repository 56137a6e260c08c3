package recorder

import "github.com/proofkit/proofkit/proof/exchange"

// DiscardResponse forgets the body of a response of which nothing was sent, so that it is not kept.
func (c *Call) DiscardResponse() {
	if c.response != nil {
		c.response.free()
		c.response = nil
	}
}

// Undelivered says that the caller lacks part of a body that is finished. Unless
// the body is kept, nobody has the bytes that were hashed, and so it gets no digest.
func (b *Body) Undelivered() {
	if !b.kept {
		b.digest = exchange.BodyDigest{}
	}
}
