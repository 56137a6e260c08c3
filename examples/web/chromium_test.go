package main

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/proofkit/proofkit/internal/testenv"
)

// patience is how long the browser may take over anything, on a loaded machine.
const patience = 3 * time.Minute

type params = map[string]any

// A browser is one tab of Chromium, driven by the DevTools protocol over a pair of pipes.
type browser struct {
	commands, answers *os.File
	reader            *bufio.Reader
	session           string
	lastID            int

	requests   []string // every address that the page asked for
	exceptions []string // every error that its scripts did not catch
}

func startBrowser(t *testing.T, program string) *browser {
	args := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + profileDir(t), "--disable-gpu", "--no-first-run",
		"--disable-dev-shm-usage",
		"--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	theirIn, commands, err := os.Pipe()
	must(t, err)
	answers, theirOut, err := os.Pipe()
	must(t, err)
	cmd := exec.Command(program, append(args, "about:blank")...)
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	must(t, cmd.Start())
	theirIn.Close()
	theirOut.Close()
	t.Cleanup(func() {
		commands.Close() // which tells it to exit
		kill := time.AfterFunc(30*time.Second, func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait()
		kill.Stop()
		answers.Close()
	})

	b := &browser{commands: commands, answers: answers, reader: bufio.NewReader(answers)}
	var tab struct{ TargetID, SessionID string }
	b.call(t, "Target.createTarget", params{"url": "about:blank"}, &tab)
	b.call(t, "Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Network", "Runtime", "Page"} {
		b.call(t, domain+".enable", nil, nil)
	}
	b.call(t, "Emulation.setFocusEmulationEnabled", params{"enabled": true}, nil)
	return b
}

func findChromium(t *testing.T) string {
	if runtime.GOOS == "windows" {
		t.Skip("needs a system that can pass pipes to a program")
	}
	return testenv.Program(t, "chromium")
}

// profileDir is like t.TempDir, but tolerates the browser's helpers still writing as they exit.
func profileDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "proofkit-chromium")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// A message is an answer to a command, or an event.
type message struct {
	ID            int
	Result, Error json.RawMessage
	Method        string
	Params        struct {
		Request          struct{ URL string }
		ExceptionDetails json.RawMessage
	}
}

func (b *browser) next(t *testing.T) (m message) {
	t.Helper()
	must(t, b.answers.SetReadDeadline(time.Now().Add(patience)))
	text, err := b.reader.ReadBytes(0)
	must(t, err)
	must(t, json.Unmarshal(text[:len(text)-1], &m))
	switch m.Method {
	case "Network.requestWillBeSent":
		b.requests = append(b.requests, m.Params.Request.URL)
	case "Runtime.exceptionThrown":
		b.exceptions = append(b.exceptions, string(m.Params.ExceptionDetails))
	}
	return m
}

// call sends a command, and decodes its answer into result unless that is nil.
func (b *browser) call(t *testing.T, method string, args params, result any) {
	t.Helper()
	b.lastID++
	text, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  params `json:"params,omitzero"`
		Session string `json:"sessionId,omitzero"`
	}{b.lastID, method, args, b.session})
	must(t, err)
	_, err = b.commands.Write(append(text, 0))
	must(t, err)
	m := b.next(t)
	for m.ID != b.lastID {
		m = b.next(t)
	}
	if m.Error != nil {
		t.Fatalf("%s: %s", method, m.Error)
	}
	if result != nil {
		must(t, json.Unmarshal(m.Result, result))
	}
}

func (b *browser) open(t *testing.T, url string) {
	t.Helper()
	b.call(t, "Page.navigate", params{"url": url}, nil)
	b.await(t, `document.querySelector("#result")?.ariaBusy === "false"`)
}

// eval returns the value of a JavaScript expression as a string.
func (b *browser) eval(t *testing.T, expression string) string {
	t.Helper()
	var out struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	b.call(t, "Runtime.evaluate",
		params{"expression": "Promise.resolve(" + expression + ").then(String)", "awaitPromise": true}, &out)
	if out.ExceptionDetails != nil {
		t.Fatalf("%s: %s", expression, out.ExceptionDetails)
	}
	return out.Result.Value
}

func (b *browser) await(t *testing.T, condition string) {
	t.Helper()
	for deadline := time.Now().Add(patience); b.eval(t, condition) != "true"; time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never true: %s", condition)
		}
	}
}

// pick gives paths to the file input with that id, as its dialog would.
func (b *browser) pick(t *testing.T, id string, paths ...string) {
	t.Helper()
	var input struct{ Result struct{ ObjectID string } }
	b.call(t, "Runtime.evaluate", params{"expression": `document.getElementById("` + id + `")`}, &input)
	b.call(t, "DOM.setFileInputFiles", params{"objectId": input.Result.ObjectID, "files": paths}, nil)
}

// drop drags files or folders onto the page.
func (b *browser) drop(t *testing.T, paths ...string) {
	t.Helper()
	drag := params{"items": []string{}, "dragOperationsMask": 1, "files": paths}
	for _, event := range []string{"dragEnter", "dragOver", "drop"} {
		b.call(t, "Input.dispatchDragEvent", params{"type": event, "x": 5, "y": 5, "data": drag}, nil)
	}
}

// A key is one of the keyboard's, as the protocol describes it.
type key struct {
	name, text      string
	code, modifiers int
}

func (b *browser) hit(t *testing.T, k key) {
	t.Helper()
	for _, event := range []string{"keyDown", "keyUp"} {
		b.call(t, "Input.dispatchKeyEvent", params{
			"type": event, "key": k.name, "text": k.text, "windowsVirtualKeyCode": k.code, "modifiers": k.modifiers,
		}, nil)
	}
}

// tabTo presses Tab, or Shift and Tab, until an element has the focus.
func (b *browser) tabTo(t *testing.T, selector string) {
	t.Helper()
	const same, before, shift = "0", "2", 8
	for range 40 {
		tab := key{name: "Tab", code: 9}
		switch b.eval(t, "document.activeElement.compareDocumentPosition(document.querySelector(`"+selector+"`))") {
		case same:
			return
		case before:
			tab.modifiers = shift
		}
		b.hit(t, tab)
	}
	t.Fatalf("the keyboard does not reach %s", selector)
}

// press reaches an element with Tab, and presses Enter on it.
func (b *browser) press(t *testing.T, selector string) {
	t.Helper()
	b.tabTo(t, selector)
	b.hit(t, key{name: "Enter", code: 13, text: "\r"})
}

func (b *browser) resize(t *testing.T, width int) {
	t.Helper()
	b.call(t, "Emulation.setDeviceMetricsOverride",
		params{"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// save writes the file that a command such as Page.printToPDF returns.
func (b *browser) save(t *testing.T, path, method string, args params) {
	t.Helper()
	var out struct{ Data []byte }
	b.call(t, method, args, &out)
	must(t, os.WriteFile(path, out.Data, 0o644))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
