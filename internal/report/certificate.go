package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/plural"
)

func (d *description) describeCertificate(doc Document) {
	r := doc.Report
	fields := slices.Concat(r.Proven, r.Claimed)
	key, _ := fields.Text("public_key")
	fingerprint, _ := fields.Text("fingerprint")
	d.notes = append(d.notes, r.Notes...)
	about := section{rows: []row{{label: "Certificate", value: r.ID, literal: true}}}
	body := intactBody(r)
	if body != nil {
		about.rows = append(about.rows,
			row{label: "Signed by", value: key, remark: "fingerprint " + fingerprint, literal: true})
	}
	about.rows = append(about.rows, witnessRow(r))
	if r.FailureClass != "" {
		about.remarks = []string{"Failure class: " + r.FailureClass}
	}
	d.add(about)
	if body == nil {
		s := claimedSection(memberRows(without(fields, "body"), certificate.MaxSize))
		s.remarks = []string{"Its numbers are not shown, since nothing ties them to any signer."}
		d.add(s)
		return
	}

	d.answerCertificate(doc, fingerprint)
	d.alerts = certificateAlerts(body)
	statement := section{title: "Proven: the run, as the signer states it", standing: proven, rows: runRows(body)}
	if r.Verdict != check.VerdictVerified {
		statement.title = "Signed: the run, as the holder of that key states it"
		statement.standing = signed
	}
	others := section{title: "Other signed members", rows: otherMembers(fields.Get("body"))}
	if receipt := fields.Get("receipt"); receipt != nil {
		others.rows = append(others.rows, row{member: "receipt", value: string(receipt)})
	}
	for _, s := range []section{statement, deltaSection(body), controlSection(body), findingSection(body), others} {
		if len(s.rows) > 0 || s.remarks != nil {
			s.standing = statement.standing
			d.add(s)
		}
	}
	stated := without(r.Claimed, "body", "public_key", "fingerprint", "receipt")
	d.add(claimedSection(memberRows(stated, certificate.MaxSize)))
}

func without(fields check.Fields, names ...string) check.Fields {
	return slices.DeleteFunc(slices.Clone(fields), func(f check.Field) bool { return slices.Contains(names, f.Name) })
}

// isIntact reports whether a certificate's key signed its body, whoever holds that key.
func isIntact(r *check.Report) bool {
	return r.Check(check.NameBodyDigest).Status == check.StatusPass &&
		r.Check(check.NameReceiptBody).Status == check.StatusPass &&
		r.Check(check.NameSignature).Status == check.StatusPass
}

// intactBody returns nil unless the report is on a certificate that is intact.
func intactBody(r *check.Report) *certificate.Body {
	if r.Kind != check.KindCertificate || !isIntact(r) {
		return nil
	}
	body, _ := certificate.ParseBody(slices.Concat(r.Proven, r.Claimed).Get("body")) // it has been parsed before
	return body
}

func (d *description) answerCertificate(doc Document, fingerprint string) {
	r := doc.Report
	if r.Verdict == check.VerdictIncomplete && r.Reason == check.ReasonSignerNotNamed {
		d.headline = "Intact, but not from a signer that you named"
	}
	d.say("The certificate itself is intact: the key with fingerprint " + fingerprint +
		" signed it, and nothing in it has changed since.")
	for _, name := range []check.Name{check.NameServedRows, check.NameTranscript} {
		if c := r.Check(name); c.Status == check.StatusPass {
			d.say(sentence(c.Detail) + doc.Beside.sentence(c))
		}
	}
	if c := r.Check(check.NameRecordedRun); c.Status == check.StatusPass && r.Verdict == check.VerdictVerified {
		d.say(sentence(c.Detail))
	}
	if r.Verdict == check.VerdictVerified {
		d.say(witnessSentences(r, "signer")...)
	}
	d.say("Anyone can make a key, so be sure whose this is.",
		"The signature shows that these numbers are the signer's; what they mean is for you to judge.")
}

// certificateAlerts repeats what the signer says against its own run. The body may be nil.
func certificateAlerts(b *certificate.Body) (alerts []string) {
	if b == nil {
		return nil
	}
	if !b.Valid {
		alerts = append(alerts, "The harness marked this run as NOT VALID.")
	}
	if !b.PositiveControl.Detected {
		alerts = append(alerts,
			"The positive control MISSED: the harness did not find the leak that was planted to test it.")
	}
	return alerts
}

func runRows(b *certificate.Body) []row {
	rows := []row{
		{label: "Run", value: b.RunID},
		{label: "Harness", value: b.Harness, remark: "the program that ran the evaluation"},
		{label: "Model", value: b.Model},
		{label: "Window", value: b.Window, remark: "the period that the run was scored over"},
		{label: "Arms", value: strings.Join(b.Arms, ", "), remark: "the conditions that it ran under"},
		{label: "Valid", value: strconv.FormatBool(b.Valid), remark: "the harness's own verdict"},
	}
	for _, reason := range b.InvalidReasons {
		rows = append(rows, row{label: "Invalid because", value: reason})
	}
	file := func(label string, f certificate.File) row {
		return row{label: label, value: "sha256:" + f.SHA256.String(), remark: plural.Count(f.Bytes, "byte"), literal: true}
	}
	return append(rows, file("Served rows", b.Files.ServedRows), file("Transcript", b.Files.Transcript))
}

func deltaSection(b *certificate.Body) section {
	s := section{
		title: fmt.Sprintf("Arm deltas: %d", len(b.ArmDeltas)),
		table: table{head: []string{"Arm", "Baseline", "Metric", "N", "Delta", "Interval"}},
		remarks: []string{
			"Delta is the metric under the arm minus the metric under the baseline, over N observations.",
			"The interval is the harness's margin for it. One that includes zero does not tell the two arms apart.",
			"A model that remembers the period shows as the delta of a date-shifted arm that collapses toward zero.",
		},
	}
	for _, d := range b.ArmDeltas {
		s.table.rows = append(s.table.rows, []string{
			d.Arm, d.Baseline, d.Metric, strconv.FormatInt(d.N, 10),
			fmt.Sprintf("%+g", d.Delta), fmt.Sprintf("[%+g, %+g]", d.Low, d.High),
		})
	}
	return s
}

func controlSection(b *certificate.Body) section {
	outcome := "not detected"
	if b.PositiveControl.Detected {
		outcome = "detected"
	}
	probe := "not reported"
	if p := b.DateProbe; p != nil {
		probe = fmt.Sprintf("the true date was recovered in %d of %d trials", p.Recovered, p.Trials)
	}
	return section{
		title: "Controls",
		rows: []row{
			{
				label: "Positive control", remark: b.PositiveControl.Name,
				value: fmt.Sprintf("%s, score %g", outcome, b.PositiveControl.Score),
			},
			{label: "Date probe", value: probe},
		},
		remarks: []string{
			"The positive control is a leak planted on purpose. A harness that misses it could miss a real one.",
			"The date probe asks the model for the date that was hidden from it. A leak shows as dates recovered.",
		},
	}
}

func findingSection(b *certificate.Body) section {
	s := section{
		title: fmt.Sprintf("Audit findings: %d", len(b.AuditFindings)),
		table: table{head: []string{"Step", "Rule", "Quotation"}},
		remarks: []string{
			"The audit reads the model's reasoning.",
			"A leak shows as a quoted figure that is in none of the rows it was served.",
		},
	}
	if b.AuditFindings == nil {
		s.title = "Audit findings: not reported"
	}
	for _, f := range b.AuditFindings {
		s.table.rows = append(s.table.rows, []string{strconv.FormatInt(f.Step, 10), f.Rule, f.Quote})
	}
	return s
}
