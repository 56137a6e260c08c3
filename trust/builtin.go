package trust

import (
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"math/big"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/tsa"
)

// builtInIssuers is the key history that ArkForge publishes.
func builtInIssuers() []Issuer {
	return []Issuer{{
		Name: "arkforge.tech",
		URL:  "https://trust.arkforge.tech",
		History: signature.History{
			Keys: []signature.Key{
				{
					ID:     "key-1",
					Public: must(signature.ParsePublicKey("ed25519:ZLlGE0eN0eTNUE9vaK1tStf6AuoFUWqJBvqx7QgxfEY")),
					Window: pinnedWindow("2026-02-26T00:00:00Z", ""),
				},
				{
					ID:     "key-2",
					Public: must(signature.ParsePublicKey("ed25519:JDExMYvtm2iej7qeb8bXfPIB92zH0IlSL8cRNZ9KkNw")),
					Window: pinnedWindow("2026-10-03T10:00:00Z", ""),
				},
				{
					ID:     "key-3",
					Public: must(signature.ParsePublicKey("ed25519:iTF1dhjQEoDsx2bl4b_hbfy73w6k4ZU61xEOSWegzS8")),
					Window: pinnedWindow("2026-10-03T10:00:00Z", ""),
				},
			},
			RekorKeys: []signature.RekorKey{
				{
					ID: "rekor-1",
					Public: pinnedKey("MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEZCQKftNdG+Yb8NRMldmdsJELOGAD75BNH9+IhSEB" +
						"4tT69sXaUYkDIUncGyjxY0ZdrVB/el5y3UW5xVM8Cmaq9A=="),
					Window: pinnedWindow("2026-03-03T00:00:00Z", ""),
				},
				{
					ID: "rekor-2",
					Public: pinnedKey("MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEQqptqem1rg6GP76Vgh/K66wQE1dwTGVOIKFSnmIs" +
						"1QmweXr+3z1u+75L03w6qNXAeYUVCjgE0UrlnAdijD3uGg=="),
					Window: pinnedWindow("2026-10-03T10:00:00Z", ""),
				},
				{
					ID: "rekor-3",
					Public: pinnedKey("MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEqpLSS9ldkWH3+sPBo2+K5bReoF7t3fNOOMLAIP2t" +
						"3VAVgT8syCHSEnzTyuehBIdyggQtNp1w6Kxc81sVAM7mKg=="),
					Window: pinnedWindow("2026-10-03T10:00:00Z", ""),
				},
			},
		},
	}}
}

// builtInAuthorities pins each authority's root by its key. The signers are
// pinned too, since ArkForge's tokens carry no certificates.
func builtInAuthorities() []tsa.Authority {
	return []tsa.Authority{
		{
			Name:     "freetsa.org",
			RootKeys: []digest.Hash{must(digest.Parse("52c54ba340885605314daa1857c8763b94087d05c636092938d4e2d1818e99b5"))},
			Signers: []tsa.Signer{
				{
					Serial: pinnedSerial("c2e986160da8e9cd"),
					Window: pinnedWindow("2026-02-15T19:44:22Z", "2040-02-02T19:44:22Z"),
					Key: pinnedKey("MHYwEAYHKoZIzj0CAQYFK4EEACIDYgAEohXhobLWy4cYsdKOFALpjUsB1FJTntwwb7PH2LOfNMAA" +
						"1ufaKhkgsdeW6etU0pl5MC5tSVuPF52yy4sz+mbY3L7IVdx/bs9m0ud7IA14YNcC2yIQLa2gvnxw" +
						"srR3rlWr"),
				},
				{
					Serial: pinnedSerial("c1e986160da8e982"),
					Window: pinnedWindow("2016-03-13T01:57:39Z", "2026-03-11T01:57:39Z"),
					Key: pinnedKey("MIICIjANBgkqhkiG9w0BAQEFAAOCAg8AMIICCgKCAgEAtZEEjE5IbzTp3Ahif8I3UWIjaYS4LLEw" +
						"vv9RfPw4+EvOXGWodNqyYhrgvOfjNWPg7ek0/V+IIxWfB4SICCJ0YMHtiCYXBvQoEzQ1nfu4G9E1" +
						"P8F5YQrxqMjIZdwA6iOzqJvmvQO6hansgn1gVlkF4i1qWE7ROArhUCgM7jl+mKAS84BGQAeGJEO8" +
						"B3y5X0Ia8xcS2Wg8223/uvPIululZq5SPUWdYXc0bU2EDieIa3wBxbiQ14ouJ7uo3S+aKBLhV9Yv" +
						"khxlliVIBp3Nt9Bt4YHeDpVw1m+HIgzii2KKtVkG8+4MIQ9wUej0hYr4uaktCeRq8tnLpb/PrRaM" +
						"32BEkaSwZgOxFMr3Ax8GXn7u+lPFdfNJDAWdLjLdx2rE1MTHEGg7l/0b5ZG8YQVRhtiPmgORswe2" +
						"+R7ZVNqjb5rNah4Uqi5K3xdGS1TbGNu2/+MAgCRlRzcENs5Od7rl3m/g8/nW5/++tGHnlOkvsJUf" +
						"iq5hpBLM6bIQdGNci+MnrhoPa0pkbrD4RjvGO/hFUwQ10Z6AJRHsn2bDSWlS2L7LabCqTUxB9gUV" +
						"/n3LuJMZzdpZumrqS+POrnGOb8tszX25/FC7FbEvNmWwqjByicLm3UsRHOSLotnv21prmlBgaTNP" +
						"s09vx64zDws0IIqsgN8yZv3ZBGWHa6LLiY2VBTFbbnsCAwEAAQ=="),
				},
			},
		},
		{
			Name:     "digicert.com",
			RootKeys: []digest.Hash{must(digest.Parse("59df317bfa9f4f0ab7ca514d7772296aa2c765b87664d08b96e57399e364729c"))},
			Signers: []tsa.Signer{
				{
					Serial: pinnedSerial("a80ef184b8df10582d1c476a7957468"),
					Window: pinnedWindow("2025-06-04T00:00:00Z", "2036-09-03T23:59:59Z"),
					Key: pinnedKey("MIICIjANBgkqhkiG9w0BAQEFAAOCAg8AMIICCgKCAgEA0EasLRLGntDqrmBWsytXum9R/4ZwCgHf" +
						"yjfMGUIwYzKomd8U1nH7C8Dr0cVMF3BsfAFI54um8+dnxk36+jx0Tb+k+87H9WPxNyFPJIDZHhAq" +
						"lUPt281mHrBbZHqRK71Em3/hCGC5KyyneqiZ7syvFXJ9A72wzHpkBaMUNg7MOLxI6E9RaUueHTQK" +
						"WXymOtRwJXcrcTTPPT2V1D/+cFllESviH8YjoPFvZSjKs3SKO1QNUdFd2adw44wDcKgH+JRJE5Qg" +
						"0NP3yiSyi5MxgU6cehGHr7zou1znOM8odbkqoK+lJ25LCHBSai25CFyD23DZgPfDrJJJK77epTwM" +
						"P6eKA0kWa3osAe8fcpK40uhktzUd/Yk0xUvhDU6lvJukx7jphx40DQt82yepyekl4i0r8OEps/FN" +
						"O4ahfvAk12hE5FVs9HVVWcO5J4dVmVzix4A77p3awLbr89A90/nWGjXMGn7FQhmSlIUDy9Z2hSgc" +
						"taepZTd0ILIUbWuhKuAeNIeWrzHKYueMJtItnj2Q+aTyLLKLM0MheP/9w6CtjuuVHJOVoIJ/DtpJ" +
						"RE7Ce7vMRHoRon4CWIvuiNN1Lk9Y+xZ66lazs2kKFSTnnkrT3pXWETTJkhd76CIDBbTRofOsNyEh" +
						"zZtCGmnQigpFHti58CSmvEyJcAlDVcKacJ+A9/z7eacCAwEAAQ=="),
				},
				{
					Serial: pinnedSerial("84fdc334f7e454edbc30f8ff9921835"),
					Window: pinnedWindow("2026-08-05T00:00:00Z", "2037-11-04T23:59:59Z"),
					Key: pinnedKey("MIICIjANBgkqhkiG9w0BAQEFAAOCAg8AMIICCgKCAgEAtnum8sn+zUr41JtMZbP9OMYw+HwJDpG5" +
						"xkIu/lqcfNYmMX81YmsUiHLbh9ykpeWBGKTLhYBrAN9Tdg/QEzG32XcObmgIblnr0CoQ3WSAeDZ6" +
						"nH6X6VkFyYkJw3QBJREwvm4UhLzSxmwPA7cFKRTEOMsmEEj6qJk/dqLEAL+oQYuOwE2UuiX1Vnul" +
						"8YReIyWd4kgLn9gq6LNXM0UplkR6jL/QHxmb6fMoGBJYbnaUI7XD6cKDpekK2SVMld4iDbzeHDtO" +
						"aaxldH5IxuNusQ69nd8/ZXEiB5Hbxj3RlK13cX1W4DlFXKdv/CEhM8Cj1vvlmvhNroyPdRGbbpBl" +
						"gyf8Wdu5N6ByhFwURn0U6ozlPoxN22v+fviUhP+6DR547OZnpBMWDfei1f5sVGwiiW/KQTWOK97g" +
						"+4RJpPzPNV4VYMAwO2jM2Aty2QYPVmOQTJm0msuXnJrSbl2gf9JylpkJlWXqk1Q4LJsxz+TELoQC" +
						"ZIljbgvTJgoPU2R12ydv8i1UqL/adelA0y7U9Pmmtbze9Xx3rtajC5SzQd1jgfwAwsa90v9YcSPd" +
						"meoyoBBA/27cCL237l5DTYYPDLQ4ON3OLTGWnvRb6jDrf/T75gMRfUzSLCBQfBusm9+mSWRlC/Df" +
						"6S/e9Q8i13CuhzOT2Jx+V/nlbXM4QoBwlUAhelwwJT0CAwEAAQ=="),
				},
			},
		},
		{
			Name:     "sectigo.com",
			RootKeys: []digest.Hash{must(digest.Parse("a4db8668c6796ebf476ddc5ace453a9260dbd4dbb09f51ecec9a839003824795"))},
			Signers: []tsa.Signer{
				{
					Serial: pinnedSerial("a4293b6e1eddd7a7340887ad7a4eb724"),
					Window: pinnedWindow("2025-03-27T00:00:00Z", "2036-03-21T23:59:59Z"),
					Key: pinnedKey("MIICIjANBgkqhkiG9w0BAQEFAAOCAg8AMIICCgKCAgEA04SV9G6kU3jyPRBLeBIHPNyUgVNnYayf" +
						"sGOyYEXrn3+SkDYTLs1crcw/ol2swE1TzB2aR/5JIjKNf75QBha2Ddj+4NEPKDxHEd4dEn7RTWMc" +
						"TIfm492TW22I8LfH+A7Ehz0/safc6BbsNBzjHTt7FngNfhfJoYOrkugSaT8F0IzUh6VUwoHdYDpi" +
						"ln9dh0n0m545d5A5tJD92iFAIbKHQWGbCQNYplqpAFasHBn77OqW37P9BhOASdmjp3IijYiFdcA0" +
						"WQIe60vzvrk0HG+iVcwVZjz+t5OcXGTcxqOAzk1frDNZ1aw8nFhGEvG0ktJQknnJZE3D40GofV7O" +
						"8WzgaAnZmoUn4PCpvH36vD4XaAF2CjiPsJWiY/j2xLsJuqx3JtuI4akH0MmGzlBUylhXvdNVXcjA" +
						"uIEcEQKtOBR9lU4wXQpISrbOT8ux+96GzBq8TdbhoFcmYaOBZKlwPP7pOp5Mzx/UMhyBA93PQhiC" +
						"dPfIVOCINsUY4U23p4KJ3F1HqP3H6Slw3lHACnLilGETXRg5X/Fp8G8qlG5Y+M49ZEGUp2bneRLZ" +
						"oyHTyynHvFISpefhBCV0KdRZHPcuSL5OAGWnBjAlRtHvsMBrI3AAA0Tu1oGvPa/4yeeiAyu+9y3S" +
						"LC98gDVbySnXnkujjhIh+oaatsk/oyf5R2vcxHahajMCAwEAAQ=="),
				},
				{
					Serial: pinnedSerial("e74ef255b0504ffadba6dff7fc8ba315"),
					Window: pinnedWindow("2026-03-25T00:00:00Z", "2037-06-24T23:59:59Z"),
					Key: pinnedKey("MIICIjANBgkqhkiG9w0BAQEFAAOCAg8AMIICCgKCAgEAsv/DbUvcUNlFLQURd9m4+1St5+JudFKo" +
						"5P803Iks4mFeNB9SymodP6BJJWBuNhOFQj9w77AVAeg5qQpA2dIwp2QTyBHr2h9eWSTkMBVj9mV6" +
						"+WI5SaW+vDZW7PhJTbysd9v9WB3Xt6qlEi8m47pcTy8+k/OfhziKiuzNQXqfC7KcoRD/6up8OZBs" +
						"U0qxr7n5nh/iRfAp1QXFTBQONBZSGIdHAyVRYYX033VoC8v71rizEKCpH97Pxbwcn9eq9K7W8h5v" +
						"4npsMUoqCS/c8mQwylDQGx15dHYV6NlcVFdjXD11l7qCrIy/unH5OlZtgx58QJRXRbGgQyBdSTpE" +
						"pwuj3i5Qc52Z9m7hd7yCGCXKujf83hUQpOPx1w8+84EbEUTHVAfq4cpORaGWgY8NJy6txmd3wpS1" +
						"MeXrOaVAMczTgzAZ+yZBWIqdgQBgTxEeXldEToZOrRkxvn1IjIlfr4I4NWJz+Rb52FshLVnkA/wd" +
						"oad789Eb7XZDNKd4oMmnc636TgauaaVZP2LLoU0JD/fYr53hwBn4uXu5ZsSfpnqAT60S7szJm/Na" +
						"882xEoyRzLJ+UVbXOlHLO63DKkAtdz1CDuwWxgRE1drnwplepT06dz+1yTr5p1AkUz21bzE6cT/8" +
						"/kjh4OPzggYYqrOBQPfuKEL5ZJPcN9jRgEpYvRlq5ucCAwEAAQ=="),
				},
			},
		},
	}
}

// builtInLogs is Sigstore's public Rekor v1 log.
func builtInLogs() []rekor.Log {
	return []rekor.Log{{
		URL:    rekor.PublicURL,
		Window: pinnedWindow("2021-01-12T11:53:27Z", ""),
		Key: pinnedKey("MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE2G2Y+2tabdTV5BcGiBIx0a9fAFwrkBbmLSGtks4L" +
			"3qX6yYY0zufBnhC8Ur/iy55GhWP/9A/bY2LhC30M9+RYtw=="),
	}}
}

// pinnedKey reads a SubjectPublicKeyInfo in base64.
func pinnedKey(text string) crypto.PublicKey {
	return must(x509.ParsePKIXPublicKey(must(base64.StdEncoding.DecodeString(text))))
}

func pinnedSerial(digits string) *big.Int {
	serial, _ := new(big.Int).SetString(digits, 16)
	return serial
}

func pinnedWindow(from, until string) signature.Window {
	w := signature.Window{ValidFrom: must(time.Parse(time.RFC3339, from))}
	if until != "" {
		w.RetiredAt = must(time.Parse(time.RFC3339, until))
	}
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic("trust: a built-in pin is damaged: " + err.Error())
	}
	return value
}
