package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/sink/table"
)

func newApplyCommand() *cobra.Command {
	var lockFile string
	var lockOnly bool
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Make the changes that plan shows",
		Long: `Register the topic outputs' schema files, create the topics, datasets and tables, the
dead letters' included, and add and relax columns. If anything conflicts, nothing is changed.

A running weir does all this by itself, except that it registers nothing.`,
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
		c, pipelines, err := flags.inspect(cmd)
		if err != nil {
			return err
		}
		var bigQuery *table.Client
		if !lockOnly {
			if bigQuery, err = pipeline.OpenBigQuery(c); err != nil {
				return err
			} else if bigQuery != nil {
				defer bigQuery.Close()
			}
		}
		plans, err := planAll(ctx, pipelines, table.Rehearse(bigQuery))
		if err != nil {
			return err
		}
		r, err := reviewAll(ctx, pipelines, lockFile != "")
		if err != nil {
			return err
		}
		noteUnmatched(cmd, pipelines...)
		if slices.ContainsFunc(plans, conflicts) || r.breaks() {
			return errors.Join(printPlans(out, plans, r, flags.json, planned), fmt.Errorf("%w, so nothing was changed", errBreaking))
		}
		if lockFile != "" {
			if err := r.rewrite(lockFile, flags.pipeline != ""); err != nil || lockOnly {
				return err
			}
		}
		if plans, err = applyAll(ctx, pipelines, bigQuery, r); err != nil {
			r = &review{} // some of it may not be done
		}
		return errors.Join(printPlans(out, plans, r, flags.json, applied), err)
	}
	return cmd
}

func conflicts(plan *pipeline.TablePlan) bool { return len(plan.Breaking) > 0 }

func applyAll(ctx context.Context, pipelines []*pipeline.Pipeline, bigQuery *table.Client, r *review) ([]*pipeline.TablePlan, error) {
	plans, err := planAll(ctx, pipelines, bigQuery)
	for _, p := range pipelines {
		if err == nil {
			err = p.PrepareDeadLetters(ctx)
		}
		if err == nil {
			err = p.ApplyTopics(ctx, r.topics[p])
		}
	}
	if slices.ContainsFunc(plans, conflicts) {
		err = errors.Join(err, errBreaking)
	}
	return plans, err
}
