package certificate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/resave"
	"github.com/proofkit/proofkit/internal/verdict"
)

// maxExplained is the size of the largest file that is kept in memory, to explain a mismatch.
const maxExplained = 4 << 20

// hashFile reads r to its end. It also returns the content, if that has at most keep bytes.
func hashFile(ctx context.Context, r io.Reader, keep int64) (f File, content []byte, err error) {
	hash := sha256.New()
	chunk := make([]byte, 128<<10)
	for ctx.Err() == nil {
		n, err := r.Read(chunk)
		hash.Write(chunk[:n])
		f.Bytes += int64(n)
		if f.Bytes <= keep {
			content = append(content, chunk[:n]...)
		} else {
			content = nil
		}
		if err == io.EOF { // a wrapped EOF is a broken stream, such as a dropped connection
			f.SHA256 = digest.Hash(hash.Sum(nil))
			return f, content, nil
		}
		if err != nil {
			return File{}, nil, err
		}
	}
	return File{}, nil, context.Cause(ctx)
}

// checkFile compares the reader's copy of a file, which may be nil, with the hash and size in the body.
func checkFile(ctx context.Context, name check.Name, r io.Reader, stated File) (check.Result, error) {
	if r == nil {
		return verdict.Because(name, check.ReasonNotPresent, "the file was not supplied"), nil
	}
	got, content, err := hashFile(ctx, r, maxExplained)
	if err != nil {
		return check.Result{}, fmt.Errorf("%s could not be read: %w", name, err)
	}
	if got == stated {
		return verdict.Pass(name,
			fmt.Sprintf("the supplied file is the one named in the body (%d bytes)", got.Bytes)), nil
	}
	detail := fmt.Sprintf("the supplied file (%d bytes) is not the one named in the body (%d bytes)",
		got.Bytes, stated.Bytes)
	switch {
	case got.SHA256 == stated.SHA256:
		detail += ": the hash is right, and the stated size is not"
	case got.Bytes > maxExplained:
		detail += "; a change of line ends or encoding would also cause this"
	default:
		if cause := resave.Explain(content, stated.SHA256); cause != "" {
			detail += ": " + cause
		}
	}
	return verdict.Because(name, check.ReasonFileMismatch, detail), nil
}
