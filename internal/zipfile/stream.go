package zipfile

import (
	"io"

	"github.com/proofkit/proofkit/internal/jsonio"
)

const maxStream = 1 << 30

// ReadStream reads a ZIP file that arrives as a stream into memory, since its directory is at its end.
func ReadStream(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxStream+1))
	if len(data) > maxStream {
		return nil, jsonio.Errorf(jsonio.ErrTooLarge,
			"a ZIP file in a stream is limited to 1 GiB: save it, and name the file")
	}
	return data, err
}
