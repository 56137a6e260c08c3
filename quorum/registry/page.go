package registry

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html"

	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/quorum"
)

// maxShown is how many bytes of a cell's arms the page shows.
const maxShown = 1000

const pageStyle = `
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
main { overflow-x: auto }
table { border-collapse: collapse; width: 100% }
th, td { padding: .4rem .6rem; border-bottom: 1px solid #8886; text-align: right; vertical-align: top }
tr > :nth-child(-n+2) { text-align: left; min-width: 12em; overflow-wrap: anywhere; white-space: pre-wrap }
`

const pageHead = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Certificate registry</title>
<style>%s</style>
<h1>Certificate registry</h1>
<p>Runs with the same window and arms are in one cell. A cell has quorum once it has %d listed certificates,
signed by keys with %d distinct fingerprints. One person can hold several keys, so each cell also shows how many
accounts sent its certificates.</p>
<p>This is not a ranking: cells are ordered by window and arms. The counts are also available as
<a href="v1/registry/cells">JSON</a>.</p>
<main>
`

const tableHead = `<table>
<thead><tr><th>Window<th>Arms<th>Listed<th>Fingerprints<th>Accounts<th>Quorum</thead>
<tbody>
`

func pageFormat() boardFormat {
	head := fmt.Sprintf(pageHead, pageStyle, quorum.QuorumListed, quorum.QuorumFingerprints)
	return boardFormat{
		contentType: "text/html; charset=utf-8",
		head:        head + tableHead,
		tail:        "</tbody>\n</table>\n</main>\n",
		empty:       head + "<p>No certificate is listed.</p>\n</main>\n",
		appendCell:  appendTableRow,
	}
}

func appendTableRow(text []byte, c quorum.Standing) []byte {
	show := func(s string) string { return html.EscapeString(safetext.Escape(safetext.Clip(s, maxShown))) }
	reached := "no"
	if c.Quorum {
		reached = "yes"
	}
	return fmt.Appendf(text, "<tr><td>%s<td>%s<td>%d<td>%d<td>%d<td>%s</tr>\n",
		show(c.Window), show(c.Arms), c.Listed, c.Fingerprints, c.Accounts, reached)
}

func (h *handler) servePage(x *exchange) error {
	style := sha256.Sum256([]byte(pageStyle))
	x.w.Header().Set("Content-Security-Policy", fmt.Sprintf(
		"default-src 'none'; style-src 'sha256-%s'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
		base64.StdEncoding.EncodeToString(style[:])))
	return h.page.serve(x)
}
