package anchor

import (
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/rekor"
)

// Witnesses is the two members in which a proof or certificate carries its
// witnesses. Either may be nil.
type Witnesses struct {
	Timestamp *Timestamp `json:"timestamp_authority,omitzero"`
	Log       *LogEntry  `json:"transparency_log,omitzero"`
}

// A Timestamp is a timestamp_authority member. Only its token counts.
type Timestamp struct {
	Status   string `json:"status,omitzero"`
	Provider string `json:"provider,omitzero"`
	// Token is a TimeStampResp.
	Token jsonio.Base64 `json:"tsr_base64,omitzero"`
}

// A LogEntry is a transparency_log member.
type LogEntry struct {
	Provider       string `json:"provider,omitzero"`
	Status         string `json:"status,omitzero"`
	UUID           string `json:"uuid,omitzero"`
	LogIndex       *int64 `json:"log_index,omitzero"`
	IntegratedTime *int64 `json:"integrated_time,omitzero"`
	// Entry is the log's own JSON. Without it, a verifier has to ask the log.
	Entry jsonio.Raw `json:"entry,omitzero"`
}

// alreadyExists is the uuid that ArkForge records when the log refuses a duplicate.
const alreadyExists = "_already_exists"

func (t *Timestamp) present() bool { return t != nil && len(t.Token) > 0 }

func (l *LogEntry) present() bool { return l != nil && l.UUID != "" && l.UUID != alreadyExists }

// checkForm returns an error for a member of the wrong type or spelling.
func (l *LogEntry) checkForm() error {
	if l.present() {
		if err := rekor.CheckUUID(l.UUID); err != nil {
			return jsonio.Invalid("uuid", "%v", err)
		}
	}
	if l.Entry != nil && !l.Entry.IsObject() {
		return jsonio.Invalid("entry", "is not an object")
	}
	return nil
}
