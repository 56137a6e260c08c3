package issue

import "github.com/proofkit/proofkit/proof/event"

func (q queries) stats() (s Stats, err error) {
	s.Backlog, err = q.backlog()
	if err != nil {
		return s, err
	}
	s.Witnesses = map[event.Witness]WitnessBacklog{}
	for name, kind := range witnessKinds() {
		waiting := WitnessBacklog{Batches: *kind.missing(&s.Backlog)}
		err := q.tx.Row(`SELECT min(closed_at) FROM issuer_batches
			WHERE first_seq = (SELECT min(batch) FROM issuer_jobs WHERE witness = $1)`, name).
			Scan((*storedTime)(&waiting.Since))
		if err != nil {
			return s, err
		}
		s.Witnesses[kind.event] = waiting
	}
	err = q.tx.Row(`SELECT (SELECT count(*) FROM issuer_intents), (SELECT count(*) FROM issuer_runs WHERE ending = '')`).
		Scan(&s.CallsInFlight, &s.OpenRuns)
	return s, err
}
