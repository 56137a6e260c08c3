// Package report puts the outcome of a verification into words, in one place for the
// text output of the commands, the HTML and CSV files, and the web page.
//
// Wrap each [check.Report] in a [Document]. [WriteText] prints one. A [Builder] gathers
// any number into one HTML report, and a [CSV] writes a row for each proof or step.
// For a run file, pass [Timeline.Add] as the input's OnStep.
//
// The package decides no verdict. Whatever text comes from a document or a file's
// name is escaped for its medium, and bidirectional controls are spelled out.
package report

import (
	"bytes"
	"io"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/trust"
)

// A Document is the report on one proof, run file or certificate, with what the library cannot know of it.
type Document struct {
	*check.Report
	// Steps holds the steps of a run file. It may be nil.
	Steps *Timeline
	// Beside names the files that the document was checked with.
	Beside Names
}

// Names holds the name of each file that was given with a document. Any may be empty.
type Names struct {
	Disclosure, Request, Response string
	ServedRows, Transcript        string
}

// Provenance says what a report was made from, so that its reader can make it again.
type Provenance struct {
	// Files is every input, and every file that says whom to trust.
	Files []File
	// Trust is the trust in effect. Its issuers' keys are listed beside those that signed.
	Trust trust.Trust
	// Settings is each choice that affects the verdict, such as "--offline".
	Settings []string
	// Program is the name and version of what made the report.
	Program string
	Time    time.Time
}

// A File identifies the bytes that were read under a name.
type File struct {
	Role   Role
	Name   string
	SHA256 digest.Hash
	// Directory marks an unzipped run file, whose hash is that of the list of its files' hashes.
	Directory bool
	// Partial marks a file that could not be read to its end, whose hash is of its start.
	Partial bool
}

// Recognize reports whether r starts as an HTML or CSV report does.
func Recognize(r io.Reader) bool {
	head, _ := io.ReadAll(io.LimitReader(r, 64)) // what cannot be read is not known to be one
	return bytes.HasPrefix(head, []byte(htmlStart)) || bytes.HasPrefix(head, []byte(csvStart))
}

// A Role is the part that a file played.
type Role string

// The roles of a file.
const (
	RoleDocument   Role = "Checked"
	RoleIssuerKeys Role = "Issuer's keys"
	RoleTrust      Role = "Trust file"
	RoleDisclosure Role = "Disclosure"
	RoleRequest    Role = "Request"
	RoleResponse   Role = "Response"
	RoleBody       Role = "Kept body"
	RoleServedRows Role = "Served rows"
	RoleTranscript Role = "Transcript"
)
