package vectors

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/vectors/internal/format"
)

// A Verifier is the implementation under test. An error fails the vector, and
// is for a verifier that reached no verdict.
type Verifier func(context.Context, Case) (Answer, error)

// A Case is the input that a verifier gets for one vector. A file that is not supplied is nil.
type Case struct {
	// Document is what to verify, unless ID names a proof to fetch from the first issuer with a URL.
	Document []byte
	ID       string
	// Trust is a trust file.
	Trust   []byte
	Offline bool

	Disclosure, Request, Response []byte
	// Bodies holds the proof's bodies as the files ID.request and ID.response.
	Bodies fs.FS
	// Expect lists what the proof must prove, each as NAME=VALUE.
	Expect []string
	// AllowWithheld and MaxDelay are for a Document that is a run file. A zero MaxDelay means two hours.
	AllowWithheld bool
	MaxDelay      time.Duration
	// MinWitnesses is how many witnesses must pass. Zero means one for a proof, and none for a certificate.
	MinWitnesses int
	// Signers lists the keys whose certificates are accepted, each in text form,
	// as a fingerprint, or as "any".
	Signers []string

	// CertificateOnly asks for the checks of package certificate, which accept
	// any signer if Signers is empty. ServedRows and Transcript come only with it.
	CertificateOnly        bool
	ServedRows, Transcript []byte
}

// An Answer is a verifier's result for a [Case].
type Answer struct {
	Verdict check.Verdict
	// Report is nil if the verifier gives none. Only the verdict is then compared.
	Report *check.Report
}

// IsSuite reports whether data says that it is a manifest for [Run].
func IsSuite(data []byte) bool { return strings.HasPrefix(format.LabelOf(data), format.Family) }

// Run gives each vector of a manifest to a verifier, one at a time. The files
// are those of the manifest's directory. The HTTP replies of an online vector
// are served on 127.0.0.1 while it runs.
//
// If names are given, Run runs only the vectors whose name matches one of them,
// which may be none. Each is a pattern as in [path.Match], such as "v3.1-*".
//
// Run returns an error if the suite cannot be run: it is unreadable, holds no
// vector, has an unknown member or lacks a file, or ctx is cancelled.
func Run(ctx context.Context, manifest []byte, files fs.FS, verify Verifier, names ...string) ([]Outcome, error) {
	m, err := format.Parse(manifest)
	if err := cmp.Or(err, filter(names).validate()); err != nil {
		return nil, err
	}
	var outcomes []Outcome
	for i, v := range m.Vectors {
		if !filter(names).selects(v.Name) {
			continue
		}
		outcome, err := runOne(ctx, v, m.CertificatesOnly, files, verify)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("vectors.%d (%s): %w", i, safetext.Quote(v.Name), err)
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

func runOne(ctx context.Context, v format.Vector, certificateOnly bool, files fs.FS, verify Verifier) (Outcome, error) {
	c, replies, err := load(v, files)
	if err != nil {
		return Outcome{}, err
	}
	c.CertificateOnly = certificateOnly
	if v.Online {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return Outcome{}, err
		}
		server := &http.Server{Handler: replies, ReadHeaderTimeout: time.Minute}
		defer server.Close()
		go server.Serve(listener) //nolint:errcheck // it ends with an error when it is closed
		c.Trust = bytes.ReplaceAll(c.Trust, []byte(format.Server), []byte("http://"+listener.Addr().String()))
	}
	answer, err := verify(ctx, c)
	if err != nil {
		return Outcome{Name: v.Name, Faults: []string{err.Error()}}, nil // it fails only this vector
	}
	return Outcome{Name: v.Name, Faults: compare(answer, v.Expect), VerdictOnly: answer.Report == nil}, nil
}

// load reads the files that a vector names.
func load(v format.Vector, files fs.FS) (c Case, r replies, err error) {
	read := func(name string) (data []byte) {
		if name != "" && err == nil {
			data, err = readFile(files, name)
		}
		return data
	}
	c = Case{
		Document: read(v.Document), ID: v.ID, Trust: read(v.Trust), Offline: !v.Online,
		Disclosure: read(v.Disclosure), Request: read(v.Request), Response: read(v.Response),
		MinWitnesses: v.MinWitnesses, Signers: v.Signers, Expect: v.Require,
		AllowWithheld: v.AllowWithheld, MaxDelay: time.Duration(v.MaxDelaySeconds) * time.Second,
		ServedRows: read(v.ServedRows), Transcript: read(v.Transcript),
	}
	if placeholder := []byte(format.Mebibyte); bytes.Contains(c.Document, placeholder) {
		c.Document = bytes.Replace(c.Document, placeholder, bytes.Repeat([]byte("x"), 1<<20), 1)
	}
	r = replies{}
	for _, listed := range v.Replies {
		r[listed.Path] = reply{listed.Status, listed.ContentType, read(listed.Body)}
	}
	if err != nil || v.Bodies == "" {
		return c, r, err
	}
	if c.Bodies, err = fs.Sub(files, v.Bodies); err == nil {
		_, err = fs.ReadDir(files, v.Bodies) // without the directory, every body would only seem to be missing
	}
	return c, r, err
}

// readFile returns a file's bytes, which are not nil even if there are none.
func readFile(files fs.FS, name string) ([]byte, error) {
	if !fs.ValidPath(name) {
		return nil, fmt.Errorf("%s is not a path below the manifest's directory", safetext.Quote(name))
	}
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := jsonio.ReadAll(file, jsonio.MaxDocument)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", safetext.Quote(name), err)
	}
	return append([]byte{}, data...), nil
}

// replies serves the responses of a vector's issuer and log, by path.
type replies map[string]reply

type reply struct {
	status      int
	contentType string
	body        []byte
}

func (rs replies) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	found, ok := rs[r.URL.Path]
	if !ok || r.Method != http.MethodGet {
		// Not 404, which would say that the resource does not exist.
		http.Error(w, "this vector has no such reply", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", found.contentType)
	w.WriteHeader(found.status)
	_, _ = w.Write(found.body) // a verifier may hang up
}
