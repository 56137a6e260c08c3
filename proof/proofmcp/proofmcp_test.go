package proofmcp_test

import (
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/proofmcp"
)

func TestAnswersPairByDirectionTypeAndValue(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tool := `{"jsonrpc":"2.0","id":0,"method":"tools/call","params":{"name":"add","arguments":{"name":"x"}}}`
	failure := `{"jsonrpc":"2.0","id":"0","error":{"code":1,"message":"no"}}`
	r.client.tell(r.server, tool)
	r.client.tell(r.server, request(`"0"`, "text"))
	r.server.tell(r.client, request("0", "roots/list"))
	r.server.tell(r.client, notification("notifications/progress"))
	r.server.tell(r.client, failure)
	r.client.tell(r.server, result("0", "roots"))
	r.server.tell(r.client, result("0.0", "sum"))
	r.hangUp()
	r.wantSteps(
		step{"> text 200", request(`"0"`, "text"), failure},
		step{"< roots/list 200", request("0", "roots/list"), result("0", "roots")},
		step{"> tools/call add 200", tool, result("0.0", "sum")},
	)
}

func TestDuplicateIDsAreAnsweredOldestFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.client.tell(r.server, request("1", "first"))
	r.client.tell(r.server, request("1", "second"))
	for _, value := range []string{"a", "b", "c"} {
		r.server.tell(r.client, result("1", value))
	}
	r.hangUp()
	r.wantSteps(
		step{"> first 200", request("1", "first"), result("1", "a")},
		step{"> second 200", request("1", "second"), result("1", "b")},
	)
}

func TestCancelledRequestsAndErrorsWithNoID(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.client.tell(r.server, request("1", "late"))
	r.client.tell(r.server, notification("notifications/cancelled"))
	r.client.tell(r.server, request("2", "never"))
	r.server.tell(r.client, `{"jsonrpc":"2.0","error":{"code":-32700,"message":"parse error"}}`)
	r.server.tell(r.client, `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"parse error"}}`)
	r.client.PipeWriter.Close()
	r.server.expectEOF()
	r.server.tell(r.client, result("1", "after all"))
	r.hangUp()
	r.wantSteps(
		step{"> notifications/cancelled 202", notification("notifications/cancelled"), ""},
		step{"> late 200", request("1", "late"), result("1", "after all")},
		step{"> never no_response", request("2", "never"), ""},
	)
}

func TestAllThatTheClientSendsIsRecorded(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.server.tell(r.client, "listening on stdio")
	r.client.tell(r.server, "\xff not JSON\r")
	r.client.tell(r.server, " \r")
	r.client.tell(r.server, result("9", "unasked"))
	r.client.tell(r.server, request("1", "crlf")+"\r")
	r.client.send(notification("last"))
	r.client.PipeWriter.Close()
	r.server.expect(notification("last"))
	r.server.expectEOF()
	r.server.send(result("1", "no newline"))
	r.server.PipeWriter.Close()
	r.client.expect(result("1", "no newline"))
	r.hangUp()
	r.wantSteps(
		step{"> 202", "\xff not JSON", ""},
		step{"> 202", result("9", "unasked"), ""},
		step{"> last 202", notification("last"), ""},
		step{"> crlf 200", request("1", "crlf"), result("1", "no newline")},
	)
}

func TestEachMessageOfAnArrayIsACall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.client.tell(r.server, "["+request("1", "a")+", "+notification("b")+",7,"+request("2", "c")+"]")
	r.client.tell(r.server, "")
	r.server.tell(r.client, "["+result("2", "C")+","+result("1", "A")+"]")
	r.hangUp()
	r.wantSteps(
		step{"> b 202", notification("b"), ""},
		step{"> 202", "7", ""},
		step{"> c 200", request("2", "c"), result("2", "C")},
		step{"> a 200", request("1", "a"), result("1", "A")},
	)
}

func TestIntentIsOnDiskBeforeTheFirstByte(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.client.send(request("1", "a") + "\n")
	r.server.expect("{")
	kept, err := os.ReadDir(r.bodies) // a request is named after its intent, once that is stored
	if err != nil || len(kept) != 1 || !strings.HasSuffix(kept[0].Name(), ".request") {
		t.Errorf("the directory holds %v, %v", kept, err)
	}
	r.cancel()
	if err := <-r.ended; !errors.Is(err, context.Canceled) {
		t.Errorf("Relay returned %v", err)
	}
	r.wantSteps(step{"> a no_response", request("1", "a"), ""})
}

func refusal(id, reason, detail string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"error":{"code":-32603,"message":` +
		`"proofkit could not record this message, and so did not pass it on` + detail +
		`","data":{"proofkit":"` + reason + `"}}}`
}

func TestNothingPassesWhileTheStoreFails(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ok(t, r.issuer.Issuer.Close(t.Context()))
	r.client.send(notification("dropped") + "\n" + request(`"a"`, "a") + "\n")
	r.client.expect(refusal(`"a"`, "store_unavailable", "") + "\n")
	r.client.send("[" + notification("n") + "," + request("1", "b") + "]\n")
	r.client.expect("[" + refusal("1", "store_unavailable", "") + "]\n")
	r.client.send("not JSON\n")
	r.client.expect(refusal("null", "store_unavailable", "") + "\n")
	r.server.send(request("2", "c") + "\n")
	r.server.expect(refusal("2", "store_unavailable", "") + "\n")
	r.hangUp()
}

func TestSessionRecoversWhenBodiesCanBeKeptAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ok(t, os.Remove(r.bodies))
	r.client.send(request("1", "refused") + "\n")
	r.client.expect(refusal("1", "bodies_unavailable", "") + "\n")
	ok(t, os.Mkdir(r.bodies, 0o700))
	r.client.tell(r.server, request("1", "taken"))
	r.server.tell(r.client, result("1", "done"))
	r.hangUp()
	r.wantSteps(step{"> taken 200", request("1", "taken"), result("1", "done")})
}

func TestArrayPastTheLimitIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.client.send("[" + strings.Repeat(request("1", "a")+",", 1000) + "0]\n")
	r.client.expect(refusal("null", "invalid_call", ": an array has more than the limit of 1000 messages") + "\n")
	r.hangUp()
}

func TestArrayIsPassedOnWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	r := newRigWith(t, func(opts proofmcp.Options) (*proofmcp.Recorder, error) { return proofmcp.NewWithLimit(opts, 1) })
	r.client.send("[" + request("1", "a") + "," + request("2", "b") + "]\n")
	r.client.expect("[" + refusal("1", "overloaded", "") + "," + refusal("2", "overloaded", "") + "]\n")
	r.client.tell(r.server, request("1", "again"))
	r.server.tell(r.client, result("1", "done"))
	r.hangUp()
	r.wantSteps(
		step{"> a not_sent", request("1", "a"), ""},
		step{"> again 200", request("1", "again"), result("1", "done")},
	)
}

func TestAnswerAfterACutOffHasItsOwnProof(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.client.tell(r.server, request("1", "slow"))
	ok(t, r.issuer.EndRun(t.Context(), "test"))
	r.server.tell(r.client, result("1", "late"))
	r.server.tell(r.client, "")
	r.hangUp()
	r.wantSteps(step{"> slow no_response", request("1", "slow"), ""}, step{"< 202", result("1", "late"), ""})
}

func TestRequestToAServerThatReadsNoMore(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.server.PipeReader.Close()
	r.client.send(request("1", "a") + "\n")
	for steps := int64(0); steps == 0; time.Sleep(time.Millisecond) {
		for info, err := range r.issuer.Runs(t.Context(), issue.RunFilter{}) {
			ok(t, err)
			steps = info.Steps
		}
	}
	r.server.PipeWriter.Close()
	ok(t, <-r.ended)
	r.wantSteps(step{"> a not_sent", request("1", "a"), ""})
}

func TestPeerThatDoesNotReadBlocksOnlyItsOwnInput(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.client.send(request("1", "unread") + "\n")
	r.server.expect("{")
	r.server.tell(r.client, request("1", "meanwhile"))

	// The server's refusals cannot be written before the line that it has not read.
	ok(t, os.Rename(r.bodies, r.bodies+"-moved"))
	r.server.send(request("2", "refused") + "\n")
	r.server.tell(r.client, notification("still passes"))
	ok(t, os.Rename(r.bodies+"-moved", r.bodies))
	r.server.expect(request("1", "unread")[1:] + "\n" + refusal("2", "bodies_unavailable", "") + "\n")

	r.server.send(result("1", "unread") + "\n")
	r.client.tell(r.server, notification("meanwhile"))
	r.client.expect(result("1", "unread") + "\n")
	r.hangUp()
}

func TestPipelinedCallsKeepTheirOrder(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var want []step
	for n := range 50 {
		id := strconv.Itoa(n)
		want = append(want, step{"> m 200", request(id, "m"), result(id, id)})
	}
	var peers sync.WaitGroup
	peers.Go(func() {
		for _, s := range want {
			r.client.send(s.Request + "\n")
		}
	})
	peers.Go(func() {
		for _, s := range want {
			r.server.expect(s.Request + "\n")
			r.server.send(s.Response + "\n")
		}
	})
	for _, s := range want {
		r.client.expect(s.Response + "\n")
	}
	peers.Wait()
	r.hangUp()
	r.wantSteps(want...)
}

func TestLineTooLargeForMemory(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	huge := `{"jsonrpc":"2.0","result":"` + strings.Repeat("x", exchange.MaxJSON) + `","id":1}`
	r.client.tell(r.server, request("1", "read"))
	r.server.tell(r.client, huge)
	r.hangUp()
	if steps := r.steps(); len(steps) != 1 || steps[0].Response != huge {
		t.Errorf("the %d steps do not hold the answer", len(steps))
	}
}

// FuzzRelay checks that any two streams pass unchanged, and that the client's has a proof unless it is blank.
func FuzzRelay(f *testing.F) {
	f.Add(request("1", "a")+"\r\n\n"+result("1", "b"), result("1", "c")+"\n"+request("1", "d")+"\n")
	f.Add("["+request("null", "a")+",[]]\n{", "\x00\n[]")
	f.Fuzz(func(t *testing.T, fromClient, fromServer string) {
		r := newRig(t)
		go func() {
			_, _ = io.WriteString(r.client, fromClient) // a failure shows in what arrives
			r.client.PipeWriter.Close()
		}()
		r.server.expect(fromClient)
		r.server.expectEOF()
		go func() {
			_, _ = io.WriteString(r.server, fromServer)
			r.server.PipeWriter.Close()
		}()
		r.client.expect(fromServer)
		r.client.expectEOF()
		ok(t, <-r.ended)
		if strings.Trim(fromClient, " \t\r\n\ufeff") != "" && len(r.steps()) == 0 {
			t.Error("nothing was recorded")
		}
	})
}
