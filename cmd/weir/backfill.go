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
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/support/backoff"
	"github.com/weir/weir/internal/support/logging"
	"github.com/weir/weir/internal/tool/backfill"
	"github.com/weir/weir/internal/tool/verify"
)

const (
	progressEvery = 2 * time.Second
	// mostNotes keeps a remark that each partition has from burying the rest.
	mostNotes = 10
)

func newBackfillCommand() *cobra.Command {
	var load backfill.Backfill
	cmd := &cobra.Command{
		Use:   "backfill --from TIME --to TIME",
		Short: "Load a past range of records, apart from the live group",
		Long: `Load the records whose Kafka timestamps are in a range. The live group's offsets are
left alone. If it is interrupted, the same command goes on where it was.

A table that the pipeline appends to gets only what verify calls missing, below the
group's committed offset, so nothing is repeated. A range that is unverifiable is
refused. Upserts, a topic and another --table get the whole range.`,
		Args: cobra.NoArgs,
	}
	flags := addConfigFlags(cmd)
	times := addRangeFlags(cmd)
	cmd.Flags().StringVar(&load.Table, "table", "", "write to this `table` instead of the output's own")
	cmd.Flags().StringVar(&load.Output, "output", "", "only this `output`, named by its table as in the config")
	addDurationFlag(cmd, &load.MaxLate, "max-late", 0, "stop at a partition's first record that is this `duration` later than --to, instead of at its end")
	cmd.Flags().BoolVar(&load.All, "all", false, "load every record of the range, and repeat the rows that the table has")
	cmd.Flags().StringVar(&load.Staging, "staging", "", "fill the tables by load jobs, through this gs:// `folder`, whatever the pipeline does")
	cmd.Flags().BoolVar(&load.Stream, "stream", false, "stream the rows, even if the pipeline uses load jobs")
	cmd.Flags().IntVar(&load.Attempt, "attempt", 1, "raise this `number` to load a whole range into the same table again")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		load.From = times.From
		load.To = times.To
		if times.From.IsZero() || times.To.IsZero() {
			return usageError(errors.New("give the range with --from and --to"))
		}
		if load.Stream && load.Staging != "" {
			return usageError(errors.New("give --stream or --staging, and not both"))
		}
		_, live, err := flags.compile(cmd)
		if err != nil {
			return err
		}
		c, err := flags.load() // a second copy, which becomes the backfill's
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
		survey, err := surveyBackfill(ctx, stderr, load, live, c)
		if err != nil {
			return err
		}
		running, err := load.New(ctx, c, survey, logging.New(stderr, level, c.Log.Format))
		if err != nil {
			return err
		}
		if survey.Idle() {
			return printSummary(cmd.OutOrStdout(), running, flags.json)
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
		if err == nil && survey.Unfinished {
			err = errors.New("the tables had more holes than one run can fill; run the same command again")
		}
		if err == nil && !slices.ContainsFunc(running.Pipelines(), hasConsumed) {
			fmt.Fprintf(stderr, "Nothing was left to read. If this range was loaded before and is wanted again, pass --attempt %d.\n", load.Attempt+1)
		}
		return errors.Join(err, printSummary(cmd.OutOrStdout(), running, flags.json))
	}
	return cmd
}

// surveyBackfill also says what each output lacks.
func surveyBackfill(ctx context.Context, w io.Writer, load backfill.Backfill, live []*convert.Definition, c *config.Config) (*backfill.Survey, error) {
	saidAt := time.Now()
	survey, err := load.Survey(ctx, live, c, func(p verify.Progress) {
		if time.Since(saidAt) >= progressEvery {
			saidAt = time.Now()
			fmt.Fprintf(w, "Looking for what is missing: %s; %d of %d offsets read\n", p.Doing, p.Done, p.Total)
		}
	})
	if err != nil {
		return nil, err
	}
	for _, p := range c.Pipelines {
		for _, o := range p.Outputs {
			var partitions, missing, pending int64
			for _, r := range survey.Results {
				if r.Pipeline == p.Name && r.Output == o.Name {
					partitions++
					missing += r.Missing
					pending += r.Pending
				}
			}
			if partitions > 0 {
				fmt.Fprintf(w, "%s: of what the pipeline has read, %s lacks %s in the range.\n", p.Name, o.Name, count(missing, "record"))
			}
			if pending > 0 {
				fmt.Fprintf(w, "%s: the pipeline has yet to deliver %s to %s. Only --all loads what it has not reached.\n", p.Name, count(pending, "offset"), o.Name)
			}
		}
	}
	said := map[string]bool{}
	for _, r := range survey.Results {
		for _, note := range r.Notes {
			if !said[note] && len(said) < mostNotes {
				fmt.Fprintf(w, "%s/%d: %s.\n", r.Topic, r.Partition, note)
			}
			said[note] = true
		}
	}
	return survey, nil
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
