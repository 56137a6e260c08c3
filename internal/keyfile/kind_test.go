package keyfile

import "testing"

func FuzzKeyFile(f *testing.F) {
	kinds := []Kind{Ed25519, P256}
	for _, kind := range kinds {
		text, err := kind.Generate()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, kind := range kinds {
			if key, err := kind.Parse(text); err == nil && kindOf(key) != kind {
				t.Errorf("a %T passed for an %s key", key, kind)
			}
		}
	})
}
