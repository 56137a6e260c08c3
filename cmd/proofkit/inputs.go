package main

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/signature"
)

// checkFlags is the flags that verify and bundle share.
type checkFlags struct {
	trustFlags
	files        []string
	minWitnesses int
	signers      []string

	disclose, request, response string
}

func (f *checkFlags) register(cmd *cobra.Command) {
	f.trustFlags.register(cmd)
	cmd.Flags().StringArrayVar(&f.files, "file", nil, "read this `file`, even if its name looks like an id")
	cmd.Flags().IntVar(&f.minWitnesses, "min-witnesses", 1, "how many of a proof's two independent witnesses must pass (`N`)")
	cmd.Flags().StringVar(&f.disclose, "disclose", "", "a disclosure `file` that opens fields of the proof")
}

func (f *checkFlags) verifier(cmd *cobra.Command) (*proofkit.Verifier, error) {
	// An empty name is mostly a shell variable that was not set, and must not drop a check.
	for _, name := range []string{"trust", "disclose", "request", "response"} {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return nil, fmt.Errorf("--%s: the file name is empty", name)
		}
	}
	opts, err := f.options(cmd.Context())
	if err != nil {
		return nil, err
	}
	opts.MinWitnesses, opts.UnsafeAllowUnwitnessed = f.minWitnesses, f.minWitnesses == 0
	for _, signer := range f.signers {
		if signer == "any" {
			opts.UnsafeAnySigner = true
			continue
		}
		key, err := signature.ParsePublicKey(signer)
		if err != nil {
			return nil, fmt.Errorf("--signer: %w", err)
		}
		opts.Signers = append(opts.Signers, key)
	}
	return proofkit.NewVerifier(opts)
}

// inputs returns the documents that the arguments name, each with the files that the flags name.
func (f *checkFlags) inputs(args []string, stdin io.Reader) (iter.Seq[proofkit.Input], error) {
	if len(args)+len(f.files) == 0 {
		return nil, errors.New("no input: name a proof's id, a file, a directory, or - for standard input")
	}
	var disclosure []byte
	if f.disclose != "" {
		var err error
		if disclosure, err = cli.ReadFile(f.disclose); err != nil {
			return nil, fmt.Errorf("--disclose: %w", err)
		}
	}
	request, err := readBody(f.request)
	if err != nil {
		return nil, fmt.Errorf("--request: %w", err)
	}
	response, err := readBody(f.response)
	if err != nil {
		return nil, fmt.Errorf("--response: %w", err)
	}
	return func(yield func(proofkit.Input) bool) {
		for i, name := range slices.Concat(args, f.files) {
			for in := range documents(name, i < len(args), stdin) {
				in.Disclosure, in.RequestBody, in.ResponseBody = disclosure, request, response
				if !yield(in) {
					return
				}
			}
		}
	}, nil
}

func documents(name string, mayBeID bool, stdin io.Reader) iter.Seq[proofkit.Input] {
	if name == "-" {
		return proofkit.ReadStream(name, stdin)
	}
	if mayBeID && proofkit.IsID(name) {
		if _, err := os.Stat(name); err != nil {
			return slices.Values([]proofkit.Input{{ID: name, Source: name}})
		}
	}
	return proofkit.ReadPath(name)
}

func readBody(path string) (*exchange.Body, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return exchange.ReadBody(file)
}
