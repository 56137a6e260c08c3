//go:build linux && !race

package systemtest

import (
	"bufio"
	"errors"
	"net"
	"net/http"
	"os"
	"os/signal"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/proofkit/proofkit/internal/proctest"
)

// stopInTime is stop for a proxy with a short --stop-timeout, which may then take 10 seconds more.
func (r *replica) stopInTime() {
	r.t.Helper()
	const limit, slack = 10 * time.Second, 4 * time.Second // the slack is for a loaded machine
	start := time.Now()
	r.stop()
	elapsed := time.Since(start)
	r.t.Logf("the stop took %v", elapsed)
	if elapsed > limit+slack {
		r.t.Errorf("the stop took longer than %v", limit)
	}
}

func TestEndingARunCutsCallsOffAfterTheStopTimeout(t *testing.T) {
	begin(t)
	tr := newTraffic(t, 12)
	r := tr.newReplica("")
	r.flags = []string{"--stop-timeout", "0"}
	tr.send(*r.start().address.Load(), tr.add(new(call)))
	held, finish := tr.hold(r)
	start := time.Now()
	r.endRuns()
	if elapsed := time.Since(start); elapsed >= 20*time.Second {
		t.Errorf("it took %v, as under the default", elapsed)
	}
	finish()
	r.stop()
	if proofs, _ := tr.audit(); !proofs[held].Response.Truncated {
		t.Errorf("the call has the proof %+v", proofs[held])
	}
}

// A terminal that closes sends SIGHUP more than once, and ends the program that reads the log.
func TestClosedTerminalIsACleanStop(t *testing.T) {
	begin(t)
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // or the proxy would inherit that
	}
	tr := newTraffic(t, 8)
	r := tr.newReplica("")
	logReader, logWriter, err := os.Pipe()
	ok(t, err)
	cmd := r.command()
	cmd.Stderr = logWriter
	r.Process = proctest.Start(t, cmd)
	logWriter.Close()
	for log := bufio.NewReader(logReader); r.address.Load() == nil; {
		line, err := log.ReadString('\n')
		ok(t, err)
		if match := regexp.MustCompile(listening).FindStringSubmatch(line); match != nil {
			r.address.Store(&match[1])
		}
	}
	_, finish := tr.hold(r)

	logReader.Close()
	r.Signal(syscall.SIGHUP)
	proctest.Eventually(t, func() error {
		if get("http://"+*r.address.Load()+"/healthz", http.StatusOK) == nil {
			return errors.New("the proxy still takes calls")
		}
		return nil
	})
	r.Signal(syscall.SIGHUP)
	finish()
	r.Wait()
	tr.audit()
}

func TestNohupIgnoresSIGHUP(t *testing.T) {
	begin(t)
	tr := newTraffic(t, 9)
	r := tr.newReplica("")
	r.shell = `exec nohup "$@"`
	r.start().Signal(syscall.SIGHUP)
	stopLoad := tr.load()
	tr.await(30, answered)
	stopLoad()
	r.stop()
	tr.audit()
}

func TestShortageOfDescriptorsSparesCallsUnderWay(t *testing.T) {
	begin(t)
	const descriptors = 128
	tr := newTraffic(t, 10)
	r := tr.newReplica("")
	r.shell = `ulimit -n ` + strconv.Itoa(descriptors) + ` && exec "$@"`
	r.flags = []string{"--proofs-listen", ":0"}
	r.start()
	addresses := []string{*r.address.Load(), r.Logged(`service=proofs address=(\S+)\n`)}

	tr.send(addresses[0], tr.add(new(call))) // its batch closes in a second
	var finishes []func()
	for tr.count(refused) == 0 {
		_, finish := tr.hold(r)
		finishes = append(finishes, finish)
	}
	var crowd []net.Conn
	for n := range 4 * descriptors {
		conn, err := net.Dial("tcp", addresses[n%2])
		ok(t, err)
		crowd = append(crowd, conn)
	}
	// The crowd has had time to take what it can once the proxy has done other work.
	r.Logged("batch witnessed")
	for _, finish := range finishes {
		finish()
	}
	for _, conn := range crowd {
		conn.Close()
	}
	if whole := tr.count(answered) - 1; whole != len(finishes)-1 || whole < 2 {
		t.Errorf("%d of %d calls that were under way ended well", whole, len(finishes)-1)
	}
	r.stop()
	if strings.Contains(r.Log(), "too many open files") {
		t.Error("the proxy ran out of descriptors")
	}
	tr.audit()
}
