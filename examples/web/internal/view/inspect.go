package view

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

const (
	maxDocuments = 10_000  // checked in one job: a browser is no place for an audit
	maxListed    = 50      // shown for each verdict, so that good ones crowd out no bad one
	maxSmallFile = 4 << 20 // read of a key, trust or disclosure file: well past what the library accepts
	readBuffer   = 1 << 20 // each read is a call to the browser
)

// A File is one that the reader chose.
type File struct {
	Name    string
	Size    int64
	Content io.ReaderAt
}

// open returns nil if f is nil.
func (f *File) open() io.Reader {
	if f == nil {
		return nil
	}
	return bufio.NewReaderSize(io.NewSectionReader(f.Content, 0, f.Size), readBuffer)
}

// A Job is the documents to check, and what the reader holds beside them.
// Everything but Documents may be left out.
type Job struct {
	Documents, Issuers                   []*File
	Trust, Disclosure, Request, Response *File
	ServedRows, Transcript               *File
	// Signer is the key that a certificate is expected to be signed with.
	Signer string
	// Progress is told now and then how many documents have been checked.
	Progress func(done int)
}

// An inspection is a job with its side files read.
type inspection struct {
	Job
	verifier          *proofkit.Verifier
	disclosure        []byte
	request, response *exchange.Body
}

// Inspect verifies a job's documents, offline.
func Inspect(ctx context.Context, job Job) Result {
	s, err := prepare(job)
	if err != nil {
		return Result{Problem: sentence(err.Error())}
	}
	var result Result
	counted := tally{verdicts: map[check.Verdict]int{}, seen: map[string]bool{}}
	for in := range s.inputs {
		if counted.total == maxDocuments {
			counted.cutShort = true
			break
		}
		report := s.verify(ctx, in)
		if counted.add(report) <= maxListed {
			result.Documents = append(result.Documents, s.describe(report))
		}
		if counted.total%100 == 0 && job.Progress != nil {
			job.Progress(counted.total)
		}
	}
	switch counted.total {
	case 0:
		result.Problem = "There is no document to check."
	case 1:
		result.Documents[0].Source = job.Documents[0].Name // without a line number
	default:
		result.Summary = counted.summary(len(result.Documents))
		if job.Trust != nil || len(job.Issuers) > 0 {
			result.Summary.Meaning = append(result.Summary.Meaning,
				"You supplied issuers or witnesses that are not built in. Each report says whether it rests on them.")
		}
	}
	return result
}

// verify returns the report on one document, which says all that Verify's error does.
func (s *inspection) verify(ctx context.Context, in proofkit.Input) *check.Report {
	withFiles := in
	withFiles.ServedRows, withFiles.Transcript = s.ServedRows.open(), s.Transcript.open()
	report, _ := s.verifier.Verify(ctx, withFiles)
	if report.Kind == check.KindProof && (s.ServedRows != nil || s.Transcript != nil) {
		// A proof is refused unchecked beside these files. The page checks it, and says that they played no part.
		report, _ = s.verifier.Verify(ctx, in)
	}
	return report
}

func (s *inspection) inputs(yield func(proofkit.Input) bool) {
	for _, f := range s.Documents {
		for in := range proofkit.ReadStream(f.Name, f.open()) {
			in.Disclosure, in.RequestBody, in.ResponseBody = s.disclosure, s.request, s.response
			if !yield(in) {
				return
			}
		}
	}
}

func prepare(job Job) (s *inspection, err error) {
	s = &inspection{Job: job}
	opts := proofkit.Options{Offline: true}
	if opts.Trust, err = load("trust file", job.Trust, small(trust.Parse)); err != nil {
		return nil, err
	}
	for _, f := range job.Issuers {
		issuer, err := load("issuer's key file", f, small(func(data []byte) (trust.Issuer, error) {
			return trust.ParseIssuer(f.Name, data)
		}))
		if err != nil {
			return nil, err
		}
		opts.Trust = opts.Trust.WithIssuer(issuer)
	}
	if s.Signer = strings.TrimSpace(s.Signer); s.Signer != "" {
		key, err := signature.ParsePublicKey(s.Signer)
		if err != nil {
			return nil, fmt.Errorf("the signer's key cannot be used: %w", err)
		}
		opts.Signers = []signature.PublicKey{key}
	}
	if s.disclosure, err = load("disclosure file", job.Disclosure, readSmall); err != nil {
		return nil, err
	}
	if s.request, err = load("request", job.Request, exchange.ReadBody); err != nil {
		return nil, err
	}
	if s.response, err = load("response", job.Response, exchange.ReadBody); err != nil {
		return nil, err
	}
	s.verifier, err = proofkit.NewVerifier(opts)
	return s, err
}

// load returns what read makes of a file, or the zero value if there is no file.
func load[T any](role string, f *File, read func(io.Reader) (T, error)) (value T, err error) {
	if f == nil {
		return value, nil
	}
	if value, err = read(f.open()); err != nil {
		err = fmt.Errorf("the %s “%s” cannot be used: %w", role, f.Name, err)
	}
	return value, err
}

func readSmall(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, maxSmallFile)) }

func small[T any](parse func([]byte) (T, error)) func(io.Reader) (T, error) {
	return func(r io.Reader) (value T, err error) {
		data, err := readSmall(r)
		if err != nil {
			return value, err
		}
		return parse(data)
	}
}
