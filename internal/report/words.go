package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/plural"
	"github.com/proofkit/proofkit/internal/safetext"
)

// maxName is how much of an id, a target or a file's name goes into a sentence or a line.
const maxName = 300

const (
	signersOwnLabel = "Stated by its own signer"
	suppliedNote    = "Some checks rest on keys or witnesses that you supplied, and are worth as much as the " +
		"source of those. Their files are listed at the end."
)

func listedFirst(listed, all int) string {
	return fmt.Sprintf("To keep this report usable, it lists the first %d of the %d verified documents. "+
		"The CSV report has a row for each.", listed, all)
}

func describedFirst(described, all int) string {
	return fmt.Sprintf("To keep this report usable, it describes the first %d of these %d documents. "+
		"Check any other by itself to see it in full.", described, all)
}

func headline(v check.Verdict) string {
	switch v {
	case check.VerdictVerified:
		return "Verified"
	case check.VerdictWaiting:
		return "Waiting for its witnesses"
	case check.VerdictIncomplete:
		return "Could not be fully checked"
	case check.VerdictFailed:
		return "Failed verification"
	}
	return "Cannot be checked"
}

// consequence says what a verdict means for the reader.
func consequence(r *check.Report) string {
	switch r.Verdict {
	case check.VerdictVerified:
		return "Every check that applies has passed."
	case check.VerdictWaiting:
		return "Nothing is wrong so far, but the witnesses are yet to come: get a later copy and check that."
	case check.VerdictIncomplete:
		return "Nothing shows it to be false, but it is not verified."
	case check.VerdictFailed:
		switch {
		case r.Kind != check.KindRuns && (r.Reason == check.ReasonBodyMismatch || r.Reason == check.ReasonFileMismatch):
			return "Do not rely on the two together: the document is not about the file that it was compared with."
		case r.Reason == check.ReasonNotAsExpected:
			return "Do not rely on this document for what you expected of it."
		}
		return "Do not rely on this document."
	}
	return "Nothing is proven or disproved."
}

// remedies says what the reader can do about the checks that were not decided.
func remedies(r *check.Report) (sentences []string) {
	if r.Verdict != check.VerdictIncomplete {
		return nil
	}
	for _, c := range r.Checks {
		if s := remedy(c.Reason); s != "" && !slices.Contains(sentences, s) {
			sentences = append(sentences, s)
		}
	}
	return sentences
}

func remedy(reason check.Reason) string {
	switch reason {
	case check.ReasonUnknownKey:
		return "If you know who issued this, get their public keys from them directly, and check again with those."
	case check.ReasonSignerNotNamed:
		return "Get the signer's public key from them directly, not from this file, and check again with it."
	case check.ReasonUnknownAuthority, check.ReasonUnknownLog:
		return "If you have reason to trust that witness, check again with a trust file that names it."
	case check.ReasonOffline:
		return `This copy lacks its log entry, and nothing was fetched. A copy made with "proofkit bundle" carries it.`
	}
	return ""
}

func checkTitle(name check.Name) string {
	switch name {
	case check.NameDisclosure:
		return "Disclosed fields"
	case check.NameBatchAnchor:
		return "Place in its batch"
	case check.NameTimestamp:
		return "Timestamp authority"
	case check.NameExchange:
		return "Your request or response"
	case check.NameExpected:
		return "What you expect"
	case check.NameBodyDigest:
		return "Content"
	case check.NameReceiptBody:
		return "Receipt"
	case check.NameSigner:
		return "Expected signer"
	case check.NameComplete:
		return "No step missing"
	case check.NameShown:
		return "No step held back"
	case check.NameTimely:
		return "Witnessed in time"
	}
	return nameWords(string(name))
}

func statusWords(s check.Status) string {
	switch s {
	case check.StatusPass:
		return "Passed"
	case check.StatusFail:
		return "Failed"
	case check.StatusUnavailable:
		return "Undecided"
	}
	return nameWords(string(s))
}

func memberLabel(name string) string {
	switch name {
	case "seller":
		return "Service called"
	case "buyer_fingerprint":
		return "Caller's fingerprint"
	case "timestamp":
		return "Issuer's time"
	case "upstream_timestamp":
		return "Service's time"
	case "issued_at":
		return "Signer's time"
	case "receipt_content_hash":
		return "Payment receipt's hash"
	case "agent_identity":
		return "Agent's identity"
	case "agent_identity_verified":
		return "Identity verified"
	case "did_resolution_status":
		return "Identity lookup"
	case "request_data":
		return "Record of the request"
	case "response_data":
		return "Record of the response"
	case "is_demo":
		return "Demonstration"
	case "upstream_status_code":
		return "HTTP status"
	case "integrity_verified":
		return "Issuer's own check"
	}
	return nameWords(name)
}

// nameWords turns one of our own names, such as "served_rows", into a label.
func nameWords(name string) string { return capitalize(strings.ReplaceAll(name, "_", " ")) }

func capitalize(s string) string {
	if s == "" || s[0] < 'a' || s[0] > 'z' {
		return s
	}
	return string(s[0]-'a'+'A') + s[1:]
}

// sentence turns the detail of a check into a sentence. One that opens with a name, such as
// request_hash or a file's, keeps its spelling.
func sentence(detail string) string {
	first, _, _ := strings.Cut(detail, " ")
	if strings.Trim(strings.TrimRight(first, ":,"), "abcdefghijklmnopqrstuvwxyz") == "" {
		detail = capitalize(detail)
	}
	if strings.HasSuffix(detail, ".") {
		return detail
	}
	return detail + "."
}

func quote(name string) string { return strconv.Quote(safetext.Clip(name, maxName)) }

func timeWords(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

// durationWords rounds up to a unit that a reader can grasp.
func durationWords(seconds int64) string {
	inUnits := func(unit float64, name string) string {
		return plural.Count(int64(math.Ceil(float64(seconds)/unit)), name)
	}
	switch {
	case seconds < 120:
		return inUnits(1, "second")
	case seconds <= 2*3600:
		return inUnits(60, "minute")
	case seconds <= 48*3600:
		return inUnits(3600, "hour")
	}
	return inUnits(24*3600, "day")
}
