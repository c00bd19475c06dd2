package main

import (
	"bufio"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/sandbox"
)

func newSandboxConsumeCommand(dir *string) *cobra.Command {
	var topic string
	cmd := &cobra.Command{
		Use:   "consume --dir DIR --topic TOPIC",
		Short: "Print the records in a sandbox's topic",
		Long: `Print the records that a sandbox's topic holds now, as JSON lines, and exit.

A value in Confluent's frame is decoded with its registered schema. Bytes that cannot
be shown as JSON or text are {"base64": ...}. No consumer group is joined.`,
		Args: inSandbox(dir, topicNamed(&topic), cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			endpoints, err := sandbox.ReadEndpoints(*dir)
			if err != nil {
				return err
			}
			out := bufio.NewWriter(cmd.OutOrStdout())
			empty := true
			err = sandbox.Consume(cmd.Context(), endpoints, topic, func(record sandbox.Consumed) error {
				empty = false
				return printJSON(out, record)
			})
			if err == nil && empty {
				fmt.Fprintf(cmd.ErrOrStderr(), "Topic %s has no records.\n", topic)
			}
			return errors.Join(err, out.Flush())
		},
	}
	cmd.Flags().StringVar(&topic, "topic", "", "the `topic` to read (required)")
	return cmd
}
