package mcpsdktest

import (
	"context"
	"io"
	"log"
	"os"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// logVariable makes the test's own program the server. It names the file that gets all that the server reads.
const logVariable = "MCP_TEST_SERVER_LOG"

func TestMain(m *testing.M) {
	if path := os.Getenv(logVariable); path != "" {
		if err := serve(path); err != nil {
			log.Fatal(err)
		}
		return
	}
	m.Run()
}

type echo struct {
	Text string `json:"text"`
}

func serve(logPath string) error {
	seen, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer seen.Close()
	server := mcp.NewServer(&mcp.Implementation{Name: "mock"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "echo"},
		func(_ context.Context, _ *mcp.CallToolRequest, in echo) (*mcp.CallToolResult, echo, error) {
			return nil, in, nil
		})
	mcp.AddTool(server, &mcp.Tool{Name: "ask"},
		func(ctx context.Context, r *mcp.CallToolRequest, in echo) (*mcp.CallToolResult, echo, error) {
			return nil, in, r.Session.Ping(ctx, nil)
		})
	server.AddResource(&mcp.Resource{Name: "notes", URI: "file:///notes"},
		func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "some notes"}}}, nil
		})
	return server.Run(context.Background(), &mcp.IOTransport{
		Reader: io.NopCloser(io.TeeReader(os.Stdin, seen)), Writer: os.Stdout,
	})
}
