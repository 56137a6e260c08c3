package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/proofkit/proofkit/internal/privatefile"
	"github.com/proofkit/proofkit/internal/report"
	"github.com/proofkit/proofkit/run"
	"github.com/proofkit/proofkit/trust"
)

// A ReportFile is the value of the flag --report.
type ReportFile struct {
	path  string
	isCSV bool
	// Log is where the command reads its files. It is nil unless the report lists them.
	Log *FileLog
}

// Register adds the flag to a command.
func (f *ReportFile) Register(cmd *cobra.Command) {
	cmd.Flags().Var(f, "report", "also write a report to this `file`: "+
		"FILE.html to read, print and keep, or FILE.csv with a row for each document or step")
}

func (f *ReportFile) String() string { return f.path }

// Type names the value in a usage message.
func (f *ReportFile) Type() string { return "file" }

// Set takes the file's name.
func (f *ReportFile) Set(name string) error {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".html", ".htm":
		f.Log = new(FileLog)
	case ".csv":
		f.isCSV = true
	default:
		return errors.New("the name must end in .html or .csv (for a PDF, print the HTML report)")
	}
	f.path = name
	return nil
}

// Write calls verify, which passes each document to add, and writes the report if one was asked for.
// After an error, whatever was at the path stays. The file is private, since it shows opened fields and
// bodies. Inputs is every name under which the command reads a file.
func (f *ReportFile) Write(
	cmd *cobra.Command, inputs []string, trusted trust.Trust, verify func(add func(report.Document) error) error,
) error {
	if f.path == "" {
		return verify(func(report.Document) error { return nil })
	}
	if err := f.checkPath(inputs); err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	signal.Ignore(syscall.SIGPIPE) // dying of a closed pipe would leave a draft behind
	var stopped error
	err := privatefile.Save(f.path, privatefile.Options{Follow: true}, func(w io.Writer) error {
		if f.isCSV {
			rows := report.NewCSV(w)
			stopped = verify(rows.Add)
			return cmp.Or(stopped, rows.Flush())
		}
		var builder report.Builder
		stopped = verify(func(doc report.Document) error {
			builder.Add(doc)
			return nil
		})
		if stopped != nil {
			return stopped
		}
		return builder.WriteHTML(w, report.Provenance{
			Files: f.Log.finish(), Trust: trusted, Settings: settings(cmd),
			Program: cmd.Root().Name() + " " + version(), Time: time.Now(),
		})
	})
	if err != nil && stopped == nil {
		return fmt.Errorf("--report: %w", err)
	}
	return err
}

func (f *ReportFile) checkPath(inputs []string) error {
	dir, _ := filepath.Abs(filepath.Dir(f.path)) // without it, the file cannot be created either
	for _, root := range []string{dir, filepath.Dir(dir)} {
		_, err := os.Lstat(filepath.Join(root, run.ListName))
		if err == nil && (root == dir || run.IsID(filepath.Base(dir))) {
			return fmt.Errorf("%s is inside a run file, which would then be malformed: name another place", f.path)
		}
	}
	if isEarlierReport(f.path) { // which a directory may hold without its being read
		inputs = slices.DeleteFunc(slices.Clone(inputs), isDir)
	}
	return CheckNotInput(f.path, inputs)
}

func isEarlierReport(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return report.Recognize(file)
}

// settings returns the flags that affect the verdict and name no file.
func settings(cmd *cobra.Command) (given []string) {
	names := []string{"offline", "min-witnesses", "allow-withheld", "max-delay", "expect", "signer"}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains(names, flag.Name) {
			return
		}
		list, isList := flag.Value.(pflag.SliceValue)
		if !isList {
			given = append(given, "--"+flag.Name+"="+flag.Value.String())
			return
		}
		for _, value := range list.GetSlice() {
			given = append(given, "--"+flag.Name+"="+strconv.Quote(value))
		}
	})
	return given
}
