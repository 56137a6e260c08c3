package run

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
)

// Type is the type member of a checkpoint's request_data.
const Type = "proofkit.run/1"

// Seller is the seller of a checkpoint's proof. No host can have that name.
const Seller = Type

// MaxName is the length of the longest name of a run, in bytes.
const MaxName = 200

// Ended is why a run ended. It is empty for a run that is open.
type Ended = check.Ended

// The ways in which a run ends.
const (
	EndedAsked       Ended = "asked"       // by its owner
	EndedIdle        Ended = "idle"        // after an hour with no call
	EndedLimit       Ended = "limit"       // after 24 hours or 1,000,000 steps
	EndedStopped     Ended = "stopped"     // the store's last issuer stopped
	EndedInterrupted Ended = "interrupted" // the process that held it died
)

// A Checkpoint fixes the list of a run's steps so far. It is the request_data of
// a proof whose seller is [Seller] and whose response is JSON null.
type Checkpoint struct {
	// Salt is 32 random hex digits, as from [NewID].
	Salt string `json:"salt"`
	// Run is the run's id.
	Run string `json:"run"`
	// Name is a label that several runs may share. It may be empty.
	Name string `json:"name"`
	// Steps and Root are the size and root of the RFC 6962 tree of the steps' chain hashes.
	Steps int64       `json:"steps"`
	Root  digest.Hash `json:"root"`
	// Number counts the checkpoints of all runs of a store, from 1 and with no gap.
	Number int64 `json:"number"`
	// Bodies says that the recorder kept the bodies of every step so far.
	Bodies bool `json:"bodies,omitzero"`
	// Follows is the id of the run of this name before it, unless that ended as asked.
	Follows string `json:"follows,omitzero"`
	// Ended is set in a run's last checkpoint only.
	Ended Ended `json:"ended,omitzero"`
}

// Data returns the checkpoint as a proof's request_data, or says why it is not valid.
func (c Checkpoint) Data() (canon.Value, error) {
	if err := c.validate(); err != nil {
		return nil, fmt.Errorf("invalid checkpoint: %w", err)
	}
	text, err := json.Marshal(struct {
		Type       string `json:"type"`
		Checkpoint `json:",embed"`
	}{Type, c})
	if err != nil {
		return nil, err
	}
	return canon.Append(nil, text)
}

// ParseCheckpoint reads a proof's request_data, and ignores members that it does not know.
// It verifies nothing.
func ParseCheckpoint(data canon.Value) (Checkpoint, error) {
	if data == nil {
		return Checkpoint{}, jsonio.Invalid("request_data", "is missing")
	}
	var doc checkpointReader
	if err := jsonio.Unmarshal(data, &doc); err != nil {
		return Checkpoint{}, err
	}
	if doc.kind != Type {
		return Checkpoint{}, jsonio.Invalid("type", "is not %s", Type)
	}
	if err := doc.validate(); err != nil {
		return Checkpoint{}, err
	}
	return doc.Checkpoint, nil
}

// A checkpointReader tells a missing member from an empty one, which struct tags cannot.
type checkpointReader struct {
	Checkpoint
	kind string
}

func (c *checkpointReader) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	in := &jsonio.Reader{Dec: dec}
	notEmpty := func(into *string) func() {
		return func() {
			in.Value(into)
			if *into == "" {
				in.Fail(errors.New("it is empty"))
			}
		}
	}
	in.Object(nil,
		jsonio.Required("type", &c.kind),
		jsonio.Required("salt", &c.Salt),
		jsonio.Required("run", &c.Run),
		jsonio.Required("name", &c.Name),
		jsonio.Required("steps", &c.Steps),
		jsonio.Required("root", &c.Root),
		jsonio.Required("number", &c.Number),
		jsonio.Optional("bodies", &c.Bodies),
		jsonio.Optional("follows", notEmpty(&c.Follows)),
		jsonio.Optional("ended", notEmpty((*string)(&c.Ended))),
	)
	return in.Err
}

func (c *Checkpoint) validate() error {
	const notID = "is not 32 lower-case hex digits"
	switch {
	case !IsID(c.Salt):
		return jsonio.Invalid("salt", notID)
	case !IsID(c.Run):
		return jsonio.Invalid("run", notID)
	case c.Follows != "" && !IsID(c.Follows):
		return jsonio.Invalid("follows", notID)
	case c.Steps < 1:
		return jsonio.Invalid("steps", "is less than 1")
	case c.Number < 1:
		return jsonio.Invalid("number", "is less than 1")
	}
	if err := CheckName(c.Name); err != nil {
		return jsonio.Invalid("name", "is not valid: %v", err)
	}
	switch c.Ended {
	case "", EndedAsked, EndedIdle, EndedLimit, EndedStopped, EndedInterrupted:
		return nil
	}
	return jsonio.Invalid("ended", "is none of asked, idle, limit, stopped and interrupted")
}

// NewID returns a random id for a run.
func NewID() string {
	var id [16]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// IsID reports whether text has the form of a run's id: 32 lower-case hex digits.
func IsID(text string) bool { return len(text) == 32 && strings.Trim(text, "0123456789abcdef") == "" }

// CheckName says why name cannot be that of a run, or returns nil.
func CheckName(name string) error {
	switch {
	case len(name) > MaxName:
		return fmt.Errorf("a run's name is at most %d bytes long, and this one has %d", MaxName, len(name))
	case !utf8.ValidString(name):
		return errors.New("a run's name must be UTF-8 text")
	case strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("a run's name cannot have control characters")
	}
	return nil
}

// NameOf returns the name of the run that an agent's calls join when they name
// none: its identity, with U+FFFD for what a name cannot hold, cut to [MaxName] bytes.
func NameOf(identity string) string {
	var name []byte
	for _, r := range identity {
		if unicode.IsControl(r) {
			r = utf8.RuneError
		}
		if len(name)+utf8.RuneLen(r) > MaxName {
			break
		}
		name = utf8.AppendRune(name, r)
	}
	return string(name)
}
