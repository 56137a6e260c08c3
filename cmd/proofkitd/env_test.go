//go:build unix

package main

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
)

// runIn runs a command to its end with more variables, and returns all that it printed.
func runIn(t *testing.T, env []string, args ...string) (output string, code int) {
	t.Helper()
	ok(t, build())
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), env...)
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

func TestAProxyFromTheEnvironmentAlone(t *testing.T) {
	t.Parallel()
	ok(t, build())
	sqltest.Each(t, func(t *testing.T, db sqltest.Database) {
		api, pay := newMockAPI(t, sayHello), newMockAPI(t, sayHello)
		env := []string{
			"PROOFKITD_DEV=true", "PROOFKITD_STATE=" + newState(t), "PROOFKITD_DB=" + db.DSN + "\r\n",
			"PROOFKITD_UPSTREAM=" + api.url + ",\n  /pay=" + pay.url, "PROOFKITD_LISTEN=:0",
			"PROOFKITD_TLS_CERT=", "PROOFKITD_BATCH_AGE=", "PROOFKITD_BATCH_SIZE=the command line wins",
			// As Kubernetes and images set them.
			"PROOFKITD_PORT=tcp://127.0.0.1:80", "PROOFKITD_SERVICE_HOST=127.0.0.1", "PROOFKITD_VERSION=1.2",
		}
		cmd := exec.Command(binary, "proxy", "--batch-size", "1")
		cmd.Env = env
		p := proctest.Start(t, cmd)
		s := &server{p, t, "http://" + p.Logged(`service=proxy address=(\S+)\n`)}
		s.call()
		id := s.expect(http.StatusOK, "/pay/charge", nil).proofID
		s.Logged(`variables=PROOFKITD_DB,PROOFKITD_DEV,PROOFKITD_LISTEN,PROOFKITD_STATE,PROOFKITD_UPSTREAM\n`)
		if len(api.seen("/")) != 1 || len(pay.seen("/charge")) != 1 {
			t.Errorf("the upstreams got %q and %q", api.seen("/"), pay.seen("/"))
		}
		if out, code := runIn(t, env, "export"); code != 0 || !strings.Contains(out, id) {
			t.Errorf("export: exit %d: %s", code, out)
		}
	})
}

func TestABadVariableIsNamedAndNotQuoted(t *testing.T) {
	t.Parallel()
	const secret = "postgres://u:hunter2@127.0.0.1:bad/db"
	state := newState(t)
	proxy := devArgs(state, echo(t))
	for variable, args := range map[string][]string{
		"PROOFKITD_BATCH_SIZE=" + secret:     proxy,
		"PROOFKITD_BATCH_AGE=" + secret:      proxy,
		"PROOFKITD_VERBOSE=" + secret:        proxy,
		"PROOFKITD_DB=" + secret:             proxy,
		"PROOFKITD_LISTEN=" + secret:         proxy,
		"PROOFKITD_METRICS_LISTEN=" + secret: proxy,
		"PROOFKITD_TSA=" + secret:            proxy,
		"PROOFKITD_BATCH_SIZE=0":             proxy,
		"PROOFKITD_UPSTREAM=" + secret:       {"proxy", "--dev", "--state", state},
		"PROOFKITD_SINCE=" + secret:          {"export", "--state", state},
		"PROOFKITD_BUYER=":                   {"export", "--state", state},
		"PROOFKITD_YES=true":                 {"erase", "--state", state, "--agent", "a"},
		"PROOFKITD_FORCE=true":               {"retire", "--state", state, "key-1"},
	} {
		name, _, _ := strings.Cut(variable, "=")
		out, code := runIn(t, []string{variable}, args...)
		if code != 2 || !strings.Contains(out, name) || strings.Contains(out, "hunter2") {
			t.Errorf("%s: exit %d: %s", variable, code, out)
		}
	}
	if _, err := os.Stat(state); err == nil {
		t.Error("a wrong call made the state directory")
	}
}

func TestEveryCommandSpeaksOfTheEnvironment(t *testing.T) {
	// Kubernetes sets these for a service called proofkitd, or proofkitd-anything.
	injected := regexp.MustCompile(`(^|-)(port|service-host)(-|$)`)
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.UsageString(), "PROOFKITD_<FLAG>") {
			t.Errorf("the help of %s does not", cmd.CommandPath())
		}
		if cmd.HasParent() && (cmd.PersistentPreRunE != nil || cmd.PersistentPreRun != nil) {
			t.Errorf("%s replaces the hook that reads the environment", cmd.CommandPath())
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if injected.MatchString(flag.Name) {
				t.Errorf("Kubernetes would set --%s of %s", flag.Name, cmd.CommandPath())
			}
		})
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(rootCommand())
}

func TestAnAgentInheritsNoFlags(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	seen := filepath.Join(dir, "environment")
	env := []string{
		"PROOFKITD_DB=postgres://u:hunter2@127.0.0.1/db", "PROOFKITD_SERVICE_HOST=127.0.0.1", "PROOFKITD_NAME=nightly",
		"PROOFKITD_STATE=" + filepath.Join(dir, "other"), "PROOFKITD_RUN=other", // either would split the run
	}
	const agent = `env > "$1"; echo "$2" | "$0" mcp -- sh -c "$3"`
	r := startRecord(t, newState(t), env, "--upstream", "API="+echo(t), "--",
		"sh", "-c", agent, binary, seen, mcpPing, answerPing)
	r.prints(mcpPong)
	r.exits(0, "calls: 1.")
	wantRuns(t, r.state, "nightly 1 asked")
	inherited := must(os.ReadFile(seen))
	if bytes.Count(inherited, []byte("PROOFKITD_")) != 1 || !bytes.Contains(inherited, []byte("PROOFKITD_SERVICE_HOST")) {
		t.Errorf("the agent's environment is\n%s", inherited)
	}
}
