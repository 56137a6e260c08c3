package proofmcp

// NewWithLimit is New with another limit on calls in flight.
func NewWithLimit(opts Options, callLimit int) (*Recorder, error) {
	return newRecorder(opts, callLimit)
}
