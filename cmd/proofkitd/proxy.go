package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/database"
	"github.com/proofkit/proofkit/metrics"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/statedir"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

const proxyHelp = `Forward every call to --upstream and issue a proof of it. No byte goes upstream until the
call's intent is on disk; while it cannot be stored, calls get 503. The response names its
proof in ` + proofhttp.ProofHeader + `, and does not end before that proof is on disk.
The header ` + proofhttp.RunHeader + ` names the call's run.

The proxy answers these routes itself, unless --proofs-listen moves them:
  /v1/proof/ID            the public view of a proof
  /v1/proof/ID/full       the owner's view, to the key that was in --owner-header
  /v1/proof/ID/tsr        its timestamp
  /v1/pubkey              the issuer's keys, as does /.well-known/did.json
  /healthz                whether calls can be recorded, and what waits for a witness

A proof is "waiting" until its batch has closed and a witness has answered. By default the
witnesses are public: FreeTSA, DigiCert or Sectigo, and Sigstore's Rekor log. They see one
hash for each batch. To verify a proof: proofkit verify --trust STATE/trust.json FILE`

// closeTimeout is how long a stop waits for the last witnesses. The next start asks again.
const closeTimeout = 8 * time.Second

type proxyFlags struct {
	serverFlags
	statedir.Options
	upstreams                                    []string
	ownerHeader, proofsListen, keepBodies, trust string
}

func proxyCommand() *cobra.Command {
	var f proxyFlags
	cmd := &cobra.Command{
		Use:   "proxy --upstream URL --state DIR",
		Short: "Run a reverse proxy that issues a proof of every call",
		Long:  proxyHelp,
		Example: `  proofkitd proxy --dev --batch-age 1s --state dev-state --upstream http://127.0.0.1:9000
  proofkitd proxy --state state --upstream https://api.example.com --owner-header Authorization
  proofkitd proxy --state state --upstream https://api.example.com --upstream /pay=https://pay.example.com/v2
  proofkitd proxy --state state --upstream https://api.example.com \
      --db postgres://proofs@db.internal/proofs --proofs-listen 0.0.0.0:8081`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.register(cmd, "127.0.0.1:8080")
	addLocationFlags(cmd, &f.Location)
	addKeyFlags(cmd, &f.Keys)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.upstreams, "upstream", nil,
		"the base `URL` of the API; repeat it as /PREFIX=URL for more. The proxy calls no other")
	flags.BoolVar(&f.Dev, "dev", false, "use witnesses in this process, which need no network and are not independent")
	flags.StringVar(&f.ownerHeader, "owner-header", "",
		"the `name` of the header with the caller's key, whose hash says who owns a proof")
	flags.StringVar(&f.proofsListen, "proofs-listen", "", "serve proofs, keys and /healthz on this `address` instead")
	flags.StringVar(&f.keepBodies, "keep-bodies", "",
		"save the bodies of each proof in this `directory`, as ID.request and ID.response")
	flags.IntVar(&f.Issuer.BatchSize, "batch-size", 100, "close a batch at this many proofs")
	flags.DurationVar(&f.Issuer.BatchAge, "batch-age", 10*time.Minute, "close a batch this long after its first proof")
	flags.DurationVar(&f.Issuer.BatchGap, "batch-gap", 0,
		"the least time between two batches (default 10s, and none with --dev)")
	flags.StringArrayVar(&f.Issuer.TSAURLs, "tsa", nil,
		"the `URL` of a timestamp authority (repeatable, tried in order)")
	flags.DurationVar(&f.Issuer.TSAGap, "tsa-gap", 0,
		"the least time between two requests to one authority; Sectigo always gets 15s or more")
	flags.StringVar(&f.Issuer.RekorURL, "rekor", "", "the `URL` of a Rekor log")
	flags.StringVar(&f.trust, "trust", "",
		"a trust `file`, or Sigstore's trusted_root.json, under which the witnesses' answers must verify")
	return cmd
}

// check refuses wrong flags before anything is written.
func (f *proxyFlags) check() error {
	switch {
	case len(f.upstreams) == 0:
		return errors.New("--upstream is required: the base URL of the API")
	case f.Dir == "":
		return errors.New("--state is required: a directory for the keys and the store")
	case f.Dev && (f.Issuer.TSAURLs != nil || f.Issuer.RekorURL != "" || f.trust != ""):
		return errors.New("--dev has its own witnesses, so it takes no --tsa, --rekor or --trust")
	case f.Issuer.BatchSize < 1:
		return errors.New("--batch-size must be at least 1")
	case f.Issuer.BatchAge <= 0:
		return errors.New("--batch-age must be more than 0")
	case f.Issuer.BatchGap < 0 || f.Issuer.TSAGap < 0:
		return errors.New("--batch-gap and --tsa-gap cannot be negative")
	case !regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]*$").MatchString(f.ownerHeader):
		return errors.New("--owner-header takes only the name of a header, such as Authorization")
	}
	if _, err := database.Parse(f.DB, ""); err != nil {
		return fmt.Errorf("--db: %w", err)
	}
	return nil
}

func (f *proxyFlags) run(cmd *cobra.Command) (err error) {
	if err := f.check(); err != nil {
		return err
	}
	log := f.logger(cmd)
	f.Issuer.Logger = log
	f.Issuer.StopTimeout = max(f.stopTimeout, time.Nanosecond)      // to the issuer, zero means its default
	if f.Issuer.BatchGap == 0 && cmd.Flags().Changed("batch-gap") { // to the issuer, zero means its default
		f.Issuer.BatchGap = issue.NoGap
	}
	f.Issuer.Trust, err = cli.LoadTrust(f.trust)
	if err != nil {
		return err
	}
	// The issuer starts last, so that a wrong flag leaves no state directory behind.
	upstreams, err := proofhttp.ParseUpstreams(f.upstreams...)
	if err != nil {
		return fmt.Errorf("--upstream: %w", err)
	}
	transport := &proofhttp.Transport{OwnerHeader: f.ownerHeader}
	if f.keepBodies != "" {
		transport.Keep, err = proofhttp.KeepIn(f.keepBodies)
		if err != nil {
			return fmt.Errorf("--keep-bodies: %w", err)
		}
	}
	if f.endpoint != nil {
		f.Issuer.Observer, err = metrics.NewObserver(f.endpoint)
		if err != nil {
			return err
		}
	}
	var public net.Listener
	if f.proofsListen != "" {
		public, err = listen("--proofs-listen", f.proofsListen)
		if err != nil {
			return err
		}
		defer public.Close()
	}

	return f.withIssuer(cmd.Context(), func(issuer *issue.Issuer) error {
		if f.endpoint != nil {
			if err := metrics.RegisterStore(f.endpoint, issuer); err != nil {
				return err
			}
		}
		transport.Issuer = issuer
		proxy, err := proofhttp.NewMultiProxy(upstreams, transport, log)
		if err != nil {
			return err
		}
		// Only now, so that a port that takes connections means a proxy that is ready.
		listener, err := listen("--listen", f.listen)
		if err != nil {
			return err
		}
		defer listener.Close()
		routes := &proofhttp.Handler{Issuer: issuer, Transport: transport, OwnerHeader: f.ownerHeader, Logger: log}
		front := service{name: "proxy", listener: listener, handler: proxy}
		if public != nil {
			return f.serve(cmd.Context(), log, front, service{"proofs", public, routes, shortCall})
		}
		routes.Next = proxy
		front.handler = routes
		return f.serve(cmd.Context(), log, front)
	})
}

// withIssuer starts the issuer, calls serve, and then stops the issuer.
func (f *proxyFlags) withIssuer(ctx context.Context, serve func(*issue.Issuer) error) error {
	log := f.Issuer.Logger
	f.Issuer.KeyPassword = cli.PasswordPrompt(ctx)
	issuer, err := statedir.Start(ctx, f.Options)
	switch {
	case errors.Is(err, issue.ErrTestStore):
		return fmt.Errorf("the store is for --dev only: add that flag, or use another --state or --db (%w)", err)
	case errors.Is(err, issue.ErrRealStore):
		return fmt.Errorf("the store is not for --dev: drop that flag, or use another --state or --db (%w)", err)
	case err != nil:
		return err
	case f.Dev:
		log.Warn("--dev: the witnesses run in this process and are not independent, " +
			"so its proofs are no evidence to anyone else")
	}
	serveErr := serve(issuer.Issuer)

	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	err = issuer.Close(ctx)
	// Neither is a failure of this process: what it leaves undone is in the store.
	switch {
	case errors.Is(err, issue.ErrWaiting):
		log.Warn("some batches still lack a witness, which the next start or another replica will obtain", "error", err)
	case err != nil:
		log.Error("closing the store failed, so the next start or another replica will finish its work", "error", err)
	}
	log.Info("stopped")
	return serveErr
}
