package contracttest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/testenv"
)

var binDir string

func TestMain(m *testing.M) {
	binDir = must(os.MkdirTemp("", "contracttest"))
	defer os.RemoveAll(binDir)
	m.Run()
}

var buildCommands = sync.OnceValue(func() error {
	// The test cache sees only what this process reads, so it would miss a change to a command.
	for _, pattern := range []string{"*.go", "cmd/*/*.go", "internal/cli/*.go", "internal/split/*.go", "run/*.go"} {
		for _, path := range must(filepath.Glob(inRepo(pattern))) {
			must(os.Stat(path))
		}
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-o", binDir, "./cmd/proofkit", "./cmd/certverify")
	build.Dir = testenv.Root()
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the commands: %w\n%s", err, out)
	}
	return nil
})

// A folder is where a command runs.
type folder struct {
	*testing.T
	dir string
}

// A line is one report, as printed and as parsed.
type line struct {
	text []byte
	check.Report
}

// newFolder returns a folder whose trust.json trusts a world.
func newFolder(t *testing.T, w *prooftest.World) folder {
	f := folder{t, t.TempDir()}
	f.write("trust.json", must(json.Marshal(w.Trust())))
	return f
}

func (f folder) write(name string, data []byte) string {
	f.Helper()
	if err := os.WriteFile(filepath.Join(f.dir, name), data, 0o600); err != nil {
		f.Fatal(err)
	}
	return name
}

// verify runs a command's verify --json. Each line must fit the schema, and the exit code the verdicts.
func (f folder) verify(program string, args ...string) (lines []line) {
	f.Helper()
	if err := buildCommands(); err != nil {
		f.Fatal(err)
	}
	cmd := exec.CommandContext(f.Context(), filepath.Join(binDir, program),
		slices.Concat([]string{"verify", "--json"}, args)...)
	var stderr strings.Builder
	cmd.Dir = f.dir
	cmd.Stderr = &stderr
	cmd.Env = append(os.Environ(), "TRUST_LAYER_BASE=")
	out, err := cmd.Output()
	if len(out) == 0 {
		f.Fatalf("%s %q printed no report: %v\n%s", program, args, err, &stderr)
	}
	worst := check.VerdictVerified
	for text := range bytes.Lines(out) {
		if err := validateReport(text); err != nil {
			f.Errorf("%s %q printed %s%v", program, args, text, err)
		}
		l := line{text: text}
		if err := json.Unmarshal(text, &l.Report); err != nil {
			f.Fatal(err)
		}
		lines = append(lines, l)
		worst = worst.Worse(l.Verdict)
	}
	if code := cmd.ProcessState.ExitCode(); code != worst.ExitCode() {
		f.Errorf("%s %q: exit code %d for %s\n%s", program, args, code, worst, &stderr)
	}
	return lines
}

// offline is verify under the folder's trust, with no network.
func (f folder) offline(program string, args ...string) []line {
	f.Helper()
	return f.verify(program, append([]string{"--offline", "--trust", "trust.json"}, args...)...)
}

// expect checks each line against the words of [prooftest.Mismatch].
func (f folder) expect(lines []line, wants ...string) {
	f.Helper()
	if len(lines) != len(wants) {
		f.Fatalf("%d reports, want %d", len(lines), len(wants))
	}
	for i, l := range lines {
		if err := prooftest.Mismatch(&l.Report, wants[i]); err != nil {
			f.Errorf("%s: %v", l.Source, err)
		}
	}
}
