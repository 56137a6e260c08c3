package view

import (
	"slices"
	"strings"

	"github.com/proofkit/proofkit/check"
)

const plainTime = "2 January 2006, 15:04:05 UTC"

var headlines = map[check.Verdict]string{
	check.VerdictVerified:   "Verified",
	check.VerdictWaiting:    "Waiting for its witnesses",
	check.VerdictIncomplete: "Could not be fully checked",
	check.VerdictFailed:     "Failed verification",
	check.VerdictMalformed:  "Cannot be checked",
}

var checkTitles = map[check.Name]string{
	check.NameChainHash:       "Chain hash",
	check.NameDisclosure:      "Disclosed fields",
	check.NameSignature:       "Signature",
	check.NameBatchAnchor:     "Place in its batch",
	check.NameTimestamp:       "Timestamp authority",
	check.NameTransparencyLog: "Transparency log",
	check.NameExchange:        "Your request or response",
	check.NameBodyDigest:      "Body",
	check.NameReceiptBody:     "Receipt",
	check.NameServedRows:      "Served rows",
	check.NameTranscript:      "Transcript",
	check.NameSigner:          "Expected signer",
}

// remedies says what a reader can do about a check that was not decided.
var remedies = map[check.Reason]string{
	check.ReasonUnknownKey: "If you know who issued this proof, get their key file from them directly, " +
		"and add it as “Issuer's keys”.",
	check.ReasonOffline: "This copy lacks its transparency log entry, and this page fetches nothing, " +
		"so that witness was not checked. A copy made with “proofkit bundle” carries the entry.",
}

func (s *inspection) describe(r *check.Report) Document {
	d := Document{Kind: r.Kind, Source: r.Source, Verdict: r.Verdict, Headline: headlines[r.Verdict], Meaning: meaning(r)}
	if len(r.Checks) == 0 {
		return d
	}
	if r.Kind == check.KindCertificate {
		s.describeCertificate(&d, r)
	} else {
		s.describeProof(&d, r)
	}
	if r.Check(check.NameTimestamp).Supplied {
		d.caution("The timestamp authority comes from the trust file that you supplied, and is not built in. " +
			"It is independent only if that file is honest.")
	}
	if r.Check(check.NameTransparencyLog).Supplied {
		d.caution("The transparency log comes from the trust file that you supplied, and is not built in. " +
			"It is independent only if that file is honest.")
	}
	for _, c := range r.Checks {
		c.Detail = sentence(c.Detail)
		d.Checks = append(d.Checks, Check{c, checkTitles[c.Name]})
		if remedy, ok := remedies[c.Reason]; ok && r.Verdict != check.VerdictFailed {
			d.caution(remedy)
		}
	}
	return d
}

func (d *Document) caution(text string) { d.Cautions = append(d.Cautions, text) }

func meaning(r *check.Report) []string {
	switch r.Verdict {
	case check.VerdictVerified:
		return nil // it depends on the kind of document
	case check.VerdictWaiting:
		return []string{
			"Nothing is wrong so far, but this copy has no independent witness yet. " +
				"Ask for a later copy, and check that.",
		}
	case check.VerdictIncomplete:
		return []string{"Nothing shows this document to be false, but it is not verified.", sentence(r.Detail)}
	case check.VerdictFailed:
		if r.Reason == check.ReasonBodyMismatch || r.Reason == check.ReasonFileMismatch {
			return []string{"The document and what it was compared with do not belong together.", sentence(r.Detail)}
		}
		return []string{"Do not rely on this document.", sentence(r.Detail)}
	}
	return []string{
		"The page cannot use what it was given. No check was run, so nothing is proven or disproved.",
		sentence("the cause: " + r.Detail),
	}
}

func witnessed(r *check.Report) Row {
	if r.WitnessedAt.IsZero() {
		return Row{Label: "Witnessed", Value: "By no independent party that could be checked"}
	}
	row := Row{
		Label: "Witnessed", Value: r.WitnessedAt.UTC().Format(plainTime),
		Remark: "The earliest time that a witness gives. The record may be older.",
	}
	if r.Verdict != check.VerdictVerified {
		row.Remark = "A witness saw a hash at this time. The document is not verified, so this dates nothing that it says."
	}
	return row
}

// sentence turns one of the library's details into a sentence. It capitalises
// only common words, since a detail may open with a name.
func sentence(detail string) string {
	first, _, _ := strings.Cut(detail, " ")
	if slices.Contains(openers, strings.TrimSuffix(first, ":")) {
		detail = strings.ToUpper(detail[:1]) + detail[1:]
	}
	return strings.TrimSuffix(detail, ".") + "."
}

var openers = strings.Fields("a all an anyone each every independent it its no signed text the there this version you")
