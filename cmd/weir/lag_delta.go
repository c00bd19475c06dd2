package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/monitor/lag"
	"github.com/weir/weir/internal/monitor/lag/delta"
	"github.com/weir/weir/internal/monitor/watch"
)

type lagDeltaFlags struct {
	checkpoint, config, sandbox string
	tables, brokers             []string
	json                        bool
}

func newLagDeltaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delta --checkpoint C [--table T]...",
		Short: "Say how far a Spark stream is behind its Delta tables and Kafka topics",
		Long: `Measure a Spark stream from its checkpoint, with no Spark and no config. C and T are
paths, or s3://, s3a:// or gs:// URLs. Name every Delta table that the stream reads, in
any order. A Kafka source needs --brokers, or a config for its kafka block.

The exit code is 1 if the checkpoint is ahead of its table, belongs to another, needs
a log that is gone, cannot be measured, or fails --max-lag.`,
		Args: cobra.NoArgs,
	}
	var f lagDeltaFlags
	cmd.Flags().StringVar(&f.checkpoint, "checkpoint", "", "the stream's checkpointLocation, a `folder` or URL")
	cmd.Flags().StringArrayVar(&f.tables, "table", nil, "a Delta table's `folder` or URL; may be repeated")
	cmd.Flags().StringSliceVar(&f.brokers, "brokers", nil, "measure Kafka sources against the cluster at `host:port,...`")
	cmd.Flags().StringVarP(&f.config, "config", "c", "", "take kafka and bigquery.credentials_file from this config `file`")
	cmd.Flags().StringVar(&f.sandbox, "sandbox", "", "measure Kafka sources against the sandbox that is running in this `folder`")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the result as JSON")
	limit := addMaxLag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := f.load()
		if err != nil {
			return err
		}
		readings, err := watch.Read(cmd.Context(), c, 0)
		if err != nil {
			return err
		}
		if cmd.Context().Err() != nil {
			return errors.New("interrupted")
		}
		r := readings[0]
		if !f.json {
			printStream(cmd.OutOrStdout(), r)
		} else if err := printJSON(cmd.OutOrStdout(), r); err != nil {
			return err
		}
		return judgeStream(cmd.ErrOrStderr(), r, limit)
	}
	return cmd
}

// load returns a config that watches this stream alone, so that the command and a watch cannot disagree.
func (f lagDeltaFlags) load() (*config.Config, error) {
	if f.checkpoint == "" {
		return nil, usageError(errors.New("--checkpoint is missing; give the stream's checkpointLocation"))
	}
	checkpoint, err := config.ParseFolder("--checkpoint", f.checkpoint, ".")
	if err != nil {
		return nil, usageError(err)
	}
	if holdsLocally(checkpoint, "_delta_log") && !holdsLocally(checkpoint, "offsets") {
		return nil, usageError(fmt.Errorf("--checkpoint %s is a Delta table; give that as --table, and the stream's checkpointLocation here", f.checkpoint))
	}
	w := config.Watch{Name: "the stream", Delta: &config.WatchDelta{CheckpointAt: checkpoint}}
	for _, text := range f.tables {
		table, err := config.ParseFolder("--table", text, ".")
		if err != nil {
			return nil, usageError(err)
		}
		w.Delta.TablesAt = append(w.Delta.TablesAt, table)
	}
	c, err := f.surroundings()
	if err != nil {
		return nil, err
	}
	if len(c.Kafka.Brokers) > 0 {
		w.Kafka = &c.Kafka
	}
	c.Pipelines = nil
	c.Watch = []config.Watch{w}
	return c, nil
}

func holdsLocally(folder *config.Bucket, name string) bool {
	if folder.Scheme != "file" {
		return false
	}
	_, err := os.Stat(filepath.Join(folder.Prefix, name))
	return err == nil
}

// surroundings returns a config with the cluster and the credentials, if any were named.
func (f lagDeltaFlags) surroundings() (*config.Config, error) {
	brokers := f.brokers
	if len(brokers) > 0 && f.config+f.sandbox != "" {
		return nil, usageError(errors.New("--brokers takes the place of a config and of --sandbox; give one of them"))
	}
	box, err := findSandbox(f.sandbox)
	if err != nil {
		return nil, err
	} else if box != nil {
		brokers = []string{box.Kafka}
	}
	switch {
	case f.config != "":
		return config.Load(f.config, config.Options{Sandbox: box})
	case len(brokers) == 0:
		return &config.Config{}, nil
	}
	// The group only makes the config whole; load replaces its watch.
	c, err := config.ForGroups(brokers, []string{"spark"})
	if err != nil {
		return nil, usageError(fmt.Errorf("--brokers: %w", err))
	}
	return c, nil
}

// judgeStream says on w why figures are unknown. An error in any source fails the command, whatever the others show.
func judgeStream(w io.Writer, r lag.Reading, limit *maxLag) error {
	failed := r.State == lag.Lost
	for _, gap := range r.Gaps {
		switch gap.Reason {
		case lag.NoRateYet, lag.NotMeasured, lag.Reason(delta.InitialSnapshot): // the source's notes say it
		case lag.NoBrokers:
			fmt.Fprintln(w, "weir: the stream reads Kafka, and a checkpoint does not hold the brokers; give --brokers or -c")
			failed = true
		default:
			fmt.Fprintln(w, "weir:", gap.Detail)
			failed = failed || (gap.Figure == lag.EveryFigure && gap.Reason != lag.Reason(fault.NoOffset))
		}
	}
	if failed {
		return exitCode(exitProblem)
	}
	return limit.judge(w, r)
}

// printStream prints a row for each source, with the worst first.
func printStream(w io.Writer, r lag.Reading) {
	if len(r.Sources) == 0 {
		return
	}
	sources := slices.Clone(r.Sources)
	figures := func(s delta.Source) lag.Figures {
		return lag.Figures{LagSeconds: lag.FigureOf(s.LagSeconds), Headroom: lag.FigureOf(s.HeadroomSeconds), LagRecords: lag.FigureOf(s.VersionsBehind)}
	}
	known := func(s delta.Source) int { return map[bool]int{true: 1}[s.LagSeconds != nil] }
	slices.SortStableFunc(sources, func(a, b delta.Source) int {
		return cmp.Or(known(a)-known(b), lag.CompareFigures(figures(a), figures(b)))
	})

	var rows [][]string
	var notes []string
	for _, s := range sources {
		name := cmp.Or(s.Table, string(s.Kind))
		versions := "-"
		idle := "-"
		if s.Kind == delta.Delta {
			versions = spellCount(lag.FigureOf(s.VersionsBehind))
			idle = spellSeconds(lag.FigureOf(s.ProducerIdleSeconds))
		}
		headroom := spellSeconds(lag.FigureOf(s.HeadroomSeconds))
		if s.LimitedBy == string(lag.NoLimit) {
			headroom = "unlimited"
		}
		rows = append(rows, []string{name, string(s.State), versions, spellSeconds(lag.FigureOf(s.LagSeconds)), headroom, idle})
		if s.Kind == delta.Delta && lag.FigureOf(s.HeadroomSeconds) == 0 {
			notes = append(notes, fmt.Sprintf("%s: what is unread is older than %s, and can be deleted at any moment", name, s.LimitedBy))
		}
		for _, note := range s.Notes {
			notes = append(notes, name+": "+note)
		}
	}
	printTable(w, []string{"SOURCE", "STATE", "VERSIONS", "BEHIND", "HEADROOM", "PRODUCER IDLE"}, rows)
	if len(r.Partitions) > 0 {
		fmt.Fprintln(w)
		printPartitions(w, []lag.Reading{{Name: string(delta.Kafka), Partitions: r.Partitions}})
	}
	fmt.Fprintf(w, "\n%s\n", spellBatch(r.Reading))
	for _, note := range notes {
		fmt.Fprintln(w, note)
	}
}

func spellBatch(r delta.Reading) string {
	if r.Batch == nil {
		return "No batch is committed; the first is running, or has failed."
	}
	text := "Last committed batch: " + strconv.FormatInt(*r.Batch, 10)
	if r.ConsumerIdleSeconds != nil {
		text += ", planned " + spellSeconds(lag.Figure(*r.ConsumerIdleSeconds)) + " ago"
	}
	if r.BatchPending {
		text += ". The next is running, or has failed"
	}
	return text + "."
}
