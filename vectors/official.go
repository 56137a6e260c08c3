package vectors

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/proofkit/proofkit/commit"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/commit/merkle"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/spec"
)

const batchAlgorithm spec.Algorithm = "batch_merkle"

type officialVector struct {
	Name      string         `json:"name"`
	Algorithm spec.Algorithm `json:"algorithm"`
	Version   string         `json:"spec_version"`
	Input     officialInput  `json:"input"`
	Expected  members        `json:"expected"`
}

type officialInput struct {
	Request  canon.Value `json:"request"`
	Response canon.Value `json:"response"`
	APIKey   *string     `json:"api_key"`
	// TransactionID has an older name in vector files.
	TransactionID canon.Value             `json:"payment_intent_id"`
	Nonces        map[string]commit.Nonce `json:"nonces"`
	ChainHashes   []digest.Hash           `json:"chain_hashes"`
	// Fields is the rest, under the names by which they are committed.
	Fields members `json:",embed"`
}

// members is a JSON object whose names come from the file.
type members map[string]canon.Value

// RunOfficial runs a file in the official format, and compares every expected
// member of every vector. An unknown algorithm or expected member fails its vector.
// The names select vectors as in [Run]. RunOfficial returns an error if the
// file cannot be read or holds no vector.
func RunOfficial(data []byte, names ...string) ([]Outcome, error) {
	var file struct {
		Vectors []officialVector `json:"vectors"`
	}
	if err := cmp.Or(jsonio.Read(data, &file), filter(names).validate()); err != nil {
		return nil, err
	}
	if len(file.Vectors) == 0 {
		return nil, errors.New("the file holds no vectors")
	}
	var outcomes []Outcome
	for i, v := range file.Vectors {
		if name := cmp.Or(v.Name, fmt.Sprintf("vectors.%d", i)); filter(names).selects(name) {
			outcomes = append(outcomes, Outcome{Name: name, Faults: v.mismatches()})
		}
	}
	return outcomes, nil
}

func (v officialVector) mismatches() (mismatches []string) {
	compute := v.computeChain
	if v.Algorithm == batchAlgorithm {
		compute = v.computeBatch
	}
	computed, err := compute()
	switch {
	case err != nil:
		return []string{err.Error()}
	case len(v.Expected) == 0:
		return []string{"the vector expects nothing"}
	}
	for _, name := range slices.Sorted(maps.Keys(v.Expected)) {
		if got, want := computed[name], v.Expected[name]; got == nil {
			mismatches = append(mismatches, fmt.Sprintf("expected.%s is not something that this algorithm gives",
				safetext.Clip(name, 100)))
		} else if string(got) != string(want) {
			mismatches = append(mismatches, fmt.Sprintf("%s is %s, want %s", name, safetext.Clip(string(got), 2000),
				safetext.Clip(string(want), 2000)))
		}
	}
	return mismatches
}

func (v officialVector) rules() (spec.Rules, error) {
	if v.Version != "" {
		rules, ok := spec.Lookup(v.Version)
		if !ok || rules.Algorithm != v.Algorithm {
			return rules, fmt.Errorf("no spec_version %s has the algorithm %s", safetext.Quote(v.Version),
				safetext.Quote(string(v.Algorithm)))
		}
		return rules, nil
	}
	if !slices.Contains([]spec.Algorithm{spec.Concatenation, spec.CanonicalJSON, spec.Commitments}, v.Algorithm) {
		return spec.Rules{}, fmt.Errorf("unknown algorithm %s", safetext.Quote(string(v.Algorithm)))
	}
	if _, ok := v.Input.Nonces[spec.AgentIdentity.String()]; ok && v.Algorithm == spec.Commitments {
		return spec.Rules{Algorithm: v.Algorithm, Required: spec.Core | spec.Identity}, nil
	}
	return spec.Rules{Algorithm: v.Algorithm, Required: spec.Core}, nil
}

func (v officialVector) computeChain() (members, error) {
	rules, err := v.rules()
	if err != nil {
		return nil, err
	}
	in := v.Input
	if in.Request == nil || in.Response == nil || in.APIKey == nil {
		return nil, errors.New("the input lacks a request, a response or an api_key")
	}
	var stated spec.Values
	for f := range spec.Every.All() {
		stated[f] = in.Fields[f.String()]
	}
	stated[spec.RequestHash] = hashOf(in.Request)
	stated[spec.ResponseHash] = hashOf(in.Response)
	stated[spec.BuyerFingerprint] = hashOf([]byte(*in.APIKey))
	if in.TransactionID != nil {
		stated[spec.TransactionID] = in.TransactionID
	}
	values := rules.Select(&stated)
	if missing := rules.Required &^ values.Present(); missing != 0 {
		return nil, fmt.Errorf("the input lacks %v", missing)
	}

	computed := members{
		"canonical_request":  canon.String(string(in.Request)),
		"canonical_response": canon.String(string(in.Response)),
		"request_hash":       values[spec.RequestHash],
		"response_hash":      values[spec.ResponseHash],
		"buyer_fingerprint":  values[spec.BuyerFingerprint],
	}
	if rules.Algorithm == spec.Commitments {
		return computed, computed.addCommitments(values, in.Nonces)
	}
	preimage := rules.Preimage(values)
	computed["chain_hash"] = hashOf(preimage)
	if rules.Algorithm == spec.CanonicalJSON {
		computed["canonical_chain_data"] = canon.String(string(preimage))
	}
	return computed, nil
}

func (m members) addCommitments(values *spec.Values, nonces map[string]commit.Nonce) error {
	var list []commit.Commitment
	data, hashes, published := members{}, map[string]digest.Hash{}, map[string]commit.Nonce{}
	for f := range values.Present().All() {
		name := f.String()
		nonce, ok := nonces[name]
		if !ok {
			return fmt.Errorf("the input lacks a nonce for %s", name)
		}
		commitment := commit.Opening{Nonce: nonce, Value: values[f]}.Commit(name)
		list = append(list, commitment)
		data[name] = values[f]
		hashes[name] = commitment.Hash
		if spec.Identity.Has(f) {
			published[name] = nonce
		}
	}
	return errors.Join(m.set("chain_data", data), m.set("commitments", hashes),
		m.set("published_nonces", published), m.set("chain_hash", commit.Root(list)))
}

type inclusion struct {
	Index int           `json:"leaf_index"`
	Path  []digest.Hash `json:"audit_path"`
}

func (v officialVector) computeBatch() (members, error) {
	leaves := v.Input.ChainHashes
	if len(leaves) == 0 {
		return nil, errors.New("the input lacks chain_hashes")
	}
	tree := merkle.NewTree(leaves)
	// A file may give the paths of only some leaves.
	var paths []inclusion
	if expected := v.Expected["inclusion"]; expected != nil {
		if err := jsonio.Unmarshal(expected, &paths); err != nil {
			return nil, fmt.Errorf("expected.inclusion: %w", err)
		}
	}
	for i, p := range paths {
		if p.Index < 0 || p.Index >= len(leaves) {
			return nil, fmt.Errorf("expected.inclusion: there is no leaf %d in a tree of %d", p.Index, len(leaves))
		}
		paths[i].Path = tree.Path(p.Index)
		err := merkle.Verify(leaves[p.Index], uint64(p.Index), uint64(len(leaves)), paths[i].Path, tree.Root())
		if err != nil {
			return nil, err
		}
	}
	if len(paths) == 0 {
		paths = []inclusion{{0, tree.Path(0)}} // an empty list tests nothing, and must not pass
	}
	computed := members{}
	return computed, errors.Join(computed.set("root", tree.Root()), computed.set("tree_size", tree.Size()),
		computed.set("inclusion", paths))
}

func (m members) set(name string, value any) (err error) {
	m[name], err = canon.Marshal(value)
	return err
}

func hashOf(text []byte) canon.Value { return canon.String(digest.Sum(text).String()) }
