package anchor

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
)

// UnmarshalJSONFrom reads a batch_anchor member.
func (in *Inclusion) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	r := &jsonio.Reader{Dec: dec}
	r.Object(nil,
		jsonio.Optional("status", &in.Status),
		jsonio.Optional("batch_id", &in.BatchID),
		jsonio.Optional("leaf_index", &in.LeafIndex),
		jsonio.Optional("tree_size", &in.TreeSize),
		jsonio.Optional("audit_path", jsonio.List(r, &in.AuditPath, func(node *digest.Hash) { r.Value(node) })),
		jsonio.Optional("root", &in.Root))
	return cmp.Or(r.Err, in.checkForm())
}

// UnmarshalJSONFrom reads a timestamp_authority member.
func (t *Timestamp) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return jsonio.Object(dec,
		jsonio.Optional("status", &t.Status),
		jsonio.Optional("provider", &t.Provider),
		jsonio.Optional("tsr_base64", &t.Token))
}

// UnmarshalJSONFrom reads a transparency_log member.
func (l *LogEntry) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	err := jsonio.Object(dec,
		jsonio.Optional("provider", &l.Provider),
		jsonio.Optional("status", &l.Status),
		jsonio.Optional("uuid", &l.UUID),
		jsonio.Optional("log_index", &l.LogIndex),
		jsonio.Optional("integrated_time", &l.IntegratedTime),
		jsonio.Optional("entry", &l.Entry))
	return cmp.Or(err, l.checkForm())
}
