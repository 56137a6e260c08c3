package certificate

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/remotekey"
	"github.com/proofkit/proofkit/run"
	"github.com/proofkit/proofkit/signature"
)

// SignOptions are the inputs of signing other than the body.
type SignOptions struct {
	// Key is an Ed25519 key. Package kms opens one in a file or in a KMS. A signer
	// that is not a key in memory gets 10 seconds, and its signature is verified.
	Key crypto.Signer
	// ServedRows and Transcript are hashed as streams. One may be nil if the body
	// names that file already. If both say what a file is, they must agree.
	ServedRows, Transcript io.Reader
	// IssuedAt is the current time if zero.
	IssuedAt time.Time
	// Warn, if not nil, is told of each thing in the body that is allowed but looks
	// like a mistake, such as a member "dateprobe" or a space after the window.
	Warn func(warning string)
}

// Sign returns the bytes of a certificate file. Store and send them as they
// are: any change to the body, even of white space, invalidates the signature.
//
// It refuses a body that [Verify] would refuse, and also one with numbers that cannot
// be: a negative count, low above high, more recoveries than trials, or a delta of
// an arm that is not in Arms. The error is then a [*BodyError], with all the faults.
// It refuses a transcript that is a run file which would fail.
func Sign(ctx context.Context, body Body, opts SignOptions) ([]byte, error) {
	// Some faults, such as NaN, do not survive encoding.
	var lint linter
	lint.check(&body)
	if err := lint.err(); err != nil {
		return nil, err
	}
	text, err := jsonio.Marshal(body)
	if err != nil {
		return nil, fmt.Errorf("body: %w", err)
	}
	return SignJSON(ctx, text, opts)
}

// SignJSON is [Sign] for a body that is JSON already, in UTF-8 or UTF-16. It
// reformats the body and fills in "files". Unknown members, at any depth,
// and the digits of numbers are kept.
func SignJSON(ctx context.Context, body []byte, opts SignOptions) ([]byte, error) {
	signer, err := remotekey.Guard(ctx, opts.Key)
	if err != nil {
		return nil, err
	}
	key, err := signature.PublicKeyOf(signer)
	if err != nil {
		return nil, err
	}
	d := draft{seal: seal{Receipt: receipt{IssuedAt: opts.IssuedAt.UTC(), PublicKey: key}}}
	if opts.IssuedAt.IsZero() {
		d.seal.Receipt.IssuedAt = time.Now().UTC().Truncate(time.Second)
	}
	if err := d.readBody(body, opts.Warn); err != nil {
		return nil, err
	}
	// A dry run with blank hashes finds a bad body before large files are read or the key is used.
	blank, err := d.write(nil)
	if err == nil {
		_, err = parse(blank)
	}
	if err != nil {
		return nil, err
	}
	if err := d.body.Files.ServedRows.fill(ctx, opts.ServedRows); err != nil {
		return nil, fmt.Errorf("served rows: %w", err)
	}
	transcript, runFile, err := findRunFile(opts.Transcript)
	if runFile != nil {
		err = run.FindFault(ctx, runFile)
	}
	if err != nil {
		return nil, fmt.Errorf("transcript: %w", err)
	}
	if err := d.body.Files.Transcript.fill(ctx, transcript); err != nil {
		return nil, fmt.Errorf("transcript: %w", err)
	}
	data, err := d.write(signer)
	if err != nil {
		return nil, err
	}
	if _, report := verify(ctx, data, Options{}); report.Err() != nil {
		return nil, fmt.Errorf("the certificate would not verify: %s", report.Detail)
	}
	return data, nil
}

// A draft is a certificate being built. Members that signing does not change stay raw JSON.
type draft struct {
	body struct {
		Files struct {
			ServedRows draftFile      `json:"served_rows"`
			Transcript draftFile      `json:"transcript"`
			Rest       jsontext.Value `json:",embed"`
		} `json:"files"`
		Rest jsontext.Value `json:",embed"`
	}
	seal seal
}

// readBody takes in a body, unless it has faults.
func (d *draft) readBody(data []byte, warn func(string)) error {
	lint := linter{onWarning: warn}
	text, err := jsonio.Text(data, MaxSize)
	if err == nil {
		err = jsonio.Read(text, new(struct{})) // any object
	}
	if err != nil {
		return fmt.Errorf("body: %w", err)
	}
	lint.checkJSON(text)
	if err := jsonio.Read(text, &d.body, json.WithUnmarshalers(json.UnmarshalFunc(jsonio.ParseWhole))); err != nil {
		lint.add(fmt.Errorf("body: %w", err))
	}
	return lint.err()
}

type draftFile struct {
	File File           `json:",embed"`
	Rest jsontext.Value `json:",embed"`
}

// fill sets the hash and size from r, and checks them against any that the body states.
func (f *draftFile) fill(ctx context.Context, r io.Reader) error {
	stated := f.File
	if r == nil {
		if stated.SHA256 == (digest.Hash{}) {
			return errors.New("the file is neither supplied nor named in the body")
		}
		return nil
	}
	var err error
	if f.File, _, err = hashFile(ctx, r, 0); err != nil {
		return err
	}
	if stated != (File{}) && stated != f.File {
		return errors.New(`the body's "files" names another file than the one supplied`)
	}
	return nil
}

// write returns the file, which has a blank signature if key is nil.
func (d *draft) write(key crypto.Signer) ([]byte, error) {
	files, err := jsonio.Marshal(d.body.Files)
	if err != nil {
		return nil, err
	}
	whole := slices.Concat(d.body.Rest[:len(d.body.Rest)-1], []byte(`,"files":`), files, []byte("}"))
	body, err := jsonio.Marshal(jsonio.Raw(whole), jsonio.Indented, jsontext.WithIndentPrefix("  "))
	if err != nil {
		return nil, err
	}
	d.seal.BodyDigest = digest.Prefixed(digest.Sum(body))
	d.seal.Receipt.BodyDigest = d.seal.BodyDigest
	if key != nil {
		if d.seal.Signature, err = d.seal.Receipt.sign(key); err != nil {
			return nil, err
		}
	}
	return appendMembers(fmt.Appendf(nil, "{\n  \"spec_version\": %q,\n  \"body\": %s", Version, body), d.seal)
}

func (r receipt) sign(key crypto.Signer) (signature.Signature, error) {
	text, err := jsonio.Marshal(r)
	if err != nil {
		return signature.Signature{}, err
	}
	message, err := signedMessage(text)
	if err != nil {
		return signature.Signature{}, err
	}
	return signature.Sign(key, message)
}

// appendMembers appends the members of a struct to an unclosed object, and
// closes it. It works on bytes because an encoder would reformat the signed body.
func appendMembers[T any](open []byte, members T) ([]byte, error) {
	text, err := jsonio.Marshal(members, jsonio.Indented)
	if err != nil {
		return nil, err
	}
	return slices.Concat(open, []byte(","), text[len("{"):], []byte("\n")), nil
}
