package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/monitor/lag"
	"github.com/weir/weir/internal/monitor/watch"
)

type lagFlags struct {
	*configFlags
	groups, brokers []string
	sample          time.Duration
	partitions      bool
}

func newLagCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lag",
		Short: "Say how far consumers are behind, and how long until data is lost",
		Long: `Measure the config's pipelines and watches, or the groups that --group names, and
print them with the worst first. It joins no group and commits nothing.

With --group and either --brokers or --sandbox it needs no config. The exit code
is 1 if a consumer cannot be measured, or fails --max-lag.`,
		Args: noArgs,
	}
	flags := lagFlags{configFlags: addConfigFlags(cmd)}
	cmd.Flags().StringArrayVar(&flags.groups, "group", nil, "only the consumer group of this `name`; may be repeated")
	cmd.Flags().StringSliceVar(&flags.brokers, "brokers", nil, "ask the cluster at `host:port,...`, and read no config")
	addDurationFlag(cmd, &flags.sample, "sample", 12*time.Second, "watch a consumer that is behind for up to this `duration`, to see its trend; 0 does not wait")
	cmd.Flags().BoolVar(&flags.partitions, "partitions", false, "print each partition too, and not only the worst")
	limit := addMaxLag(cmd)
	cmd.AddCommand(newLagDeltaCommand())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := flags.load(cmd.Flags().Changed("config"))
		if err != nil {
			return err
		}
		if len(c.Pipelines)+len(c.Watch) == 0 {
			return usageError(errors.New("the config has no pipeline and no watch; name a group with --group"))
		}
		readings, err := watch.Read(cmd.Context(), c, flags.sample)
		if err != nil {
			return err
		}
		if cmd.Context().Err() != nil {
			return errors.New("interrupted")
		}
		if err := flags.print(cmd.OutOrStdout(), readings); err != nil {
			return err
		}
		return limit.judge(cmd.ErrOrStderr(), readings...)
	}
	return cmd
}

func (f lagFlags) check(configNamed bool) error {
	switch {
	case slices.Contains(f.groups, ""):
		return errors.New("--group is empty")
	case len(f.groups) > 0 && f.pipeline != "":
		return errors.New("give --group or --pipeline, not both")
	case len(f.brokers) > 0 && (configNamed || f.sandbox != ""):
		return errors.New("--brokers takes the place of a config and of --sandbox; give one of them")
	case len(f.brokers) > 0 && len(f.groups) == 0:
		return errors.New("--brokers needs --group")
	}
	return nil
}

func (f lagFlags) load(configNamed bool) (*config.Config, error) {
	if err := f.check(configNamed); err != nil {
		return nil, usageError(err)
	}
	box, err := findSandbox(f.sandbox)
	if err != nil {
		return nil, err
	}
	_, err = os.Stat(f.path)
	brokers := f.brokers
	noConfig := !configNamed && errors.Is(err, fs.ErrNotExist)
	if box != nil && noConfig && len(f.groups) > 0 {
		brokers = []string{box.Kafka}
	}
	switch {
	case len(brokers) > 0:
		c, err := config.ForGroups(brokers, f.groups)
		if err != nil {
			return nil, usageError(fmt.Errorf("--brokers: %w", err))
		}
		return c, nil
	case noConfig:
		return nil, usageError(errors.New("there is no weir.yaml here; name a config with -c, or give --group with --brokers or --sandbox"))
	}
	return config.Load(f.path, config.Options{Pipeline: f.pipeline, Groups: f.groups, Sandbox: box})
}

func (f lagFlags) print(w io.Writer, readings []lag.Reading) error {
	if !f.json {
		printReadings(w, readings)
		if f.partitions {
			fmt.Fprintln(w)
			printPartitions(w, readings)
		}
		return nil
	}
	for _, r := range readings {
		if !f.partitions {
			r = r.Summary()
		}
		if err := printJSON(w, r); err != nil {
			return err
		}
	}
	return nil
}
