package main

import (
	"context"
	"errors"
	"fmt"
	stdlog "log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/scrape"
	"github.com/proofkit/proofkit/internal/tlscert"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	writeTimeout  = time.Minute
	// shortCall bounds a whole request, and its answer, on routes that never stream.
	shortCall = 20 * time.Second
	// lastAnswer is the time that is left to tell a client that its request took too long.
	lastAnswer = time.Second
	// metricsShare leaves nearly all connections to the other listeners, since few clients scrape.
	metricsShare = 64
)

// serverFlags holds the flags that both servers have.
type serverFlags struct {
	listen, metricsListen string
	tlsCert, tlsKey       cli.Path
	stopTimeout           time.Duration
	logJSON, verbose      bool

	// prepare sets these. Each is nil without its flags.
	certificate *tlscert.Pair
	endpoint    *scrape.Endpoint // a prometheus.Registerer for the command's own metrics
}

func (f *serverFlags) register(cmd *cobra.Command, listen string) {
	cmd.Flags().StringVar(&f.listen, "listen", listen,
		"the `address` to serve on; a port alone is on loopback, and 0.0.0.0:PORT on every interface")
	cmd.Flags().Var(&f.tlsCert, "tls-cert",
		"serve HTTPS with the certificate chain in this PEM `file`; a renewed one is reloaded")
	cmd.Flags().Var(&f.tlsKey, "tls-key", "the PEM `file` with the private key of --tls-cert")
	cmd.Flags().StringVar(&f.metricsListen, "metrics-listen", "",
		"serve Prometheus metrics at /metrics on this `address`, in plain HTTP")
	cmd.Flags().DurationVar(&f.stopTimeout, "stop-timeout", 20*time.Second,
		"how long calls in flight may continue after SIGTERM or SIGHUP")
	cmd.Flags().BoolVar(&f.logJSON, "log-json", false, "log lines of JSON instead of key=value")
	cmd.Flags().BoolVar(&f.verbose, "verbose", false, "also log debug messages, such as each proof's id")
	cmd.PreRunE = func(*cobra.Command, []string) error { return f.prepare() }
}

// prepare refuses wrong flags before the command writes anything, and loads the certificate.
func (f *serverFlags) prepare() (err error) {
	if _, err := parseAddress("--listen", f.listen); err != nil {
		return err
	}
	switch {
	case f.stopTimeout < 0:
		return errors.New("--stop-timeout cannot be negative")
	case (f.tlsCert == "") != (f.tlsKey == ""):
		return errors.New("--tls-cert and --tls-key go together: give both, which may name one file")
	case f.tlsCert != "":
		f.certificate, err = tlscert.Load(f.tlsCert.String(), f.tlsKey.String())
	}
	if err != nil || f.metricsListen == "" {
		return err
	}
	if _, err := parseAddress("--metrics-listen", f.metricsListen); err != nil {
		return err
	}
	f.endpoint = scrape.NewEndpoint()
	if f.certificate != nil {
		return f.endpoint.RegisterCertificate(f.certificate.Expiry)
	}
	return nil
}

func (f *serverFlags) logger(cmd *cobra.Command) *slog.Logger {
	cli.SurviveClosedOutput()
	options := new(slog.HandlerOptions)
	if f.verbose {
		options.Level = slog.LevelDebug
	}
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
	if f.logJSON {
		log = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	if names := cli.Variables(cmd); names != nil {
		log.Info("flags from the environment", "variables", strings.Join(names, ","))
	}
	return log
}

// parseAddress reads the address of a flag. With no host, that is on loopback.
func parseAddress(flag, address string) (string, error) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil || port == "" || strings.Trim(port, "0123456789") != "" {
		return "", fmt.Errorf("%s is not an address such as 127.0.0.1:8080", flag)
	}
	if host == "" {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port), nil
}

// listen binds the address of a flag.
func listen(flag, address string) (net.Listener, error) {
	address, err := parseAddress(flag, address)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return listener, nil
}

// A service is a handler on its listener.
type service struct {
	name     string
	listener net.Listener
	handler  http.Handler
	timeout  time.Duration // zero for a handler that streams, and sets its own deadlines
}

// serve runs the services until ctx ends or one of them fails, and then waits for
// the calls in flight. It cancels those that outlast the stop timeout, and does not
// wait for them: a store that hangs would hold them, and closing the issuer bounds that wait.
func (f *serverFlags) serve(ctx context.Context, log *slog.Logger, services ...service) error {
	var scrapes net.Listener
	if f.endpoint != nil {
		var err error
		scrapes, err = listen("--metrics-listen", f.metricsListen)
		if err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	start := func(s service, certificate *tlscert.Pair, share int) {
		log.Info("listening", "service", s.name, "address", s.listener.Addr().String())
		group.Go(func() error { return f.runService(ctx, log.With("service", s.name), s, certificate, share) })
	}
	for _, s := range services {
		start(s, f.certificate, len(services))
	}
	if scrapes != nil {
		start(service{"metrics", scrapes, f.endpoint, shortCall}, nil, metricsShare)
	}
	if f.certificate != nil {
		go f.certificate.Watch(ctx, log) // not in the group, since a file that hangs must not hold up a stop
	}
	return group.Wait()
}

// runService serves s, with TLS unless certificate is nil, on one in share of the client connections.
func (f *serverFlags) runService(
	ctx context.Context, log *slog.Logger, s service, certificate *tlscert.Pair, share int,
) error {
	calls, cancelCalls := context.WithCancel(context.Background())
	defer cancelCalls()
	server := &http.Server{
		Handler:           s.handler,
		BaseContext:       func(net.Listener) context.Context { return calls },
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          stdlog.New(serverLog{log}, "", 0),
		// In HTTP/2, a request's own deadline cannot end a write to a client that has stopped reading.
		HTTP2: &http.HTTP2Config{WriteByteTimeout: writeTimeout},
		// Go's own answer to "OPTIONS *" would wait for a body with no deadline.
		DisableGeneralOptionsHandler: true,
	}
	if s.timeout > 0 {
		limitRequests(server, s.timeout)
	}
	listener := proofhttp.LimitListener(server, s.listener, share)
	failed := make(chan error, 1)
	if certificate == nil {
		go func() { failed <- server.Serve(listener) }()
	} else {
		server.TLSConfig = certificate.Config()
		go func() { failed <- server.ServeTLS(listener, "", "") }()
	}
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	log.Info("stopping")
	grace, cancel := context.WithTimeout(context.Background(), f.stopTimeout)
	defer cancel()
	if errors.Is(server.Shutdown(grace), context.DeadlineExceeded) {
		log.Warn("canceling the calls that are still in flight")
		server.Close()
	}
	return err
}

// A serverLog takes the messages of an [http.Server].
type serverLog struct{ *slog.Logger }

func (l serverLog) Write(line []byte) (int, error) {
	message := strings.TrimSpace(string(line))
	if strings.HasPrefix(message, "http: TLS handshake error") { // as from each TCP probe of a load balancer
		l.Debug(message)
	} else {
		l.Error(message)
	}
	return len(line), nil
}

// limitRequests bounds reading a request, working on it, and writing its answer.
func limitRequests(server *http.Server, timeout time.Duration) {
	server.ReadTimeout = timeout
	server.WriteTimeout = timeout + lastAnswer
	handler := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		handler.ServeHTTP(w, r.WithContext(ctx))
	})
}
