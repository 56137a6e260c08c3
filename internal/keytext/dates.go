package keytext

import (
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Dates returns the JSON option for reading and writing a signature.Window.
// Each bound is an RFC 3339 time, a date that covers its whole UTC day, or null
// for no bound.
func Dates() json.Options {
	return json.JoinOptions(
		json.WithUnmarshalers(json.UnmarshalFromFunc(readBound)),
		json.WithMarshalers(json.MarshalToFunc(writeBound)),
	)
}

func readBound(dec *jsontext.Decoder, bound *time.Time) error {
	var text *string
	if err := json.UnmarshalDecode(dec, &text); err != nil || text == nil {
		return err
	}
	var err error
	*bound, err = ParseBound(*text, dec.StackPointer().LastToken() != "valid_from")
	return err
}

// ParseBound reads the start or the end of a period: an RFC 3339 time, or a date that covers its whole UTC day.
func ParseBound(text string, isEnd bool) (time.Time, error) {
	bound, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "T", 1)) // RFC 3339 allows a space too
	if err != nil {
		bound, err = time.Parse(time.DateOnly, text)
		if isEnd {
			bound = bound.Add(24*time.Hour - time.Nanosecond)
		}
	}
	bound = bound.UTC()
	if err != nil || bound.Year() < 0 || bound.Year() > 9999 {
		return time.Time{}, errors.New("not a time such as 2026-10-03T10:00:00Z or a date such as 2026-10-03")
	}
	if isEnd && bound.IsZero() { // the year 1 is a real bound, but Go's zero time means none
		bound = bound.Add(time.Nanosecond)
	}
	return bound, nil
}

func writeBound(enc *jsontext.Encoder, bound time.Time) error {
	if bound.IsZero() {
		return enc.WriteToken(jsontext.Null)
	}
	return enc.WriteToken(jsontext.String(bound.UTC().Format(time.RFC3339Nano)))
}
