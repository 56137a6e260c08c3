package certificate

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"regexp"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/resave"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/run"
)

// The failure classes of a file that cannot be parsed. Any other
// failure class is the name of the first of the five checks that failed.
const (
	ClassMalformed          = "malformed"
	ClassUnsupportedVersion = string(check.ReasonUnsupportedVersion)
	ClassTooLarge           = string(check.ReasonTooLarge)
)

// Options are the files and the policy that a certificate is checked against.
type Options struct {
	// ServedRows and Transcript are read as streams. The check of a nil one is skipped.
	ServedRows, Transcript io.Reader
	// Runs is how a transcript that is a run file is verified, for the check
	// recorded_run. It must trust the issuer that recorded the run. Such a
	// transcript is held in memory, up to 1 GiB, unless it is a file that can seek.
	Runs run.Options
	// Witnesses checks the timestamp and log entry that a certificate may carry.
	// If it is nil they are ignored, and the report has no checks for them.
	Witnesses *anchor.Verifier
	// MinWitnesses is how many of those two must pass. If it is zero, none need to.
	MinWitnesses int
	// Signers is whose certificates are accepted. If it is nil, any key is, and
	// the report has no signer check.
	Signers *Signers
}

// Verify checks the bytes of a certificate file.
// The certificate is nil unless the verdict is verified. The report is never nil.
// If ctx ends before the checks do, the verdict is incomplete.
//
// The fields body, public_key and fingerprint are in the report's Proven if it
// is verified, and otherwise in Claimed, unless the file is malformed.
func Verify(ctx context.Context, data []byte, opts Options) (*Certificate, *check.Report) {
	c, report := verify(ctx, data, opts)
	if err := verdict.Cancelled(ctx); err != nil {
		return nil, verdict.Refused(check.KindCertificate, err)
	}
	return c, report
}

// verify is [Verify], except that an ended ctx only stops its reads and fetches.
func verify(ctx context.Context, data []byte, opts Options) (*Certificate, *check.Report) {
	d, err := parse(data)
	if err != nil {
		report := verdict.Refused(check.KindCertificate, err)
		report.FailureClass = ClassMalformed
		if class := string(report.Reason); class == ClassUnsupportedVersion || class == ClassTooLarge {
			report.FailureClass = class
		}
		return nil, report
	}
	report := &check.Report{Kind: check.KindCertificate, ID: d.id.String(), SpecVersion: Version}
	if err := d.runChecks(ctx, opts, report); err != nil {
		// The error is in a witness or in the reader's own file, so it adds no failure class.
		refused := verdict.Refused(check.KindCertificate, err)
		refused.ID, refused.SpecVersion, refused.FailureClass = report.ID, Version, report.FailureClass
		return nil, refused
	}
	if opts.Signers != nil {
		report.Checks = append(report.Checks, opts.Signers.check(d.seal.Receipt.PublicKey))
	}
	report.Proven, report.Claimed = d.fields()
	verdict.Decide(report, opts.MinWitnesses)
	if report.Verdict != check.VerdictVerified {
		return nil, report
	}
	return &Certificate{d.id, d.body, d.seal.Receipt.PublicKey, d.seal.Receipt.IssuedAt}, report
}

func (d *document) runChecks(ctx context.Context, opts Options, report *check.Report) error {
	add := func(results ...check.Result) {
		for _, r := range results {
			if r.Status == check.StatusFail && !r.Independent && report.FailureClass == "" {
				report.FailureClass = string(r.Name)
			}
		}
		report.Checks = append(report.Checks, results...)
	}
	add(d.checkBodyDigest(), d.checkReceiptBody(), d.checkSignature())
	genuine := report.FailureClass == ""

	rows, err := checkFile(ctx, check.NameServedRows, opts.ServedRows, d.body.Files.ServedRows)
	if err != nil {
		return err
	}
	transcriptReader, runFile, err := findRunFile(opts.Transcript)
	if err != nil {
		return fmt.Errorf("transcript could not be read: %w", err)
	}
	transcript, err := checkFile(ctx, check.NameTranscript, transcriptReader, d.body.Files.Transcript)
	if err != nil {
		return err
	}
	add(rows, transcript)
	if runFile != nil {
		recorded, err := checkRecordedRun(ctx, runFile, opts.Runs)
		if err != nil {
			return err
		}
		report.Checks = append(report.Checks, recorded)
	}

	if opts.Witnesses == nil || !d.anchored {
		return nil
	}
	var witnesses anchor.Witnesses
	if err := jsonio.Unmarshal(d.text, &witnesses); err != nil {
		return err
	}
	found, err := opts.Witnesses.Verify(ctx, digest.Sum(d.message), witnesses, anchor.AnySubmitter)
	if err != nil {
		return err
	}
	add(found.Results()...)
	if genuine { // the witnesses saw only the receipt, so their time does not apply to an edited body
		report.WitnessedAt = found.Time
	}
	return nil
}

// strippedLineEnds matches a multi-line body whose line ends were removed: it
// has an indent, or a space after a colon but none after the next comma.
const strippedLineEnds = `^\{[ \t]|,(\t|  )[ \t]*"|": "[^"]*","`

func (d *document) checkBodyDigest() check.Result {
	const name = check.NameBodyDigest
	const remedy = "; copy the file byte for byte, and send it with curl --data-binary, not -d"
	body, stated := d.bodyText, digest.Hash(d.seal.BodyDigest)
	if digest.Sum(body) == stated {
		return verdict.Pass(name, "the content is byte for byte the one that was sealed")
	}
	detail := "the certificate's content was changed after signing: "
	switch cause := resave.Explain(body, stated); {
	case cause != "":
		detail += cause + remedy
	case !bytes.ContainsAny(body, "\r\n") && regexp.MustCompile(strippedLineEnds).Match(body):
		detail += "it is indented but on one line, so its line ends appear to have been stripped" + remedy
	default:
		detail += "it was edited or re-indented"
	}
	return verdict.Because(name, check.ReasonDigestMismatch, detail)
}

func (d *document) checkReceiptBody() check.Result {
	if d.seal.Receipt.BodyDigest != d.seal.BodyDigest {
		return verdict.Because(check.NameReceiptBody, check.ReasonReceiptMismatch,
			"the certificate's content is not the one that was signed: the receipt is for another body")
	}
	return verdict.Pass(check.NameReceiptBody, "the receipt, which is what the key signs, names that content")
}

func (d *document) checkSignature() check.Result {
	const name = check.NameSignature
	key := d.seal.Receipt.PublicKey
	verifier, err := key.Verifier()
	switch {
	case err != nil:
		return verdict.Because(name, check.ReasonBadSignature, err.Error())
	case !verifier.Verify(d.message, d.seal.Signature):
		return verdict.Because(name, check.ReasonBadSignature,
			"the signature is not genuine: it does not match the receipt and the key that it names")
	}
	return verdict.Pass(name, "the receipt is signed by the key with fingerprint "+key.Fingerprint())
}

// fields returns the values that the signature proves, and those that the signer only claims.
func (d *document) fields() (signed, stated check.Fields) {
	body := jsontext.Value(d.bodyText).Clone()
	_ = body.Compact() // it has been parsed, and this keeps every string and number as written
	text := func(name, value string) check.Field {
		return check.Field{Name: name, Value: []byte(canon.String(value))}
	}
	r := d.seal.Receipt
	signed = check.Fields{
		{Name: "body", Value: []byte(body)},
		text("public_key", r.PublicKey.String()),
		text("fingerprint", r.PublicKey.Fingerprint()),
	}
	stated = check.Fields{text("issued_at", r.IssuedAt.Format(time.RFC3339Nano))}
	if r.hasOthers { // which are signed too, and so must be seen
		stated = append(stated, check.Field{Name: "receipt", Value: d.message[len(messagePrefix):]})
	}
	return signed, stated
}
