// Package pipeline wires the other packages together. It is the only one that knows them all.
//
// A partition's goroutine converts a batch: it decodes each record once, and for
// every output makes a row, makes a dead letter, or skips it. The rows go to the
// output's pool. When the last receipt is in, the batch's ticket is finished.
package pipeline

import (
	"context"
	"fmt"
	"regexp"
	"sync"

	"go.uber.org/zap"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/monitor/history"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/produce"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/worker"
)

// Pipeline reads some topics once, for all of its outputs.
type Pipeline struct {
	config     *config.Pipeline
	cluster    cluster.Config
	pattern    *regexp.Regexp // nil where topics are named
	registry   *descriptor.Registry
	source     *descriptor.Source
	outputs    []*output
	measures   *measures
	journal    *journal
	history    history.History
	unresolved unresolved
	// wantsKey and wantsHeaders say whether any output has columns for those.
	wantsKey, wantsHeaders bool

	bigQuery    *table.Client
	lettersName table.Name
	letters     deadletter.Store
	// google has the credentials for dead letters in Cloud Storage.
	google config.BigQuery
	// reserved holds the tables that no output may write.
	reserved map[table.Name]bool

	exactlyOnce bool
	buffers     buffers
	// window is set in a backfill.
	window *window

	// These are nil in a pipeline that is only inspected.
	consumer   *consumer.Consumer
	letterPool *worker.Pool

	mu     sync.RWMutex
	topics map[string]*topic
}

// build makes the pipelines, and finds the config mistakes that only files and compilers can show.
// It does no network I/O. The error is a config.Findings.
func build(ctx context.Context, c *config.Config, log *zap.Logger) ([]*Pipeline, error) {
	var pipelines []*Pipeline
	var findings config.Findings
	reserved := map[table.Name]bool{}
	for _, spec := range c.ResultTables() {
		reserved[tableNameOf(c, spec)] = true
	}
	for i := range c.Pipelines {
		settings := &c.Pipelines[i]
		p := &Pipeline{
			config: settings, journal: newJournal(log.With(zap.String("pipeline", settings.Name))),
			lettersName: tableNameOf(c, settings.DeadLetters.Table), reserved: reserved, topics: map[string]*topic{},
		}
		reserved[p.lettersName] = true
		p.google = c.BigQuery
		p.exactlyOnce = settings.Delivery == config.ExactlyOnce
		p.configure(ctx, c, func(key string, err error) {
			if err != nil {
				findings = append(findings, c.Finding(settings.Name, key, err.Error()))
			}
		})
		pipelines = append(pipelines, p)
	}
	findings = append(findings, checkWatches(c)...)
	findings = append(findings, checkChecks(ctx, c)...)
	if len(findings) > 0 {
		return nil, findings
	}
	return pipelines, nil
}

func (p *Pipeline) configure(ctx context.Context, c *config.Config, check func(key string, err error)) {
	var err error
	p.cluster, err = clusterOf(p.config.Kafka)
	check("kafka.tls", err)
	if p.config.TopicPattern != "" {
		p.pattern, err = regexp.Compile("^(?:" + p.config.TopicPattern + ")$")
		check("topic_pattern", err)
	}
	p.registry, err = registryOf(p.config.Registry)
	check("registry.tls", err)
	check("schema", p.openSource(ctx, locationOf(p.config.Schema)))

	for i, name := range OutputNames(p.config) {
		settings := &p.config.Outputs[i]
		o := &output{
			index: i, name: name, template: tableNameOf(c, settings.Table),
			policy: policyOf(p.config, settings), spec: specOf(settings), forward: forwardOf(p.config, settings),
			asBeast: settings.Values == config.BeastValues,
		}
		o.rules, err = rulesOf(p.config, settings)
		check(fmt.Sprintf("outputs[%d].columns.hash", i), err)
		if settings.Topic != "" {
			o.slice = &slice{Output: settings, topic: produce.New(p.cluster, settings.Topic, p.Topics)}
		}
		if settings.Filter != "" {
			o.filter, err = expr.Compile(settings.Filter)
			check(fmt.Sprintf("outputs[%d].filter", i), err)
		}
		if settings.Mode == config.Upsert {
			o.upsert, err = newUpsert(settings, o)
			check(fmt.Sprintf("outputs[%d].filter", i), err)
		}
		p.wantsKey = p.wantsKey || settings.Metadata.Key
		p.wantsHeaders = p.wantsHeaders || settings.Metadata.Headers
		p.outputs = append(p.outputs, o)
	}
	p.unresolved.paths = namedPaths(p.config)
	p.measures = p.newMeasures(ctx, check)
	p.checkAgainstFile(ctx, check)
}

func (p *Pipeline) openSource(ctx context.Context, location *descriptor.Location) (err error) {
	p.source, err = descriptor.Open(ctx, descriptor.Config{
		Format: descriptor.Format(p.config.Format), Location: location, Registry: p.registry,
		MaxColumns: p.config.JSON.MaxColumns, AsJSON: p.config.JSON.AsJSON,
		Debezium: p.config.Envelope == config.Debezium, KeyFormat: descriptor.Format(p.config.KeyFormat),
	})
	return err
}

// useBigQuery gives the pipeline its tables. It forgets the routes to any earlier ones.
func (p *Pipeline) useBigQuery(client *table.Client) {
	p.bigQuery = client
	p.topics = map[string]*topic{}
	if len(p.outputs) > 0 {
		p.letters = p.openLetters(client)
	}
}

// Name returns the pipeline's name.
func (p *Pipeline) Name() string { return p.config.Name }
