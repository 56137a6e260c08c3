package report

import (
	"bufio"
	"crypto/sha256"
	_ "embed" // for the stylesheet
	"encoding/base64"
	"io"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/plural"
)

const htmlStart = "<!doctype html>\n<html lang=\"en\" class=\"report-file\">"

//go:embed report.css
var stylesheet string

// Stylesheet returns the CSS of [Builder.WriteFragment]. It styles nothing outside the fragment but printed pages.
func Stylesheet() string { return stylesheet }

// WriteHTML writes the report as one self-contained page, which has no script and can load nothing.
func (b *Builder) WriteHTML(w io.Writer, p Provenance) error {
	h := htmlWriter{bufio.NewWriter(w)}
	sum := sha256.Sum256([]byte(stylesheet))
	h.write(htmlStart+`
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; style-src 'sha256-%s'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s · Verification report</title>
<style>`, base64.StdEncoding.EncodeToString(sum[:]), b.Headline())
	_, _ = h.WriteString(stylesheet)
	h.write("</style>\n</head>\n<body>\n<main>\n")
	h.report(b, p)
	h.write("</main>\n</body>\n</html>\n")
	return h.Flush()
}

// WriteFragment writes the content of [Builder.WriteHTML] as one element, <article class="report">, for another
// page to show. Its attribute data-verdict is [Builder.Verdict], and its first heading is [Builder.Headline].
func (b *Builder) WriteFragment(w io.Writer, p Provenance) error {
	h := htmlWriter{bufio.NewWriter(w)}
	h.report(b, p)
	return h.Flush()
}

func (h htmlWriter) report(b *Builder, p Provenance) {
	h.write("<article class=\"report\" data-verdict=\"%s\">\n", string(b.Verdict()))
	h.write("<p class=\"masthead\"><b>Verification report</b> <span>%s</span></p>\n", timeWords(p.Time))
	if d := b.only(); d != nil {
		h.answer(d)
		// The answer has said all that is wrong with the document itself, so only its steps are left.
		h.problems(slices.DeleteFunc(slices.Clone(b.problems), func(p *problem) bool { return p.entries[0].anchor != "" }))
		h.sections(d)
	} else {
		h.overview(b)
		h.problems(b.problems)
		h.verified(b)
		h.documents(b)
	}
	h.provenance(b, p)
	h.write("</article>\n")
}

func (h htmlWriter) overview(b *Builder) {
	h.write("<header class=\"answer %s\">\n<h2>%s</h2>\n", string(b.Verdict()), b.Headline())
	h.optional("<p class=\"finding\">%s</p>\n", b.unchecked)
	h.write("<ul class=\"totals\">\n")
	for _, t := range b.tally.totals() {
		h.write("<li><b>%s</b> <span>%s</span></li>\n", strconv.FormatInt(t.n, 10), t.words)
	}
	h.write("</ul>\n")
	if b.supplied {
		h.write("<p class=\"note\"><b>Note.</b> %s</p>\n", suppliedNote)
	}
	h.write("</header>\n")
}

func (h htmlWriter) problems(problems []*problem) {
	if len(problems) == 0 {
		return
	}
	h.write("<section class=\"problems\">\n<h3>What is wrong</h3>\n")
	for _, verdict := range append(byUrgency(), "") {
		for _, p := range problems {
			if p.verdict != verdict {
				continue
			}
			label := headline(verdict)
			if verdict == "" {
				label = signersOwnLabel
			}
			h.write("<div class=\"problem %s\">\n<p><b class=\"mark\">%s</b> %s</p>\n<ul>\n",
				string(verdict), label, p.words)
			for _, e := range p.entries {
				h.write("<li>")
				h.entry(e)
				h.write("</li>\n")
			}
			h.write("</ul>\n</div>\n")
		}
	}
	h.write("</section>\n")
}

func (h htmlWriter) entry(e entry) {
	if e.anchor == "" {
		h.write("<bdi>%s</bdi>", e.source)
	} else {
		h.write(`<a href="#%s"><bdi>%s</bdi></a>`, e.anchor, e.source)
	}
	h.optional(" <code>%s</code>", e.id)
}

func (h htmlWriter) verified(b *Builder) {
	if len(b.verified) == 0 {
		return
	}
	h.write("<section>\n<h3>What is verified</h3>\n")
	if all := b.tally.count(check.VerdictVerified); all > len(b.verified) {
		h.write("<p>%s</p>\n", listedFirst(len(b.verified), all))
	}
	h.write("<table class=\"list\">\n<thead><tr><th>Document and its id</th><th>What it records</th></tr></thead>\n")
	for _, e := range b.verified {
		h.write("<tr><td>")
		h.entry(e)
		h.write("</td><td>%s</td></tr>\n", e.about)
	}
	h.write("</table>\n</section>\n")
}

func (h htmlWriter) documents(b *Builder) {
	for _, verdict := range byUrgency() {
		s := b.inFull[verdict]
		if s == nil {
			continue
		}
		h.write("<div class=\"part\">\n<h2>In full: %s</h2>\n", headline(verdict))
		if all := b.tally.count(verdict); all > len(s.descriptions) {
			h.write("<p>%s</p>\n", describedFirst(len(s.descriptions), all))
		}
		for i, d := range s.descriptions {
			h.write("<section class=\"document\" id=\"%s\">\n", anchor(verdict, i+1))
			h.answer(d)
			h.sections(d)
			h.write("</section>\n")
		}
		h.write("</div>\n")
	}
}

func (h htmlWriter) answer(d *description) {
	h.write("<header class=\"answer %s\">\n<h2>%s</h2>\n", string(d.verdict), d.headline)
	h.optional("<p class=\"source\"><bdi>%s</bdi></p>\n", d.source)
	h.each("<p class=\"finding\">%s</p>\n", d.findings)
	h.each("<p class=\"alert\">%s</p>\n", d.alerts)
	h.write("<p>")
	h.each("%s ", d.answer)
	h.write("</p>\n")
	h.each("<p class=\"note\"><b>Note.</b> %s</p>\n", d.notes)
	h.write("</header>\n")
}

func (h htmlWriter) sections(d *description) {
	for _, s := range d.sections {
		h.section(s)
	}
}

func (h htmlWriter) section(s section) {
	h.write("<section class=\"%s\">\n", string(s.standing))
	if s.title != "" {
		h.write("<h3>%s", s.title)
		h.optional(` <span class="standing">%s</span>`, string(s.standing))
		h.write("</h3>\n")
	}
	h.paragraph("<p>", s.intro)
	h.rows(s.rows)
	h.table(s.table)
	h.timeline(s.steps)
	h.checks(s.checks)
	h.paragraph(`<p class="remark">`, s.remarks)
	h.write("</section>\n")
}

func (h htmlWriter) paragraph(start markup, sentences []string) {
	if len(sentences) > 0 {
		h.write(start)
		h.each("%s ", sentences)
		h.write("</p>\n")
	}
}

func (h htmlWriter) rows(rows []row) {
	if len(rows) == 0 {
		return
	}
	h.write("<dl>\n")
	for _, r := range rows {
		h.write("<div><dt>%s", r.label)
		h.optional(" <code>%s</code>", r.member)
		switch {
		case r.member != "":
			h.write("</dt><dd><code>%s</code>", readableJSON(r.value))
		case r.literal:
			h.write("</dt><dd><code>%s</code>", r.value)
		default:
			h.write("</dt><dd><bdi>%s</bdi>", r.value)
		}
		h.optional(" <small>%s</small>", r.remark)
		h.write("</dd></div>\n")
	}
	h.write("</dl>\n")
}

// readableJSON shows the letters that canonical JSON escapes. A string keeps its quotes, so that "1" differs from 1.
func readableJSON(value string) string {
	if text, err := jsontext.AppendUnquote(nil, value); err == nil {
		return strconv.Quote(string(text))
	}
	return value
}

func (h htmlWriter) table(t table) {
	if len(t.rows) == 0 {
		return
	}
	h.write("<table class=\"records\">\n<thead><tr>")
	h.each("<th>%s</th>", t.head)
	h.write("</tr></thead>\n")
	for _, cells := range t.rows {
		h.write("<tr>")
		for i, cell := range cells {
			h.write(`<td data-label="%s">%s</td>`, t.head[i], cell)
		}
		h.write("</tr>\n")
	}
	h.write("</table>\n")
}

func (h htmlWriter) timeline(steps []step) {
	if len(steps) == 0 {
		return
	}
	h.write("<ol class=\"timeline\">\n")
	for _, s := range steps {
		h.write("<li class=\"%s\">\n<p class=\"when\"><b>Step %s</b> <span>%s</span> <b class=\"mark\">%s</b></p>\n",
			string(s.verdict), strconv.FormatInt(s.number, 10), s.time(), s.verdictWords())
		if request := s.request(); request != "" {
			h.write("<p class=\"call\"><code>%s</code> → <bdi>%s</bdi></p>\n", request, s.outcome)
		}
		if s.remark != "" {
			h.write("<p class=\"finding\">%s</p>\n", sentence(s.remark))
		}
		if s.stepRecord != nil {
			h.write(`<div class="bodies">`)
			h.excerpt("Request", s.requestBody)
			h.excerpt("Response", s.responseBody)
			h.write("</div>\n")
		}
		h.write("</li>\n")
	}
	h.write("</ol>\n")
}

func (h htmlWriter) excerpt(side string, e *excerpt) {
	if e == nil {
		return
	}
	const maxBeside = 600 // bytes of a body that is shown in half the width
	if len(e.text) > maxBeside {
		h.write(`<figure class="long">`)
	} else {
		h.write("<figure>")
	}
	h.write("<figcaption><b>%s</b> verified, %s", side, plural.Count(e.size, "byte"))
	h.optional("; <em>%s</em>", e.cut)
	h.write("</figcaption>")
	if e.text != "" {
		h.preformatted(e.text)
	}
	h.write("</figure>\n")
}

func (h htmlWriter) checks(results []check.Result) {
	if len(results) == 0 {
		return
	}
	h.write("<dl class=\"checks\">\n")
	for _, c := range results {
		h.write("<div class=\"%s\"><dt>%s</dt><dd><b class=\"mark\">%s</b> <span>%s</span></dd></div>\n",
			string(c.Status), checkTitle(c.Name)+witnessMark(c), statusWords(c.Status), sentence(c.Detail))
	}
	h.write("</dl>\n")
}

func witnessMark(c check.Result) string {
	if c.Independent {
		return "*"
	}
	return ""
}
