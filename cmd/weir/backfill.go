package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/support/backoff"
	"github.com/weir/weir/internal/support/logging"
	"github.com/weir/weir/internal/tool/backfill"
)

const progressEvery = 2 * time.Second

func newBackfillCommand() *cobra.Command {
	var load backfill.Backfill
	cmd := &cobra.Command{
		Use:   "backfill --from TIME --to TIME",
		Short: "Load a past range of records, apart from the live group",
		Long: `Load the records whose Kafka timestamps are in a range. The live group's offsets are
left alone. If it is interrupted, the same command goes on where it was.

It does not look at what the table holds already: give --table a new one, or pick
a range that is missing.`,
		Args: cobra.NoArgs,
	}
	flags := addConfigFlags(cmd)
	times := addRangeFlags(cmd)
	cmd.Flags().StringVar(&load.Table, "table", "", "write to this `table` instead of the output's own")
	cmd.Flags().StringVar(&load.Output, "output", "", "only this `output`, named by its table as in the config")
	addDurationFlag(cmd, &load.MaxLate, "max-late", 0, "stop at a partition's first record that is this `duration` later than --to, instead of at its end")
	cmd.Flags().IntVar(&load.Attempt, "attempt", 1, "raise this `number` to load the same range into the same table again")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		load.From = times.From
		load.To = times.To
		if times.From.IsZero() || times.To.IsZero() {
			return usageError(errors.New("give the range with --from and --to"))
		}
		c, err := flags.load()
		if err != nil {
			return err
		}
		if err := load.Rewrite(c); err != nil {
			return usageError(err)
		}
		service.FitCollector(cmd.Context(), c)
		ctx := cmd.Context()
		stderr := cmd.ErrOrStderr()
		level := c.Log.Level
		if level == "info" {
			level = "warn" // the progress says the rest
		}
		running, err := load.New(ctx, c, logging.New(stderr, level, c.Log.Format))
		if err != nil {
			return err
		}
		announceBackfill(stderr, c, load)

		watching, stopWatching := context.WithCancel(ctx)
		defer stopWatching()
		go showProgress(watching, stderr, running)
		err = running.Run(ctx)
		stopWatching()
		if ctx.Err() != nil {
			err = errors.Join(errors.New("interrupted; the same range goes on from here"), err)
		}
		if err == nil && !slices.ContainsFunc(running.Pipelines(), hasConsumed) {
			fmt.Fprintf(stderr, "Nothing was left to read. If this range was loaded before and is wanted again, pass --attempt %d.\n", load.Attempt+1)
		}
		return errors.Join(err, printSummary(cmd.OutOrStdout(), running, flags.json))
	}
	return cmd
}

func hasConsumed(p *service.Pipeline) bool { return service.Totals(p.Status()).Consumed > 0 }

func announceBackfill(w io.Writer, c *config.Config, load backfill.Backfill) {
	for _, p := range c.Pipelines {
		fmt.Fprintf(w, "Backfilling %s, %s, in the group %s.\n", p.Name, p.Delivery, p.Group)
	}
	fmt.Fprintf(w, "To go on after an interruption, pass --from %s --to %s.\n", load.From.Format(time.RFC3339Nano), load.To.Format(time.RFC3339Nano))
}

func showProgress(ctx context.Context, w io.Writer, running *service.Service) {
	for backoff.Sleep(ctx, progressEvery) == nil {
		for _, p := range running.Pipelines() {
			status := p.Status()
			totals := service.Totals(status)
			fmt.Fprintf(w, "%s: %s, %d read, %d written, at most %d to go\n", status.Name, status.State, totals.Consumed, totals.Written, status.LagRecords)
		}
	}
}
