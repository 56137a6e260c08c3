package proof

import (
	"bytes"
	"fmt"
	"time"

	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/proof/exchange"
)

// longBeforeWitness is far more than a batch takes to close and reach its witnesses.
const longBeforeWitness = time.Hour

// notes returns what a reader of this proof could overlook, though no check fails on it.
func (v *verification) notes(witnessedAt time.Time) (notes []string) {
	// ArkForge signs only the seller of a demo, and a public view shows both marks in the clear.
	if string(v.value(spec.Seller)) == `"demo"` || string(v.record.IsDemo) == "true" {
		notes = append(notes, "This is marked as one of ArkForge's demos. Anyone can get such a proof, "+
			"of a call that never happened.")
	}
	text, _ := spec.Text(v.value(spec.Timestamp))
	if dated, ok := spec.ParseTime(text); ok && !witnessedAt.IsZero() && witnessedAt.Sub(dated) > longBeforeWitness {
		notes = append(notes, fmt.Sprintf("The proof is dated %s, which is %s before a witness first saw it. "+
			"The earlier date is only the issuer's word.", formatTime(dated), roughly(witnessedAt.Sub(dated))))
	}
	// Most documents have nothing to note, and are not parsed.
	const truncated = `"truncated":true`
	if data := v.document(requestSide); bytes.Contains(data, []byte(truncated)) {
		if request, ok := exchange.ParseRequest(data); ok && request.Truncated {
			notes = append(notes, "The request was truncated. The proof covers only the part that was recorded.")
		}
	}
	if data := v.document(responseSide); bytes.Contains(data, []byte(truncated)) {
		if response, ok := exchange.ParseResponse(data); ok && response.Truncated {
			notes = append(notes, "The response was truncated. The proof covers only the part that arrived.")
		}
	}
	return notes
}

func roughly(d time.Duration) string {
	switch hours := int(d.Hours()); {
	case hours < 2:
		return fmt.Sprintf("%d minutes", int(d.Minutes()))
	case hours < 48:
		return fmt.Sprintf("%d hours", hours)
	default:
		return fmt.Sprintf("%d days", hours/24)
	}
}
