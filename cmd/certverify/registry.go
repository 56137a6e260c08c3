package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/quorum"
	"github.com/proofkit/proofkit/quorum/registry"
)

// The key has no flag, because arguments show in process lists and shell history.
const (
	keyVariable      = "CERTVERIFY_API_KEY"
	registryVariable = "CERTVERIFY_REGISTRY"
)

var errNoAPIKey = errors.New("put your API key in the environment variable " + keyVariable)

type registryFlags struct {
	url    string
	asJSON bool
}

func (f *registryFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.url, "registry", "",
		"the registry's base `URL`: https, or http on loopback (default: $"+registryVariable+")")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print the registry's answer as one line of JSON")
}

func (f *registryFlags) client() (*registry.Client, error) {
	url := cmp.Or(f.url, os.Getenv(registryVariable))
	if url == "" {
		return nil, errors.New("name a registry with --registry or " + registryVariable)
	}
	return &registry.Client{URL: url, APIKey: strings.TrimSpace(os.Getenv(keyVariable))}, nil
}

// refusalExit gives a registry's refusal the exit status 1. It returns any other error as it is.
func refusalExit(err error) error {
	refused, ok := errors.AsType[*registry.Error](err)
	if !ok || refused.Status >= http.StatusInternalServerError {
		return err
	}
	if refused.Code == registry.CodeUnauthorized {
		err = fmt.Errorf("%s: the registry does not know the API key in %s", refused.Code, keyVariable)
	}
	return &cli.ExitError{Code: 1, Err: err}
}

func cellsCommand() *cobra.Command {
	var f registryFlags
	cmd := &cobra.Command{
		Use:   "cells",
		Short: "Show a registry's counts",
		Long: `Show each cell (a window and a set of arms) with a listed certificate: how many it
has, how many keys signed them, how many accounts sent them, and whether that is a
quorum. The accounts play no part in that rule. No API key is needed.`,
		Example: "  certverify cells --registry https://registry.example.com",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := f.client()
			if err != nil {
				return err
			}
			cells, err := client.Cells(cmd.Context())
			if err != nil {
				return err
			}
			if f.asJSON {
				return cli.WriteJSON(cmd.OutOrStdout(), struct {
					Cells []quorum.Standing `json:"cells"`
				}{cells})
			}
			var t table
			if len(cells) == 0 {
				t.line("No certificate is listed.")
			} else {
				t.line("WINDOW\tARMS\tLISTED\tFINGERPRINTS\tACCOUNTS\tQUORUM")
			}
			for _, c := range cells {
				accounts := "-" // a registry of an earlier release does not say
				if c.Accounts > 0 {
					accounts = strconv.Itoa(c.Accounts)
				}
				t.line("%s\t%s\t%d (needs %d)\t%d (needs %d)\t%s\t%t",
					c.Window, c.Arms, c.Listed, c.Needs.Listed, c.Fingerprints, c.Needs.Fingerprints, accounts, c.Quorum)
			}
			return t.print(cmd.OutOrStdout())
		},
	}
	f.add(cmd)
	return cmd
}
