package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/schema/protosource"
	"github.com/weir/weir/internal/tool/beast"
	"github.com/weir/weir/internal/tool/draft"
)

func newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Turn another tool's settings into a config",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError(errors.New("say what to import: weir import beast, weir import connect, or weir import griffin"))
		},
	}
	cmd.AddCommand(newImportBeastCommand(), newImportConnectCommand(), newImportGriffinCommand())
	return cmd
}

func newImportBeastCommand() *cobra.Command {
	var files, importPaths []string
	var schema string
	cmd := &cobra.Command{
		Use:   "beast",
		Short: "Turn Beast's environment variables into a config",
		Long: `Print a config that takes over Beast's consumer group and table.

It reads the environment, or else env files, of which each becomes a pipeline.
What is left to do, and what was not carried over, goes to stderr. No secret is
copied, and no network is used.`,
		Example: "  weir import beast --env-file orders.env --env-file payments.env > weir.yaml",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("beast takes no argument; write --env-file before each file")
			}
			return nil
		},
	}
	cmd.Flags().StringArrayVar(&files, "env-file", nil, "the `file` of one Beast's variables, or - for stdin; may be repeated")
	cmd.Flags().StringVar(&schema, "column-mapping", "", "follow PROTO_COLUMN_MAPPING, with the field numbers of this .proto `file` or descriptor set")
	cmd.Flags().StringArrayVar(&importPaths, "import-path", nil, "a `folder` with that file's imports; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		envs, err := readEnvs(files, cmd.InOrStdin())
		if err != nil {
			return err
		}
		var options beast.Options
		if schema != "" {
			if options.MappingSchema, err = protosource.Load(cmd.Context(), schema, importPaths); err != nil {
				return usageError(err)
			}
		}
		yaml, notes, err := beast.Import(envs, options)
		if err != nil {
			return err
		}
		_, err = cmd.OutOrStdout().Write(yaml)
		printNotes(cmd.ErrOrStderr(), notes, len(envs) > 1, "Not reproduced:")
		return err
	}
	return cmd
}

func readEnvs(files []string, stdin io.Reader) (envs []beast.Env, err error) {
	if len(files) == 0 {
		env := beast.FromEnviron(os.Environ())
		if !env.HasAny() {
			return nil, usageError(errors.New("the environment has none of Beast's settings; name a file of them with --env-file"))
		}
		return []beast.Env{env}, nil
	}
	envs = make([]beast.Env, len(files))
	for i, file := range files {
		if file == "-" {
			envs[i], err = beast.Read("stdin", stdin)
		} else {
			envs[i], err = beast.ReadFile(file)
		}
		if err != nil {
			return nil, err
		}
	}
	return envs, nil
}

// readImported reads a file, or stdin for -.
func readImported[File any](path string, stdin io.Reader, read func(string, io.Reader) (*File, error)) (*File, error) {
	if path == "-" {
		return read("stdin", stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, usageError(err)
	}
	defer file.Close()
	return read(path, file)
}

func printNotes(w io.Writer, notes []draft.Note, namePipelines bool, notReproduced string) {
	for _, section := range []struct {
		kind    draft.Kind
		heading string
	}{
		{draft.LeftOut, "Not carried over:\n"}, {draft.Differs, "Carried over, with a difference:\n"}, {draft.ToDo, "To do before weir runs:\n"},
		{draft.NotReproduced, notReproduced + "\n"},
	} {
		for _, note := range notes {
			if note.Kind != section.kind {
				continue
			}
			if namePipelines {
				note.Settings = note.Pipeline + ": " + note.Settings
			}
			fmt.Fprintf(w, "%s  %s: %s\n", section.heading, note.Settings, note.Text)
			section.heading = ""
		}
	}
}
