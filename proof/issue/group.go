package issue

import (
	"errors"
	"fmt"
	"slices"
)

// errNoIntent says that the intent to seal is not in the store.
var errNoIntent = errors.New("the intent has been sealed")

// storeGroup is the transaction of a group commit. An entry that it leaves out
// gets an error of its own, and does not affect the others.
func (i *Issuer) storeGroup(q queries, open *openBatch, group []*entry) error {
	for _, e := range group {
		e.err = e.ctx.Err()
	}
	group, err := skipStored(q, group)
	if err != nil {
		return err
	}
	if err := refuseRetiredKeys(q, accepted(group)); err != nil {
		return err
	}
	if len(accepted(group, healthProbe)) > 0 {
		if err := q.writeProbe(i.health.probeSize()); err != nil {
			return err
		}
	}
	if len(accepted(group, beginIntent)) > 0 {
		if err := i.process.keepAlive(q); err != nil {
			return err
		}
	}
	// A batch closes at exactly its size, so the group is stored in parts that end there.
	for rest := accepted(group, beginIntent, sealIntent, sealDirect); len(rest) > 0; {
		part := rest[:untilFull(rest, int64(i.opts.BatchSize)-open.size())]
		rest = rest[len(part):]
		if err := i.storeEntries(q, open, part); err != nil {
			return err
		}
		if err := i.closeIfDue(q, open); err != nil {
			return err
		}
	}
	return nil
}

// accepted returns the entries that have not been refused: those of the given kinds, or with none given, all.
func accepted(entries []*entry, kinds ...entryKind) []*entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool {
		return e.err != nil || len(kinds) > 0 && !slices.Contains(kinds, e.kind)
	})
}

// untilFull returns how many entries it takes to fill a batch with room for so
// many proofs. If they do not fill it, or it is full already, that is all of them.
func untilFull(entries []*entry, room int64) int {
	for n, e := range entries {
		if !e.isProof() {
			continue
		}
		room--
		if room == 0 {
			return n + 1
		}
	}
	return len(entries)
}

// skipStored returns the group without the entries that an earlier attempt
// stored after all, and refuses those whose id is another's.
func skipStored(q queries, group []*entry) ([]*entry, error) {
	doubtful := slices.DeleteFunc(accepted(group, beginIntent, sealDirect), func(e *entry) bool {
		return !e.unsure && !e.chosenID
	})
	if len(doubtful) == 0 {
		return group, nil
	}
	stored, err := q.findIDs(idsOf(doubtful))
	if err != nil {
		return nil, err
	}
	skipped := make(map[*entry]bool)
	for _, e := range doubtful {
		chain, taken := stored[e.ID]
		switch {
		case !taken:
			stored[e.ID] = e.ChainHash
		case chain == e.ChainHash:
			skipped[e] = true
		default:
			e.err = fmt.Errorf("%s: %w", e.ID, ErrDuplicateID)
		}
	}
	return slices.DeleteFunc(slices.Clone(group), func(e *entry) bool { return skipped[e] }), nil
}

func idsOf(entries []*entry) []string {
	ids := make([]string, len(entries))
	for n, e := range entries {
		ids[n] = e.ID
	}
	return ids
}

// refuseRetiredKeys refuses the entries whose key may no longer sign. Retiring
// is a write too, so it comes entirely before or after this transaction.
func refuseRetiredKeys(q queries, entries []*entry) error {
	checked := make(map[*key]error)
	for _, e := range entries {
		if _, ok := checked[e.key]; !ok {
			err := q.checkKey(e.key.id)
			if err != nil && !errors.Is(err, ErrKeyRetired) {
				return err
			}
			checked[e.key] = err
		}
		e.err = checked[e.key]
	}
	return nil
}

// storeEntries adds intents and proofs to their runs, and the proofs to the open batch.
func (i *Issuer) storeEntries(q queries, open *openBatch, entries []*entry) error {
	if err := claimIntents(q, accepted(entries, sealIntent)); err != nil {
		return err
	}
	runs, err := loadRunsOf(q, open.now, accepted(entries))
	if err != nil {
		return err
	}
	for _, e := range accepted(entries) {
		if err := runs.add(e); err != nil {
			return err
		}
	}
	if err := q.insertIntents(i.process.id, accepted(entries, beginIntent)); err != nil {
		return err
	}
	proofs := accepted(entries, sealIntent, sealDirect)
	if err := q.insertProofs(open.end, proofs); err != nil {
		return err
	}
	open.grow(len(proofs))
	return open.saveRuns(q, runs.changed())
}

// claimIntents removes the intents that the entries seal. Only the transaction
// that removes an intent stores a proof for it, so it gets exactly one.
func claimIntents(q queries, seals []*entry) error {
	removed, err := q.deleteIntents(idsOf(seals))
	if err != nil {
		return err
	}
	for _, e := range seals {
		intent, ok := removed[e.ID]
		if !ok {
			e.err = errNoIntent
		}
		e.run = intent.run
		e.bodyDir = intent.bodyDir
		delete(removed, e.ID)
	}
	return nil
}
