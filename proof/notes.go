package proof

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/proofkit/proofkit/internal/safetext"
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
	for _, s := range v.lossy {
		notes = append(notes, fmt.Sprintf("The %s body repeats a name, or has a number that JSON hashing rounds. "+
			"The proof covers only the last value of a name, and only the rounded number.", s))
	}
	// Most documents have nothing to note, and are not parsed.
	if data := v.document(requestSide); hasMember(data, `"truncated":`) {
		if request, ok := exchange.ParseRequest(data); ok && request.Truncated {
			notes = append(notes, "The request was truncated. The proof covers only the part that was recorded.")
		}
	}
	if data := v.document(responseSide); hasMember(data, `"truncated":`, `"unanswered":`, `"redirect":`) {
		if response, ok := exchange.ParseResponse(data); ok {
			notes = append(notes, responseNotes(response)...)
		}
	}
	return notes
}

// hasMember reports whether canonical JSON may have any of the names, each quoted and with its colon.
func hasMember(data []byte, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return bytes.Contains(data, []byte(name)) })
}

func responseNotes(response exchange.Response) (notes []string) {
	if response.Truncated {
		notes = append(notes, "The response was truncated. The proof covers only the part that arrived.")
	}
	switch response.Unanswered {
	case "":
	case exchange.NotSent:
		notes = append(notes, "The call was not sent: the service received nothing.")
	case exchange.Interrupted:
		notes = append(notes, "The recorder was interrupted during the call. The service may have acted, "+
			"and the caller may have had an answer that the proof does not cover.")
	default:
		notes = append(notes, "The call got no response. The service may have acted on it all the same.")
	}
	if response.Redirect != "" {
		notes = append(notes, fmt.Sprintf("The response redirects to %s, away from the recorder. "+
			"If the caller followed it, that call may not have been recorded.", safetext.Quote(response.Redirect)))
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
