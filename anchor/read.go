package anchor

import (
	"bytes"
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
)

// UnmarshalJSONFrom reads a batch_anchor member.
func (in *Inclusion) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	r := jsonio.Reader{Dec: dec}
	for name := range r.Members() {
		switch string(name) {
		case "status":
			in.Status = r.String()
		case "batch_id":
			in.BatchID = r.String()
		case "leaf_index":
			in.LeafIndex = r.Int()
		case "tree_size":
			in.TreeSize = r.Int()
		case "audit_path":
			in.AuditPath = jsonio.TextList[digest.Hash](&r)
		case "root":
			in.Root = jsonio.NewText[digest.Prefixed](&r)
		}
	}
	return cmp.Or(r.Err, in.checkForm())
}

// UnmarshalJSONFrom reads a timestamp_authority member.
func (t *Timestamp) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	r := jsonio.Reader{Dec: dec}
	for name := range r.Members() {
		switch string(name) {
		case "status":
			t.Status = r.String()
		case "provider":
			t.Provider = r.String()
		case "tsr_base64":
			r.Text(&t.Token)
		}
	}
	return r.Err
}

// UnmarshalJSONFrom reads a transparency_log member.
func (l *LogEntry) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	r := jsonio.Reader{Dec: dec}
	for name := range r.Members() {
		switch string(name) {
		case "provider":
			l.Provider = r.String()
		case "status":
			l.Status = r.String()
		case "uuid":
			l.UUID = r.String()
		case "log_index":
			l.LogIndex = r.Int()
		case "integrated_time":
			l.IntegratedTime = r.Int()
		case "entry":
			l.Entry = bytes.Clone(r.Raw())
		}
	}
	return cmp.Or(r.Err, l.checkForm())
}
