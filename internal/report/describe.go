package report

import (
	"fmt"
	"slices"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/safetext"
)

// A description is everything that is said of one document, in the order in which
// it is said. The text and the HTML only lay it out. Nothing in it is escaped yet.
type description struct {
	verdict  check.Verdict
	source   string
	headline string
	// findings says what is wrong, and answer what the verdict amounts to.
	findings, answer []string
	// alerts is what must stand out whatever the verdict, and notes what a reader could overlook.
	alerts, notes []string
	sections      []section
}

// A section is a titled part of a description. It shows those of its members that are set, in this order.
type section struct {
	title    string
	standing standing
	intro    []string
	rows     []row
	table    table
	steps    []step
	checks   []check.Result
	remarks  []string
}

// A standing is how far the values of a section can be relied on.
type standing string

const (
	proven  standing = "proven"
	signed  standing = "signed" // intact, though the document is not verified
	claimed standing = "claimed"
)

// A row is one labelled value.
type row struct {
	label, value, remark string
	// member is the value's name in its document. If there is one, the value is JSON.
	member string
	// literal marks a hash, key or id.
	literal bool
}

type table struct {
	head []string
	rows [][]string
}

// describe words a document. The values of a proof are cut at maxValue bytes.
func describe(doc Document, maxValue int) *description {
	d := &description{
		verdict: doc.Verdict, source: doc.Source, headline: headline(doc.Verdict),
		findings: findings(doc), answer: []string{consequence(doc.Report)},
	}
	if len(doc.Checks) == 0 {
		return d
	}
	switch doc.Kind {
	case check.KindCertificate:
		d.describeCertificate(doc)
	case check.KindRuns:
		d.describeRuns(doc)
	default:
		d.describeProof(doc, maxValue)
	}
	d.notes = append(d.notes, remedies(doc.Report)...)
	d.add(section{title: "Checks (* rests on an independent witness, not on the signer)", checks: doc.Checks})
	return d
}

func (d *description) say(sentences ...string) { d.answer = append(d.answer, sentences...) }

func (d *description) add(s section) { d.sections = append(d.sections, s) }

// findings returns a sentence for each check that is as bad as the verdict.
func findings(doc Document) []string {
	switch doc.Verdict {
	case check.VerdictVerified:
		return nil
	case check.VerdictMalformed:
		return []string{"It cannot be checked: " + doc.Detail + "."}
	}
	var found []string
	for _, c := range doc.Checks {
		// The witnesses of a pending proof only wait for its batch, which is said once.
		if c.Status == doc.Reason.Status() && (c.Status != check.StatusWaiting || found == nil) {
			found = append(found, sentence(c.Detail)+doc.Beside.sentence(c))
		}
	}
	if found == nil {
		return []string{sentence(doc.Detail)}
	}
	return slices.Compact(found)
}

// sentence names the files that a check compared, after a space, or returns "".
func (n Names) sentence(c check.Result) string {
	var names []string
	switch c.Name {
	case check.NameServedRows:
		names = []string{n.ServedRows}
	case check.NameTranscript, check.NameRecordedRun:
		names = []string{n.Transcript}
	case check.NameExchange:
		names = []string{n.Request, n.Response}
	case check.NameDisclosure:
		if n.Disclosure != "" {
			return fmt.Sprintf(" The disclosure file is %s.", quote(n.Disclosure))
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	switch len(names) {
	case 1:
		return fmt.Sprintf(" That file is %s.", quote(names[0]))
	case 2:
		return fmt.Sprintf(" The request is %s, and the response %s.", quote(names[0]), quote(names[1]))
	}
	return ""
}

// memberRows returns a row for each field, and says so where it cuts a value.
func memberRows(fields check.Fields, maxValue int) []row {
	rows := make([]row, len(fields))
	for i, f := range fields {
		rows[i] = row{label: memberLabel(f.Name), member: f.Name, value: string(f.Value[:min(len(f.Value), maxValue+1)])}
		if len(f.Value) > maxValue {
			rows[i].value = safetext.Clip(rows[i].value, maxValue)
			rows[i].remark = "cut short; --json has all of it"
		}
	}
	return rows
}

func issuerRow(r *check.Report, signature check.Name) row {
	switch {
	case r.Issuer == "":
		return row{label: "Issuer", value: "not established"}
	case r.Check(signature).Supplied:
		return row{label: "Issuer", value: r.Issuer, remark: "your label for a key that you supplied"}
	}
	return row{label: "Issuer", value: r.Issuer}
}

func witnessRow(r *check.Report) row {
	switch {
	case r.WitnessedAt.IsZero():
		return row{label: "Witnessed", value: "by no independent party that could be checked"}
	case r.Verdict == check.VerdictFailed:
		return row{label: "Witnessed", value: timeWords(r.WitnessedAt), remark: "a hash only: this dates none of the values"}
	}
	return row{label: "Witnessed", value: timeWords(r.WitnessedAt)}
}

// witnessSentences says who dates a verified proof or certificate.
func witnessSentences(r *check.Report, signer string) []string {
	switch {
	case r.WitnessedAt.IsZero():
		return []string{"No independent witness confirms it, so it rests on the " + signer + "'s word alone."}
	case r.Check(check.NameTimestamp).Supplied || r.Check(check.NameTransparencyLog).Supplied:
		return []string{
			"A witness confirms that the record existed by " + timeWords(r.WitnessedAt) + ".",
			"Your trust file names a witness of its own, which is independent only if that file is honest.",
		}
	}
	return []string{"An independent witness confirms that the record existed by " + timeWords(r.WitnessedAt) + "."}
}
