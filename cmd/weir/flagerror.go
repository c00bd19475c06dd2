package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir/weir/internal/support/suggest"
)

// explainFlagError looks behind an unknown flag, where there is often a missing or mistyped subcommand.
func explainFlagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	if before := cmd.Flags().Args(); cmd.HasSubCommands() && len(before) > 0 {
		return unknownSubcommand(cmd, before[0])
	}
	var owners, flags []string
	for _, sub := range cmd.Commands() {
		if sub.Flags().Lookup(unknown.GetSpecifiedName()) != nil {
			owners = append(owners, sub.Name())
		}
	}
	if len(owners) > 0 {
		return fmt.Errorf("%w; it needs one of these after `%s`: %s", err, cmd.CommandPath(), strings.Join(owners, ", "))
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			flags = append(flags, flag.Name)
		}
	})
	if nearest := suggest.Nearest(unknown.GetSpecifiedName(), flags); nearest != "" {
		return fmt.Errorf("%w; did you mean --%s?", err, nearest)
	}
	return err
}

func unknownSubcommand(cmd *cobra.Command, typed string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	return fmt.Errorf("unknown command %q; `%s` has %s", typed, cmd.CommandPath(), strings.Join(names, ", "))
}
