package inspect

import (
	"slices"
	"strings"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/walk"
)

// Documents are held in memory while their files are found, so a job has limits. A run file is one, of no size.
const (
	maxDocuments     = 10_000
	maxDocumentBytes = 256 << 20
)

// A heap is a job's files, and the documents in them.
type heap struct {
	Job
	files     []*file
	documents []*document
	bytes     int
	// cutShort says that a limit kept documents out.
	cutShort bool
}

// sortFiles gives each file a role. A transcript may be a file of proofs, and a body may look like
// a trust file, so what a document records of a file counts before what the file looks like.
func sortFiles(job Job) *heap {
	job.Signer = strings.TrimSpace(job.Signer)
	h := &heap{Job: job, files: gather(job.Files)}
	for i, f := range h.files {
		h.Progress("Reading files", i, len(h.files))
		if slices.ContainsFunc(strings.Split(f.Name, "/"), walk.IsLitter) {
			f.role = roleLitter
		} else {
			f.hash(h.Progress)
		}
	}

	h.addDocuments(check.KindCertificate)
	h.match(roleServedRows, roleTranscript)
	h.followAnswers(roleServedRows, roleTranscript)
	h.addDocuments(check.KindProof, check.KindRuns)
	h.attachKeptBodies()
	h.match(roleDisclosure)
	h.followAnswers(roleDisclosure)
	h.match(roleRequest, roleResponse)
	h.followAnswers(roleRequest, roleResponse)
	h.addDoubtfulDocuments()
	h.placeTheRest()
	return h
}

func (h *heap) withRole(r role) []*file {
	return slices.DeleteFunc(slices.Clone(h.files), func(f *file) bool { return f.role != r })
}

// unplaced returns the files that can be read and have no role yet.
func (h *heap) unplaced() []*file {
	return slices.DeleteFunc(h.withRole(roleUnknown), func(f *file) bool { return f.err != nil })
}

func (h *heap) hasCertificate() bool {
	return slices.ContainsFunc(h.documents, func(d *document) bool { return d.certified != nil })
}

// wants reports whether any document takes a file in one of the roles.
func (h *heap) wants(roles ...role) bool {
	return slices.ContainsFunc(h.documents, func(d *document) bool { return slices.ContainsFunc(roles, d.takes) })
}

// addDocuments reads the files that hold documents of the given kinds.
func (h *heap) addDocuments(kinds ...check.Kind) {
	wantsTranscript := h.wants(roleTranscript)
	for _, f := range h.unplaced() {
		id, _ := f.keptBody()
		mayBeTranscript := wantsTranscript && f.runFile != nil && f.folder == nil
		if id != "" || mayBeTranscript {
			continue
		}
		if kind := f.documentKind(); slices.Contains(kinds, kind) {
			h.read(f, kind)
		}
	}
}

// addDoubtfulDocuments reads the files that the reader calls documents, and damaged ones, for the verifier to explain.
func (h *heap) addDoubtfulDocuments() {
	for _, f := range h.unplaced() {
		f.answered = f.Answer == answerByItself
		if f.answered || f.isDamagedDocument() {
			h.read(f, f.documentKind())
		}
	}
}

func (h *heap) read(f *file, kind check.Kind) {
	f.role = roleOf(kind)
	inputs := slices.Values([]proofkit.Input{{Source: f.Name, RunFile: f.runFile}})
	if f.runFile == nil {
		inputs = proofkit.ReadStream(f.Name, f.open())
	}
	first := len(h.documents)
	for in := range inputs {
		if len(h.documents) == maxDocuments || h.bytes > maxDocumentBytes {
			h.cutShort = true
			return
		}
		h.Progress("Reading documents", len(h.documents), 0)
		d := &document{Input: in, beside: map[role]*file{}}
		d.parse()
		h.documents = append(h.documents, d)
		h.bytes += len(in.Document)
	}
	if len(h.documents) == first+1 {
		h.documents[first].Source = f.Name // without a line number
	}
}

// attachKeptBodies goes by the names that a recorder gives to bodies, so an edited one fails its proof unasked.
func (h *heap) attachKeptBodies() {
	byID := map[string][]*document{}
	for _, d := range h.documents {
		if d.proof != nil {
			byID[d.proof.ID()] = append(byID[d.proof.ID()], d)
		}
	}
	for _, f := range h.unplaced() {
		id, r := f.keptBody()
		for _, d := range byID[id] {
			if id != "" && d.takes(r) {
				d.attach(r, f)
			}
		}
	}
}

// match gives each file to every document that records it in one of the roles, which must read a file alike.
func (h *heap) match(roles ...role) {
	files := h.unplaced()
	for i, f := range files {
		if f.folder != nil || !h.wants(roles...) {
			continue
		}
		h.Progress("Matching files", i, len(files))
		c, err := newCandidate(f, roles[0])
		if err != nil {
			continue
		}
		for _, d := range h.documents {
			for _, r := range roles {
				if d.takes(r) && d.fits(r, c) {
					d.attach(r, f)
				}
			}
		}
	}
}

// followAnswers puts files where the reader said. An answer about a document that has gone is asked for again.
func (h *heap) followAnswers(roles ...role) {
	for _, f := range h.unplaced() {
		if f.Answer == "" || f.folder != nil {
			continue
		}
		for _, d := range h.documents {
			for _, r := range roles {
				if d.takes(r) && f.Answer == d.answer(r) {
					f.answered = true
					d.attach(r, f)
				}
			}
		}
	}
}

// placeTheRest finds the files that belong to no document: copies, empty ones, keys and trust files.
func (h *heap) placeTheRest() {
	originals := map[digest.Hash]*file{}
	for _, f := range h.files {
		if f.role != roleUnknown && f.role != roleLitter {
			originals[f.sum] = f
		}
	}
	mayBeEmptied := h.wants(roleServedRows, roleTranscript)
	for _, f := range h.unplaced() {
		switch original := originals[f.sum]; {
		case original != nil:
			f.role = roleCopy
			f.of = []string{original.Name}
		case f.Size == 0 && !mayBeEmptied:
			f.role = roleEmpty
		default:
			if r, err := f.readTrust(); err == nil {
				f.role = r
				originals[f.sum] = f
			}
		}
	}
}
