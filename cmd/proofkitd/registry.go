package main

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/database"
	"github.com/proofkit/proofkit/metrics"
	"github.com/proofkit/proofkit/quorum/registry"
)

const (
	registryFile = "registry.db"
	keysUsage    = "the `file` that lists the hashes of the API keys"
)

var errNoKeysFlag = errors.New("--keys is required: the file that lists the hashes of the API keys")

// registryLocation holds the flags that say where a registry keeps its keys and its rows.
type registryLocation struct{ keys, db string }

func (l *registryLocation) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&l.keys, "keys", "", keysUsage)
	cmd.Flags().StringVar(&l.db, "db", "",
		"a SQLite file or a PostgreSQL DSN (`FILE|DSN`; default: "+registryFile+" beside the keys file)")
}

func (l *registryLocation) database() (database.Address, error) {
	return database.Parse(l.db, filepath.Join(filepath.Dir(l.keys), registryFile))
}

type registryFlags struct {
	serverFlags
	registryLocation
	rate       int
	storageMiB int32
}

func registryCommand() *cobra.Command {
	var f registryFlags
	cmd := &cobra.Command{
		Use:   "registry --keys FILE",
		Short: "Run a registry of contamination certificates",
		Long: `Verify and count the certificates that accounts send.

  POST /v1/registry/certificates?visibility=listed|private   register a file, byte for byte
  GET  /v1/registry/certificates                             the caller's own rows
  GET  /v1/registry/certificates/ID/file                     the file of one of them
  GET  /v1/registry/cells                                    the counts; needs no key
  GET  /                                                     the counts as a page
  GET  /healthz                                              200 while the database and the keys file work

The keys file is read again when it changes, so adding or revoking a key needs no restart.
Beyond this machine, give --tls-cert and --tls-key, or put TLS in front of the server.`,
		Example: `  proofkitd registry add-key --keys keys.json --account example-lab
  proofkitd registry --keys keys.json
  proofkitd registry --keys keys.json --listen 0.0.0.0:8080 --db postgres://registry@db.internal/registry`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.register(cmd, "127.0.0.1:8080")
	f.addFlags(cmd)
	cmd.Flags().IntVar(&f.rate, "account-rate", registry.DefaultRequestsPerMinute,
		"how many `requests` a minute each account may send to this server")
	cmd.Flags().Int32Var(&f.storageMiB, "account-storage", registry.DefaultStorageBytes>>20,
		"how many `MiB` of files and rows each account may store")
	cmd.AddCommand(addKeyCommand(), listKeysCommand(), revokeKeyCommand(), registryRowsCommand(),
		registryRemoveCommand(), registryRemovalsCommand(), registryRecountCommand(), registryBackupCommand())
	return cmd
}

// options returns the server's options that the flags decide.
func (f *registryFlags) options(log *slog.Logger) (registry.Options, error) {
	opts := registry.Options{Logger: log, RequestsPerMinute: f.rate, StorageBytes: int64(f.storageMiB) << 20}
	switch {
	case f.keys == "":
		return opts, errNoKeysFlag
	case f.rate < 1:
		return opts, errors.New("--account-rate is at least 1 request a minute")
	case f.storageMiB < 1:
		return opts, errors.New("--account-storage is at least 1 MiB")
	}
	keys, err := registry.OpenKeyFile(f.keys)
	if err != nil {
		return opts, explainKeysError(f.keys, err)
	}
	keys.Logger = log
	opts.Auth = keys
	return opts, nil
}

func (f *registryFlags) run(cmd *cobra.Command) error {
	where, err := f.database()
	if err != nil {
		return err
	}
	opts, err := f.options(f.logger(cmd))
	if err != nil {
		return err
	}
	listener, err := listen("--listen", f.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	db, err := where.Create()
	if err != nil {
		return fmt.Errorf("--db: %w", err)
	}
	defer db.Close()
	store, err := registry.OpenStore(cmd.Context(), db)
	if err != nil {
		return where.Wrap(err)
	}
	if f.endpoint != nil {
		if opts.OnRequest, err = metrics.RegisterRegistry(f.endpoint, store); err != nil {
			return err
		}
	}
	opts.Logger.Info("store opened", "store", where.String())
	return f.serve(cmd.Context(), opts.Logger, service{"registry", listener, registry.NewServer(store, opts), shortCall})
}
