package wire

import (
	"cmp"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/support/budget"
	"github.com/weir/weir/internal/support/logging"
)

// OpenResults returns the hub for the config's destinations. It dials nothing. Call update with
// each config that is reloaded, which has the same destinations, to tell the hub of its sources.
func OpenResults(c *config.Config, b *budget.Budget, log *zap.Logger) (hub *results.Hub, update func(*config.Config), err error) {
	d := newDestinations(c, cmp.Or(log, zap.NewNop()))
	settings := d.settings()
	if d.err != nil {
		return nil, nil, d.err
	}
	settings.Log = log
	settings.Budget = b
	hub = results.New(settings)
	return hub, func(reloaded *config.Config) {
		d.config = reloaded
		hub.SetSources(d.settings())
	}, nil
}

func (d *destinations) settings() results.Config {
	c := d.config
	settings := results.Config{
		Destinations: d.open(c.Results),
		Pipelines:    map[string]results.Source{}, Checks: map[string]results.Source{}, Watches: map[string]results.Source{},
	}
	for _, w := range c.Watch {
		settings.Watches[w.Name] = results.Source{}
	}
	for _, p := range c.Pipelines {
		settings.Pipelines[p.Name] = results.Source{Group: p.Group}
	}
	for _, check := range c.Checks {
		settings.Checks[check.Name] = results.Source{Group: check.Group, History: check.History, Destinations: d.open(check.Results)}
	}
	return settings
}

// ResultDestinations returns each destination of results that could be opened, once.
func ResultDestinations(c *config.Config) ([]results.Destination, error) {
	d := newDestinations(c, zap.NewNop())
	d.open(c.Results)
	for _, check := range c.Checks {
		d.open(check.Results)
	}
	return d.all, d.err
}

// destinations opens each place once, however many lists name it.
type destinations struct {
	config  *config.Config
	log     *zap.Logger
	byPlace map[any]results.Destination
	all     []results.Destination
	err     error
}

func newDestinations(c *config.Config, log *zap.Logger) *destinations {
	return &destinations{config: c, log: log, byPlace: map[any]results.Destination{}}
}

// open keeps a nil list apart from an empty one.
func (d *destinations) open(list []config.Result) []results.Destination {
	if list == nil {
		return nil
	}
	opened := []results.Destination{}
	for _, r := range list {
		place := d.config.ResultPlace(r)
		if d.byPlace[place] == nil {
			destination, err := d.openOne(r)
			if err != nil {
				d.err = cmp.Or(d.err, err)
				continue
			}
			d.byPlace[place] = destination
			d.all = append(d.all, destination)
		}
		opened = append(opened, d.byPlace[place])
	}
	return opened
}

func (d *destinations) openOne(r config.Result) (results.Destination, error) {
	c := d.config
	switch {
	case r.Topic != "":
		kafka, err := Kafka(&c.Kafka)
		return results.NewTopic(kafka, r.Topic, cmp.Or(r.Retention, longestHistory(c))), err
	case r.Table != "":
		// A client of its own, so that a table in trouble shares no connection with delivery.
		client, err := table.Open(bigQueryOf(c))
		if err != nil {
			return nil, err
		}
		return results.NewTable(client, TableName(c, r.Table), r.Retention), nil
	case r.Elasticsearch != nil:
		return elasticsearchOf(r.Elasticsearch)
	case r.Bucket != nil:
		return results.NewObjects(Bucket(r.Bucket, c.BigQuery)), nil
	}
	return results.NewLog(logging.Lines(d.log)), nil
}

func longestHistory(c *config.Config) time.Duration {
	longest := results.DefaultHistory
	for _, check := range c.Checks {
		longest = max(longest, check.History)
	}
	return longest
}

func elasticsearchOf(e *config.Elasticsearch) (_ results.Destination, err error) {
	settings := results.Elasticsearch{URL: e.URL, Index: e.Index, Username: e.Username}
	if e.APIKey != (config.Secret{}) {
		settings.APIKey = secretOf(e.APIKey)
	} else if e.Username != "" {
		settings.Password = secretOf(e.Password)
	}
	settings.TLS, err = tlsOf(e.TLS, e.URL)
	return results.NewElasticsearch(settings), err
}
