package cli

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// variableAnnotation marks a flag that was set from the environment, with the name of its variable.
const variableAnnotation = "variable"

// BindEnv lets each flag of root's commands come from the variable PROGRAM_FLAG, unless it is on the command line.
//
// Other variables with that prefix are ignored, since Kubernetes adds some for a service of the same name.
// Those of flags are removed from the environment once they are read: they may hold
// passwords, and were not meant for a child process, even if that is this program again.
//
// Confirmations are the names of flags that allow what cannot be undone. A variable
// outlives the one call that it was meant for, so these are refused there.
func BindEnv(root *cobra.Command, confirmations ...string) {
	env := environment{prefix: strings.ToUpper(root.Name()) + "_", confirmations: confirmations}
	root.SetUsageTemplate(root.UsageTemplate() + env.usage())
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		var err error
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { err = cmp.Or(err, env.apply(cmd, flag)) })
		env.unset(root)
		return err
	}
}

type environment struct {
	prefix        string
	confirmations []string
}

func (e environment) variable(flag *pflag.Flag) string {
	return e.prefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

func (e environment) usage() string {
	return fmt.Sprintf(`
Environment:
  Each flag can come from %[1]s<FLAG>, as --state from %[1]sSTATE; the command line wins.
  Commas or white space separate repeated values. --%[2]s must be on the command line.
`, e.prefix, strings.Join(e.confirmations, " and --"))
}

// apply sets a flag from its variable. No error quotes the value, which may be a secret in the wrong place.
func (e environment) apply(cmd *cobra.Command, flag *pflag.Flag) error {
	name := e.variable(flag)
	text, isSet := os.LookupEnv(name)
	if !isSet || flag.Changed || flag.Annotations[cobra.FlagSetByCobraAnnotation] != nil {
		return nil
	}
	text = strings.TrimSpace(text) // as from a file that ends with a newline
	// Templates leave a variable empty to mean none. But a filter must see that, or it would select everything.
	if text == "" && flag.Value.Type() != "func" {
		return nil
	}
	if slices.Contains(e.confirmations, flag.Name) {
		return fmt.Errorf("%s is refused, since --%s cannot be undone: unset it, and give the flag on the command line",
			name, flag.Name)
	}
	values := []string{text}
	if _, repeatable := flag.Value.(pflag.SliceValue); repeatable {
		values = strings.FieldsFunc(text, func(c rune) bool { return c == ',' || unicode.IsSpace(c) })
	}
	for _, value := range values {
		if cmd.Flags().Set(flag.Name, value) == nil {
			continue
		}
		if text == "" {
			return fmt.Errorf("%s is empty: unset it, or give it a value", name)
		}
		kind, _ := pflag.UnquoteUsage(flag)
		return fmt.Errorf("%s is not a valid value for --%s %s (see '%s --help')",
			name, flag.Name, cmp.Or(kind, "true|false"), cmd.CommandPath())
	}
	return cmd.Flags().SetAnnotation(flag.Name, variableAnnotation, []string{name})
}

// unset removes the variables of the flags of cmd and its subcommands.
func (e environment) unset(cmd *cobra.Command) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Annotations[cobra.FlagSetByCobraAnnotation] == nil {
			os.Unsetenv(e.variable(flag))
		}
	})
	for _, sub := range cmd.Commands() {
		e.unset(sub)
	}
}

// Variables returns the names of the variables from which [BindEnv] has set flags of cmd.
func Variables(cmd *cobra.Command) (names []string) {
	cmd.Flags().Visit(func(flag *pflag.Flag) { names = append(names, flag.Annotations[variableAnnotation]...) })
	return names
}

var flagInMessage = regexp.MustCompile(`--[a-z][-a-z0-9]*`)

// blameVariables returns the end of an error's message, which names the variables behind
// the flags that it speaks of. If it speaks of no flag, any variable may be the cause.
func blameVariables(cmd *cobra.Command, message string) string {
	var names []string
	mentions := flagInMessage.FindAllString(message, -1)
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if mentions == nil || slices.Contains(mentions, "--"+flag.Name) {
			names = append(names, flag.Annotations[variableAnnotation]...)
		}
	})
	if names == nil {
		return ""
	}
	return " (from the environment: " + strings.Join(names, ", ") + ")"
}
