package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/filetype"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/internal/walk"
	"github.com/proofkit/proofkit/internal/zipfile"
)

// ListName is the entry that holds a run file's checkpoints, and makes it a run file.
const ListName = "proofkit-runs.jsonl"

// StepsName is the entry in a run's folder that holds its steps.
const StepsName = "steps.jsonl"

// maxEntries has room for both bodies of each step of a run of the greatest length.
const maxEntries = 2_100_000

var errOverMaxEntries = verdict.Malformedf(check.ReasonTooLarge, "the file has more entries than the limit of 2,100,000")

func stepsName(run string) string { return run + "/" + StepsName }

func bodyName(run string, step int64, s side) string {
	return run + "/" + strconv.FormatInt(step, 10) + "." + s.String()
}

// An entry is a file in a run file. In a directory it has only a size. Its name follows from its place in the index.
type entry = zipfile.Entry

// A bodyEntry is as small as it can be, since there may be two million.
type bodyEntry struct {
	entry
	folder uint32
	// position is twice the step's number, plus the side.
	position uint32
}

func (b *bodyEntry) step() int64 { return int64(b.position / 2) }
func (b *bodyEntry) side() side  { return side(b.position % 2) }

// A folder is the entries of one run.
type folder struct {
	run    string
	number uint32
	steps  *entry
	// bodies is in the order of the steps, once the index is complete.
	bodies []bodyEntry
}

// An index is the entries of a run file, each of which has a place in the format.
type index struct {
	open   func(name string, e entry) (io.ReadCloser, error)
	closer io.Closer // may be nil

	entries int
	// around is the folder around the whole with its slash, or empty, as the entry named first has it.
	around, first string
	list          *entry
	folders       []*folder
	byRun         map[string]*folder
	bodies        []bodyEntry
}

func invalidEntry(name, format string, args ...any) error {
	return verdict.Malformedf(check.ReasonInvalidRunFile, "%s: %s", safetext.Quote(name), fmt.Sprintf(format, args...))
}

// malformedAt returns the verdict for err, with the place where it occurred, if any.
func malformedAt(place string, err error) *check.Error {
	why := *verdict.Of(err)
	switch {
	case errors.Is(err, zipfile.ErrInvalid):
		why.Reason = check.ReasonInvalidZIP
	case errors.Is(err, zipfile.ErrTooLarge):
		why.Reason = check.ReasonTooLarge
	}
	if place != "" {
		why.Detail = place + ": " + why.Detail
	}
	return &why
}

// add gives an entry its place, passes over it, or refuses it.
func (x *index) add(ctx context.Context, name string, kind fs.FileMode, e entry) error {
	x.entries++
	// Some programs write "./" before each name.
	clean := cmp.Or(strings.TrimSuffix(strings.TrimPrefix(name, "./"), "/"), ".")
	switch {
	case x.entries > maxEntries:
		return errOverMaxEntries
	case ctx.Err() != nil:
		return ctx.Err()
	case strings.Contains(name, `\`):
		return invalidEntry(name, "its name has a backslash, which programs read in different ways: "+
			"unzip the file, and verify that directory")
	case !fs.ValidPath(strings.ToValidUTF8(clean, "?")) || strings.Contains(name, "\x00"):
		return invalidEntry(name, "its name is not a plain path inside the file")
	case kind&fs.ModeSymlink != 0:
		return invalidEntry(name, "it is a link")
	case kind.IsDir():
		return nil
	case !kind.IsRegular():
		return invalidEntry(name, "it is not a regular file")
	case walk.IsLitter(path.Base(clean)) || strings.Contains("/"+clean, "/__MACOSX/"):
		return nil
	}
	return x.place(clean, e)
}

func (x *index) place(name string, e entry) error {
	around, file := path.Split(name)
	if file == ListName {
		if err := x.setAround(name, around); err != nil {
			return err
		}
		return setOnce(&x.list, name, e)
	}
	around, run := path.Split(strings.TrimSuffix(around, "/"))
	step, s, isBody := parseBodyName(file)
	if !IsID(run) || !isBody && file != StepsName {
		if x.first == "" && isOfficeEntry(name) {
			return verdict.Malformedf(check.ReasonInvalidRunFile,
				"this is a Word, Excel or other office file, %s", filetype.Instead)
		}
		return invalidEntry(name, "it is no part of a run file, which has only "+ListName+
			" and a folder for each run with "+StepsName+", N.request and N.response")
	}
	if err := x.setAround(name, around); err != nil {
		return err
	}
	f := x.byRun[run]
	if f == nil {
		f = &folder{run: strings.Clone(run), number: uint32(len(x.folders))}
		x.folders = append(x.folders, f)
		x.byRun[f.run] = f
	}
	if !isBody {
		return setOnce(&f.steps, name, e)
	}
	x.bodies = append(x.bodies, bodyEntry{e, f.number, 2*uint32(step) + uint32(s)})
	return nil
}

// isOfficeEntry reports whether an Office Open XML or OpenDocument file, which is a ZIP file, may start with a name.
func isOfficeEntry(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return slices.Contains([]string{"[Content_Types].xml", "_rels", "docProps", "word", "xl", "ppt", "mimetype"}, top)
}

func (x *index) setAround(name, around string) error {
	if x.first == "" {
		x.first = name
		x.around = around
	}
	switch {
	case strings.Count(around, "/") > 1:
		return invalidEntry(name, "a run file may have one folder around the whole, and no more")
	case around != x.around:
		return invalidEntry(name, "it is not in the same folder as %s", safetext.Quote(x.first))
	}
	return nil
}

const appearsTwice = "two entries have this name"

func setOnce(into **entry, name string, e entry) error {
	if *into != nil {
		return invalidEntry(name, appearsTwice)
	}
	*into = &e
	return nil
}

func parseBodyName(file string) (step int64, s side, ok bool) {
	number, extension, _ := strings.Cut(file, ".")
	step, err := strconv.ParseInt(number, 10, 32)
	if err != nil || number[0] < '1' { // a sign or a leading zero
		return 0, 0, false
	}
	for _, s := range sides {
		if extension == s.String() {
			return step, s, true
		}
	}
	return 0, 0, false
}

// complete sorts the bodies, and applies the rules that hold for the entries as a whole.
func (x *index) complete() error {
	switch {
	case x.list == nil:
		return verdict.Malformedf(check.ReasonInvalidRunFile,
			"it has no %s, so it is not a run file, or its checkpoints were taken out", ListName)
	case len(x.folders) == 0:
		return verdict.Malformedf(check.ReasonInvalidRunFile, "it shows no run: there is no folder with a %s", StepsName)
	}
	slices.SortFunc(x.bodies, func(a, b bodyEntry) int {
		return cmp.Or(cmp.Compare(a.folder, b.folder), cmp.Compare(a.position, b.position))
	})
	for i := range x.bodies {
		b := &x.bodies[i]
		f := x.folders[b.folder]
		switch n := len(f.bodies); {
		case f.steps == nil:
			return invalidEntry(bodyName(f.run, b.step(), b.side()),
				"it is the body of no step: its folder has no %s", StepsName)
		case n > 0 && f.bodies[n-1].position == b.position:
			return invalidEntry(bodyName(f.run, b.step(), b.side()), appearsTwice)
		default:
			f.bodies = x.bodies[i-n : i+1]
		}
	}
	return nil
}
