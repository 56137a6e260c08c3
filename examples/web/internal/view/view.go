// Package view verifies the files that a reader chose, and puts the reports into
// the words, tables and diagram that the page shows. It uses only proofkit's
// exported API and knows nothing of a browser, so it is tested like any other Go.
//
// Any string in a [Result] may hold a document's text, unescaped.
package view

import "github.com/proofkit/proofkit/check"

// A Result is everything that the page shows for one [Job].
type Result struct {
	// Problem, if not empty, says why nothing was checked.
	Problem string `json:"problem,omitzero"`
	// Summary is nil unless there are several documents.
	Summary   *Summary   `json:"summary,omitzero"`
	Documents []Document `json:"documents,omitzero"`
}

// A Summary is the outcome of several documents.
type Summary struct {
	// Verdict is failed if any document is, and otherwise the worst one.
	Verdict  check.Verdict `json:"verdict"`
	Headline string        `json:"headline"`
	Meaning  []string      `json:"meaning"`
}

// A Document is the report on one proof or certificate.
type Document struct {
	Kind     check.Kind    `json:"kind"`
	Source   string        `json:"source"`
	Verdict  check.Verdict `json:"verdict"`
	Headline string        `json:"headline"`
	Meaning  []string      `json:"meaning"`
	// Cautions is what a reader would be misled without.
	Cautions []string `json:"cautions,omitzero"`
	Facts    []Row    `json:"facts,omitzero"`
	Checks   []Check  `json:"checks,omitzero"`
	Chain    []Link   `json:"chain,omitzero"`
	Proven   *Section `json:"proven,omitzero"`
	Claimed  *Section `json:"claimed,omitzero"`
}

// A Check is a result, with a title for people.
type Check struct {
	check.Result
	Title string `json:"title"`
}

// A Section is the values that are proven, or those that are not.
type Section struct {
	Title  string  `json:"title"`
	Intro  string  `json:"intro"`
	Rows   []Row   `json:"rows,omitzero"`
	Tables []Table `json:"tables,omitzero"`
}

// A Row is one labelled value.
type Row struct {
	Label string `json:"label"`
	// Name is the field's name in the document, if it has one.
	Name  string `json:"name,omitzero"`
	Value string `json:"value"`
	// Literal marks a value that is JSON, so that true differs from "true".
	Literal bool   `json:"literal,omitzero"`
	Remark  string `json:"remark,omitzero"`
}

// A Table is a list of records.
type Table struct {
	Title string     `json:"title"`
	Head  []string   `json:"head"`
	Rows  [][]string `json:"rows"`
}

// A Link is one box of the diagram. It hangs from the last link before it that
// is less deep, or at depth zero from the last at that depth. It holds only the
// page's own words.
type Link struct {
	Title   string       `json:"title"`
	Caption string       `json:"caption"`
	Status  check.Status `json:"status"`
	Depth   int          `json:"depth"`
	Fields  []Field      `json:"fields,omitzero"`
}

// A Field is one of the values that a chain hash binds.
type Field struct {
	Label string `json:"label"`
	// State is "proven", "claimed" or "withheld".
	State string `json:"state"`
}
