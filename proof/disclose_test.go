package proof_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/check"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/proof"
)

// leaks returns the secrets of an owner's view that text shows, but for those of the opened fields.
func leaks(owner doc, text string, opened ...string) (found []string) {
	secrets := map[string][]any{
		"transaction_id":    {owner.Get("certification_fee.transaction_id")},
		"buyer_fingerprint": {owner.Get("parties.buyer_fingerprint")},
		"request_hash":      {"secret-request"},
		"response_hash":     {"secret-response"},
		"no field":          {"Zürich", `Z\u00fcrich`, "amount", "parties", "chain_data", "commitment_nonces"},
	}
	nonces, _ := owner["commitment_nonces"].(doc)
	for field, nonce := range nonces {
		secrets[field] = append(secrets[field], nonce)
	}
	for field, values := range secrets {
		for _, value := range values {
			if !slices.Contains(opened, field) && strings.Contains(text, value.(string)) {
				found = append(found, fmt.Sprint(field, ": ", value))
			}
		}
	}
	return found
}

func TestPublicViewsHoldNoSecret(t *testing.T) {
	for _, version := range pt.Versions {
		shapes := world.Shapes(version)
		owner, public := shapes[0], shapes[1]
		for _, shape := range shapes {
			p := parse(shape.Doc)
			text := textOf(pt.Must(p.Public()))
			report := expect(t, text, fmt.Sprint("verified proven=", public.Proves))
			if found := leaks(owner.Doc, text, identity...); found != nil {
				t.Errorf("%s %s shows %q", version, shape.Name, found)
			}
			if shape.Name != "first" && report.Claimed.Get("seller") == nil {
				t.Errorf("%s %s lost its seller", version, shape.Name)
			}
			expect(t, p, fmt.Sprint("verified proven=", shape.Proves)) // the proof itself is as it was
			whole, err := p.Public(proof.All)
			if shape.Proves == public.Proves {
				wantError(t, err, "owner's view")
			} else {
				expect(t, textOf(whole), fmt.Sprint("verified proven=", shape.Proves))
			}
		}
	}
	view := textOf(pt.Must(parse(world.Proof("3.0").Without("parties.seller")).Public()))
	if strings.Contains(view, "disclosed") || !strings.Contains(view, "api.example.com") {
		t.Errorf("want a seller and nothing disclosed in %s", view)
	}
	inParties := world.Proof("3.0").Without(identity...).With("parties.identity_consistent", true)
	claimed := names(verify(pt.Must(parse(inParties).Public())).Claimed)
	if !strings.HasPrefix(claimed, strings.Join(identity, " ")) {
		t.Errorf("the public view claims only %s", claimed)
	}
}

func TestOnlyTheNamedFieldIsOpened(t *testing.T) {
	request, response := `{"q":"secret-request"}`, `{"a":"secret-response"}`
	fields := pt.Fields().
		Merged(doc{"request_hash": pt.HashJSON(request), "response_hash": pt.HashJSON(response),
			"receipt_content_hash": otherHash})
	p := parse(world.ProofOf("3.1", fields).Merged(doc{"request_data": raw(request), "response_data": raw(response)}))
	owner, public := pt.ParseDoc([]byte(textOf(p))), pt.Must(p.Public())
	for field := range owner["commitments"].(doc) {
		want := "verified proven=5"
		if slices.Contains(identity, field) {
			want = "verified proven=4"
		} else if field == "request_hash" || field == "response_hash" {
			want = "verified proven=6" // with its data
		}
		file := pt.Must(p.Disclose(field))
		expect(t, input{document: public, disclosure: file}, want)
		if found := leaks(owner, string(file), field); found != nil {
			t.Errorf("disclosing %s shows %q", field, found)
		}
		opened := pt.Must(p.Public(field))
		// What was disclosed already stays open, and nothing else opens.
		for _, view := range []*proof.Proof{opened, pt.Must(opened.Public()),
			pt.Must(pt.Must(p.WithDisclosure(file)).Public())} {
			expect(t, textOf(view), want)
			if found := leaks(owner, textOf(view), append(identity, field)...); found != nil {
				t.Errorf("opening %s shows %q", field, found)
			}
		}
	}
	expect(t, input{document: public, disclosure: pt.Must(p.Disclose(proof.All))}, "verified proven=14")
}

func TestWhatCannotBeOpened(t *testing.T) {
	owner := world.Proof("3.1")
	for _, c := range []struct {
		doc          doc
		field, words string
	}{
		{owner, "Seller", `"Seller" is not a field`},
		{owner, "receipt_content_hash", "no commitment to receipt_content_hash"},
		{pt.Public(owner), "seller", "no nonce to open seller"},
		{pt.Public(owner), proof.All, "no nonces"},
		{world.Proof("2.1"), "seller", "before version 3.0"},
		{owner.With("chain_data.seller", "b.example"), "timestamp", "failed: "},
	} {
		_, err := parse(c.doc).Disclose(c.field)
		wantError(t, err, c.words)
		_, err = parse(c.doc).Public(c.field)
		wantError(t, err, c.words)
		if errors.Is(err, check.ErrFailed) != (c.words == "failed: ") {
			t.Errorf("only an edited proof is false: %v", err)
		}
	}
	_, err := parse(owner).Disclose()
	wantError(t, err, "no field")
}

func TestUpdated(t *testing.T) {
	sealed := world.Seal("3.1", pt.Fields())
	later := parse(pt.Public(world.Anchor(sealed)[0]))
	closed := pt.Public(sealed).Without("disclosed")
	for _, c := range []struct {
		pending doc
		want    string
	}{
		{sealed, "verified proven=11"},
		{closed, "verified proven=4"},
		{closed.Merged(pt.Disclosure(sealed, "seller")), "verified proven=5"},
		{sealed.With("disclosed.agent_identity.value", "x"), "failed disclosure:fail"},
		{pt.Envelope(closed, "1"), "failed exchange:fail"},
	} {
		p := parse(c.pending)
		before := textOf(p)
		refreshed, same := p.Updated(later)
		if !same || textOf(p) != before {
			t.Fatalf("same is %v, and the pending copy is now %s", same, textOf(p))
		}
		expect(t, refreshed, c.want)
	}
	if _, same := parse(sealed).Updated(parse(world.Proof("3.1").With("proof_id", sealed["proof_id"]))); same {
		t.Error("another proof passed for a later copy")
	}
}

func TestAnOldPublicViewDropsDataUnread(t *testing.T) {
	public := pt.Must(parse(world.Proof("2.1").With("request_data", "secret")).Public())
	expect(t, textOf(public), "verified proven=0")
}
