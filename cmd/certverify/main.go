// Command certverify signs and verifies contamination certificates, and sends
// them to a registry.
package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/privatefile"
)

func main() {
	root := &cobra.Command{
		Use:   "certverify",
		Short: "Sign, verify and submit contamination certificates",
		Long: `A contamination certificate is a signed statement about one evaluated run of an
agent, with the numbers that would show that the model already knew the answers.`,
		Example: `  certverify keygen -o lab.key
  certverify sign body.json --key lab.key --served-rows rows.jsonl --transcript transcript.txt -o certificate.json
  certverify verify certificate.json --served-rows rows.jsonl --transcript transcript.txt
  certverify submit certificate.json --visibility listed --registry https://registry.example.com`,
	}
	root.AddCommand(verifyCommand(), keygenCommand(), signCommand(), submitCommand(), rowsCommand(), cellsCommand())
	cli.Main(root)
}

// oneFile requires the single argument that a command's usage line names.
func oneFile(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give one file, not %d (usage: %s)", len(args), cmd.UseLine())
	}
	return nil
}

// readCertificate reads a file, or standard input for "-". It stops one byte
// past the limit, which is enough for the verifier to refuse it.
func readCertificate(cmd *cobra.Command, path string) ([]byte, error) {
	in := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	return io.ReadAll(io.LimitReader(in, certificate.MaxSize+1))
}

func addRunFlags(cmd *cobra.Command) {
	cmd.Flags().String("served-rows", "", "the `file` of rows that the run served")
	cmd.Flags().String("transcript", "", "the `file` of the run's transcript")
}

// withRunFiles opens the files that addRunFlags names and calls use with them. Each is nil if its flag was not given.
func withRunFiles(cmd *cobra.Command, use func(servedRows, transcript io.Reader) error) error {
	var readers [2]io.Reader
	for i, name := range []string{"served-rows", "transcript"} {
		// An empty value, as from a shell variable that is not set, must not skip a check.
		if flag := cmd.Flag(name); flag.Changed {
			file, err := os.Open(flag.Value.String())
			if err != nil {
				return fmt.Errorf("--%s: %w", name, err)
			}
			defer file.Close()
			readers[i] = file
		}
	}
	return use(readers[0], readers[1])
}

// createFile writes what content returns to a new file. It refuses an existing
// path before it calls content, and leaves nothing behind on an error.
func createFile(path string, perm os.FileMode, content func() ([]byte, error)) error {
	return privatefile.Save(path, privatefile.Options{Perm: perm, CreateOnly: true}, func(w io.Writer) error {
		data, err := content()
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	})
}
