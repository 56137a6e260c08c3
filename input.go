package proofkit

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/run"
)

// An Input is one document to verify, with what the caller holds beside it.
type Input struct {
	// Document is a proof in any of its shapes, or a certificate, or a run file as a ZIP.
	Document []byte
	// RunFile, in place of Document, is a run file that need not fit in memory,
	// such as run.FromPath("run.zip") or run.FromFS(dir).
	RunFile *run.File
	// OnStep, if not nil, is called with each step of a run file and its own report,
	// one at a time and in order, before the verdict on the file is known.
	OnStep func(*run.Step)
	// ID names a proof to fetch from its issuer, in place of Document.
	ID string
	// Source is copied into the report.
	Source string
	// Err, if not nil, says why the document could not be read. It is reported as malformed.
	Err error

	// Disclosure, if not nil, is a disclosure file that opens fields of the proof.
	Disclosure []byte
	// Request and Response, if not nil, are bodies that the proof must be about.
	// A nil one is not compared, unless Expect demands it.
	Request, Response []byte
	// RequestBody and ResponseBody serve in place of those two for a body that
	// is too large to hold, or is compared with many proofs.
	RequestBody, ResponseBody *exchange.Body
	// Bodies, in place of those four, holds the bodies of many proofs as the files
	// ID.request and ID.response, as a recorder keeps them. Both are compared, and
	// a missing one makes the proof incomplete.
	Bodies fs.FS

	// Expect is what the proof, or every step of a run file, must prove.
	Expect Expect

	// ServedRows and Transcript, if not nil, are the files that a certificate
	// must name. Each is read to its end, so it serves for one Input only.
	ServedRows, Transcript io.Reader
}

// Expect is what a proof must prove before you act on it: who issued it, which
// call it records, with what status, and when. See [proof.Expect] for its members.
type Expect = proof.Expect

// hasBody reports whether the input gives a body for this document in particular.
func (in *Input) hasBody() bool {
	return in.Request != nil || in.Response != nil || in.RequestBody != nil || in.ResponseBody != nil
}

func (in *Input) validate() error {
	switch {
	case in.Err != nil:
		return in.Err
	case in.ID != "" && in.Document != nil,
		in.RunFile != nil && (in.ID != "" || in.Document != nil),
		in.Request != nil && in.RequestBody != nil,
		in.Response != nil && in.ResponseBody != nil,
		in.Bodies != nil && in.hasBody():
		return errors.New("the input gives its document, request or response in two ways")
	}
	return nil
}

// bodies returns the bodies to compare with the proof that has an id. Either may be nil.
func (v *Verifier) bodies(in Input, id string) (request, response *exchange.Body) {
	if in.Bodies != nil {
		return v.keptBody(in.Bodies, id, ".request"), v.keptBody(in.Bodies, id, ".response")
	}
	request, response = in.RequestBody, in.ResponseBody
	if in.Request != nil {
		request = exchange.NewBody(in.Request)
	}
	if in.Response != nil {
		response = exchange.NewBody(in.Response)
	}
	return request, response
}

func (v *Verifier) keptBody(dir fs.FS, id, extension string) *exchange.Body {
	return exchange.OpenBody(func() (io.ReadCloser, error) {
		// The id is not signed, so it must not be able to name any other file.
		if !IsID(id) {
			return nil, fmt.Errorf("%w, since %s is not the id of a proof", fs.ErrNotExist, safetext.Quote(id))
		}
		v.bodySlots <- struct{}{}
		file, err := dir.Open(id + extension)
		if err != nil {
			<-v.bodySlots
			return nil, err
		}
		return slotFile{file, v.bodySlots}, nil
	})
}

// A slotFile frees its place among the open bodies when it is closed.
type slotFile struct {
	fs.File
	slots chan struct{}
}

func (f slotFile) Close() error {
	<-f.slots
	return f.File.Close()
}
