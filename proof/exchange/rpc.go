package exchange

import (
	"bytes"
	"strings"

	"github.com/proofkit/proofkit/internal/jsonio"
)

// String returns the method with its tool, prompt or resource, such as "tools/call send_email".
func (r RPC) String() string { return strings.TrimSpace(r.Method + " " + r.Name) }

// RPC returns what the body asks for, in the form of [RPC.String], if it is a JSON-RPC call or a batch
// of them. That tells apart the calls of MCP over HTTP, which all have one method and target.
func (b *Body) RPC() []string {
	sum, _ := b.jsonSum() // a body that is not JSON asks for nothing
	return sum.rpc
}

type rpcMessage struct {
	Version string     `json:"jsonrpc"`
	Method  string     `json:"method"`
	Params  jsonio.Raw `json:"params"`
}

// readRPC returns nil for text that repeats a name, since servers could disagree on what that asks for.
func readRPC(text []byte) (calls []string) {
	// Most bodies are not JSON-RPC, and are not parsed. The name may be spelled with escapes.
	if !bytes.Contains(text, []byte(`"jsonrpc"`)) &&
		!bytes.Contains(text, []byte(`\u006`)) && !bytes.Contains(text, []byte(`\u007`)) {
		return nil
	}
	batch := make([]rpcMessage, 1)
	if jsonio.Unmarshal(text, &batch[0]) != nil && jsonio.Unmarshal(text, &batch) != nil {
		return nil
	}
	for _, m := range batch {
		if m.Version == "2.0" && m.Method != "" {
			calls = append(calls, RPC{Method: m.Method, Name: m.subject()}.String())
		}
	}
	return calls
}

// subject returns the tool, prompt or resource of an MCP message. Only the member that the
// method acts on counts, so that a caller cannot add another to mislead a reader.
func (m rpcMessage) subject() string {
	var params struct {
		Name jsonio.Raw `json:"name"`
		URI  jsonio.Raw `json:"uri"`
	}
	_ = jsonio.Unmarshal(m.Params, &params) // params of another shape name nothing
	var subject string
	switch {
	case m.Method == "tools/call" || m.Method == "prompts/get":
		_ = jsonio.Unmarshal(params.Name, &subject)
	case strings.HasPrefix(m.Method, "resources/"):
		_ = jsonio.Unmarshal(params.URI, &subject)
	}
	return subject
}
