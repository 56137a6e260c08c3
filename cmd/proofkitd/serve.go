package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	// shortCall bounds a whole request, and its answer, on routes that never stream.
	shortCall = 20 * time.Second
)

// serverFlags holds the flags that both servers have.
type serverFlags struct {
	listen           string
	stopTimeout      time.Duration
	logJSON, verbose bool
}

func (f *serverFlags) register(cmd *cobra.Command, listen string) {
	cmd.Flags().StringVar(&f.listen, "listen", listen,
		"the `address` to serve on; a port alone is on loopback, and 0.0.0.0:PORT on every interface")
	cmd.Flags().DurationVar(&f.stopTimeout, "stop-timeout", 20*time.Second,
		"how long calls in flight may continue after SIGTERM")
	cmd.Flags().BoolVar(&f.logJSON, "log-json", false, "log lines of JSON instead of key=value")
	cmd.Flags().BoolVar(&f.verbose, "verbose", false, "also log debug messages, such as each proof's id")
}

func (f *serverFlags) logger(cmd *cobra.Command) *slog.Logger {
	options := new(slog.HandlerOptions)
	if f.verbose {
		options.Level = slog.LevelDebug
	}
	if f.logJSON {
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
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

// serve runs the services until ctx ends or one of them fails. When it returns,
// so has every handler.
func (f *serverFlags) serve(ctx context.Context, log *slog.Logger, services ...service) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range services {
		log.Info("listening", "service", s.name, "address", s.listener.Addr().String())
		group.Go(func() error { return s.run(ctx, log.With("service", s.name), f.stopTimeout) })
	}
	return group.Wait()
}

func (s service) run(ctx context.Context, log *slog.Logger, stopTimeout time.Duration) error {
	calls, cancelCalls := context.WithCancel(context.Background())
	defer cancelCalls()
	var handlers sync.RWMutex // each holds it for reading
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handlers.RLock()
			defer handlers.RUnlock()
			s.handler.ServeHTTP(w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return calls },
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       s.timeout,
		WriteTimeout:      2 * s.timeout, // which counts from the end of the header
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelError),
		// Go's own answer to "OPTIONS *" would wait for a body with no deadline.
		DisableGeneralOptionsHandler: true,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	log.Info("stopping")
	grace, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	if errors.Is(server.Shutdown(grace), context.DeadlineExceeded) {
		log.Warn("canceling the calls that are still in flight")
		server.Close()
		cancelCalls()
	}
	handlers.Lock() // a canceled call still seals what it received
	defer handlers.Unlock()
	return err
}
