package inspect

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/filehash"
	"github.com/proofkit/proofkit/internal/filetype"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/report"
	"github.com/proofkit/proofkit/internal/zipfile"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/run"
	"github.com/proofkit/proofkit/trust"
)

// maxSniffed is how many lines or values of a file are searched for a document, since its first may be damaged.
const maxSniffed = 20

// A file is one of the job's files, or the folder of an unzipped run file, with what is known of it.
type file struct {
	File
	// indexes says which of the job's files it stands for.
	indexes []int
	folder  *folder
	sum     digest.Hash
	// err says why it could not be read.
	err error

	role role
	// of names the documents that it belongs to, or the file that it is a copy of.
	of []string
	// answered says that its role is the reader's answer.
	answered bool

	runFile *run.File
	trust   trust.Trust
	issuer  trust.Issuer
}

func (f *file) open() *io.SectionReader { return io.NewSectionReader(f.Content, 0, f.Size) }

// head returns the file's start, which is all of any key, trust or disclosure file that the library accepts.
func (f *file) head() []byte {
	data, _ := io.ReadAll(io.LimitReader(f.open(), jsonio.MaxEncoded(jsonio.MaxDocument)+1)) // hash has met any error
	return data
}

func (f *file) body() *exchange.Body {
	return exchange.OpenBody(func() (io.ReadCloser, error) { return io.NopCloser(f.open()), nil })
}

// hash reads the whole file, and finds out whether it is a run file.
func (f *file) hash(progress Progress) {
	if f.folder != nil {
		var dir *filehash.Dir
		if dir, f.err = filehash.PinDir(f.folder); f.err == nil {
			f.sum = dir.Sum
			f.runFile = run.FromFS(dir)
		}
		return
	}
	sum := sha256.New()
	const megabyte = 1_000_000
	for offset := int64(0); offset < f.Size && f.err == nil; offset += megabyte {
		if offset > 0 {
			progress("Reading a large file, in MB", int(offset/megabyte), int(f.Size/megabyte))
		}
		_, f.err = io.Copy(sum, io.NewSectionReader(f.open(), offset, megabyte))
	}
	f.sum = digest.Hash(sum.Sum(nil))
	if run.IsZIP(f.Content, f.Size) {
		f.runFile = run.FromZIP(f.Content, f.Size)
	}
}

// documentKind returns the kind of the documents that the file holds, or "" if it holds none.
func (f *file) documentKind() check.Kind {
	if f.runFile != nil {
		return check.KindRuns
	}
	for document := range f.firstValues {
		if strings.HasPrefix(outlineOf(document).version, "certificate/") {
			return check.KindCertificate
		}
		if _, err := proof.Parse(document); err == nil {
			return check.KindProof
		}
	}
	return ""
}

// isDamagedDocument reports whether a file that does not parse was meant as a proof or a certificate.
func (f *file) isDamagedDocument() bool {
	for document := range f.firstValues {
		if outlineOf(document).has("spec_version", "hashes", "commitments", "arkforge_signature", "service_response") {
			return true
		}
	}
	return false
}

// firstValues yields the first JSON values of a file that may hold documents, and then its start in case it is cut short.
func (f *file) firstValues(yield func([]byte) bool) {
	if f.folder != nil || f.isPartOfRun() {
		return
	}
	head := f.head()
	if filetype.Refuse(head) != nil {
		return
	}
	seen := 0
	for in := range proofkit.ReadStream(f.Name, f.open()) {
		if !yield(in.Document) {
			return
		}
		if seen++; seen == maxSniffed {
			break
		}
	}
	yield(head)
}

// isPartOfRun keeps a run's steps from passing as loose proofs, which would hide what is missing.
func (f *file) isPartOfRun() bool {
	name := path.Base(f.Name)
	return strings.EqualFold(name, run.StepsName) || strings.EqualFold(name, run.ListName)
}

// An outline is the top level of a JSON object, as far as it can be read.
type outline struct {
	names   []string
	version string
	body    jsontext.Value
}

func outlineOf(data []byte) (top outline) {
	dec := jsontext.NewDecoder(jsonio.TextReader(bytes.NewReader(data)), jsonio.Lenient)
	if token, err := dec.ReadToken(); err != nil || token.Kind() != '{' {
		return top
	}
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			break
		}
		name := token.String()
		top.names = append(top.names, name)
		value, err := dec.ReadValue()
		if err != nil {
			break
		}
		switch name {
		case "spec_version":
			top.version = strings.Trim(string(value), `"`)
		case "body":
			top.body = value.Clone()
		}
	}
	return top
}

func (o outline) has(anyOf ...string) bool {
	return slices.ContainsFunc(o.names, func(name string) bool { return slices.Contains(anyOf, name) })
}

// looksLikeTrust is needed because every section of a trust file is optional, so that "{}" is one.
func (f *file) looksLikeTrust() bool {
	return outlineOf(f.head()).has("issuers", "timestamp_authorities", "logs", "tlogs", "trustedRoot")
}

// readTrust returns the role of a file that says whom to trust, or why it is not one.
func (f *file) readTrust() (r role, err error) {
	if f.looksLikeTrust() {
		f.trust, err = trust.Parse(f.head())
		return roleTrust, err
	}
	f.issuer, err = trust.ParseIssuer(f.Name, f.head())
	return roleKeys, err
}

// advice says what a file with no role seems to be, and what to do about it.
func (f *file) advice(besideDocuments bool) string {
	if f.err != nil {
		return "It cannot be read: " + f.err.Error() + "."
	}
	if f.runFile != nil {
		return "This run file is not the transcript that the certificate names. Was it given as that transcript?"
	}
	head := f.head()
	switch refusal := filetype.Refuse(head); {
	case zipfile.HasSignature(head):
		return "This ZIP file is not a run file. If it holds proofs, unzip it and give the folder."
	case refusal != nil:
		return "It cannot be used: " + refusal.Error() + "."
	case report.Recognize(f.open()):
		return "This is a report, which anyone could edit. Give the files that it lists."
	case f.isPartOfRun():
		return "This is only a part of a run file, and cannot show what is missing. Give the whole ZIP file or folder."
	case outlineOf(head).has("disclosed"):
		return "This disclosure fits no proof here that lacks one. It was edited, or it belongs to another proof."
	case f.looksLikeTrust(), bytes.Contains(head, []byte("-----BEGIN")), outlineOf(head).has("keys", "verificationMethod"):
		_, err := f.readTrust()
		return fmt.Sprintf("It looks like keys or a trust file, but cannot be used: %v.", err)
	}
	_, err := proof.Parse(head)
	cause := fmt.Sprintf("It is not a proof, a run file or a certificate (%v).", err)
	const noMatch = "It matches nothing that the documents here record. It was edited, or it belongs to something else."
	switch {
	case !besideDocuments:
		return cause
	case strings.EqualFold(path.Ext(f.Name), ".json"): // which may be damaged, where other files need not be JSON at all
		return cause + " " + noMatch
	}
	return noMatch
}
