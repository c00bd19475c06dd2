package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/tool/plan"
)

func newPlanCommand() *cobra.Command {
	var schemaFile, message, lockFile string
	var offline, fields bool
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show the table changes and registrations that the schemas need",
		Long: `Show the tables that weir would create and the columns that it would add or relax, the
columns that no field fills, and the settings in which a table differs from the config.
Check each topic output's schema against its subject, and against every live version of
the source. Nothing is changed. The exit code is 1 if a field does not fit its column,
if no field has ever filled a REQUIRED column, or if a topic output cannot read the source
or asks for a field that it may not have.

With --schema, show what that file would need beyond the present schemas: run it
in a producer's CI. With --offline too, that needs no access to BigQuery.`,
		Args: noArgs,
	}
	flags := addConfigFlags(cmd)
	cmd.Flags().StringVar(&schemaFile, "schema", "", "a proposed schema `file`, in the pipeline's format")
	cmd.Flags().StringVar(&message, "message", "", "its Protobuf message's `name`, if that is not the config's")
	cmd.Flags().BoolVar(&offline, "offline", false, "do not read BigQuery; take it that no table exists yet")
	cmd.Flags().BoolVar(&fields, "fields", false, "also show which output receives which source field")
	cmd.Flags().StringVar(&lockFile, "lock", "", "exit 1 if an output would receive a field that this `file` does not list")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if schemaFile == "" && message != "" {
			return usageError(errors.New("--message needs --schema"))
		}
		c, pipelines, err := flags.compile(cmd)
		if err != nil {
			return err
		}
		if schemaFile != "" && len(pipelines) == 0 {
			return errNoPipelines
		}
		if schemaFile != "" && len(pipelines) > 1 {
			return usageError(errors.New("say with --pipeline which pipeline the schema is for"))
		}
		var bigQuery *table.Client
		if !offline {
			if bigQuery, err = wire.OpenBigQuery(c); err != nil {
				return fmt.Errorf("%w; or pass --offline", err)
			} else if bigQuery != nil {
				defer bigQuery.Close()
			}
		}
		options := plan.Options{Tables: bigQuery, Offline: offline, Fields: fields || lockFile != ""}
		if schemaFile != "" {
			options.Proposal = &descriptor.Location{File: schemaFile, Message: message}
		}
		p, err := plan.Make(cmd.Context(), pipelines, options)
		if err != nil {
			return err
		}
		noteUnmatched(cmd, pipelines...)
		out := cmd.OutOrStdout()
		err = printPlan(out, p, flags.json, planned)
		if fields {
			err = errors.Join(err, printGrants(out, p.Grants, flags.json))
		}
		if lockFile != "" {
			err = errors.Join(err, printGains(out, p, lockFile, flags.json))
		}
		if p.Breaks() {
			return errors.Join(plan.ErrBreaking, err)
		}
		return err
	}
	return cmd
}
