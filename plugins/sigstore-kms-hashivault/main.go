// Command sigstore-kms-hashivault lets proofkitd and certverify sign with a key in
// the transit engine of HashiCorp Vault. Put it on PATH, and name a key as hashivault://NAME.
//
// It reads VAULT_ADDR and Vault's other usual variables, and takes its token from VAULT_TOKEN
// or else ~/.vault-token. TRANSIT_SECRET_ENGINE_PATH names a mount other than transit.
// The token must be able to read transit/keys/NAME and to update transit/sign/NAME.
//
// It is a module of its own, so that users of the library do not download Vault's client.
package main

import (
	"fmt"
	"io"
	"log"
	"os"

	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin/common"
	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin/handler"
	"github.com/sigstore/sigstore/pkg/signature/kms/hashivault"
)

func main() {
	if len(os.Args) < 2 || os.Args[1] != common.ProtocolVersion {
		fmt.Fprintf(os.Stderr, "This is a KMS plug-in for Sigstore's protocol %s. "+
			"Put it on PATH, and give proofkitd or certverify --key hashivault://NAME.\n", common.ProtocolVersion)
		os.Exit(2)
	}
	log.SetOutput(io.Discard) // the provider would say where it looks for a token, once for each signature
	if err := serve(); err != nil {
		_ = handler.WriteErrorResponse(os.Stdout, err) // the exit code tells too
		os.Exit(1)
	}
}

// serve answers the one request that is in the arguments.
func serve() error {
	request, err := handler.GetPluginArgs(os.Args)
	if err != nil {
		return err
	}
	key := request.InitOptions
	provider, err := hashivault.LoadSignerVerifier(hashivault.ReferenceScheme+key.KeyResourceID, key.HashFunc)
	if err != nil {
		return err
	}
	_, err = handler.Dispatch(os.Stdout, os.Stdin, request, provider)
	return err
}
