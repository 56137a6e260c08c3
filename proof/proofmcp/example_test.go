package proofmcp_test

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/proofkit/proofkit/proof/issue/statedir"
	"github.com/proofkit/proofkit/proof/proofmcp"
)

// A real server is a process, whose peer is its StdoutPipe and StdinPipe. A real
// program also leaves out Dev, and handles each error.
func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "state")
	defer os.RemoveAll(dir)
	issuer, _ := statedir.Start(ctx, statedir.Options{Location: statedir.Location{Dir: dir}, Dev: true})
	defer issuer.Close(ctx)
	recorder, _ := proofmcp.New(proofmcp.Options{Issuer: issuer.Issuer, BodyDir: statedir.BodyDir(dir), Server: "clock"})

	client, clientReads, clientWrites := pipes()
	server, serverReads, serverWrites := pipes()
	go func() {
		_, _ = io.ReadAll(serverReads)
		fmt.Fprintln(serverWrites, `{"jsonrpc":"2.0","id":1,"result":{}}`)
		serverWrites.Close()
	}()
	run, _ := issuer.BeginRun(ctx, "example")
	go func() { _ = recorder.Relay(run.Context(ctx), client, server) }()

	fmt.Fprintln(clientWrites, `{"jsonrpc":"2.0","id":1,"method":"ping"}`)
	clientWrites.Close()
	_, _ = io.Copy(os.Stdout, clientReads)
	fmt.Println("ended:", run.End(ctx) == nil) // run.WriteFile then writes the run file
	// Output:
	// {"jsonrpc":"2.0","id":1,"result":{}}
	// ended: true
}

// pipes returns a peer, and the ends that the peer itself reads and writes.
func pipes() (proofmcp.Peer, io.ReadCloser, io.WriteCloser) {
	output, writes := io.Pipe()
	reads, input := io.Pipe()
	return proofmcp.Peer{Output: output, Input: input}, reads, writes
}
