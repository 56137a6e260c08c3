// Package sdktest checks package proofhttp against OpenAI's official Go SDK.
// It is a module of its own, so that the SDK is no dependency of the library.
package sdktest
