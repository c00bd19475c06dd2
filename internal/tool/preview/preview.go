// Package preview shows what records would become. It writes and commits nothing.
package preview

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/table"
)

// Previewed is what one record would become at one output. In a pipeline
// with rules, each record first gets one without an Output, which has Failed or Bad.
type Previewed struct {
	Record *cluster.PartitionRecord
	// Place says where the record is, in words.
	Place  string
	Output string
	Failed []FailedRule
	// Table or Topic, and Row, a JSON object, are set for a row; Skipped or Bad otherwise.
	Table, Topic string
	Row          []byte
	Skipped      string
	Bad          error
	// Encoded is the row as Route would send it. It is valid only until Show returns.
	Route   *convert.Route
	Encoded []byte
}

// FailedRule is a rule that a record does not meet.
type FailedRule struct {
	Name string `json:"rule"`
	// Reason is set where the rule could not be evaluated.
	Reason string `json:"reason,omitempty"`
}

// Preview shows the records of one pipeline.
type Preview struct {
	*convert.Definition
	// Tables, unless it is nil, is where the tables' present columns are read.
	Tables *table.Client
	Show   func(Previewed) error
}

// HasAnythingToShow is false for a pipeline that only profiles.
func HasAnythingToShow(d *convert.Definition) bool {
	p := d.Config
	mayHaveConstraints := (p.Schema != nil || p.Registry != nil) && p.Quality.SchemaRules != config.IgnoreSchemaRules
	return len(d.Outputs) > 0 || len(p.Quality.Rules) > 0 || p.Quality.Terms != nil || mayHaveConstraints
}

// Topic shows up to limit of a topic's newest records, and returns how many it has shown.
func (p Preview) Topic(ctx context.Context, topic string, limit int) (int, error) {
	sample, err := cluster.Latest(ctx, p.Kafka, topic, max(limit, convert.SampleRecords))
	if cluster.IsMissingTopic(err) {
		return 0, fmt.Errorf("topic %s does not exist, or this user may not see it; `weir preview FILE` needs no topic", topic)
	} else if err != nil {
		return 0, err
	}
	records := sample[max(len(sample)-limit, 0):]
	show, err := p.newShowFunc(p.Source, topic, func(r *cluster.PartitionRecord) string {
		return fmt.Sprintf("%s/%d offset %d", topic, r.Partition, r.Offset)
	})
	if err != nil {
		return 0, err
	}
	return len(records), show(ctx, records, convert.SampleOf(sample))
}

// showFunc shows some records. It types the new keys of schemaless JSON from sample.
type showFunc func(ctx context.Context, records []cluster.PartitionRecord, sample func(context.Context) []raw.Record) error

// newShowFunc returns a function that shows a topic's records, and remembers their schemas and tables from call to call.
func (p Preview) newShowFunc(source *convert.Source, topic string, place func(*cluster.PartitionRecord) string) (showFunc, error) {
	if !HasAnythingToShow(p.Definition) {
		return nil, errors.New("the pipeline has no output and no rule, so there is nothing to show")
	}
	converter := convert.New(source, p.Outputs, table.Rehearse(p.Tables), convert.Options{NamesFailures: true})
	received := time.Now()
	return func(ctx context.Context, records []cluster.PartitionRecord, sample func(context.Context) []raw.Record) error {
		for i := range records {
			record := &records[i]
			origin := convert.Origin{Topic: topic, Partition: record.Partition, Received: received, Sample: sample}
			err := converter.ConvertOne(ctx, origin, &record.Record, func(c *convert.Conversion, err error) error {
				if err != nil {
					return err
				}
				return p.showOutcomes(c, record, place(record))
			})
			if err != nil {
				return err
			}
		}
		return nil
	}, nil
}

func (p Preview) showOutcomes(c *convert.Conversion, record *cluster.PartitionRecord, place string) error {
	var all []Previewed
	if len(p.Config.Quality.Rules) > 0 || len(p.Outputs) == 0 || len(c.FailedRules) > 0 {
		all = append(all, rulesOf(c))
	}
	for _, outcome := range c.Outcomes {
		all = append(all, p.describe(c, outcome))
	}
	for _, previewed := range all {
		previewed.Record = record
		previewed.Place = place
		if err := p.Show(previewed); err != nil {
			return err
		}
	}
	return nil
}

func rulesOf(c *convert.Conversion) Previewed {
	previewed := Previewed{Failed: []FailedRule{}}
	if len(c.Outcomes) == 0 { // otherwise each output says it
		previewed.Bad = c.Unreadable
	}
	for _, rule := range c.FailedRules {
		failed := FailedRule{Name: rule.Name}
		if rule.Err != nil {
			failed.Reason = rule.Err.Error()
		}
		previewed.Failed = append(previewed.Failed, failed)
	}
	return previewed
}

func (p Preview) describe(c *convert.Conversion, outcome convert.Outcome) Previewed {
	output := p.Outputs[outcome.Output]
	previewed := Previewed{Output: output.Name, Topic: output.Topic}
	switch outcome.Verdict {
	case convert.Bad:
		previewed.Bad = convert.AtRow(outcome.Row, outcome.Reason)
	case convert.Filtered:
		previewed.Skipped = "the filter leaves it out"
		if c.IsHeader() {
			previewed.Skipped = "it is a header, or blank"
		}
	case convert.Tombstone:
		previewed.Skipped = "it is a tombstone"
	case convert.Written, convert.Partial:
		previewed.Route = outcome.Route
		previewed.Encoded = c.Rows[outcome.Start:outcome.End]
		previewed.Row, previewed.Bad = outcome.Route.JSON(previewed.Encoded)
		if outcome.Route.Table != nil {
			previewed.Table = outcome.Route.Table.Stream.Table().Name().String()
		} else if previewed.Row == nil {
			previewed.Skipped = "it is a tombstone, which is passed on as one"
		}
	}
	return previewed
}
