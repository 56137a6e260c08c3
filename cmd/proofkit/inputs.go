package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/flight"
	"github.com/proofkit/proofkit/internal/report"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/trust"
)

// checkFlags is the flags that verify and bundle share.
type checkFlags struct {
	cli.TrustFlags
	files        []string
	minWitnesses int
	signers      []string

	allowWithheld bool
	maxDelay      time.Duration

	expect []string

	disclose, request, response, bodies cli.Path

	// trusted is the trust in effect, once prepare has read it.
	trusted trust.Trust
}

func (f *checkFlags) register(cmd *cobra.Command) {
	f.Register(cmd)
	cmd.Flags().StringArrayVar(&f.files, "file", nil, "read this `file`, even if its name looks like an id")
	cmd.Flags().IntVar(&f.minWitnesses, "min-witnesses", 1,
		"how many of the two independent witnesses must pass (`N`; 0 for none); for certificates, only if given")
	cmd.Flags().Var(&f.disclose, "disclose", "a disclosure `file` that opens fields of the proof")
}

// prepare reads what the flags name, and returns the verifier and its inputs.
func (f *checkFlags) prepare(cmd *cobra.Command, args []string) (*proofkit.Verifier, iter.Seq[proofkit.Input], error) {
	inputs, err := interruptible(cmd.Context(), func() (iter.Seq[proofkit.Input], error) {
		return f.inputs(args, cmd.InOrStdin())
	})
	if err != nil {
		return nil, nil, err
	}
	verifier, err := interruptible(cmd.Context(), func() (*proofkit.Verifier, error) { return f.verifier(cmd) })
	return verifier, inputs, err
}

// interruptible gives up on read when ctx ends, since reading a pipe or a huge file cannot be cancelled.
func interruptible[T any](ctx context.Context, read func() (T, error)) (T, error) {
	return new(flight.Group[T]).Do(ctx, "", func(context.Context) (T, error) { return read() })
}

func (f *checkFlags) verifier(cmd *cobra.Command) (*proofkit.Verifier, error) {
	opts, err := f.Options(cmd.Context())
	if err != nil {
		return nil, err
	}
	f.trusted = opts.Trust
	// The flag's default is for proofs only: a certificate needs a witness only if the caller asks for one.
	if cmd.Flags().Changed("min-witnesses") {
		opts.MinWitnesses = f.minWitnesses
		opts.UnsafeAllowUnwitnessed = f.minWitnesses == 0
	}
	opts.AllowWithheld = f.allowWithheld
	opts.MaxDelay = f.maxDelay
	if cmd.Flags().Changed("max-delay") && f.maxDelay == 0 {
		opts.MaxDelay = time.Nanosecond // zero would mean the default
	}
	signers, err := certificate.ParseSigners(f.signers...)
	if err != nil {
		return nil, fmt.Errorf("--signer: %w", err)
	}
	opts.Signers, opts.SignerFingerprints, opts.UnsafeAnySigner = signers.Keys, signers.Fingerprints, signers.UnsafeAny
	return proofkit.NewVerifier(opts)
}

// inputs returns the documents that the arguments name, each with the files that the flags name.
func (f *checkFlags) inputs(args []string, stdin io.Reader) (iter.Seq[proofkit.Input], error) {
	if len(args)+len(f.files) == 0 {
		return nil, errors.New("no input: name a proof's id, a file, a directory, or - for standard input")
	}
	common, err := f.commonInput()
	if err != nil {
		return nil, err
	}
	return func(yield func(proofkit.Input) bool) {
		for i, name := range slices.Concat(args, f.files) {
			for document := range f.documents(name, i < len(args), stdin) {
				in := common
				in.Document, in.ID, in.Source, in.Err = document.Document, document.ID, document.Source, document.Err
				in.RunFile = document.RunFile
				if !yield(in) {
					return
				}
			}
		}
	}, nil
}

// commonInput returns what the flags add to every document.
func (f *checkFlags) commonInput() (in proofkit.Input, err error) {
	for _, expectation := range f.expect {
		if err := in.Expect.Set(expectation); err != nil {
			return in, fmt.Errorf("--expect: %w", err)
		}
	}
	if f.disclose != "" {
		if in.Disclosure, err = f.Log.ReadFile(report.RoleDisclosure, f.disclose.String()); err != nil {
			return in, fmt.Errorf("--disclose: %w", err)
		}
	}
	if in.RequestBody, err = f.readBody(report.RoleRequest, f.request.String()); err != nil {
		return in, fmt.Errorf("--request: %w", err)
	}
	if in.ResponseBody, err = f.readBody(report.RoleResponse, f.response.String()); err != nil {
		return in, fmt.Errorf("--response: %w", err)
	}
	if f.bodies != "" {
		if info, err := os.Stat(f.bodies.String()); err != nil || !info.IsDir() {
			return in, fmt.Errorf("--bodies: %s is not a directory", f.bodies)
		}
		in.Bodies = f.Log.DirFS(report.RoleBody, f.bodies.String())
	}
	return in, nil
}

func (f *checkFlags) documents(name string, mayBeID bool, stdin io.Reader) iter.Seq[proofkit.Input] {
	var reader proofkit.Reader
	if f.Log != nil {
		reader.OnFile = func(h proofkit.FileHash) {
			f.Log.Add(report.File{
				Role: report.RoleDocument, Name: h.Name, SHA256: h.SHA256, Directory: h.Directory, Partial: h.Partial,
			})
		}
	}
	if name == "-" {
		return reader.Stream(name, stdin)
	}
	if mayBeID && proofkit.IsID(name) {
		if _, err := os.Stat(name); err != nil {
			return slices.Values([]proofkit.Input{{ID: name, Source: name}})
		}
	}
	return reader.Path(name)
}

func (f *checkFlags) readBody(role report.Role, path string) (*exchange.Body, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return exchange.ReadBody(f.Log.Watch(role, path, file)) // which may read on until the command ends
}

// paths returns every name under which the command may read a file.
func (f *checkFlags) paths(args []string) []string {
	beside := []string{f.disclose.String(), f.request.String(), f.response.String(), f.bodies.String()}
	return slices.Concat(args, f.files, f.Paths(), beside)
}
