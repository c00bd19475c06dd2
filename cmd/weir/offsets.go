package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/tool/offsets"
)

func newOffsetsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "offsets",
		Short: "Show each partition's committed offset, and the log's range",
		Args:  noArgs,
	}
	flags := addConfigFlags(cmd)
	cmd.AddCommand(newOffsetsSetCommand())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, pipelines, err := flags.compile(cmd)
		if err != nil {
			return err
		}
		if len(pipelines) == 0 {
			return errNoPipelines
		}
		var all []*offsets.Partition
		for _, p := range pipelines {
			group, err := offsets.Open(p)
			if err != nil {
				return err
			}
			partitions, err := group.List(cmd.Context())
			group.Close()
			if err != nil {
				return fmt.Errorf("pipeline %s: %w", p.Name(), err)
			}
			all = append(all, partitions...)
		}
		if flags.json {
			return printJSONLines(cmd.OutOrStdout(), all)
		}
		var rows [][]string
		for _, p := range all {
			rows = append(rows, []string{p.Pipeline, placeOfPartition(p), spellOrElse(p.Committed, "none"), fmt.Sprint(p.Start), fmt.Sprint(p.End)})
		}
		printTable(cmd.OutOrStdout(), []string{"PIPELINE", "PARTITION", "COMMITTED", "LOG START", "LOG END"}, rows)
		return nil
	}
	return cmd
}

func newOffsetsSetCommand() *cobra.Command {
	var target offsets.Target
	var toOffsets []string
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "set --to-time TIME | --to-offset TOPIC/PARTITION@N | --from-table",
		Short: "Move a paused or stopped pipeline's offsets",
		Long: `Move a pipeline's offsets, and say how many records that skips or repeats. It refuses while
the group has members. Rows that exactly-once had yet to publish are published first.

--from-table goes on from the first offset that any output lacks, as verify judges it, and
the pipeline then passes over the rows that are stored beyond it. It needs outputs that
append to tables with the metadata columns.`,
		Args: noArgs,
	}
	flags := addConfigFlags(cmd)
	cmd.Flags().Var(timeFlag{&target.Time}, "to-time", "to each partition's first record from this time on, written as for --from")
	cmd.Flags().StringArrayVar(&toOffsets, "to-offset", nil, "move one partition, given as `TOPIC/PARTITION@N`; may be repeated")
	cmd.Flags().BoolVar(&target.FromTable, "from-table", false, "to where the tables end")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be done, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if given := slices.DeleteFunc([]bool{!target.Time.IsZero(), len(toOffsets) > 0, target.FromTable}, func(is bool) bool { return !is }); len(given) != 1 {
			return usageError(errors.New("give one of --to-time, --to-offset and --from-table"))
		}
		for _, text := range toOffsets {
			offset, err := config.ParseOffset(text)
			if err != nil {
				return usageError(fmt.Errorf("--to-offset: %w", err))
			}
			target.Offsets = append(target.Offsets, offset)
		}
		c, pipelines, err := flags.compile(cmd)
		switch {
		case err != nil:
			return err
		case len(pipelines) == 0:
			return errNoPipelines
		case len(pipelines) > 1:
			return usageError(errors.New("say with --pipeline which pipeline to move"))
		}
		tables, err := wire.OpenBigQuery(c)
		if err != nil {
			return err
		} else if tables != nil {
			defer tables.Close()
		}
		group, err := offsets.Open(pipelines[0])
		if err != nil {
			return err
		}
		defer group.Close()
		moves, err := group.Set(cmd.Context(), c, tables, target, dryRun)
		if err != nil {
			return err
		}
		if flags.json {
			return printJSONLines(cmd.OutOrStdout(), moves)
		}
		printMoves(cmd.OutOrStdout(), moves, dryRun)
		return nil
	}
	return cmd
}

func printMoves(w io.Writer, moves []*offsets.Move, dryRun bool) {
	var rows [][]string
	var notes []string
	var skips, repeats int64
	unknown := ""
	for _, m := range moves {
		place := placeOfPartition(m.Partition)
		rows = append(rows, []string{place, spellOrElse(m.Committed, "none"), fmt.Sprint(m.To), spellOrElse(m.Skips, "unknown"), spellOrElse(m.Repeats, "unknown")})
		for _, note := range m.Notes {
			notes = append(notes, place+": "+note+"\n")
		}
		if m.Skips == nil {
			unknown = ", besides where the group had no offset to compare with"
			continue
		}
		skips += *m.Skips
		repeats += *m.Repeats
	}
	printTable(w, []string{"PARTITION", "FROM", "TO", "SKIPS", "REPEATS"}, rows)
	outcome := "The offsets are set. The pipeline will"
	if dryRun {
		outcome = "Nothing was changed. The pipeline would"
	}
	fmt.Fprintf(w, "\n%s%s skip %s and repeat %d%s.\n", strings.Join(notes, ""), outcome, count(skips, "record"), repeats, unknown)
}

func placeOfPartition(p *offsets.Partition) string { return fmt.Sprintf("%s/%d", p.Topic, p.Partition) }

func spellOrElse(n *int64, otherwise string) string {
	if n == nil {
		return otherwise
	}
	return fmt.Sprint(*n)
}

func printJSONLines[T any](w io.Writer, values []T) error {
	for _, value := range values {
		if err := printJSON(w, value); err != nil {
			return err
		}
	}
	return nil
}
