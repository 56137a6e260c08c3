package anchor_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	pt "github.com/proofkit/proofkit/internal/prooftest"
)

func TestEachHashIsInItsOwnPlace(t *testing.T) {
	var hashes []digest.Hash
	for size := range 9 {
		hashes = append(hashes, digest.Sum([]byte{byte(size)}))
		batch := anchor.NewBatch("batch_1", hashes)
		for i := range hashes {
			in := batch.Inclusion(i)
			for j, h := range hashes {
				if result := in.Check(h); (result.Status == check.StatusPass) != (i == j) ||
					digest.Hash(*in.Root) != batch.Root() {
					t.Errorf("hash %d at %d of %d: %+v", j, i, len(hashes), result)
				}
			}
		}
	}
}

func TestABatchOfOneHasAnEmptyPath(t *testing.T) {
	got := pt.Must(json.Marshal(anchor.NewBatch("batch_1", []digest.Hash{hash}).Inclusion(0)))
	want := fmt.Sprintf(`{"status":"anchored","batch_id":"batch_1","leaf_index":0,"tree_size":1,`+
		`"audit_path":[],"root":"sha256:%v"}`, digest.Sum(append([]byte{0}, hash[:]...)))
	if string(got) != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
}

func TestInclusion(t *testing.T) {
	good := anchor.NewBatch("batch_1", []digest.Hash{otherHash, otherHash, hash, otherHash, otherHash}).Inclusion(2)
	d := pt.ParseDoc(pt.Must(json.Marshal(good)))
	const mismatch = "batch_anchor:fail:path_mismatch | "
	for _, c := range []struct {
		doc  pt.Doc
		want string
	}{
		{d, "batch_anchor:pass"},
		{d.With("tree_size", 8), "batch_anchor:pass"}, // the root does not bind the size
		{pt.Doc{"status": "pending"}, "batch_anchor:waiting:batch_pending"},
		{d.With("leaf_index", -1), mismatch + "no leaf -1"},
		{d.With("tree_size", -1), mismatch + "tree of -1"},
		{d.With("leaf_index", 5), mismatch + "outside"},
		{d.With("tree_size", 0), mismatch + "outside"},
		{d.With("tree_size", 4), mismatch + "length"},
		{d.With("audit_path", good.AuditPath[:2]), mismatch + "length"},
		{d.With("audit_path", append(good.AuditPath, hash)), mismatch + "length"},
		{d.Without("audit_path"), mismatch + "length"},
		{d.With("root", hash), mismatch + "root"},
		{d.With("status", "failed"), `malformed | batch_anchor.status: is "failed"`},
		{d.Without("leaf_index"), "malformed | batch_anchor.leaf_index"},
		{d.Without("tree_size"), "malformed | batch_anchor.tree_size"},
		{d.Without("root"), "malformed | batch_anchor.root"},
	} {
		var read struct {
			In anchor.Inclusion `json:"batch_anchor"`
		}
		form := jsonio.Read(pt.Doc{"batch_anchor": c.doc}.JSON(), &read)
		result := read.In.Check(hash)
		if err := pt.Mismatch(reportOf(form, result), c.want); err != nil || form != nil &&
			result.Status != check.StatusFail {
			t.Errorf("%s is %s: %v", c.doc.JSON(), result.Status, err)
		}
	}
}
