package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/tool/replay"
)

// discardedLetter is a line of JSON.
type discardedLetter struct {
	letterPlace
	Result string `json:"result"`
	DryRun bool   `json:"dry_run,omitempty"`
}

func newDeadLettersDiscardCommand() *cobra.Command {
	var discard replay.Discard
	cmd := &cobra.Command{
		Use:   "discard",
		Short: "Give up on dead letters, so that they are never sent again",
		Long: `Mark the pending dead letters that the flags pick as discarded. Without a flag that is
all of them. No replay sends a discarded letter, no backfill loads its record, and verify
does not call it missing. This cannot be undone, so try --dry-run first.

A discarded letter keeps its record until dead_letters.retention ends it. --erase deletes
the record now, also from the letters that were replayed or discarded before.`,
		Args: cobra.NoArgs,
	}
	flags := addLetterFlags(cmd)
	cmd.Flags().BoolVar(&discard.DryRun, "dry-run", false, "count the letters, but change nothing")
	cmd.Flags().BoolVar(&discard.Erase, "erase", false, "also delete the letters' keys, values and headers from where they are kept")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		result := "discarded"
		if discard.Erase {
			result = "erased"
		}
		letters := 0
		discard.Report = func(letter deadletter.Letter) error {
			letters++
			if !flags.json {
				return nil
			}
			return printJSON(cmd.OutOrStdout(), discardedLetter{placeOfLetter(letter), result, discard.DryRun})
		}
		discard.Waiting = waitingNotes(cmd.ErrOrStderr())
		err := flags.eachPipeline(cmd, func(c *config.Config, p *convert.Definition, bigQuery *table.Client, filter deadletter.Filter) error {
			store := wire.DeadLetters(c, p.Config, p.Kafka, bigQuery)
			defer store.Close()
			discard.Filter = filter
			return discard.Run(cmd.Context(), store)
		})
		if flags.json || err != nil && letters == 0 {
			return err
		}
		if discard.DryRun {
			result = "would be " + result
		}
		_, printErr := fmt.Fprintf(cmd.OutOrStdout(), "%s %s.\n", count(letters, "dead letter"), result)
		return errors.Join(err, printErr)
	}
	return cmd
}
