package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/testenv"
)

const (
	vectorsSuite   = "../../vectors/suite/"
	vectorsHashing = "../../vectors/testdata/hashing.json"
)

// expectVectors runs "proofkit vectors", and looks for want in what it prints.
func expectVectors(t *testing.T, code int, want string, args ...string) {
	t.Helper()
	var out bytes.Buffer
	root := rootCommand()
	root.SetArgs(append([]string{"vectors"}, args...))
	root.SetOut(&out)
	root.SetErr(&out)
	if got := cli.Run(t.Context(), root); got != code || !strings.Contains(out.String(), want) {
		t.Errorf("%q: exit %d, want %d and %q in:\n%s", args, got, code, want, &out)
	}
}

func TestVectorsTellsFormatsApart(t *testing.T) {
	expectVectors(t, 0, "pass  batch\npass  signer-none\n", vectorsHashing, vectorsSuite+"signers.json")
	expectVectors(t, 2, "holds no vectors", vectorsHashing, vectorsSuite+"trust/pinned.json")
	expectVectors(t, 2, "absent.json", "absent.json")
	expectVectors(t, 2, "at least 1 arg")

	path := filepath.Join(t.TempDir(), "failing.json")
	err := os.WriteFile(path, []byte(`{"vectors": [{"name": "a\npass  b", "algorithm": "md5"}]}`),
		0o600)
	if err != nil {
		t.Fatal(err)
	}
	expectVectors(t, 1, `FAIL  a\npass  b`+"\n      unknown algorithm \"md5\"\n4 passed, 1 failed\n",
		vectorsHashing, path)
}

func TestVectorsFiltersByName(t *testing.T) {
	signers := vectorsSuite + "signers.json"
	expectVectors(t, 0, "pass  batch\npass  signer-none\npass  signer-none-carries-proof\n3 passed, 0 failed\n",
		"--name", "signer-none*", "--name", "batch", vectorsHashing, signers)
	expectVectors(t, 2, `"singer-*" matches no vector`, "--name", "signer-any", "--name", "singer-*", signers)
	expectVectors(t, 2, "matches no vector", "--name", "", signers)
	expectVectors(t, 2, "syntax error in pattern", "--name", "[", signers)
}

func TestVectorsRefusesBadCommands(t *testing.T) {
	signers, found := vectorsSuite+"signers.json", `"`+os.Args[0]+`"`
	expectVectors(t, 2, "the command is empty", "--command", " ", signers)
	expectVectors(t, 2, "no-such-verifier", "--command", "no-such-verifier verify", signers)
	expectVectors(t, 2, "double quotes", "--command", `"open`, signers)
	expectVectors(t, 2, "more than zero", "--command", found, "--timeout", "0s", signers)
	expectVectors(t, 2, "needs a manifest", "--command", found, vectorsHashing)
}

func TestVectorsFailsACommandThatAcceptsEverything(t *testing.T) {
	testenv.Program(t, "true")
	expectVectors(t, 1, "FAIL  token-signature-edited\n      the verdict is verified, want failed\n", "--command",
		"true", vectorsSuite+"proofs.json")
	expectVectors(t, 1, "judged by exit code alone", "--command", "true", vectorsSuite+"signers.json")
}

func TestVectorsPassesOurOwnCommands(t *testing.T) {
	bin := filepath.Join(t.TempDir(), "with space") + string(filepath.Separator)
	out, err := exec.Command(testenv.Program(t, "go"), "build", "-buildvcs=false", "-o", bin, ".",
		"../certverify").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	// The line ends there only if every report was compared.
	const want = " passed, 0 failed\n"
	expectVectors(t, 0, want, "--command", `"`+bin+`proofkit"  verify`, vectorsSuite+"proofs.json",
		vectorsSuite+"online.json", vectorsSuite+"signers.json")
	expectVectors(t, 0, want, "--command", `"`+bin+`certverify" verify`, vectorsSuite+"certificates.json")
}
