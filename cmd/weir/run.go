package main

import (
	"errors"
	"io"
	"os"
	"runtime/debug"
	"strconv"
	"sync"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/support/logging"
)

func newRunCommand() *cobra.Command {
	var untilCaughtUp bool
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the pipelines",
		Long: `Run the pipelines until interrupted, and then finish the rows in flight and commit.

With --until-caught-up, stop at the end offsets seen at the start and print what
was done. Dead letters leave the exit code at 0; a hold that lasts makes it 1.`,
		Args: noArgs,
	}
	flags := addConfigFlags(cmd)
	cmd.Flags().BoolVar(&untilCaughtUp, "until-caught-up", false, "exit once the records that exist now are delivered")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := flags.load()
		if err != nil {
			return err
		}
		if untilCaughtUp && len(c.Pipelines) == 0 {
			return errNoPipelines
		}
		fitCollector(c)
		log := logging.New(cmd.ErrOrStderr(), c.Log.Level, c.Log.Format)
		service, err := pipeline.New(cmd.Context(), c, pipeline.Options{Log: log, UntilCaughtUp: untilCaughtUp})
		if err != nil {
			return err
		}
		// A drain often runs beside the service that has the address, and nothing probes it.
		if _, stop, err := serve(c.Listen, c, service, log); err == nil {
			defer stop()
		} else if !untilCaughtUp {
			return err
		} else {
			log.Warn("going on without the API and metrics", zap.Error(err))
		}

		var asking sync.WaitGroup
		for _, p := range service.Pipelines() {
			asking.Go(func() {
				if why := p.Unmatched(cmd.Context()); why != "" {
					log.Warn(why, zap.String("pipeline", p.Name()))
				}
			})
		}
		err = service.Run(cmd.Context())
		asking.Wait()
		if !untilCaughtUp {
			return err
		}
		if cmd.Context().Err() != nil {
			err = errors.Join(errors.New("interrupted before catching up"), err)
		}
		return errors.Join(err, printSummary(cmd.OutOrStdout(), service, flags.json))
	}
	return cmd
}

// fitCollector lets garbage fill the room that the buffers leave, and no more.
func fitCollector(c *config.Config) {
	const besidesBuffers = 48 << 20
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(c.Memory)*9/8 + besidesBuffers)
	}
	if os.Getenv("GOGC") == "" && len(c.Pipelines) > 0 { // only pipelines have buffers
		debug.SetGCPercent(400)
	}
}

func serve(address string, c *config.Config, service *pipeline.Service, log *zap.Logger) (url string, stop func(), err error) {
	access := api.Access{Token: c.Token, Closed: !c.API}
	listener, stop, err := api.Serve(address, access, api.Handler(currentVersion(), service), log)
	if err != nil {
		return "", nil, err
	}
	url = "http://" + listener.String()
	what := map[bool]string{true: "serving the API and metrics", false: "serving probes and metrics"}[c.API]
	log.Info(what, zap.String("url", url), zap.String("version", currentVersion()))
	return url, stop, nil
}

// runSummary is a line of JSON.
type runSummary struct {
	Pipeline string                 `json:"pipeline"`
	Topics   []pipeline.TopicStatus `json:"topics"`
}

func printSummary(w io.Writer, service *pipeline.Service, asJSON bool) error {
	var rows [][]string
	for _, p := range service.Pipelines() {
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
