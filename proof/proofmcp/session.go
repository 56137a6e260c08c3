package proofmcp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/proofkit/proofkit/internal/jsonrpc"
	"github.com/proofkit/proofkit/proof/event"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/internal/recorder"
)

// The values of [exchange.RPC.Direction].
const (
	clientToServer = "client_to_server"
	serverToClient = "server_to_client"
)

// method stands where an HTTP request has its method.
const method = "STDIO"

// The statuses are those that the same messages have in MCP over HTTP.
const (
	statusAnswered = http.StatusOK       // with a result or an error
	statusPassedOn = http.StatusAccepted // and no answer is due
)

// A side is a peer as its session sees it.
type side struct {
	direction string // of what it sends
	output    *bufio.Reader
	input     *input
}

func newSide(peer Peer, direction string) *side {
	return &side{
		direction: direction,
		output:    bufio.NewReaderSize(peer.Output, readSize),
		input:     newInput(peer.Input),
	}
}

// A session has one goroutine for each direction. Neither waits for the other, nor for the peer that it reads.
type session struct {
	*Recorder
	ctx   context.Context
	calls *ledger
}

// carry passes lines from one side to the other, until the first ends or either fails.
func (s *session) carry(from, to *side) error {
	for {
		l, readErr := readLine(from.output, s.core.NewSpool())
		err := s.pass(l, from, to)
		l.spool.Free()
		switch {
		case err != nil:
			return err
		case errors.Is(readErr, io.EOF):
			return nil
		case readErr != nil:
			return fmt.Errorf("reading a message: %w", readErr)
		}
	}
}

// pass records a line and passes it on, or refuses it. An error ends the direction.
func (s *session) pass(l *line, from, to *side) error {
	if !s.calls.enter() {
		return errSessionEnded
	}
	begun, err := s.record(l, from, to)
	s.calls.leave()
	if err != nil {
		from.input.reply(refusalOf(l, err))
		return nil
	}

	written, err := to.input.write(l)
	for _, c := range begun {
		switch {
		case err != nil && written == 0:
			s.calls.settle(c, unanswered(exchange.NotSent, "the receiver's input is closed"))
		case err != nil:
			s.calls.settle(c, unanswered(exchange.NoResponse, "the receiver's input closed within the message"))
		case !c.wantsAnswer():
			s.calls.settle(c, recorder.Outcome{Status: statusPassedOn})
		}
	}
	if err != nil {
		return fmt.Errorf("passing a message on: %w", err)
	}
	return nil
}

// record begins the calls that a line makes, and seals those that it answers.
// After an error the line must not be passed on.
func (s *session) record(l *line, from, to *side) (begun []*call, err error) {
	if err := l.scan(); err != nil {
		refusal := &recorder.Refusal{Reason: event.InvalidCall, Err: err}
		s.core.ReportRefusal(s.ctx, s.target, "", refusal)
		return nil, refusal
	}
	answers := map[int]*call{} // by the index of the message
	for i, m := range l.messages {
		needsProof := m.Kind == jsonrpc.Request || from.direction == clientToServer
		if m.Kind == jsonrpc.Response {
			asked, late := s.calls.claim(callKey{to.direction, m.ID.Key})
			if asked != nil {
				answers[i] = asked
				continue
			}
			needsProof = needsProof || late // the proof of its request says that it had no answer
		}
		if !needsProof {
			continue
		}
		c, err := s.begin(l, m, from)
		if err != nil {
			s.withdraw(begun, answers)
			return nil, err
		}
		begun = append(begun, c)
	}
	// Sealed first, an answer has its proof even if its receiver kills this process at once.
	for i, m := range l.messages {
		if asked := answers[i]; asked != nil {
			_ = l.copyTo(asked.ResponseBody(formatOf(m)), m) // the proof then says that it is truncated
			asked.seal(recorder.Outcome{Status: statusAnswered})
		}
	}
	return begun, nil
}

// withdraw ends what the earlier messages of an array had to do, when a later one is refused.
func (s *session) withdraw(begun []*call, answered map[int]*call) {
	const cause = "another message of its array was refused"
	for _, c := range begun {
		s.calls.settle(c, unanswered(exchange.NotSent, cause))
	}
	for _, c := range answered {
		c.seal(unanswered(exchange.NoResponse, cause))
	}
}

// begin stores the intent of a message.
func (s *session) begin(l *line, m jsonrpc.Message, from *side) (*call, error) {
	admitted, err := s.core.Admit(s.ctx, recorder.Description{
		Seller:      s.target,
		Traceparent: m.Traceparent,
		Request: exchange.Request{
			Method: method, Target: s.target,
			RPC: &exchange.RPC{Direction: from.direction, Method: m.Method, Name: m.Name},
		},
	})
	if err != nil {
		return nil, err
	}
	if err = l.copyTo(admitted.RequestBody(formatOf(m)), m); err != nil {
		err = admitted.Refuse(&recorder.Refusal{Reason: event.BodiesUnavailable, Err: err})
	} else {
		err = admitted.Begin()
	}
	if err != nil {
		admitted.Close()
		return nil, err
	}
	c := &call{Call: admitted}
	if m.Kind == jsonrpc.Request {
		c.key = callKey{from.direction, m.ID.Key}
	}
	s.calls.add(c)
	return c, nil
}

func formatOf(m jsonrpc.Message) recorder.Format {
	return recorder.Format{JSON: m.Kind != jsonrpc.Other}
}

func unanswered(why exchange.Unanswered, cause string) recorder.Outcome {
	return recorder.Outcome{Unanswered: why, Cause: cause}
}
