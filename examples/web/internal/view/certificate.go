package view

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
)

// maxRecords is how many rows of one list in a certificate are shown.
const maxRecords = 500

func (s *inspection) describeCertificate(d *Document, r *check.Report) {
	d.Facts = []Row{
		witnessed(r), {Label: "Certificate", Value: r.ID, Literal: true, Remark: "The fingerprint of its body."},
	}
	d.Chain = certificateChain(r)
	d.Proven = &Section{Title: "Nothing is proven", Intro: "Only a verified certificate proves who stated its values."}
	d.Claimed = claimed(r.Claimed)
	holder := d.Claimed
	if r.Verdict == check.VerdictVerified {
		d.Meaning = []string{
			"The key that you named signed this account of an evaluated run.",
			"That makes the numbers the signer's. " +
				"Whether they are right, and whether they show contamination, is for you to judge.",
		}
		d.Proven = &Section{
			Title: "Proven to be the signer's statement",
			Intro: "None of these values has changed since it was signed. This page draws no conclusion from them.",
			Rows:  rows(r.Proven),
		}
		holder = d.Proven
	}
	// A body that its own signature does not cover stays as raw text.
	body, err := certificate.ParseBody(slices.Concat(r.Proven, r.Claimed).Get("body"))
	if err == nil && signatureCoversBody(r) && holder != nil {
		others := slices.DeleteFunc(holder.Rows, func(row Row) bool { return row.Name == "body" })
		holder.Rows, holder.Tables = append(bodyRows(body), others...), bodyTables(body)
	}
	if r.Verdict == check.VerdictIncomplete && r.Check(check.NameSigner).Status != check.StatusPass {
		if s.Signer == "" {
			d.caution("Get the signer's public key from them directly, not from this file, " +
				"and enter it as “Expected signer's key”.")
		} else {
			d.Headline = "Not signed by the key that you expect"
			d.Meaning = []string{
				"Another key signed this certificate. " +
					"Anyone can make a key, so nothing ties it to the signer that you named.",
			}
		}
	}
	if len(s.Issuers) > 0 {
		d.caution("This is a certificate, so the issuer's keys that you gave played no part. They are for proofs.")
	}
}

func signatureCoversBody(r *check.Report) bool {
	return r.Check(check.NameBodyDigest).Status == check.StatusPass &&
		r.Check(check.NameReceiptBody).Status == check.StatusPass &&
		r.Check(check.NameSignature).Status == check.StatusPass
}

func bodyRows(b *certificate.Body) []Row {
	control, probe, findings := "Not detected", "Not reported", "Not reported"
	if b.PositiveControl.Detected {
		control = "Detected"
	}
	if p := b.DateProbe; p != nil {
		probe = fmt.Sprintf("The true date was recovered in %d of %d trials", p.Recovered, p.Trials)
	}
	if b.AuditFindings != nil {
		findings = strconv.Itoa(len(b.AuditFindings))
	}
	file := func(label string, f certificate.File) Row {
		return Row{
			Label: label, Value: "sha256:" + f.SHA256.String(), Literal: true, Remark: fmt.Sprintf("%d bytes", f.Bytes),
		}
	}
	return []Row{
		{Label: "Run", Value: b.RunID},
		{Label: "Harness", Value: b.Harness},
		{Label: "Model", Value: b.Model},
		{Label: "Window", Value: b.Window},
		{Label: "Arms", Value: strings.Join(b.Arms, ", ")},
		{
			Label: "Valid", Value: strconv.FormatBool(b.Valid), Literal: true,
			Remark: "The harness's own verdict on its run.",
		},
		{
			Label: "Positive control",
			Value: fmt.Sprintf("%s, score %g (%s)", control, b.PositiveControl.Score, b.PositiveControl.Name),
		},
		{Label: "Date probe", Value: probe},
		{Label: "Audit findings", Value: findings},
		file("Served rows", b.Files.ServedRows),
		file("Transcript", b.Files.Transcript),
	}
}

func bodyTables(b *certificate.Body) []Table {
	return slices.Concat(
		table("Arm deltas", []string{"Arm", "Baseline", "Metric", "N", "Delta", "Interval"}, b.ArmDeltas,
			func(d certificate.ArmDelta) []string {
				return []string{
					d.Arm, d.Baseline, d.Metric, fmt.Sprint(d.N), fmt.Sprintf("%+g", d.Delta),
					fmt.Sprintf("%+g to %+g", d.Low, d.High),
				}
			}),
		table("Why the harness calls the run invalid", []string{"Reason"}, b.InvalidReasons,
			func(reason string) []string { return []string{reason} }),
		table("Audit findings", []string{"Step", "Rule", "Quotation"}, b.AuditFindings,
			func(f certificate.Finding) []string {
				return []string{fmt.Sprint(f.Step), f.Rule, f.Quote}
			}),
		// In a table of their own, these cannot pass for the members above.
		table("Other members of the body", []string{"Name", "Value"}, slices.Sorted(maps.Keys(b.Extra)),
			func(name string) []string {
				return []string{name, string(b.Extra[name])}
			}),
	)
}

// table returns one table of the records, or none if there are none.
func table[T any](title string, head []string, records []T, cells func(T) []string) []Table {
	if len(records) == 0 {
		return nil
	}
	t := Table{Title: title, Head: head}
	if len(records) > maxRecords {
		t.Title += fmt.Sprintf(" (the first %d of %d)", maxRecords, len(records))
		records = records[:maxRecords]
	}
	for _, record := range records {
		t.Rows = append(t.Rows, cells(record))
	}
	return []Table{t}
}
