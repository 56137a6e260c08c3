package proof_test

import (
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/proof"
)

func facts() proof.Facts {
	request, response := canon.Value(`{"q":"secret-request"}`), canon.Value(`{"a":"secret-response"}`)
	return proof.Facts{
		RequestHash:       digest.Sum(request),
		ResponseHash:      digest.Sum(response),
		RequestData:       request,
		ResponseData:      response,
		Time:              pt.SealedAt.In(time.FixedZone("", 3600)),
		TransactionID:     "secret-txn",
		BuyerFingerprint:  digest.Sum([]byte("key")),
		Seller:            "api.example.com",
		UpstreamTimestamp: "Mon, 02 Nov 2026 09:00:00 GMT",
		ReceiptHash:       digest.Sum([]byte("other")),
		Identity: proof.Identity{
			Agent: "Zoë", Verified: true, DIDResolutionStatus: "bound", Consistent: new(false),
		},
	}
}

func seal(f proof.Facts) *proof.Proof { return pt.Must(proof.Seal("prf_1", f, world.Key, pt.KeyID)) }

func anchored(p *proof.Proof) *proof.Proof {
	batch := anchor.NewBatch("batch_1", []digest.Hash{digest.Hash(p.ChainHash())})
	var w anchor.Witnesses
	return p.Anchored(batch.Inclusion(0), *pt.Must(&w, json.Unmarshal(world.Witnesses(batch.Root()).JSON(), &w)))
}

func TestSeal(t *testing.T) {
	f := facts()
	least := proof.Facts{RequestHash: f.RequestHash, ResponseHash: f.ResponseHash, Time: f.Time}
	hashes := fmt.Sprintf(`"request_hash":"%v","response_hash":"%v"`, f.RequestHash, f.ResponseHash)
	for want, f := range map[string]proof.Facts{
		`{"agent_identity":"Zo\u00eb","agent_identity_verified":true,"buyer_fingerprint":"` +
			f.BuyerFingerprint.String() + `","did_resolution_status":"bound",` +
			`"identity_consistent":false,"receipt_content_hash":"` + f.ReceiptHash.String() + `",` + hashes +
			`,"seller":"api.example.com","timestamp":"2026-11-02T09:00:00Z",` +
			`"transaction_id":"secret-txn","upstream_timestamp":"Mon, 02 Nov 2026 09:00:00 GMT",` +
			`"request_data":{"q":"secret-request"},"response_data":{"a":"secret-response"}}`: f,
		`{"agent_identity":null,"agent_identity_verified":null,"buyer_fingerprint":"",` +
			`"did_resolution_status":null,"identity_consistent":null,` +
			hashes + `,"seller":"","timestamp":"2026-11-02T09:00:00Z","transaction_id":""}`: least,
	} {
		p := seal(f)
		if got := pt.Must(expect(t, textOf(anchored(p)), "verified").Proven.MarshalJSON()); string(got) != want {
			t.Errorf("proven\n got %s\nwant %s", got, want)
		}
		expect(t, textOf(p), "waiting chain_hash:pass disclosure:pass signature:pass") // anchoring left it as it was
		expect(t, string(pt.Public(pt.ParseDoc([]byte(textOf(anchored(p))))).JSON()), "verified proven=4")
		if !p.Pending() || anchored(p).Pending() || p.ID() != "prf_1" || p.ChainHash() == seal(f).ChainHash() {
			t.Errorf("wrong state, or nonces that repeat: %s", textOf(p))
		}
	}
	written := pt.ParseDoc([]byte(textOf(anchored(seal(f)))))
	for path, want := range (doc{
		"spec_version":                          "3.1",
		"arkforge_kid":                          pt.KeyID,
		"certification_fee.transaction_id":      "secret-txn",
		"parties.seller":                        f.Seller,
		"provider_payment.receipt_content_hash": f.ReceiptHash.String(),
		"hashes.request":                        "sha256:" + f.RequestHash.String(),
		"batch_anchor.audit_path":               "[]",
	}) {
		if got := fmt.Sprint(written.Get(path)); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
}

type brokenSigner struct{ crypto.Signer }

func (brokenSigner) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) {
	return nil, errors.New("the key is locked")
}

// Whatever Seal accepts must verify, even at the deepest level at which a proof can be nested.
func TestSealRefusesWhatCouldNotVerify(t *testing.T) {
	data := func(text string) func(*proof.Facts) {
		return func(f *proof.Facts) {
			f.RequestData, f.ResponseData, f.ResponseHash = nil, canon.Value(text), digest.Sum([]byte(text))
		}
	}
	nested := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	long := strings.Repeat("\x00", 8<<10)
	for i, c := range []struct {
		edit    func(*proof.Facts)
		refusal string
	}{
		{func(f *proof.Facts) { f.RequestHash = digest.Hash{} }, "needs the hashes"},
		{func(f *proof.Facts) { f.ResponseHash = digest.Hash{} }, "needs the hashes"},
		{func(f *proof.Facts) { f.RequestData = canon.Value("1") }, "stated hash"},
		{func(f *proof.Facts) { f.ResponseData = canon.Value("1") }, "stated hash"},
		{func(f *proof.Facts) { f.Time = time.Time{} }, "time"},
		{func(f *proof.Facts) { f.Time = f.Time.AddDate(8000, 0, 0) }, "time"},
		{func(f *proof.Facts) { f.Time = f.Time.AddDate(-3000, 0, 0) }, "time"},
		{func(f *proof.Facts) { f.Identity.Agent = "" }, "without an agent"},
		{func(f *proof.Facts) { f.Seller = long + "x" }, "8 KiB"},
		{func(f *proof.Facts) { f.Identity.Agent = long + "x" }, "8 KiB"},
		{data(`"` + strings.Repeat("x", 256<<10-1) + `"`), "256 KiB"},
		{data(nested(62)), "too deep"},
		{data(nested(61)), ""},
		{func(f *proof.Facts) { f.Seller, f.Identity.Agent = "\xff\xed\xa0\x80", "\u2028\x7f" }, ""},
		{func(f *proof.Facts) {
			data(`"` + strings.Repeat("x", 256<<10-2) + `"`)(f)
			f.TransactionID, f.Seller, f.UpstreamTimestamp = long, long, long
			f.Identity.Agent, f.Identity.DIDResolutionStatus = long, long
		}, ""},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			f := facts()
			c.edit(&f)
			switch p, err := proof.Seal("prf_1", f, world.Key, ""); {
			case c.refusal != "":
				wantError(t, err, c.refusal)
			case err != nil:
				t.Error(err)
			default:
				expect(t, `{"result":{"proof":`+textOf(anchored(p))+`}}`, "verified")
			}
		})
	}
	_, err := proof.Seal("prf_1", facts(), world.RekorKey, "")
	wantError(t, err, "Ed25519")
	_, err = proof.Seal("prf_1", facts(), brokenSigner{world.Key}, "")
	wantError(t, err, "locked")
}

func TestPrintingShowsNoSecret(t *testing.T) {
	p := seal(facts())
	var out strings.Builder
	fmt.Fprintf(&out, "%v %+v %s %#v %x %v", p, *p, p, p, p, proof.List{p})
	for _, handler := range []slog.Handler{slog.NewTextHandler(&out, nil), slog.NewJSONHandler(&out, nil)} {
		slog.New(handler).Info("sealed", "proof", p, "copy", *p, "proofs", proof.List{p})
	}
	if strings.Contains(out.String(), "secret") || strings.Count(out.String(), "prf_1") != 12 || out.Len() > 500 {
		t.Errorf("printed %.300s", out.String())
	}
}
