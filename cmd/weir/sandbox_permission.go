package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/sandbox/fakebq"
)

func newSandboxDenyCommand(dir *string) *cobra.Command {
	return withPermission(dir, sandbox.Deny, &cobra.Command{
		Use:   "deny --dir DIR PERMISSION",
		Short: "Take a BigQuery permission away, to see what weir does",
		Long: `Take away a permission, such as bigquery.tables.updateData, until it is granted again
or the sandbox stops. It prints all that is then denied.`,
	})
}

func newSandboxGrantCommand(dir *string) *cobra.Command {
	return withPermission(dir, sandbox.Grant, &cobra.Command{
		Use:   "grant --dir DIR PERMISSION",
		Short: "Give back a BigQuery permission that was denied",
		Long: `Undo a deny that had the same --table or, without that flag, every deny of the
permission. It prints all that is still denied.`,
	})
}

func withPermission(dir *string, change func(context.Context, sandbox.Endpoints, fakebq.Denial) ([]fakebq.Denial, error), cmd *cobra.Command) *cobra.Command {
	table := cmd.Flags().String("table", "", "only on this `table`, as [[project.]dataset.]table")
	cmd.Args = inSandbox(dir, oneArgument("give one permission, such as bigquery.tables.updateData"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		denial, err := sandbox.ParseDenial(args[0], *table)
		if err != nil {
			return usageError(err)
		}
		endpoints, err := sandbox.ReadEndpoints(*dir)
		if err != nil {
			return err
		}
		denials, err := change(cmd.Context(), endpoints, denial)
		if err != nil {
			return err
		}
		for _, d := range denials {
			name := "bigquery." + string(d.Permission)
			everywhere := "every table"
			if d.Permission.IsStorage() {
				name = string(d.Permission)
				everywhere = "every bucket"
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is denied on %s.\n", name, cmp.Or(d.Table, everywhere))
		}
		if len(denials) == 0 {
			fmt.Fprintln(cmd.OutOrStdout(), "No permission is denied.")
		}
		return nil
	}
	return cmd
}
