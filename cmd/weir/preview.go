package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/tool/preview"
)

type previewer struct {
	cmd      *cobra.Command
	bigQuery *table.Client
	out      *bufio.Writer
	// labelled is set where rows can be for more than one table.
	labelled bool
	topic    string
	limit    int
	// found is set once a pipeline has had a topic to look at.
	found bool
}

func newPreviewCommand() *cobra.Command {
	var connect bool
	v := &previewer{}
	cmd := &cobra.Command{
		Use:   "preview [FILE]",
		Short: "Show the rows that records would become, and the rules that they fail",
		Long: `Show the rows that records would become, as JSON lines. Nothing is written or committed.

The records are the topics' newest, or those in FILE: JSON lines, which are encoded
with the pipeline's schema file, or an Avro container file; - is stdin. For text and
CSV each line or row is a record, and for bytes the whole file is one. Records that
would be skipped or dead-lettered are named on stderr. With several outputs or
pipelines, each row starts with its table, as weir_table.

The quality rules that a record fails are named on stderr too. A pipeline with no
outputs prints them instead of rows, as a JSON line for each record.

With FILE, BigQuery's present columns are read only with --connect or --sandbox.`,
		Args: cobra.MaximumNArgs(1),
	}
	flags := addConfigFlags(cmd)
	cmd.Flags().StringVar(&v.topic, "topic", "", "only this `topic`; with FILE, the one that its records stand for")
	cmd.Flags().IntVarP(&v.limit, "limit", "n", 10, "the `number` of records to take from each topic")
	cmd.Flags().BoolVar(&connect, "connect", false, "with FILE, read the tables' present columns")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, pipelines, err := flags.compile(cmd)
		switch {
		case err != nil:
			return err
		case len(pipelines) == 0:
			return errNoPipelines
		case v.limit < 1:
			return usageError(errors.New("--limit must be at least 1"))
		case len(args) == 1 && len(pipelines) > 1:
			return usageError(errors.New("say with --pipeline which pipeline the file is for"))
		case len(args) == 0 || connect || flags.sandbox != "":
			if v.bigQuery, err = wire.OpenBigQuery(c); err != nil {
				return err
			} else if v.bigQuery != nil {
				defer v.bigQuery.Close()
			}
		}
		v.cmd = cmd
		v.out = bufio.NewWriter(cmd.OutOrStdout())
		v.labelled = len(pipelines) > 1 || len(pipelines[0].Outputs) > 1
		if len(args) == 1 {
			return errors.Join(v.previewFile(pipelines[0], args[0]), v.out.Flush())
		}
		for _, p := range pipelines {
			if preview.HasAnythingToShow(p) || len(pipelines) == 1 {
				err = errors.Join(err, v.previewTopics(p))
			}
		}
		switch {
		case err != nil || v.found:
		case v.topic != "":
			err = usageError(fmt.Errorf("no pipeline with an output or a rule reads a topic named %q", v.topic))
		default:
			fmt.Fprintln(cmd.ErrOrStderr(), "No table is fed by any topic that exists.")
		}
		return errors.Join(err, v.out.Flush())
	}
	return cmd
}

func (v *previewer) previewTopics(p *convert.Definition) error {
	ctx := v.cmd.Context()
	topics, err := p.Topics(ctx)
	if err != nil {
		return err
	}
	if len(topics) == 0 {
		noteUnmatched(v.cmd, p)
	}
	for _, topic := range topics {
		if v.topic != "" && topic != v.topic {
			continue
		}
		v.found = true
		shown, err := v.of(p).Topic(ctx, topic, v.limit)
		if err != nil {
			return err
		}
		if shown == 0 {
			fmt.Fprintf(v.cmd.ErrOrStderr(), "Topic %s has no records.\n", topic)
		}
	}
	return nil
}

func (v *previewer) previewFile(p *convert.Definition, path string) error {
	topic := v.topic
	if topic == "" && len(p.Config.Topics) == 0 {
		return usageError(errors.New("the pipeline has a pattern; say with --topic which topic the records stand for"))
	} else if topic == "" {
		topic = p.Config.Topics[0]
	}
	shown, err := v.of(p).File(v.cmd.Context(), topic, path, v.cmd.InOrStdin())
	if err == nil && shown == 0 {
		fmt.Fprintf(v.cmd.ErrOrStderr(), "%s has no records.\n", path)
	}
	return err
}

func (v *previewer) of(p *convert.Definition) preview.Preview {
	return preview.Preview{Definition: p, Tables: v.bigQuery, Show: v.show(p)}
}

func (v *previewer) show(p *convert.Definition) func(preview.Previewed) error {
	return func(previewed preview.Previewed) (err error) {
		switch row := previewed.Row; {
		case previewed.Output == "":
			return v.showRules(p, previewed.Place, previewed)
		case previewed.Bad != nil:
			fmt.Fprintf(v.cmd.ErrOrStderr(), "%s: a dead letter for %s: %v%s\n", previewed.Place, previewed.Output, previewed.Bad, hintAtJSON(p, previewed.Record.Value))
		case row == nil:
			fmt.Fprintf(v.cmd.ErrOrStderr(), "%s: skipped for %s: %s\n", previewed.Place, previewed.Output, previewed.Skipped)
		case v.labelled && len(row) > len("{}") && previewed.Topic != "":
			_, err = fmt.Fprintf(v.out, "{\"weir_topic\":%s,%s\n", strconv.Quote(previewed.Topic), row[1:])
		case v.labelled && len(row) > len("{}"):
			_, err = fmt.Fprintf(v.out, "{\"weir_table\":%s,%s\n", strconv.Quote(previewed.Table), row[1:])
		default:
			_, err = fmt.Fprintf(v.out, "%s\n", row)
		}
		return err
	}
}

// hintAtJSON is for a record that the pipeline took for Protobuf or Avro.
func hintAtJSON(p *convert.Definition, value []byte) string {
	if format := p.Config.Format; format != "json" && bytes.HasPrefix(value, []byte("{")) && json.Valid(value) {
		return fmt.Sprintf(" (the record is JSON, and the pipeline's format is %s)", format)
	}
	return ""
}

// previewedRules is a line of JSON.
type previewedRules struct {
	Pipeline string               `json:"weir_pipeline"`
	Record   string               `json:"record"`
	Failed   []preview.FailedRule `json:"failed"`
}

func (v *previewer) showRules(p *convert.Definition, place string, previewed preview.Previewed) error {
	if previewed.Bad != nil {
		_, err := fmt.Fprintf(v.cmd.ErrOrStderr(), "%s: cannot be read: %v\n", place, previewed.Bad)
		return err
	}
	if len(p.Config.Outputs) == 0 {
		return printJSON(v.out, previewedRules{p.Name(), place, previewed.Failed})
	}
	for _, failed := range previewed.Failed {
		if failed.Reason != "" {
			failed.Name += ": " + failed.Reason
		}
		fmt.Fprintf(v.cmd.ErrOrStderr(), "%s: fails the rule %s\n", place, failed.Name)
	}
	return nil
}
