package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/sink/table"
)

// previewSample is how many of a topic's records type schemaless JSON, as in a run.
const previewSample = 1000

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
with the pipeline's schema file, or an Avro container file; - is stdin. Records that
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
		c, pipelines, err := flags.inspect(cmd)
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
			if v.bigQuery, err = pipeline.OpenBigQuery(c); err != nil {
				return err
			} else if v.bigQuery != nil {
				defer v.bigQuery.Close()
			}
		}
		v.cmd = cmd
		v.out = bufio.NewWriter(cmd.OutOrStdout())
		v.labelled = len(pipelines) > 1 || len(pipelines[0].Config().Outputs) > 1
		if len(args) == 1 {
			return errors.Join(v.previewFile(pipelines[0], args[0]), v.out.Flush())
		}
		for _, p := range pipelines {
			if len(p.Config().Outputs) > 0 || len(p.Config().Quality.Rules) > 0 || len(pipelines) == 1 {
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

func (v *previewer) previewTopics(p *pipeline.Pipeline) error {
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
		sample, err := p.Latest(ctx, topic, max(v.limit, previewSample))
		if cluster.IsMissingTopic(err) {
			return fmt.Errorf("topic %s does not exist, or this user may not see it; `weir preview FILE` needs no topic", topic)
		} else if err != nil {
			return err
		}
		if len(sample) == 0 {
			fmt.Fprintf(v.cmd.ErrOrStderr(), "Topic %s has no records.\n", topic)
		}
		err = p.Preview(ctx, v.bigQuery, topic, sample[max(len(sample)-v.limit, 0):], sample, v.show(p, func(r *cluster.PartitionRecord) string {
			return fmt.Sprintf("%s/%d offset %d", topic, r.Partition, r.Offset)
		}))
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *previewer) show(p *pipeline.Pipeline, place func(*cluster.PartitionRecord) string) func(pipeline.Previewed) error {
	return func(previewed pipeline.Previewed) (err error) {
		switch row := previewed.Row; {
		case previewed.Output == "":
			return v.showRules(p, place(previewed.Record), previewed)
		case previewed.Bad != nil:
			fmt.Fprintf(v.cmd.ErrOrStderr(), "%s: a dead letter for %s: %v%s\n", place(previewed.Record), previewed.Output, previewed.Bad, hintAtJSON(p, previewed.Record.Value))
		case row == nil:
			fmt.Fprintf(v.cmd.ErrOrStderr(), "%s: skipped for %s: %s\n", place(previewed.Record), previewed.Output, previewed.Skipped)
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
func hintAtJSON(p *pipeline.Pipeline, value []byte) string {
	if format := p.Config().Format; format != "json" && bytes.HasPrefix(value, []byte("{")) && json.Valid(value) {
		return fmt.Sprintf(" (the record is JSON, and the pipeline's format is %s)", format)
	}
	return ""
}

// previewedRules is a line of JSON.
type previewedRules struct {
	Pipeline string                `json:"weir_pipeline"`
	Record   string                `json:"record"`
	Failed   []pipeline.FailedRule `json:"failed"`
}

func (v *previewer) showRules(p *pipeline.Pipeline, place string, previewed pipeline.Previewed) error {
	if previewed.Bad != nil {
		_, err := fmt.Fprintf(v.cmd.ErrOrStderr(), "%s: cannot be read: %v\n", place, previewed.Bad)
		return err
	}
	if len(p.Config().Outputs) == 0 {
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
