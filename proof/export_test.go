package proof

// SharesWitnesses reports whether two proofs have one copy of their witnesses between them.
func (p *Proof) SharesWitnesses(other *Proof) bool {
	return p.record.Witnesses == other.record.Witnesses
}
