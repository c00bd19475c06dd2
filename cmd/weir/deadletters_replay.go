package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/tool/replay"
)

// replayNotesEvery paces what a long replay says on stderr.
const replayNotesEvery = 10 * time.Second

// replayedLetter is a line of JSON.
type replayedLetter struct {
	letterPlace
	Result  replay.Result `json:"result"`
	DryRun  bool          `json:"dry_run,omitempty"`
	ErrorID fault.ID      `json:"error_id,omitempty"`
	Reason  string        `json:"reason,omitempty"`
}

type replayReporter struct {
	*letterFlags
	cmd                    *cobra.Command
	dryRun                 bool
	into                   string
	written, skipped, left int
	progressAt             time.Time
}

func newDeadLettersReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Send dead letters again, to the output that failed, once",
		Long: `Convert each dead letter with the config as it is now, write its row to the output that
failed, and then mark it as replayed where it is kept. A marked letter is never sent again.

A letter that still fails stays as it is, and is printed with its present reason; the
exit code is then 1. --from and --to go by when the record was dead-lettered.
Run one replay of a pipeline at a time.`,
		Args: cobra.NoArgs,
	}
	r := &replayReporter{letterFlags: addLetterFlags(cmd), cmd: cmd}
	cmd.Flags().BoolVar(&r.values, "values", false, "show BigQuery's reasons, which may quote a value")
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "convert the letters, but write and mark nothing")
	cmd.Flags().StringVar(&r.into, "into", "", "with --output: the `name` of the output that gets those of its letters whose own output weir cannot find")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if r.into != "" && r.output == "" {
			return usageError(errors.New("--into needs --output, which names the letters as `weir dead-letters list` does"))
		}
		r.progressAt = time.Now()
		err := r.eachPipeline(cmd, func(c *config.Config, p *convert.Definition, bigQuery *table.Client, filter deadletter.Filter) error {
			return replay.Run(cmd.Context(), c, p, bigQuery, replay.Options{Filter: filter, Into: r.into, DryRun: r.dryRun, Report: r.report, Waiting: waitingNotes(cmd.ErrOrStderr())})
		})
		if !r.json && (err == nil || r.written+r.skipped+r.left > 0) {
			_, printErr := fmt.Fprintln(cmd.OutOrStdout(), r.summary())
			err = errors.Join(err, printErr)
		}
		if err == nil && r.left > 0 {
			return exitCode(exitProblem)
		}
		return err
	}
	return cmd
}

func (r *replayReporter) report(replayed *replay.Replayed) (err error) {
	line := replayedLetter{letterPlace: placeOfLetter(replayed.Letter), Result: replayed.Result, DryRun: r.dryRun}
	switch replayed.Result {
	case replay.Written:
		r.written++
	case replay.Skipped:
		r.skipped++
	case replay.Failed:
		line.ErrorID = fault.Of(replayed.Reason).ID
		fallthrough
	default:
		r.left++
		line.Reason = r.reason(line.ErrorID, replayed.Reason.Error())
	}
	if time.Since(r.progressAt) >= replayNotesEvery {
		r.progressAt = time.Now()
		fmt.Fprintln(r.cmd.ErrOrStderr(), "So far:", r.summary())
	}
	if r.json {
		return printJSON(r.cmd.OutOrStdout(), line)
	}
	if !replayed.Mended() {
		_, err = fmt.Fprintf(r.cmd.OutOrStdout(), "%s: %s/%d offset %d for %s: %s: %s\n",
			line.Pipeline, line.Topic, line.Partition, line.Offset, line.Output, cmp.Or(string(line.ErrorID), string(line.Result)), oneLine(line.Reason))
	}
	return err
}

func (r *replayReporter) summary() string {
	if r.dryRun {
		return fmt.Sprintf("Would write %s, skip %d and leave %s.", count(r.written, "row"), r.skipped, count(r.left, "dead letter"))
	}
	return fmt.Sprintf("Wrote %s, skipped %d and left %s.", count(r.written, "row"), r.skipped, count(r.left, "dead letter"))
}
