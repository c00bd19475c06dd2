package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/monitor/check"
	"github.com/weir/weir/internal/support/budget"
	"github.com/weir/weir/internal/support/logging"
	"github.com/weir/weir/internal/support/suggest"
	"github.com/weir/weir/internal/tool/checkrun"
)

func newCheckCommand() *cobra.Command {
	var report checkReport
	var patience time.Duration
	cmd := &cobra.Command{
		Use:   "check [NAME]",
		Short: "Run the accuracy and SQL checks once",
		Long: `Run every check, or the named one, over what its files, tables, collections and topics hold now.
No consumer group is joined and nothing is committed. Results also go to the config's destinations.

It exits 1 when a window is below min_matched or does not meet expect, or a check cannot be run. On topics that are
being written, set --to at least a check's "within" ago, or answers on their way count as missed.`,
		Args: cobra.MaximumNArgs(1),
	}
	flags := addConfigFlags(cmd)
	period := addRangeFlags(cmd)
	cmd.Flags().BoolVar(&report.everyMiss, "misses", false, "print every missed record")
	addDurationFlag(cmd, &patience, "results-timeout", 30*time.Second, "wait up to this `duration` for a destination of results")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := flags.load()
		if err != nil {
			return err
		}
		log := logging.New(cmd.ErrOrStderr(), c.Log.Level, c.Log.Format)
		checks, findings := wire.Checks(cmd.Context(), c, log)
		if len(findings) > 0 {
			return findings
		}
		if checks, err = pickChecks(c, checks, args); err != nil {
			return usageError(err)
		}
		memory := budget.New(int64(c.Memory))
		pool := check.NewPool(memory)
		for _, one := range checks {
			one.Share(pool, nil)
		}
		hub, _, err := wire.OpenResults(c, memory, log)
		if err != nil {
			return err
		}
		report.out = cmd.OutOrStdout()
		report.notes = cmd.ErrOrStderr()
		report.asJSON = flags.json
		run := checkrun.Run{Range: *period, Patience: patience, OnResults: report.printMisses, OnOutcome: report.printOutcome, Judge: report.finish}
		return run.Checks(cmd.Context(), checks, hub)
	}
	return cmd
}

func pickChecks(c *config.Config, checks []*check.Check, args []string) ([]*check.Check, error) {
	names := checkNames(nil, c)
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
