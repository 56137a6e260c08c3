// Package inspect is what the page does with a heap of files: it finds the role of each from its content,
// verifies the documents among them offline, and returns the report that "proofkit verify --report" would write.
//
// Sorting decides no verdict. A file that it cannot place is asked about, and
// until that is answered the report says that not everything was checked.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/report"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/run"
)

// A File is one that the reader gave.
type File struct {
	// Name is its path from the folder that was dropped, with slashes.
	Name    string
	Size    int64
	Content io.ReaderAt
	// Answer is the [Choice.Value] that the reader picked for it, if any.
	Answer string
}

// A Job is everything that the reader gave.
type Job struct {
	Files []File
	// Signer is the public key or the fingerprint that a certificate is expected to be signed with, if any.
	Signer string
	// Progress may be nil.
	Progress Progress
}

// A Progress is told of each piece of work. The total is zero if it is not known.
type Progress func(activity string, done, total int)

// A Result is what the page shows. Only Fragment is markup.
type Result struct {
	// Rows has every file of the job exactly once.
	Rows []Row `json:"rows"`
	// Choices is the answers to a row that asks.
	Choices []Choice `json:"choices"`
	// HasCertificate says that a signer can be named.
	HasCertificate bool `json:"hasCertificate"`
	// Caution says what the verdict rests on beyond the built-in trust.
	Caution string `json:"caution"`
	// Problem says why there is no report.
	Problem string `json:"problem"`

	Verdict  check.Verdict `json:"verdict"`
	Headline string        `json:"headline"`
	// Fragment is the report to show, and HTML and CSV are the files to save.
	Fragment string `json:"fragment"`
	HTML     string `json:"html"`
	CSV      string `json:"csv"`
}

// Inspect sorts a job's files and verifies its documents.
func Inspect(ctx context.Context, job Job) Result {
	if job.Progress == nil {
		job.Progress = func(string, int, int) {}
	}
	h := sortFiles(job)
	result := Result{
		Rows: h.rows(), Choices: h.choices(), Caution: h.caution(), HasCertificate: h.hasCertificate(),
	}
	if err := h.verify(ctx, &result); err != nil {
		result.Problem = safetext.Escape(err.Error())
	}
	return result
}

func (h *heap) verify(ctx context.Context, result *Result) error {
	if len(h.documents) == 0 {
		return errors.New("give a proof (a .json or .jsonl file), a run file (a .zip file or its folder) " +
			"or a certificate (a .json file), as you received it")
	}
	opts, err := h.options()
	if err != nil {
		return err
	}
	verifier, err := proofkit.NewVerifier(opts)
	if err != nil {
		return err
	}

	var builder report.Builder
	var fragment, page, table strings.Builder
	csv := report.NewCSV(&table)
	done := 0
	for checked, err := range verifier.Audit(ctx, h.inputs) {
		if err != nil {
			return err
		}
		d := h.documents[done]
		doc := report.Document{Report: checked, Steps: &d.timeline, Beside: d.names()}
		builder.Add(doc)
		if err := csv.Add(doc); err != nil {
			return err
		}
		done++
		h.Progress("Checking documents", done, len(h.documents))
	}
	if why := h.unchecked(); why != "" {
		builder.Unchecked(why)
	}

	made := h.provenance(opts)
	if err := errors.Join(builder.WriteFragment(&fragment, made), builder.WriteHTML(&page, made), csv.Flush()); err != nil {
		return err
	}
	result.Verdict = builder.Verdict()
	result.Headline = builder.Headline()
	result.Fragment = fragment.String()
	result.HTML = page.String()
	result.CSV = table.String()
	return nil
}

// inputs yields each document with the files that belong to it.
func (h *heap) inputs(yield func(proofkit.Input) bool) {
	steps := 0
	for _, d := range h.documents {
		in := d.input()
		in.OnStep = func(step *run.Step) {
			d.timeline.Add(step)
			steps++
			h.Progress("Checking steps", steps, 0)
		}
		if !yield(in) {
			return
		}
	}
}

// options returns whom the reader's files and the signer's name say to trust.
func (h *heap) options() (proofkit.Options, error) {
	opts := proofkit.Options{Offline: true}
	for i, f := range h.withRole(roleTrust) {
		if i > 0 {
			return opts, errors.New("only one trust file can be in force: remove the others")
		}
		opts.Trust = f.trust
	}
	for _, f := range h.withRole(roleKeys) {
		opts.Trust = opts.Trust.WithIssuer(f.issuer)
		for _, key := range f.issuer.Keys {
			if key.RetiredAt.IsZero() { // a certificate need not show when it was signed
				opts.Signers = append(opts.Signers, key.Public)
			}
		}
	}
	if h.Signer != "" {
		named, err := certificate.ParseSigners(h.Signer)
		if err != nil || named.UnsafeAny {
			return opts, errors.New(`the signer's key must be "ed25519:" and 43 characters, or a fingerprint of 16`)
		}
		opts.Signers = append(opts.Signers, named.Keys...)
		opts.SignerFingerprints = named.Fingerprints
	}
	return opts, nil
}

// unchecked says what the reader gave that the verdict does not cover, or returns "".
func (h *heap) unchecked() string {
	var sentences []string
	if h.cutShort {
		sentences = append(sentences, fmt.Sprintf("The page stopped after %d documents. "+
			`The command "proofkit verify" checks any number.`, len(h.documents)))
	}
	if unplaced := h.withRole(roleUnknown); len(unplaced) > 0 {
		sentences = append(sentences, "Given but not checked: "+listNames(unplaced)+
			". A file that fits nothing here may have been edited, or may belong to something else.")
	}
	return strings.Join(sentences, " ")
}

func (h *heap) provenance(opts proofkit.Options) report.Provenance {
	p := report.Provenance{
		Trust: opts.Trust, Settings: []string{"--offline"}, Program: "proofkit's web page", Time: time.Now(),
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		p.Program += " " + info.Main.Version
	}
	if h.Signer != "" {
		p.Settings = append(p.Settings, "--signer="+strconv.Quote(h.Signer))
	}
	for _, f := range h.files {
		if f.role != roleLitter && f.err == nil {
			p.Files = append(p.Files, report.File{
				Role: f.role.inReport(), Name: f.Name, SHA256: f.sum, Directory: f.folder != nil,
			})
		}
	}
	return p
}
