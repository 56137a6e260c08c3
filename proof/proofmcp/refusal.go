package proofmcp

import (
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/jsonrpc"
	"github.com/proofkit/proofkit/proof/event"
	"github.com/proofkit/proofkit/proof/internal/recorder"
)

// codeInternalError is JSON-RPC's. The codes that it leaves to implementations have other meanings in MCP's SDKs.
const codeInternalError = -32603

type errorResponse struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"` // null if empty
	Error   errorObject    `json:"error"`
}

type errorObject struct {
	Code    int       `json:"code"`
	Message string    `json:"message"`
	Data    errorData `json:"data"`
}

type errorData struct {
	Reason event.Reason `json:"proofkit"`
}

// refusalOf returns the line that tells the sender of l why that was not passed
// on. It is nil for notifications and responses, to which JSON-RPC allows no reply.
func refusalOf(l *line, cause error) []byte {
	why := errorObject{
		Code:    codeInternalError,
		Message: "proofkit could not record this message, and so did not pass it on",
	}
	if refusal, ok := errors.AsType[*recorder.Refusal](cause); ok {
		why.Data.Reason = refusal.Reason
		if !refusal.Temporary() { // the others name files, and are for the log
			why.Message += ": " + refusal.Error()
		}
	}
	messages := l.messages
	if messages == nil { // it could not be scanned
		messages = []jsonrpc.Message{{Kind: jsonrpc.Other}}
	}
	var responses []errorResponse
	for _, m := range messages {
		if m.Kind == jsonrpc.Request || m.Kind == jsonrpc.Other {
			responses = append(responses, errorResponse{Version: "2.0", ID: m.ID.JSON, Error: why})
		}
	}
	if responses == nil {
		return nil
	}
	var reply any = responses
	if !l.isArray {
		reply = responses[0]
	}
	text, _ := jsonio.Marshal(reply) // each id is valid JSON
	return append(text, '\n')
}
