package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/monitor/lag"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/service/api"
)

func newStatusCommand() *cobra.Command {
	var url, tokenFile string
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say what each pipeline is doing, and why it is held",
		Long: `Ask a running weir what each of its pipelines is doing, in every pod of its consumer groups.
The exit code is 1 if something is held, a pod is unknown, or a config could not be reloaded.

It asks at --url, or else at the config's listen address, and that pod asks the others.
The token comes from --token-file, or else WEIR_TOKEN, or else the config.`,
		Args: cobra.NoArgs,
	}
	flags := addConfigFlags(cmd)
	cmd.Flags().StringVar(&url, "url", "", "the running weir's `URL`")
	cmd.Flags().StringVar(&tokenFile, "token-file", "", "a `file` that holds its token")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		running, err := findRunning(cmd, flags, url, tokenFile)
		if err != nil {
			return err
		}
		var status groupStatus
		if status.Status, err = running.Status(cmd.Context()); err != nil {
			return err
		}
		if status.Pod.Address == "" { // a release that knows no other pods
			status.Pods = []api.Pod{{Self: true, Status: new(status.Status)}}
		} else if status.Group, err = running.Group(cmd.Context()); err != nil {
			return err
		}
		if flags.pipeline != "" && !status.narrow(flags.pipeline) {
			return usageError(fmt.Errorf("that weir runs no pipeline %q", flags.pipeline))
		}
		if flags.json {
			err = printJSON(cmd.OutOrStdout(), status)
		} else {
			status.print(cmd.OutOrStdout())
		}
		if err == nil && !status.isWell() {
			return exitCode(exitProblem)
		}
		return err
	}
	return cmd
}

// printStatus prints one pod's pipelines. The prefix goes before each of their troubles.
func printStatus(w io.Writer, prefix string, pipelines []pipeline.Status) {
	var rows [][]string
	for _, p := range pipelines {
		totals := service.Totals(p)
		var lost int64
		for _, t := range p.Topics {
			lost += t.Lost
		}
		row := []string{p.Name, string(p.State)}
		for _, n := range []int64{int64(len(p.Partitions)), totals.Consumed, totals.Written, totals.DeadLetters, lost, p.LagRecords} {
			row = append(row, strconv.FormatInt(n, 10))
		}
		row = append(row, (time.Duration(p.LagSeconds) * time.Second).String())
		if total, _ := service.Figures(p, lag.Reading{}); !total.LagRecords.Known() {
			copy(row[len(row)-2:], []string{"unknown", "unknown"})
		}
		rows = append(rows, row)
	}
	printTable(w, []string{"PIPELINE", "STATE", "PARTITIONS", "CONSUMED", "WRITTEN", "DEAD LETTERS", "LOST", "LAG", "BEHIND"}, rows)
	for _, p := range pipelines {
		for _, t := range p.Troubles {
			printTrouble(w, prefix+p.Name, t)
		}
		printConflictsAndPaths(w, p)
		printUnevaluated(w, p.Name, p.Unevaluated)
		for _, t := range p.Targets {
			if r := t.Refused; r != nil {
				fmt.Fprintf(w, "\n%s, output %s: writes version %d of %s, and refuses what version %d asks (%s)\n  cause:  %s\n  remedy: %s\n",
					p.Name, t.Output, t.Version, t.Subject, r.Version, r.ID, r.Cause, r.Remedy)
			}
		}
	}
}

func printConflictsAndPaths(w io.Writer, p pipeline.Status) {
	for _, c := range p.Conflicts {
		fmt.Fprintf(w, "\n%s, output %s: dead letters for a schema that does not fit: %d (%s)\n  as in:  topic %s, partition %d, offset %d\n  cause:  %s\n",
			p.Name, c.Output, c.Count, c.ID, c.Example.Topic, c.Example.Partition, c.Example.Offset, c.Example.Reason)
	}
	if len(p.Paths) > 0 {
		fmt.Fprintln(w)
	}
	for _, path := range p.Paths {
		fmt.Fprintf(w, "%s, table %s: %s is %s", p.Name, path.Table, path.Path, path.Outcome)
		if path.Column != "" {
			fmt.Fprintf(w, " to %s", path.Column)
		}
		fmt.Fprintln(w)
	}
}

func printTrouble(w io.Writer, name string, t pipeline.Trouble) {
	where := []string{name}
	state := "retrying"
	if t.Output != "" {
		where = append(where, "output "+t.Output)
	}
	if t.Topic != "" {
		where = append(where, "topic "+t.Topic)
	}
	if len(t.Partitions) > 0 {
		where = append(where, fmt.Sprint("partitions ", t.Partitions))
	}
	if t.Held {
		state = "held"
	}
	fmt.Fprintf(w, "\n%s: %s for %s (%s)\n  cause:  %s\n", strings.Join(where, ", "), state, time.Since(t.Since).Round(time.Second), t.ID, t.Cause)
	if t.Remedy != "" {
		fmt.Fprintf(w, "  remedy: %s\n", t.Remedy)
	}
	if t.Held {
		fmt.Fprintln(w, "  then:   weir resumes by itself, and reloads a changed config")
	}
}
