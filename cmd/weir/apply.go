package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/tool/plan"
)

func newApplyCommand() *cobra.Command {
	var lockFile string
	var lockOnly bool
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Make the changes that plan shows",
		Long: `Register the topic outputs' schema files, create the topics, datasets and tables, the
dead letters' included, and add and relax columns. Give tables that exist the cluster_by,
expire_after and require_filter that the config spells out. If anything conflicts, nothing
is changed.

A running weir does all this by itself, except that it registers nothing, and leaves the
settings of a table that exists alone.`,
		Args: noArgs,
	}
	flags := addConfigFlags(cmd)
	cmd.Flags().StringVar(&lockFile, "lock", "", "also write the fields that each output receives to this `file`")
	cmd.Flags().BoolVar(&lockOnly, "lock-only", false, "write the lock file and change nothing else, so that it can be reviewed first")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if lockOnly && lockFile == "" {
			return usageError(errors.New("--lock-only needs --lock"))
		}
		ctx := cmd.Context()
		out := cmd.OutOrStdout()
		c, pipelines, err := flags.compile(cmd)
		if err != nil {
			return err
		}
		var bigQuery *table.Client
		if !lockOnly {
			if bigQuery, err = wire.OpenBigQuery(c); err != nil {
				return err
			} else if bigQuery != nil {
				defer bigQuery.Close()
			}
		}
		p, err := plan.Make(ctx, pipelines, plan.Options{Tables: bigQuery, Fields: lockFile != ""})
		if err != nil {
			return err
		}
		noteUnmatched(cmd, pipelines...)
		if p.Conflicts() {
			return errors.Join(printPlan(out, p, flags.json, planned), fmt.Errorf("%w, so nothing was changed", plan.ErrBreaking))
		}
		if lockFile != "" {
			if err := p.WriteLock(lockFile, flags.pipeline != ""); err != nil || lockOnly {
				return err
			}
		}
		err = p.Apply(ctx, c, pipelines, bigQuery)
		return errors.Join(printPlan(out, p, flags.json, applied), err)
	}
	return cmd
}
