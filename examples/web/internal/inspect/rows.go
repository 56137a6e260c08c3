package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/report"
	"github.com/proofkit/proofkit/internal/safetext"
)

const (
	maxAlike   = 6   // files of one role that get a row each
	maxChoices = 150 // answers in a menu
)

// A role is the part that a file plays, as the page calls it.
type role string

const (
	roleUnknown     role = ""
	roleProofs      role = "Proof"
	roleRun         role = "Run file"
	roleCertificate role = "Certificate"
	roleKeys        role = "Public keys"
	roleTrust            = role(report.RoleTrust)
	roleDisclosure       = role(report.RoleDisclosure)
	roleRequest          = role(report.RoleRequest)
	roleResponse         = role(report.RoleResponse)
	roleServedRows       = role(report.RoleServedRows)
	roleTranscript       = role(report.RoleTranscript)
	roleCopy        role = "Copy"
	roleEmpty       role = "Empty"
	roleLitter      role = "System file"
)

func roleOf(kind check.Kind) role {
	switch kind {
	case check.KindRuns:
		return roleRun
	case check.KindCertificate:
		return roleCertificate
	}
	return roleProofs
}

func (r role) inReport() report.Role {
	switch r {
	case roleProofs, roleRun, roleCertificate:
		return report.RoleDocument
	case roleUnknown:
		return "Not checked"
	}
	return report.Role(r)
}

// A Row shows a file, or many that are alike.
type Row struct {
	Name string `json:"name"`
	Role string `json:"role"`
	Note string `json:"note"`
	// Files is the indexes in [Job.Files] of the files that it stands for.
	Files []int `json:"files"`
	// Asks says that the reader may pick one of [Result.Choices], and Caution that the row must stand out.
	Asks    bool `json:"asks"`
	Caution bool `json:"caution"`
}

// A Choice is an answer to the question what a file is.
type Choice struct {
	Value string `json:"value"`
	Label string `json:"label"`
}

const answerByItself = "document"

// answer names the document by its content too, so that it does not carry over to another of the same name.
func (d *document) answer(r role) string {
	return fmt.Sprintf("%s %s %s", r, digest.Sum(d.Document), safetext.Quote(d.Source))
}

func (h *heap) rows() (rows []Row) {
	alike := map[role][]*file{}
	for _, f := range h.files {
		if !f.needsOwnRow() {
			alike[f.role] = append(alike[f.role], f)
		}
	}
	for _, f := range h.files {
		switch group := alike[f.role]; {
		case f.needsOwnRow() || len(group) <= maxAlike:
			rows = append(rows, h.row(f))
		case f == group[0]:
			row := Row{Name: fmt.Sprintf("%d files", len(group)), Role: string(f.role), Note: listNames(group)}
			for _, member := range group {
				row.Files = append(row.Files, member.indexes...)
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func (f *file) needsOwnRow() bool {
	return f.answered || f.role == roleUnknown || f.role == roleKeys || f.role == roleTrust
}

func (h *heap) row(f *file) Row {
	row := Row{Name: safetext.Escape(f.Name), Role: string(f.role), Files: f.indexes, Asks: f.answered}
	switch f.role {
	case roleUnknown:
		row.Role = "Not checked"
		row.Note = f.advice(len(h.documents) > 0)
		row.Asks = f.err == nil && len(h.documents) > 0
		row.Caution = true
	case roleTrust:
		row.Note = "It can name any issuer and any witness, so whoever wrote it can make anything pass."
		row.Caution = true
	case roleKeys:
		row.Note = "What these keys signed is accepted. Anyone can make a key, so get them from their owner directly."
		row.Caution = true
	case roleEmpty:
		row.Note = "There is nothing in it to check."
		row.Asks = h.wants(roleRequest, roleResponse)
	case roleLitter:
		row.Note = "Your computer added it to the folder. It plays no part."
	}
	if len(f.of) > 0 {
		row.Note = "of " + andMore(f.of)
	}
	if f.answered {
		row.Note = strings.TrimPrefix(row.Note+", as you said", ", ")
	}
	row.Note = safetext.Escape(row.Note)
	return row
}

// choices lists the places where a file could go, and those that an answer has filled.
func (h *heap) choices() (choices []Choice) {
	for _, d := range h.documents {
		for _, r := range []role{roleServedRows, roleTranscript, roleResponse, roleRequest, roleDisclosure} {
			if f := d.beside[r]; f != nil && f.answered || d.takes(r) && len(choices) < maxChoices {
				choices = append(choices, Choice{d.answer(r), string(r) + " of " + safetext.Escape(d.Source)})
			}
		}
	}
	return append(choices, Choice{answerByItself, "A document to check by itself"})
}

// caution warns that a verdict rests on files that anyone could have made.
func (h *heap) caution() string {
	files := slices.Concat(h.withRole(roleTrust), h.withRole(roleKeys))
	if len(files) == 0 {
		return ""
	}
	return "This check believes what " + listNames(files) + " says about whom to trust. " +
		"If that came with the evidence, or from the other side of a dispute, a pass proves nothing."
}

func listNames(files []*file) string {
	names := make([]string, len(files))
	for i, f := range files {
		names[i] = safetext.Quote(f.Name)
	}
	return andMore(names)
}

func andMore(names []string) string {
	if len(names) <= maxAlike {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxAlike], ", "), len(names)-maxAlike)
}
