package main

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/support/logging"
)

func newRunCommand() *cobra.Command {
	var untilCaughtUp bool
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the pipelines",
		Long: `Run the pipelines until interrupted, and then finish the rows in flight and commit.

When the config's files change, and on SIGHUP, start again only what has changed.
A config with a mistake leaves the old one running.

With --until-caught-up, never reload, stop at the end offsets seen at the start and print
what was done. Dead letters leave the exit code at 0; a hold that lasts makes it 1.`,
		Args: noArgs,
	}
	flags := addConfigFlags(cmd)
	cmd.Flags().BoolVar(&untilCaughtUp, "until-caught-up", false, "exit once the records that exist now are delivered")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		c, err := flags.load()
		if err != nil {
			return err
		}
		if untilCaughtUp && len(c.Pipelines) == 0 {
			return errNoPipelines
		}
		service.FitCollector(cmd.Context(), c)
		log := logging.New(cmd.ErrOrStderr(), c.Log.Level, c.Log.Format)
		running, err := service.New(cmd.Context(), c, service.Options{Log: log, UntilCaughtUp: untilCaughtUp, Load: flags.load, Reloads: hangups})
		if err != nil {
			return err
		}
		// A drain often runs beside the service that has the address, and nothing probes it.
		if _, stop, err := api.Start(c.Listen, currentVersion(), c, running, log); err == nil {
			defer stop()
		} else if !untilCaughtUp {
			return err
		} else {
			log.Warn("going on without the API and metrics", zap.Error(err))
		}

		err = running.Run(cmd.Context())
		if !untilCaughtUp {
			return err
		}
		if cmd.Context().Err() != nil {
			err = errors.Join(errors.New("interrupted before catching up"), err)
		}
		return errors.Join(err, printSummary(cmd.OutOrStdout(), running, flags.json))
	}
	return cmd
}

// runSummary is a line of JSON.
type runSummary struct {
	Pipeline string                 `json:"pipeline"`
	Topics   []pipeline.TopicStatus `json:"topics"`
}

func printSummary(w io.Writer, running *service.Service, asJSON bool) error {
	var rows [][]string
	for _, p := range running.Pipelines() {
		status := p.Status()
		if asJSON {
			if err := printJSON(w, runSummary{status.Name, status.Topics}); err != nil {
				return err
			}
			continue
		}
		for _, t := range status.Topics {
			if len(t.Outputs) == 0 {
				t.Outputs = []pipeline.OutputStatus{{Output: "-"}}
			}
			for _, o := range t.Outputs {
				row := []string{status.Name, t.Topic, o.Output}
				for _, n := range []int64{t.Consumed, o.Written, o.DeadLetters, o.Filtered + o.Tombstones + o.Visible, t.Lost} {
					row = append(row, strconv.FormatInt(n, 10))
				}
				rows = append(rows, row)
			}
		}
	}
	if !asJSON {
		printTable(w, []string{"PIPELINE", "TOPIC", "OUTPUT", "CONSUMED", "WRITTEN", "DEAD LETTERS", "SKIPPED", "LOST"}, rows)
	}
	return nil
}
