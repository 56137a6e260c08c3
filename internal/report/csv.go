package report

import (
	"cmp"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/safetext"
)

const (
	byteOrderMark = "\ufeff"
	csvStart      = byteOrderMark + "source,kind,id,verdict,"
)

// A CSV writes a row for each proof, step and certificate, as its document arrives. A run file with no step to show
// gets one row. The column verdict is always that of the whole document, so no step of a failed run looks verified.
type CSV struct {
	w       *csv.Writer
	started bool
}

// NewCSV returns a CSV that writes UTF-8 with a byte order mark, without which Excel would guess another encoding.
func NewCSV(w io.Writer) *CSV {
	c := &CSV{w: csv.NewWriter(w)}
	c.w.UseCRLF = true
	return c
}

// A csvRow holds only values that are proven, but for the names of what it is about.
type csvRow struct {
	doc            Document
	finding, notes string
	run            check.Run
	number         string
	time           string
	stepSummary
	stepRecord
}

type column struct{ name, value string }

func (r *csvRow) columns() []column {
	witnessedAt := ""
	if !r.witnessedAt.IsZero() {
		witnessedAt = r.witnessedAt.UTC().Format(time.RFC3339)
	}
	return []column{
		{"source", r.doc.Source},
		{"kind", string(r.doc.Kind)},
		{"id", r.id},
		{"verdict", string(r.doc.Verdict)},
		{"reason", string(r.doc.Reason)},
		{"finding", r.finding},
		{"run", r.run.ID},
		{"run_name", r.run.Name},
		{"step", r.number},
		{"step_verdict", string(r.verdict)},
		{"step_finding", r.remark},
		{"time", r.time},
		{"seller", r.seller},
		{"method", r.method},
		{"target", r.target},
		{"rpc", r.rpc},
		{"status", r.outcome},
		{"bodies_compared", strconv.Itoa(r.bodiesCompared)},
		{"issuer", r.issuer},
		{"key", r.key},
		{"witnessed_at", witnessedAt},
		{"chain_hash", r.chainHash},
		{"notes", r.notes},
	}
}

// Add writes the rows of a document.
func (c *CSV) Add(doc Document) error {
	finding := strings.Join(findings(doc), " ")
	steps := 0
	for _, r := range doc.Runs {
		for _, s := range doc.Steps.of(r.ID) {
			row := csvRow{
				doc: doc, finding: finding, run: r, number: strconv.FormatInt(s.number, 10),
				stepSummary: *s.stepSummary, stepRecord: *cmp.Or(s.stepRecord, new(stepRecord)),
			}
			if s.at != 0 {
				row.time = time.Unix(s.at, 0).UTC().Format(time.RFC3339)
			}
			c.write(&row)
			steps++
		}
	}
	if steps == 0 {
		c.write(documentRow(doc, finding))
	}
	return c.w.Error()
}

func documentRow(doc Document, finding string) *csvRow {
	row := &csvRow{
		doc: doc, finding: finding,
		stepSummary: stepSummary{
			call: callOf(doc.Report), issuer: doc.Issuer, key: cmp.Or(doc.Key, certificateKey(doc.Report)),
		},
		stepRecord: stepRecord{
			id: safetext.Clip(doc.ID, maxName), chainHash: doc.ChainHash,
			witnessedAt: doc.WitnessedAt, bodiesCompared: doc.BodiesCompared,
		},
	}
	row.time, _ = doc.Proven.Text("timestamp")
	notes := append(certificateAlerts(intactBody(doc.Report)), doc.Notes...)
	if doc.Duplicate {
		notes = append(notes, duplicateNote)
	}
	row.notes = strings.Join(notes, " ")
	return row
}

func (c *CSV) write(row *csvRow) {
	columns := row.columns()
	cells := make([]string, len(columns))
	if !c.started {
		c.started = true
		for i, column := range columns {
			cells[i] = column.name
		}
		cells[0] = byteOrderMark + cells[0]
		_ = c.w.Write(cells) // Error reports it
	}
	for i, column := range columns {
		cells[i] = inertCell(column.value)
	}
	_ = c.w.Write(cells)
}

// Flush writes the rows that are still buffered.
func (c *CSV) Flush() error {
	c.w.Flush()
	return c.w.Error()
}

// inertCell spells out tabs and line breaks, and puts an apostrophe before what a spreadsheet would take for a
// formula. It does so after each semicolon too, since in much of Europe that is where a spreadsheet splits a line.
func inertCell(text string) string {
	parts := strings.Split(safetext.Escape(text), ";")
	for i, part := range parts {
		first, _ := utf8.DecodeRuneInString(strings.TrimLeft(part, ` "`))
		if strings.ContainsRune("=+-@＝＋－＠", first) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
