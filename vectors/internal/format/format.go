// Package format is the JSON of a suite's manifest, which the generator writes
// and the runner reads. docs/conformance.md describes it for other languages.
package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
)

// Label is the format member of a manifest: Family and a version.
const (
	Family = "proofkit-suite/"
	Label  = Family + "1"
)

// The placeholders that the runner replaces.
const (
	// Server, in a trust file, is replaced by the base URL of the vector's replies.
	Server = "{{server}}"
	// Mebibyte, in a document, is replaced once by 2^20 letters x.
	Mebibyte = "{{mebibyte}}"
)

// A Manifest is a list of vectors. It names files by paths below its own directory.
type Manifest struct {
	Format string `json:"format"`
	About  string `json:"about,omitzero"`
	// CertificatesOnly marks vectors for a verifier that takes no proofs, and accepts
	// any signer unless a vector names some.
	CertificatesOnly bool     `json:"certificates_only,omitzero"`
	Vectors          []Vector `json:"vectors"`
}

// A Vector is one call of a verifier, and its expected result.
type Vector struct {
	Name  string `json:"name"`
	About string `json:"about,omitzero"`

	Document   string `json:"document,omitzero"`
	ID         string `json:"id,omitzero"`
	Trust      string `json:"trust"`
	Disclosure string `json:"disclosure,omitzero"`
	Request    string `json:"request,omitzero"`
	Response   string `json:"response,omitzero"`
	Bodies     string `json:"bodies,omitzero"` // a directory
	ServedRows string `json:"served_rows,omitzero"`
	Transcript string `json:"transcript,omitzero"`

	Online       bool     `json:"online,omitzero"`
	Replies      []Reply  `json:"replies,omitzero"`
	MinWitnesses int      `json:"min_witnesses,omitzero"`
	Signers      []string `json:"signers,omitzero"`
	// Require is what the caller expects of the proof, each as NAME=VALUE.
	Require []string `json:"require,omitzero"`
	// AllowWithheld and MaxDelaySeconds are for a run file.
	AllowWithheld   bool `json:"allow_withheld,omitzero"`
	MaxDelaySeconds int  `json:"max_delay_seconds,omitzero"`

	Expect Expect `json:"expect"`
}

// A Reply is the answer to a GET of one path.
type Reply struct {
	Path        string `json:"path"`
	Status      int    `json:"status"`
	ContentType string `json:"content_type"`
	Body        string `json:"body"`
}

// Expect is what a report must say. Proven is always compared in full.
// The other members are compared only if they are given.
type Expect struct {
	Verdict      check.Verdict `json:"verdict"`
	Reason       check.Reason  `json:"reason,omitzero"`
	FailureClass string        `json:"failure_class,omitzero"`
	Issuer       string        `json:"issuer,omitzero"`
	WitnessedAt  time.Time     `json:"witnessed_at,omitzero"`
	// Checks gives a status, or a status, a colon and a reason.
	Checks map[check.Name]string  `json:"checks,omitzero"`
	Proven map[string]canon.Value `json:"proven,omitzero"`

	Runs               []check.Run `json:"runs,omitzero"`
	MissingCheckpoints *int64      `json:"missing_checkpoints,omitzero"`
}

// Verdicts lists every verdict.
func Verdicts() []check.Verdict {
	return []check.Verdict{
		check.VerdictVerified, check.VerdictFailed, check.VerdictMalformed, check.VerdictWaiting,
		check.VerdictIncomplete,
	}
}

// LabelOf returns the format member of a file, or "".
func LabelOf(data []byte) string {
	var head struct {
		Format string `json:"format"`
	}
	_ = jsonio.Read(data, &head) // what was read before a fault is enough
	return head.Format
}

// Parse reads a manifest. It refuses any member that it does not know, since
// that could be an expectation that would go unchecked.
func Parse(data []byte) (*Manifest, error) {
	if label := LabelOf(data); label != "" && label != Label {
		return nil, fmt.Errorf("the format is %s, and the only known one is %q", safetext.Quote(label), Label)
	}
	m := new(Manifest)
	if err := jsonio.Read(data, m, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	switch {
	case m.Format != Label:
		return nil, fmt.Errorf("format is missing, want %q", Label)
	case len(m.Vectors) == 0:
		return nil, errors.New("the file holds no vectors")
	}
	for i, v := range m.Vectors {
		if err := v.validate(m.CertificatesOnly); err != nil {
			return nil, fmt.Errorf("vectors.%d (%s): %w", i, safetext.Quote(v.Name), err)
		}
	}
	return m, nil
}

func (v Vector) validate(certificatesOnly bool) error {
	switch {
	case v.Name == "" || v.Trust == "":
		return errors.New("it needs a name and a trust file")
	case (v.Document == "") == (v.ID == ""):
		return errors.New("it needs either a document or an id")
	case v.ID != "" && !strings.HasPrefix(v.ID, "prf_"): // a command would take it for a file or a flag
		return errors.New("its id does not start with prf_")
	case v.MinWitnesses < 0:
		return errors.New("min_witnesses is negative")
	case v.MaxDelaySeconds < 0:
		return errors.New("max_delay_seconds is negative")
	case certificatesOnly && (v.ID+v.Disclosure+v.Request+v.Response+v.Bodies != "" || len(v.Require) > 0),
		certificatesOnly && (v.AllowWithheld || v.MaxDelaySeconds > 0):
		return errors.New("it has an option that does not go with certificates_only")
	case !certificatesOnly && v.ServedRows+v.Transcript != "":
		return errors.New("served_rows and transcript need certificates_only")
	case slices.ContainsFunc(v.Replies, func(r Reply) bool { return r.Status < 200 || r.Status > 599 }):
		return errors.New("the status of a reply is not from 200 to 599")
	case !slices.Contains(Verdicts(), v.Expect.Verdict):
		return fmt.Errorf("it expects the unknown verdict %s", safetext.Quote(string(v.Expect.Verdict)))
	}
	for _, want := range v.Expect.Checks {
		switch status, _, _ := strings.Cut(want, ":"); check.Status(status) {
		case check.StatusPass, check.StatusFail, check.StatusUnavailable, check.StatusWaiting, check.StatusSkipped:
		default:
			return fmt.Errorf("it expects the unknown status %s", safetext.Quote(status))
		}
	}
	return nil
}
