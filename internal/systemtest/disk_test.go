//go:build linux && !race

package systemtest

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/internal/proctest"
)

const diskSize = 64 << 20

// awaitRefusal returns once the proxy says that it cannot record, and has refused a call.
// The callers of the load may all be waiting for their proofs, so it makes calls of its own.
func (tr *traffic) awaitRefusal(r *replica) {
	tr.t.Helper()
	r.awaitHealth(http.StatusServiceUnavailable)
	proctest.Eventually(tr.t, func() error {
		c := tr.add(&call{hangUp: onArrival})
		tr.send(*r.address.Load(), c)
		if !refused(c) {
			return fmt.Errorf("%v was not refused", c)
		}
		return nil
	})
}

func TestFullDisk(t *testing.T) {
	begin(t)
	for _, holds := range []string{"store", "bodies", "store and bodies"} {
		t.Run(holds, func(t *testing.T) {
			t.Parallel()
			disk := proctest.MountDisk(t, diskSize)
			tr := newTraffic(t, 3)
			r := tr.newReplica("")
			if strings.Contains(holds, "store") {
				r.state = filepath.Join(disk.Dir, "state")
			}
			if strings.Contains(holds, "bodies") {
				r.bodies = filepath.Join(disk.Dir, "bodies")
			}
			r.start()
			stopLoad := tr.load()
			for range 2 {
				finish := tr.holdUnbroken(r)
				tr.await(30, answered)
				free := disk.Fill()
				tr.awaitRefusal(r)
				free()
				r.awaitHealth(http.StatusOK)
				finish()
			}
			tr.await(30, answered)
			stopLoad()
			r.stop()
			tr.audit()
		})
	}
}

func TestStopOnAFullDisk(t *testing.T) {
	begin(t)
	disk := proctest.MountDisk(t, diskSize)
	tr := newTraffic(t, 4)
	r := tr.newReplica("")
	r.state = filepath.Join(disk.Dir, "state")
	r.flags = []string{"--stop-timeout", "100ms"}
	r.start()
	stopLoad := tr.load()
	_, finish := tr.hold(r)
	tr.await(30, answered)
	free := disk.Fill()
	tr.awaitRefusal(r)
	r.stopInTime()
	r.Logged(`(?s)msg=stopping.*the store is full.*msg=stopped`)
	finish()
	stopLoad()
	free()
	r.start().stop()
	tr.audit()
}
