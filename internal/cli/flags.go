package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A Path is the value of a flag that names a file or directory. It refuses an
// empty name, which is mostly a shell variable that was not set, and would drop a check unnoticed.
type Path string

func (p *Path) String() string { return string(*p) }

// Type names the value in a usage message.
func (p *Path) Type() string { return "file" }

// Set takes the name.
func (p *Path) Set(name string) error {
	if name == "" {
		return errors.New("the file name is empty")
	}
	*p = Path(name)
	return nil
}

// refuseRepeatedFlags makes each flag of cmd and its subcommands that takes one
// value refuse a second, which would otherwise replace the first in silence.
func refuseRepeatedFlags(cmd *cobra.Command) {
	guard := func(flag *pflag.Flag) {
		if _, repeatable := flag.Value.(pflag.SliceValue); repeatable {
			return
		}
		flag.Value = &singleValue{Value: flag.Value}
		// Usage messages leave out a zero default, but know "0s" only from pflag's own type.
		if flag.DefValue == "0s" {
			flag.DefValue = "0"
		}
	}
	cmd.Flags().VisitAll(guard)
	cmd.PersistentFlags().VisitAll(guard)
	for _, sub := range cmd.Commands() {
		refuseRepeatedFlags(sub)
	}
}

var errRepeated = errors.New("takes one value, and was given twice")

// flagError words an error of the flag parser. The parser quotes the value of a
// repeated flag, which may be a URL with a password, so that is left out.
func flagError(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && errors.Is(err, errRepeated) {
		err = fmt.Errorf("--%s %w", invalid.GetFlag().Name, errRepeated)
	}
	return fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
}

type singleValue struct {
	pflag.Value
	given *string
}

func (v *singleValue) Set(text string) error {
	if v.given != nil && *v.given != text {
		return errRepeated
	}
	v.given = &text
	return v.Value.Set(text)
}
