// Web builds and serves a page that checks proofs, runs and certificates in the
// browser, for a reader who has no Go. The page is this library compiled to
// WebAssembly, and sends nothing anywhere.
//
//	go run ./examples/web            # serve it on loopback
//	go run ./examples/web -out site  # write it to a directory, for any static host
package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/proofkit/proofkit/internal/report"
)

const wasmPackage = "github.com/proofkit/proofkit/examples/web/wasm"

// verifierName is the WebAssembly in gzip, which the page inflates, since a static host
// may not compress. Some hosts would serve a name in .gz as already inflated.
const verifierName = "proofkit.wasm.bin"

//go:embed static
var static embed.FS

func main() {
	log.SetFlags(0)
	listen := flag.String("listen", "127.0.0.1:0", "the `address` to serve on; port 0 is any free one")
	out := flag.String("out", "", "write the page's files to this `directory`, and do not serve them")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*listen, *out); err != nil {
		log.Fatal(err)
	}
}

func run(listen, out string) error {
	log.Print("Building the page.")
	files, err := build()
	if err != nil {
		return err
	}
	if out != "" {
		return files.write(out)
	}
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return err
	}
	fmt.Printf("Open http://%s/ (Ctrl-C stops the server)\n", listener.Addr())
	return (&http.Server{Handler: files, ReadHeaderTimeout: 10 * time.Second}).Serve(listener)
}

// A site is the content of the page's files, by name.
type site map[string][]byte

func build() (site, error) {
	files := site{"report.css": []byte(report.Stylesheet())}
	var err error
	if files[verifierName], err = buildVerifier(); err != nil {
		return nil, err
	}
	if files["samples.json"], err = json.Marshal(samples()); err != nil {
		return nil, err
	}
	// The loader must come from the same release as the compiler.
	goroot, err := goForWasm("env", "GOROOT")
	if err != nil {
		return nil, err
	}
	if files["wasm_exec.js"], err = os.ReadFile(filepath.Join(goroot, "lib", "wasm", "wasm_exec.js")); err != nil {
		return nil, err
	}
	entries, err := static.ReadDir("static")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if files[entry.Name()], err = static.ReadFile("static/" + entry.Name()); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func buildVerifier() ([]byte, error) {
	scratch, err := os.MkdirTemp("", "proofkit-web")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	path := filepath.Join(scratch, "proofkit.wasm")
	if _, err := goForWasm(buildArgs(path)...); err != nil {
		return nil, err
	}
	wasm, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err = w.Write(wasm)
	err = cmp.Or(err, w.Close())
	return packed.Bytes(), err
}

// buildArgs keeps the page under 4 MB. The verifier is offline, so it needs no
// HTTP/2, and only the packages in which it spends its time are inlined.
func buildArgs(out string) []string {
	args := []string{"build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-tags=nethttpomithttp2", "-gcflags=all=-l"}
	for _, hot := range []string{
		"runtime", "internal/...", "math/bits", "encoding/binary", "filippo.io/...",
		"crypto/internal/fips140/edwards25519/...", "crypto/internal/fips140/sha256", "crypto/internal/fips140/sha512",
		"crypto/internal/fips140deps/...",
		"github.com/go-json-experiment/json/internal/...", "github.com/go-json-experiment/json/jsontext",
	} {
		args = append(args, "-gcflags="+hot+"=")
	}
	return append(args, "-o", out, wasmPackage)
}

// goForWasm runs the go command beside this file, so that the working directory does not matter.
func goForWasm(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GOOS=js", "GOARCH=wasm")
	if _, file, _, _ := runtime.Caller(0); filepath.IsAbs(file) { // it is not under -trimpath
		cmd.Dir = filepath.Dir(file)
	}
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("go %s: %s", args[0], bytes.TrimSpace(exit.Stderr))
	}
	return strings.TrimSpace(string(out)), err
}

// write puts the files in dir. It replaces an earlier copy of the page, but nothing else.
func (s site) write(dir string) error {
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	isEarlierCopy := exists(verifierName) || exists("proofkit.wasm") // the name in the first release
	for name := range s {
		if exists(name) && !isEarlierCopy {
			return fmt.Errorf("%s already has a file named %s: choose another directory", dir, name)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, content := range s {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (s site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := cmp.Or(strings.TrimPrefix(r.URL.Path, "/"), "index.html")
	content, ok := s[name]
	if !ok {
		http.NotFound(w, r)
		return
	}
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
