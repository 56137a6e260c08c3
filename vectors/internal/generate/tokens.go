package main

import (
	"bytes"
	"encoding/asn1"
	"encoding/base64"
	"slices"
)

// tokenEncodings adds timestamp tokens in forms that a verifier may not expect.
func (w world) tokenEncodings(l *list) {
	const tsr = "timestamp_authority.tsr_base64"
	p := w.smallStamped()
	der := must(base64.StdEncoding.DecodeString(p.Get(tsr).(string)))
	ber := base64.StdEncoding.EncodeToString(indefinite(der, 4))
	l.add("token-in-ber", "A genuine token whose outer values have indefinite lengths.", p.With(tsr, ber),
		verified(w.bound()).and("timestamp=pass").at(stampedAt))

	edited := bytes.Clone(der)
	edited[len(der)-1] ^= 1 // the signature comes last
	l.add("token-in-ber-edited", "BER does not excuse a bad signature.",
		p.With(tsr, base64.StdEncoding.EncodeToString(indefinite(edited, 4))), failed("timestamp", "bad_token"))

	ecdsaWithSHA256 := must(asn1.Marshal(asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 3, 2}))
	unknown := bytes.Clone(der)
	unknown[bytes.LastIndex(der, ecdsaWithSHA256)+len(ecdsaWithSHA256)-1] = 99
	l.add("token-unknown-algorithm", "A token that cannot be checked is not shown to be false.",
		p.With(tsr, base64.StdEncoding.EncodeToString(unknown)), unavailable("timestamp", "unsupported_witness"))
}

// indefinite rewrites DER values as BER, with indefinite lengths in so many outer levels.
func indefinite(der []byte, levels int) (ber []byte) {
	for len(der) > 0 {
		var value asn1.RawValue
		der = must(asn1.Unmarshal(der, &value))
		if levels == 0 || !value.IsCompound {
			ber = append(ber, value.FullBytes...)
			continue
		}
		ber = slices.Concat(ber, []byte{value.FullBytes[0], 0x80}, indefinite(value.Bytes, levels-1), []byte{0, 0})
	}
	return ber
}
