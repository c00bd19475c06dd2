package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/monitor/check"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/table"
)

func newDeadLettersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dead-letters",
		Short: "List the records that could not become rows, and replay or discard them",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return usageError(errors.New("say list, replay or discard")) },
	}
	cmd.AddCommand(newDeadLettersListCommand(), newDeadLettersReplayCommand(), newDeadLettersDiscardCommand())
	return cmd
}

// letterFlags choose dead letters, and say how much of them to show.
type letterFlags struct {
	*configFlags
	when                        *check.Range
	output, errorID, containing string
	ids                         []string
	values                      bool
}

func addLetterFlags(cmd *cobra.Command) *letterFlags {
	f := &letterFlags{configFlags: addConfigFlags(cmd), when: addRangeFlags(cmd)}
	cmd.Flags().StringVar(&f.output, "output", "", "only the letters for the output of this `name`: its table or topic as the config spells it, with #2 for a second")
	cmd.Flags().StringVar(&f.errorID, "error", "", "only the letters with this error `id`")
	cmd.Flags().StringSliceVar(&f.ids, "id", nil, "only the letters with these `letter_ids`, which list --json shows")
	cmd.Flags().StringVar(&f.containing, "containing", "", "only the letters whose key, value or headers contain this `text`, and the broken ones")
	return f
}

// eachPipeline calls do for the pipelines that have dead letters, and goes on after one fails.
func (f *letterFlags) eachPipeline(cmd *cobra.Command, do func(*config.Config, *convert.Definition, *table.Client, deadletter.Filter) error) error {
	// An unset shell variable must not pick every letter.
	for _, name := range []string{"pipeline", "output", "error", "id", "containing"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed && (flag.Value.String() == "" || flag.Value.String() == "[]") {
			return usageError(fmt.Errorf("--%s is empty", name))
		}
	}
	c, pipelines, err := f.compile(cmd)
	if err != nil {
		return err
	}
	if len(pipelines) == 0 {
		return errNoPipelines
	}
	bigQuery, err := wire.OpenBigQuery(c)
	if err != nil {
		return err
	} else if bigQuery == nil {
		return usageError(errors.New("a pipeline with no outputs keeps no dead letters"))
	}
	defer bigQuery.Close()

	filter := deadletter.Filter{Output: f.output, ErrorID: fault.ID(f.errorID), From: f.when.From, To: f.when.To, IDs: f.ids, Containing: f.containing}
	var outputs []string
	for _, p := range pipelines {
		outputs = append(outputs, p.Config.OutputNames()...)
	}
	// No error, since letters outlive their output.
	if f.output != "" && !slices.Contains(outputs, f.output) {
		fmt.Fprintf(cmd.ErrOrStderr(), "The config has no output %q, only %s.\n", f.output, strings.Join(outputs, ", "))
	}
	for _, p := range pipelines {
		if len(p.Outputs) == 0 {
			continue
		}
		filter.Pipeline = p.Name()
		filter.Rename = func(output, identity string) string {
			name, _ := p.Config.FindOutput(output, identity)
			return name
		}
		if failure := do(c, p, bigQuery, filter); failure != nil {
			err = errors.Join(err, fmt.Errorf("pipeline %s: %w", p.Name(), failure))
		}
		if cmd.Context().Err() != nil {
			break
		}
	}
	return err
}

// waitingNotes returns a function that says, now and then, which passing error is being waited out.
func waitingNotes(w io.Writer) func(error) {
	var saidAt time.Time
	return func(err error) {
		if time.Since(saidAt) >= replayNotesEvery {
			saidAt = time.Now()
			fmt.Fprintln(w, "Waiting to try again:", err)
		}
	}
}

// letterPlace begins each line of JSON.
type letterPlace struct {
	ID        string `json:"letter_id"`
	Pipeline  string `json:"pipeline"`
	Output    string `json:"output"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

func placeOfLetter(l deadletter.Letter) letterPlace {
	return letterPlace{l.ID, l.Pipeline, l.Output, l.Topic, l.Partition, l.Record.Offset}
}

// reason holds back the one kind that is in BigQuery's words.
func (f *letterFlags) reason(id fault.ID, text string) string {
	if id == fault.RowRefused && !f.values {
		return "BigQuery refused the row; its words may quote a value, so only --values shows them"
	}
	return text
}

// oneLine keeps a field's name, which a producer chose, from steering the terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}
