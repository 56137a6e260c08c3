package inspect

import (
	"path"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/internal/report"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/exchange"
)

// A document is one proof, run file or certificate, with the files that belong to it.
type document struct {
	proofkit.Input
	// At most one of these is set. They are not verified, and serve only to find the document's files.
	proof     *proof.Proof
	certified *certificate.Files

	beside   map[role]*file
	timeline report.Timeline
}

// parse reads what the document says of other files. One that does not parse takes none.
func (d *document) parse() {
	if p, err := proof.Parse(d.Document); err == nil {
		d.proof = p
	} else if body, err := certificate.ParseBody(outlineOf(d.Document).body); err == nil {
		d.certified = &body.Files
	}
}

// takes reports whether the document can be checked with a file in a role, and has none in it yet.
func (d *document) takes(r role) bool {
	if r == roleServedRows || r == roleTranscript {
		return d.certified != nil && d.beside[r] == nil
	}
	return d.proof != nil && d.beside[r] == nil
}

func (d *document) attach(r role, f *file) {
	d.beside[r] = f
	f.role = r
	f.of = append(f.of, d.Source)
	if r != roleDisclosure {
		return
	}
	if opened, err := d.proof.WithDisclosure(f.head()); err == nil {
		d.proof = opened // which may bring what its bodies are found by
	}
}

// A candidate is a file that is tried against every document, so it keeps what is slow to read or compute.
type candidate struct {
	*file
	disclosure []byte
	body       *exchange.Body
}

// newCandidate returns an error if the file can have the role for no document.
func newCandidate(f *file, r role) (c candidate, err error) {
	c.file = f
	switch r {
	case roleDisclosure:
		c.disclosure = f.head()
		_, err = new(proof.Proof).WithDisclosure(c.disclosure)
	case roleRequest, roleResponse:
		c.body, err = exchange.ReadBody(f.open())
	}
	return c, err
}

// fits reports whether a file is the one that the document records in a role that it takes.
func (d *document) fits(r role, c candidate) bool {
	switch r {
	case roleServedRows:
		return c.sum == d.certified.ServedRows.SHA256
	case roleTranscript:
		return c.sum == d.certified.Transcript.SHA256
	case roleDisclosure:
		opened, err := d.proof.WithDisclosure(c.disclosure)
		if err == nil {
			_, err = opened.Disclose(proof.All)
		}
		return err == nil
	}
	request, response := d.proof.UnverifiedSides()
	if r == roleRequest {
		return c.body.MatchRequest(request.Hash, request.Data) == nil
	}
	return c.body.MatchResponse(response.Hash, response.Data) == nil
}

// keptBody returns the proof's id and the role that a name such as ID.request gives a file, as a recorder keeps it.
func (f *file) keptBody() (id string, r role) {
	base := path.Base(f.Name)
	extension := path.Ext(base)
	id = base[:len(base)-len(extension)]
	switch {
	case !proofkit.IsID(id) || f.folder != nil:
	case extension == ".request":
		return id, roleRequest
	case extension == ".response":
		return id, roleResponse
	}
	return "", roleUnknown
}

func (d *document) input() proofkit.Input {
	in := d.Input
	for r, f := range d.beside {
		switch r {
		case roleDisclosure:
			in.Disclosure = f.head()
		case roleRequest:
			in.RequestBody = f.body()
		case roleResponse:
			in.ResponseBody = f.body()
		case roleServedRows:
			in.ServedRows = f.open()
		case roleTranscript:
			in.Transcript = f.open()
		}
	}
	return in
}

func (d *document) names() report.Names {
	name := func(r role) string {
		if f := d.beside[r]; f != nil {
			return f.Name
		}
		return ""
	}
	return report.Names{
		Disclosure: name(roleDisclosure), Request: name(roleRequest), Response: name(roleResponse),
		ServedRows: name(roleServedRows), Transcript: name(roleTranscript),
	}
}
