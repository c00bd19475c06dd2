package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/monitor/check"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/internal/support/logging"
	"github.com/weir/weir/internal/support/suggest"
)

func newCheckCommand() *cobra.Command {
	var report checkReport
	var sender checkSender
	cmd := &cobra.Command{
		Use:   "check [NAME]",
		Short: "Run the accuracy and SQL checks once",
		Long: `Run every check, or the named one, over its files and over what its topics hold now.
No consumer group is joined and nothing is committed. Results also go to the config's destinations.

It exits 1 when a window is below min_matched, or a check cannot be run. On topics that are
being written, set --to at least a check's "within" ago, or answers on their way count as missed.`,
		Args: cobra.MaximumNArgs(1),
	}
	flags := addConfigFlags(cmd)
	period := addRangeFlags(cmd)
	cmd.Flags().BoolVar(&report.everyMiss, "misses", false, "print every missed record")
	addDurationFlag(cmd, &sender.patience, "results-timeout", 30*time.Second, "wait up to this `duration` for a destination of results")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := flags.load()
		if err != nil {
			return err
		}
		log := logging.New(cmd.ErrOrStderr(), c.Log.Level, c.Log.Format)
		checks, err := pipeline.OpenChecks(cmd.Context(), c, log)
		if err != nil {
			return err
		}
		if checks, err = pickChecks(c, checks, args); err != nil {
			return usageError(err)
		}
		if sender.hub, err = pipeline.OpenResults(c, log); err != nil {
			return err
		}
		defer sender.start(cmd.Context())()

		report.out = cmd.OutOrStdout()
		report.notes = cmd.ErrOrStderr()
		report.asJSON = flags.json
		var failures []error
		for _, one := range checks {
			sender.err = nil
			err := one.Once(cmd.Context(), check.Range(*period), func(ctx context.Context, found ...results.Result) error {
				sender.send(ctx, found)
				return report.printMisses(found)
			}, report.printOutcome)
			one.Close()
			if err = errors.Join(err, report.finish(), sender.err); err != nil {
				failures = append(failures, fmt.Errorf("check %s: %w", one.Name(), err))
			}
		}
		return errors.Join(failures...)
	}
	return cmd
}

func pickChecks(c *config.Config, checks []*check.Check, args []string) ([]*check.Check, error) {
	var names []string
	for _, one := range c.Checks {
		names = append(names, one.Name)
	}
	switch {
	case len(checks) == 0:
		return nil, errors.New("the config has no checks, or --pipeline leaves them out")
	case len(args) == 0:
		return checks, nil
	case !slices.Contains(names, args[0]):
		return nil, fmt.Errorf("no check is named %q%s", args[0], cmp.Or(suggest.Hint(args[0], names), "; the config has "+strings.Join(names, ", ")))
	}
	return checks[slices.Index(names, args[0]):][:1], nil
}

// checkSender gives up on a check's destinations at the first that stays down, so that its results are still printed.
type checkSender struct {
	hub      *results.Hub
	patience time.Duration
	err      error
}

func (s *checkSender) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var sending sync.WaitGroup
	sending.Go(func() { s.hub.Send(ctx) })
	return func() {
		cancel()
		sending.Wait()
	}
}

func (s *checkSender) send(ctx context.Context, found []results.Result) {
	if s.err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	s.err = s.hub.Deliver(ctx, found...)
	if errors.Is(s.err, context.DeadlineExceeded) {
		s.err = fmt.Errorf("a destination has not taken the results in %s; the log says which, and why", s.patience)
	}
}
