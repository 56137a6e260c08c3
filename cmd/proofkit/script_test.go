package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding/unicode"

	"github.com/proofkit/proofkit/commit/digest"
)

func TestMain(m *testing.M) {
	os.Setenv("GORACE", "atexit_sleep_ms=0") // or each run of the command waits a second under -race
	testscript.Main(m, map[string]func(){"proofkit": main})
}

// Each script starts among the files of a [fixture]. An online run must name a
// trust file, since the built-in trust has public hosts.
func TestScripts(t *testing.T) {
	f := newFixture(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "API="+f.api, "KEY="+f.key)
			return f.write(env.WorkDir)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":  exits,
			"join":   join,
			"lists":  lists,
			"resave": resave,
			"sparse": sparse,
		},
	})
}

// exits CODE ARG... runs proofkit, and wants that exit code and nothing raw in its output.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec("proofkit", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
	if out := ts.ReadFile("stdout") + ts.ReadFile("stderr"); args[len(args)-1] != "bash" && isRaw(out) {
		ts.Fatalf("raw control characters in %q", out)
	}
}

func isRaw(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) })
}

// join OUT PART... writes files, and texts with Go's escapes after "=", into one file.
func join(ts *testscript.TestScript, _ bool, args []string) {
	var joined strings.Builder
	for _, part := range args[1:] {
		if text, ok := strings.CutPrefix(part, "="); ok {
			joined.WriteString(must(strconv.Unquote(`"` + strings.ReplaceAll(text, `"`, `\"`) + `"`)))
		} else {
			joined.WriteString(ts.ReadFile(part))
		}
	}
	ts.Check(os.MkdirAll(filepath.Dir(ts.MkAbs(args[0])), 0o777))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(joined.String()), 0o666))
}

// resave utf16|bom FILE... saves files again as PowerShell or Notepad would.
func resave(ts *testscript.TestScript, _ bool, args []string) {
	encoding := unicode.UTF8BOM
	if args[0] == "utf16" {
		encoding = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	}
	for _, name := range args[1:] {
		text := strings.ReplaceAll(ts.ReadFile(name)+"\n", "\n", "\r\n")
		ts.Check(os.WriteFile(ts.MkAbs(name), must(encoding.NewEncoder().Bytes([]byte(text))), 0o666))
	}
}

// sparse FILE makes a file of 4 GiB that takes no room.
func sparse(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), nil, 0o666))
	ts.Check(os.Truncate(ts.MkAbs(args[0]), 4<<30))
}

// lists REPORT FILE... wants a report that is private and has the SHA-256 of each file.
func lists(ts *testscript.TestScript, _ bool, args []string) {
	if mode := must(os.Stat(ts.MkAbs(args[0]))).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		ts.Fatalf("the report has mode %v", mode)
	}
	for _, name := range args[1:] {
		if !strings.Contains(ts.ReadFile(args[0]), digest.Sum([]byte(ts.ReadFile(name))).String()) {
			ts.Fatalf("the report lacks the hash of %s", name)
		}
	}
}
