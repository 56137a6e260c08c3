package proofhttp

import (
	"context"
	"fmt"
	"io"

	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/internal/recorder"
)

// A KeepFunc receives a proof that is on disk, in its owner's view, and the two
// bodies that verify against it: decompressed, and with whatever was drained. A
// call that got no response has an empty one. The readers are good until it
// returns. It is called concurrently, and the end of the response waits for it;
// its error reaches the caller in a [*StoreError].
type KeepFunc func(ctx context.Context, p *proof.Proof, request, response io.Reader) error

// KeepIn returns a [KeepFunc] that saves the bodies of each proof in dir, as
// ID.request and ID.response. Only their owner can read the files, and each is
// whole and on disk once it has its name. KeepIn creates dir if need be, and
// removes the partial files that a crash left there. Processes may share it.
//
// Set as [Transport.Keep] itself, and not called from a function of your own, it
// saves the bodies before their proof is sealed, so that a crash cannot part
// them, and calls are refused while dir is full or cannot be written.
func KeepIn(dir string) (KeepFunc, error) {
	directory, err := recorder.OpenDirectory(dir)
	if err != nil {
		return nil, fmt.Errorf("bodies cannot be kept: %w", err)
	}
	return directory.Keep, nil
}
