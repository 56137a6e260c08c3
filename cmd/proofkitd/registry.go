package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/database"
	"github.com/proofkit/proofkit/quorum/registry"
)

const (
	registryFile = "registry.db"
	keysUsage    = "the `file` that lists the hashes of the API keys"
)

type registryFlags struct {
	serverFlags
	keys, db string
}

func registryCommand() *cobra.Command {
	var f registryFlags
	cmd := &cobra.Command{
		Use:   "registry --keys FILE",
		Short: "Run a registry of contamination certificates",
		Long: `Verify and count the certificates that accounts send.

  POST /v1/registry/certificates?visibility=listed|private   register a file, byte for byte
  GET  /v1/registry/certificates                             the caller's own rows
  GET  /v1/registry/cells                                    the counts; needs no key
  GET  /healthz                                              200 while the database answers

The keys file is read again when it changes, so adding or removing a key needs no restart.
The server speaks plain HTTP: beyond this machine, put TLS in front of it.`,
		Example: `  proofkitd registry add-key --keys keys.json --account example-lab
  proofkitd registry --keys keys.json
  proofkitd registry --keys keys.json --listen 0.0.0.0:8080 --db postgres://registry@db.internal/registry`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.register(cmd, "127.0.0.1:8080")
	cmd.Flags().StringVar(&f.keys, "keys", "", keysUsage)
	cmd.Flags().StringVar(&f.db, "db", "",
		"a SQLite file or a PostgreSQL DSN (`FILE|DSN`; default: "+registryFile+" beside the keys file)")
	cmd.AddCommand(addKeyCommand())
	return cmd
}

func (f *registryFlags) run(cmd *cobra.Command) error {
	if f.keys == "" {
		return errors.New("--keys is required: the file that lists the hashes of the API keys")
	}
	where, err := database.Parse(f.db, filepath.Join(filepath.Dir(f.keys), registryFile))
	if err != nil {
		return err
	}
	keys, err := registry.OpenKeyFile(f.keys)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no keys file %s: make one with 'proofkitd registry add-key'", f.keys)
	} else if err != nil {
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
	log := f.logger(cmd)
	log.Info("store opened", "store", where.String())

	routes := http.NewServeMux()
	routes.Handle("/", registry.NewHandler(store, keys, log))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		status := "ok"
		if _, err := store.Cells(r.Context()); err != nil {
			status = "store_unavailable"
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintf(w, "{\"status\":%q}\n", status)
	})
	return f.serve(cmd.Context(), log, service{"registry", listener, routes, shortCall})
}

func addKeyCommand() *cobra.Command {
	var keys, account string
	var unpaid bool
	cmd := &cobra.Command{
		Use:   "add-key --keys FILE --account NAME",
		Short: "Make an API key, and print it once",
		Long: `Make an API key for an account and print it. The keys file, which is created if needed,
gets only its hash, so the key cannot be shown again. To revoke it, remove its entry.`,
		Example: `  proofkitd registry add-key --keys keys.json --account example-lab`,
		Args:    onlyFlags,
	}
	cmd.Flags().StringVar(&keys, "keys", "", keysUsage)
	cmd.Flags().StringVar(&account, "account", "", "the `name` of the account that the key acts for")
	cmd.Flags().BoolVar(&unpaid, "unpaid", false, "the key may list its account's rows, but not submit")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if keys == "" || account == "" {
			return errors.New("--keys and --account are required")
		}
		key, entry, err := registry.AddKey(keys, account, !unpaid)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), key); err != nil {
			return err
		}
		cmd.PrintErrf("Added %s to %s. The key is stored nowhere, so keep it now.\n", entry.KeyID, keys)
		return nil
	}
	return cmd
}
