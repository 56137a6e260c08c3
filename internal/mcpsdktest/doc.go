// Package mcpsdktest checks "proofkitd mcp" against the official Go SDK of MCP.
// It is a module of its own, so that the SDK is no dependency of the library.
package mcpsdktest
