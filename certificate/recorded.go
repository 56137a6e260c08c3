package certificate

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/internal/zipfile"
	"github.com/proofkit/proofkit/run"
)

// findRunFile returns a reader of the whole transcript, which may be nil, and
// the run file that the transcript is, or nil if it is none.
func findRunFile(transcript io.Reader) (io.Reader, *run.File, error) {
	if transcript == nil {
		return nil, nil, nil
	}
	section := restOf(transcript)
	if section == nil {
		buffered := bufio.NewReader(transcript)
		head, err := buffered.Peek(zipfile.SignatureLength)
		if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a stream that broke off
			return nil, nil, err
		}
		if !zipfile.HasSignature(head) {
			return buffered, nil, nil
		}
		data, err := zipfile.ReadStream(buffered)
		if err != nil {
			return nil, nil, err
		}
		section = io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
	}
	if !run.IsZIP(section, section.Size()) {
		return section, nil, nil
	}
	return section, run.FromZIP(section, section.Size()), nil
}

// restOf returns what is left of r, if that can be read at any offset, as a file on disk can.
func restOf(r io.Reader) *io.SectionReader {
	file, ok := r.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return nil
	}
	start, startErr := file.Seek(0, io.SeekCurrent)
	end, endErr := file.Seek(0, io.SeekEnd)
	if startErr != nil || endErr != nil || end <= start { // a pipe, or a device with no size
		return nil
	}
	return io.NewSectionReader(file, start, end-start)
}

// checkRecordedRun checks that a run file is the whole of what its recorder saw.
// Its error says that the file could not be read.
func checkRecordedRun(ctx context.Context, file *run.File, opts run.Options) (check.Result, error) {
	const name = check.NameRecordedRun
	report := run.Verify(ctx, file, opts)
	reason := report.Reason
	switch {
	case reason == check.ReasonUnreadable:
		return check.Result{}, fmt.Errorf("transcript could not be read: %s", report.Detail)
	case report.Verdict == check.VerdictMalformed:
		reason = check.ReasonFileMismatch
	case report.Verdict == check.VerdictWaiting:
		reason = check.ReasonTooFewWitnesses
	}
	if report.Verdict != check.VerdictVerified {
		detail := fmt.Sprintf("the transcript is a run file, and that is %s: %s", report.Verdict, report.Detail)
		return verdict.Because(name, reason, detail), nil
	}
	if gap := findGap(report.Runs); gap != "" {
		detail := "the transcript may be only a part of what was recorded: " + gap
		return verdict.Because(name, check.ReasonRunNotEnded, detail), nil
	}
	var calls int64
	var fixedBy time.Time
	for _, r := range report.Runs {
		if r.Shown {
			calls += r.Steps
			fixedBy = slices.MaxFunc([]time.Time{fixedBy, r.FixedBy}, time.Time.Compare)
		}
	}
	detail := fmt.Sprintf("the transcript is all the calls (%d) that the issuer %s recorded in its runs, "+
		"fixed by %s", calls, safetext.Quote(report.Issuer), fixedBy.Format(time.RFC3339))
	result := verdict.Pass(name, detail)
	result.Supplied = report.Check(check.NameCheckpoints).Supplied
	return result, nil
}

// findGap says where the runs that are shown may go on in one that is not, or returns "".
func findGap(runs []check.Run) string {
	shown := map[string]bool{}
	followed := map[string]bool{}
	for _, r := range runs {
		if r.Shown {
			shown[r.ID] = true
			followed[r.Follows] = true
		}
	}
	for _, r := range runs {
		switch {
		case !r.Shown:
		case r.Follows != "" && !shown[r.Follows]:
			return fmt.Sprintf("run %s follows run %s, which is not shown", r.ID, r.Follows)
		case r.Ended != run.EndedAsked && !followed[r.ID]:
			return fmt.Sprintf("run %s ended as %s, and no run that follows it is shown", r.ID, r.Ended)
		}
	}
	return ""
}
