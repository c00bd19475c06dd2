package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/sandbox"
)

func newSandboxProduceCommand(dir *string) *cobra.Command {
	var opts sandbox.ProduceOptions
	cmd := &cobra.Command{
		Use:   "produce --dir DIR --topic TOPIC [--schema FILE] FILE",
		Short: "Fill a sandbox's topic from a file of records",
		Long: `Fill a sandbox's topic from JSON lines, an Avro container file, text, CSV or bytes; - is stdin.

JSON lines are sent as they are, or encoded with --schema as bare bytes. With
--register the schema is registered under TOPIC-value and each record gets
Confluent's frame. An Avro container file without --schema is always framed.
Each line of text and each row of CSV is a record, and a file of bytes is one.
If any record is bad, none is sent.`,
		Args: inSandbox(dir, oneArgument("give one file of records, or - for stdin"), topicNamed(&opts.Topic)),
		RunE: func(cmd *cobra.Command, args []string) error {
			endpoints, err := sandbox.ReadEndpoints(*dir)
			if err != nil {
				return err
			}
			opts.Source.File = args[0]
			opts.Source.Stdin = cmd.InOrStdin()
			produced, err := sandbox.Produce(cmd.Context(), endpoints, opts)
			if err != nil {
				return err
			}
			var framing string
			if produced.Subject != "" {
				framing = fmt.Sprintf(", framed with schema %d of subject %s", produced.SchemaID, produced.Subject)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Produced %s to %s%s.\n", count(produced.Records, string(produced.Format)+" record"), opts.Topic, framing)
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.Topic, "topic", "", "the `topic` to fill, created if need be (required)")
	flags.StringVar((*string)(&opts.Source.Format), "format", "", "the file's `format`: json, text, csv or bytes (default: csv for .csv and .tsv, text for .log, else json)")
	flags.StringVar(&opts.Source.SchemaFile, "schema", "", "a .proto, descriptor set, .avsc or JSON Schema `file`")
	flags.StringVar(&opts.Source.Message, "message", "", "the Protobuf message's `name`, if the schema has several")
	flags.StringArrayVar(&opts.Source.ImportPaths, "import-path", nil, "a `folder` of Protobuf imports; may be repeated")
	flags.BoolVar(&opts.Register, "register", false, "register the schema, and frame the records with its id")
	flags.StringVar(&opts.Source.KeyField, "key-field", "", "the top-level `field` whose text is each record's key; a null gives no key")
	return cmd
}
