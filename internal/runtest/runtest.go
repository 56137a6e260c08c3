// Package runtest makes honest run files and edits them, for tests, benchmarks
// and the conformance vectors. Like prooftest it follows the format itself, and
// shares no rule with package run. It panics on any error.
package runtest

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"testing/fstest"
	"time"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/commit/merkle"
	"github.com/proofkit/proofkit/internal/prooftest"
)

// List is the name of the entry that holds the checkpoints.
const List = "proofkit-runs.jsonl"

// A Doc is a JSON object that a test can edit.
type Doc = prooftest.Doc

// An Issuer seals steps and checkpoints at the time Now, and numbers the checkpoints.
type Issuer struct {
	*prooftest.World
	Now    time.Time
	Number int
}

// NewIssuer returns an issuer with the keys and witnesses of a world.
func NewIssuer(w *prooftest.World) *Issuer { return &Issuer{World: w, Now: prooftest.SealedAt} }

// A Step is the owner's view of a proof, and its bodies. A nil body was not kept.
type Step struct {
	Proof             Doc
	Request, Response []byte
}

// A Run is the owner's views of a run's steps and checkpoints.
type Run struct {
	ID, Name    string
	Steps       []Step
	Checkpoints []Doc
}

// NewRun returns a run with no step yet.
func NewRun(name string) *Run { return &Run{ID: randomID(), Name: name} }

func randomID() string {
	var id [16]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// Seal returns a pending proof of two JSON values, which it carries as its data.
func (i *Issuer) Seal(seller string, request, response any) Doc {
	hash := func(data any) string { return digest.Sum(prooftest.Must(canon.Marshal(data))).String() }
	fields := prooftest.Fields().Merged(Doc{
		"request_hash": hash(request), "response_hash": hash(response),
		"seller": seller, "timestamp": i.Now.Format(time.RFC3339),
	})
	sealed := i.World.Seal("3.1", fields).With("request_data", request)
	if response == nil {
		return sealed
	}
	return sealed.With("response_data", response)
}

// Call returns a pending step of a POST with two JSON bodies, a second after the
// last. The members of edits, if any, go into the request's and the response's document.
func (i *Issuer) Call(request, response string, edits ...Doc) Step {
	i.Now = i.Now.Add(time.Second)
	docs := []Doc{
		{"method": "POST", "target": "https://api.example.com/v1/quote", "began": i.Now.Format("2006-01-02T15:04:05.000Z")},
		{"status": 200},
	}
	for n, body := range []string{request, response} {
		docs[n] = docs[n].Merged(Doc{"type": "proofkit.http/1", "salt": randomID()})
		if sum, lossy, err := canon.SumAndLoss([]byte(body)); err == nil && !lossy {
			docs[n]["json_sha256"] = sum.String()
		} else {
			docs[n]["bytes_sha256"] = digest.Sum([]byte(body)).String()
		}
		if n < len(edits) {
			docs[n] = docs[n].Merged(edits[n])
			maps.DeleteFunc(docs[n], func(_ string, value any) bool { return value == nil })
		}
	}
	return Step{i.Seal("api.example.com", docs[0], docs[1]), []byte(request), []byte(response)}
}

// Calls returns n pending steps with small bodies that differ.
func (i *Issuer) Calls(n int) []Step {
	steps := make([]Step, n)
	for k := range steps {
		steps[k] = i.Call(fmt.Sprintf(`{"question":%q}`, randomID()), fmt.Sprintf(`{"amount":%d,"id":%q}`, k, randomID()))
	}
	return steps
}

// Batch adds pending steps to a run, and has them witnessed a minute later with a
// checkpoint. That says that bodies were kept, and has the members of edit; a nil one is left out.
func (i *Issuer) Batch(r *Run, edit Doc, steps ...Step) {
	var leaves []digest.Hash
	for _, step := range slices.Concat(r.Steps, steps) {
		leaves = append(leaves, prooftest.ChainHash(step.Proof))
	}
	i.Number++
	data := Doc{
		"type": "proofkit.run/1", "salt": randomID(), "run": r.ID, "name": r.Name,
		"steps": len(leaves), "root": merkle.Root(leaves).String(), "number": i.Number, "bodies": true,
	}.Merged(edit)
	maps.DeleteFunc(data, func(_ string, value any) bool { return value == nil })
	pending := []Doc{i.Seal("proofkit.run/1", data, nil)}
	for _, step := range steps {
		pending = append(pending, step.Proof)
	}
	anchored := i.Witness(pending...)
	r.Checkpoints = append(r.Checkpoints, anchored[0])
	for n, step := range steps {
		r.Steps = append(r.Steps, Step{anchored[1+n], step.Request, step.Response})
	}
}

// Witness anchors pending proofs a minute later.
func (i *Issuer) Witness(pending ...Doc) []Doc {
	i.Now = i.Now.Add(time.Minute)
	i.StampedAt = i.Now
	i.LoggedAt = i.Now.Add(2 * time.Second)
	return i.Anchor(pending...)
}

// Run returns a run that ended as asked, with batches of the given sizes.
func (i *Issuer) Run(name string, batches ...int) *Run {
	r := NewRun(name)
	for n, size := range batches {
		edit := Doc{}
		if n == len(batches)-1 {
			edit["ended"] = "asked"
		}
		i.Batch(r, edit, i.Calls(size)...)
	}
	return r
}

// Open returns the public view of an owner's view with the named fields opened,
// and the documents behind the hashes among them.
func Open(owner Doc, fields ...string) Doc {
	view := prooftest.Public(owner)
	view["disclosed"] = owner["disclosed"].(Doc).Merged(prooftest.Disclosure(owner, fields...)["disclosed"].(Doc))
	for _, side := range []string{"request", "response"} {
		if data, ok := owner[side+"_data"]; ok && slices.Contains(fields, side+"_hash") {
			view[side+"_data"] = data
		}
	}
	return view
}

// Bundle returns a step as a run file shows it.
func Bundle(owner Doc) Doc {
	return Open(owner, "request_hash", "response_hash", "seller", "timestamp", "transaction_id", "upstream_timestamp")
}

// Withheld returns the line that replaces a withheld step.
func Withheld(owner Doc) Doc { return Doc{"withheld": owner.Get("hashes.chain")} }

// Files is the content of a run file by entry name.
type Files map[string][]byte

// FilesOf returns the run file that shows runs.
func FilesOf(runs ...*Run) Files {
	files := Files{}
	for _, r := range runs {
		files.List(r)
		var lines []Doc
		for n, step := range r.Steps {
			lines = append(lines, Bundle(step.Proof))
			for side, body := range map[string][]byte{"request": step.Request, "response": step.Response} {
				if body != nil {
					files[r.Body(n+1, side)] = body
				}
			}
		}
		files.SetLines(r.StepsName(), lines)
	}
	return files
}

// StepsName returns the name of the entry that holds the run's steps.
func (r *Run) StepsName() string { return r.ID + "/steps.jsonl" }

// Body returns the name of the entry that holds a side of step n, which counts from 1.
func (r *Run) Body(n int, side string) string { return fmt.Sprintf("%s/%d.%s", r.ID, n, side) }

// List adds the checkpoints of a run.
func (f Files) List(r *Run) {
	for _, c := range r.Checkpoints {
		f[List] = slices.Concat(f[List], Open(c, "request_hash", "seller").JSON(), []byte("\n"))
	}
}

// Lines returns the documents of a .jsonl entry.
func (f Files) Lines(name string) (lines []Doc) {
	for line := range bytes.Lines(f[name]) {
		lines = append(lines, prooftest.ParseDoc(line))
	}
	return lines
}

// SetLines replaces a .jsonl entry.
func (f Files) SetLines(name string, lines []Doc) {
	text := []byte{}
	for _, line := range lines {
		text = append(append(text, line.JSON()...), '\n')
	}
	f[name] = text
}

// SetLine replaces line n of a .jsonl entry, counting from 1.
func (f Files) SetLine(name string, n int, line Doc) {
	lines := f.Lines(name)
	lines[n-1] = line
	f.SetLines(name, lines)
}

// DeleteLine removes line n of a .jsonl entry, counting from 1.
func (f Files) DeleteLine(name string, n int) { f.SetLines(name, slices.Delete(f.Lines(name), n-1, n)) }

// FS returns the files as a directory.
func (f Files) FS() fstest.MapFS {
	dir := fstest.MapFS{}
	for name, content := range f {
		dir[name] = &fstest.MapFile{Data: content, Mode: 0o600}
	}
	return dir
}

// ZIP returns the files as archive/zip packs them.
func (f Files) ZIP() []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		prooftest.Must(prooftest.Must(w.Create(name)).Write(f[name]))
	}
	return prooftest.Must(&out, w.Close()).Bytes()
}
