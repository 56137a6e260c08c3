package mcpshim

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/proofkit/proofkit/internal/child"
	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/proof/proofmcp"
)

// quietTimeout ends the output of a server that has exited, while a process that it left holds the pipe open.
const quietTimeout = 300 * time.Millisecond

// A server is the process of an MCP server, with this process's ends of its pipes.
type server struct {
	*child.Process
	input, output *os.File
}

// startServer makes its own pipes, since those of [exec.Cmd] lose what is unread when the process exits.
func startServer(command []string) (*server, error) {
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	output, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	defer stdout.Close()

	cmd := exec.CommandContext(context.Background(), command[0], command[1:]...)
	cmd.Env = keyfile.EnvironWithoutPassword()
	cmd.Stdin = stdin
	cmd.Stdout = stdout
	cmd.Stderr = os.Stderr
	process, err := child.Start(cmd)
	if err != nil {
		input.Close()
		output.Close()
		return nil, err
	}
	s := &server{Process: process, input: input, output: output}
	go func() {
		<-s.Done()
		s.limitRead()
	}()
	return s, nil
}

func (s *server) peer() proofmcp.Peer { return proofmcp.Peer{Output: s, Input: s.input} }

// Read reads the server's standard output.
func (s *server) Read(p []byte) (int, error) {
	select {
	case <-s.Done():
		s.limitRead()
	default:
	}
	n, err := s.output.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = io.EOF
	}
	return n, err
}

// limitRead does nothing on Windows, whose pipes have no deadlines.
func (s *server) limitRead() { _ = s.output.SetReadDeadline(time.Now().Add(quietTimeout)) }
