package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/support/backoff"
	"github.com/weir/weir/internal/tool/verify"
)

const verifyProgressEvery = 2 * time.Second

func newVerifyCommand() *cobra.Command {
	var options verify.Options
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Compare topics with their tables and dead letters",
		Long: `Compare each topic, up to the group's committed offset, with its tables and dead letters,
and say which offsets are missing, duplicated or unverifiable. Nothing is written or committed.

It exits 1 when any offset is missing or duplicated, or under --values differs.
BigQuery bills a query for each table; --from keeps it to the table's recent partitions.`,
		Args: noArgs,
	}
	flags := addConfigFlags(cmd)
	period := addRangeFlags(cmd)
	cmd.Flags().StringVar(&options.Output, "output", "", "only the output of this `name`: its table as the config spells it, with #2 for a second")
	cmd.Flags().BoolVar(&options.Values, "values", false, "also compare each row's values with its record's, and name the columns that differ; this reads every column")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, pipelines, err := flags.compile(cmd)
		if err != nil {
			return err
		}
		pipelines = slices.DeleteFunc(pipelines, func(p *convert.Definition) bool {
			return len(p.Select(convert.HasRowForEachOffset)) == 0 || options.Output != "" && !slices.Contains(p.Config.OutputNames(), options.Output)
		})
		if len(pipelines) == 0 && options.Output != "" {
			return usageError(fmt.Errorf("no output is named %q; give its table as the config spells it", options.Output))
		} else if len(pipelines) == 0 {
			return usageError(errors.New("no pipeline appends to a table, so there is none to verify"))
		}
		bigQuery, err := wire.OpenBigQuery(c)
		if err != nil {
			return err
		}
		defer bigQuery.Close()

		options.From = period.From
		options.To = period.To
		var results []*verify.Result
		var failed error
		for _, p := range pipelines {
			var stop func()
			options.OnProgress, stop = showVerifyProgress(cmd.ErrOrStderr(), p.Name())
			found, err := verify.Definition(cmd.Context(), c, p, bigQuery, options)
			stop()
			results = append(results, found...)
			if err != nil {
				failed = errors.Join(failed, fmt.Errorf("pipeline %s: %w", p.Name(), err))
			}
		}
		return reportVerified(cmd.OutOrStdout(), results, failed, flags.json)
	}
	return cmd
}

// showVerifyProgress prints the latest progress now and then, and once more when it is stopped.
func showVerifyProgress(w io.Writer, name string) (update func(verify.Progress), stop func()) {
	var latest atomic.Pointer[verify.Progress]
	latest.Store(&verify.Progress{Doing: "starting"})
	began := time.Now()
	untilStopped, cancel := context.WithCancel(context.Background())
	var showing sync.WaitGroup
	showing.Go(func() {
		for backoff.Sleep(untilStopped, verifyProgressEvery) == nil {
			p := latest.Load()
			fmt.Fprintf(w, "%s: %s; %d of %d offsets read\n", name, p.Doing, p.Done, p.Total)
		}
		fmt.Fprintf(w, "%s: %s read in %s\n", name, count(latest.Load().Done, "offset"), time.Since(began).Round(time.Millisecond))
	})
	return func(p verify.Progress) { latest.Store(&p) }, func() {
		cancel()
		showing.Wait()
	}
}
