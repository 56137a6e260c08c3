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
	if len(p.Files) > maxFileRows {
		h.write("<section>\n<h3>Files, by SHA-256</h3>\n<pre class=\"files\">")
		for _, f := range p.Files {
			h.write("%s  <bdi>%s</bdi> (%s)\n", f.SHA256.String(), f.Name, strings.ToLower(string(f.Role)))
		}
		h.write("</pre>\n</section>\n")
	} else if len(p.Files) > 0 {
		files := section{title: "Files, by SHA-256"}
		for _, f := range p.Files {
			files.rows = append(files.rows, row{label: f.Name, value: f.SHA256.String(), remark: string(f.Role), literal: true})
		}
		h.section(files)
	}
	h.section(section{title: "Keys, by fingerprint", table: keyTable(b.signers, p)})
	h.write("</footer>\n")
}

// keyTable lists the keys that signed, and then the others that were trusted.
func keyTable(signers map[string]string, p Provenance) table {
	t := table{head: []string{"Held under the name", "Fingerprint", "Public key", "Signed here"}}
	add := func(owner, text, used string) {
		if key, err := signature.ParsePublicKey(text); err == nil {
			t.rows = append(t.rows, []string{owner, key.Fingerprint(), text, used})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(signers)) {
		add(signers[key], key, "yes")
	}
	for _, issuer := range p.Trust.Effective().Issuers {
		for _, key := range issuer.Keys {
			if _, used := signers[key.Public.String()]; !used {
				add(issuer.Name, key.Public.String(), "no")
			}
		}
	}
	return t
}
