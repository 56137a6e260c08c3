package proofkit

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/filehash"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/internal/zipfile"
	"github.com/proofkit/proofkit/run"
)

func (v *Verifier) verifyRuns(ctx context.Context, in Input) *check.Report {
	err := in.validate()
	switch {
	case err != nil:
	case in.Disclosure != nil || in.hasBody() || in.Bodies != nil:
		err = verdict.Malformedf(check.ReasonNotAProof, "this is a run file, which holds its own openings and bodies, "+
			"so it cannot be compared with a disclosure, a request, a response or a directory of bodies")
	case in.ServedRows != nil || in.Transcript != nil:
		err = verdict.Malformedf(check.ReasonNotAProof,
			"this is a run file, so it cannot be compared with served rows or a transcript")
	}
	if err != nil {
		return refused(ctx, check.KindRuns, err)
	}
	file := in.RunFile
	if file == nil {
		file = run.FromZIP(bytes.NewReader(in.Document), int64(len(in.Document)))
	}
	opts := v.runs
	opts.Proofs.Expect = in.Expect
	opts.OnStep = in.OnStep
	return run.Verify(ctx, file, opts)
}

func (rd Reader) runZIP(path string) Input {
	in := Input{Source: path, RunFile: run.FromPath(path)}
	if rd.OnFile == nil {
		return in
	}
	var file *filehash.File
	file, in.Err = filehash.PinFile(path)
	if in.Err == nil {
		in.RunFile = run.FromZIP(file, file.Size)
		rd.OnFile(FileHash{Name: path, SHA256: file.Sum})
	}
	return in
}

func (rd Reader) runDirectory(path string) Input {
	in := Input{Source: path, RunFile: run.FromPath(path)}
	if rd.OnFile == nil {
		return in
	}
	var dir *filehash.Dir
	dir, in.Err = filehash.PinDir(os.DirFS(path))
	if in.Err == nil {
		in.RunFile = run.FromFS(dir)
		rd.OnFile(FileHash{Name: path, SHA256: dir.Sum, Directory: true})
	}
	return in
}

func startsZIP(r *bufio.Reader) bool {
	head, _ := r.Peek(zipfile.SignatureLength) // whoever reads on meets the error again
	return zipfile.HasSignature(head)
}

func readZIP(source string, r io.Reader) Input {
	data, err := zipfile.ReadStream(r)
	return Input{Source: source, Document: data, Err: err}
}

// isZippedRunFile looks inside a file that was found below a directory.
func isZippedRunFile(path string) bool {
	if hasExtension(path, ".request") || hasExtension(path, ".response") { // kept bodies, which come by the million
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return hasExtension(path, ".zip") // it may be one, so its error must be reported
	}
	defer file.Close()
	info, err := file.Stat()
	return err == nil && run.IsZIP(file, info.Size())
}

// refusePartOfRun keeps the checkpoints or steps of a run from passing as loose proofs, which would hide what is missing.
func refusePartOfRun(path string) error {
	name := filepath.Base(path)
	isPart := strings.EqualFold(name, run.ListName)
	if strings.EqualFold(name, run.StepsName) {
		// Either is empty after an error. The path may be relative, or lead through a link.
		absolute, _ := filepath.Abs(path)
		resolved, _ := filepath.EvalSymlinks(absolute)
		inRunFolder := func(path string) bool { return run.IsID(strings.ToLower(filepath.Base(filepath.Dir(path)))) }
		isPart = inRunFolder(absolute) || inRunFolder(resolved)
	}
	if !isPart {
		return nil
	}
	return verdict.Malformedf(check.ReasonInvalidRunFile, "this is only a part of a run file, and cannot show what is "+
		"missing: verify the whole ZIP file, or the directory that has %s and the runs' folders", run.ListName)
}
