package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/signature"
)

// maxFileRows is how many files get a row each. More are listed as sha256sum would, which a browser lays out faster.
const maxFileRows = 40

func (h htmlWriter) provenance(b *Builder, p Provenance) {
	h.write("<footer class=\"part\">\n<h2>How this report was made</h2>\n")
	rows := []row{
		{label: "Made by", value: p.Program},
		{label: "Made at", value: timeWords(p.Time), remark: "by the clock of the computer that made it"},
	}
	if len(p.Settings) > 0 {
		rows = append(rows, row{label: "Settings", value: strings.Join(p.Settings, " "), literal: true})
	}
	h.section(section{rows: rows, remarks: []string{
		"This report is not signed, and anyone could edit it. The evidence is the files below: keep them with it,",
		"so that a reader can compare their hashes and check them again.",
	}})
	h.files(p.Files)
	h.section(section{title: "Keys, by fingerprint", rows: keyRows(b.signers, p)})
	h.write("</footer>\n")
}

func (h htmlWriter) files(files []File) {
	if len(files) == 0 {
		return
	}
	s := section{title: "Files, by SHA-256"}
	for _, f := range files {
		r := row{label: f.Name, value: f.SHA256.String(), remark: string(f.Role), literal: true}
		if f.Partial {
			r.remark += "; its end was not reached, so this is the hash of its start"
		}
		if f.Directory {
			r.remark += "; a directory"
			s.remarks = []string{
				"The hash of a directory is what this prints inside it:",
				"find . -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum",
			}
		}
		s.rows = append(s.rows, r)
	}
	if len(s.rows) <= maxFileRows {
		h.section(s)
		return
	}
	h.write("<section>\n<h3>%s</h3>\n<pre class=\"files\">", s.title)
	for _, r := range s.rows {
		h.write("%s  <bdi>%s</bdi> (%s)\n", r.value, r.label, r.remark)
	}
	h.write("</pre>\n")
	h.paragraph(`<p class="remark">`, s.remarks)
	h.write("</section>\n")
}

// keyRows lists the keys that signed, and then the others that were trusted.
func keyRows(signers map[string]string, p Provenance) (rows []row) {
	add := func(owner, text, used string) {
		if key, err := signature.ParsePublicKey(text); err == nil {
			rows = append(rows, row{label: owner, value: key.Fingerprint(), remark: text + "; " + used, literal: true})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(signers)) {
		add(signers[key], key, "signed something here")
	}
	for _, issuer := range p.Trust.Effective().Issuers {
		for _, key := range issuer.Keys {
			if _, used := signers[key.Public.String()]; !used {
				add(issuer.Name, key.Public.String(), "trusted, and not used")
			}
		}
	}
	return rows
}
