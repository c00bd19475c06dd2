package main

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/tool/connect"
)

func newImportConnectCommand() *cobra.Command {
	var workerPath string
	cmd := &cobra.Command{
		Use:   "connect FILE",
		Short: "Turn a Kafka Connect BigQuery sink's settings into a config",
		Long: `Print a config that takes over a BigQuery sink connector's group, tables and columns.

FILE has the connector's JSON, as Connect's REST API takes or gives it, or its
properties; - is stdin. What is left to do, and what was not carried over, goes
to stderr. If something cannot be reproduced, the pipeline is paused and the
exit code is 1. No secret is copied, and no network is used.`,
		Example: "  weir import connect orders-sink.json --worker connect-distributed.properties > weir.yaml",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one connector's file, or - for stdin")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&workerPath, "worker", "", "the worker's properties `file`, for the brokers, their security and the default converters")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		connector, err := readConnectFile(args[0], cmd.InOrStdin())
		if err != nil {
			return err
		}
		var worker *connect.File
		if workerPath != "" {
			worker, err = readConnectFile(workerPath, cmd.InOrStdin())
			if err != nil {
				return err
			}
		}
		yaml, notes, err := connect.Import(cmd.Context(), connector, worker)
		if err != nil {
			return err
		}
		_, err = cmd.OutOrStdout().Write(yaml)
		printNotes(cmd.ErrOrStderr(), notes, false)
		if err == nil && !connect.IsWhole(notes) {
			return exitCode(exitProblem)
		}
		return err
	}
	return cmd
}

func readConnectFile(path string, stdin io.Reader) (*connect.File, error) {
	if path == "-" {
		return connect.Read("stdin", stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, usageError(err)
	}
	defer file.Close()
	return connect.Read(path, file)
}
