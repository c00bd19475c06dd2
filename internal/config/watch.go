package config

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"time"
)

// WatchEvery is how often lag is read, unless a watch says otherwise.
const WatchEvery = 30 * time.Second

// Watch is a consumer other than weir, whose lag is measured: a Kafka group, or a Spark stream.
type Watch struct {
	// Names its metrics and results. A stream needs one. No two watches or pipelines share a name. Default: the group.
	Name string `yaml:"name"`
	// A Kafka consumer group, of either protocol. Required without `delta`.
	Group string `yaml:"group"`
	// The group's topics to measure. Name them to leave out one that it no longer reads.
	// Default: those where it has an offset or a subscription.
	Topics []string `yaml:"topics"`
	// In place of `group`: a Spark stream. See docs/delta.md.
	Delta *WatchDelta `yaml:"delta"`
	// The cluster of the group, or of the stream's Kafka sources. Default: the top level's.
	Kafka *Kafka `yaml:"kafka"` // nil for a stream, when there is none at either level
	// Time between readings, at least `1s`. It is 5s at most while rates are awaited or a server is away.
	Every Duration `yaml:"every" default:"30s"`
}

// WatchDelta names a Spark stream's checkpoint, and the Delta tables that it reads.
type WatchDelta struct {
	// The stream's `checkpointLocation`: a path, or an `s3://` or `gs://` URL. Required.
	Checkpoint string `yaml:"checkpoint"`
	// The Delta table that it reads. A stream that reads only Kafka has none.
	Table string `yaml:"table"`
	// In place of `table`: several, in any order.
	Tables []string `yaml:"tables"`
	// These are what the three above say.
	CheckpointAt *Bucket   `yaml:"-"`
	TablesAt     []*Bucket `yaml:"-"`
}

func (l *loader) checkWatch() {
	c := l.config
	named := map[string]string{}
	for i := range c.Watch {
		w := &c.Watch[i]
		path := index("watch", i)
		isGroup := l.given(join(path, "group"))
		isStream := l.given(join(path, "delta"))
		switch {
		case isGroup && isStream:
			l.report(join(path, "delta"), `a watch takes "group" or "delta", not both; Spark commits no offsets to a group`)
		case isStream:
			l.require(w.Name != "", path, "name", "it names the stream's metrics and results")
			l.checkStream(w, path)
		case l.require(w.Group != "", path, "group", `name a consumer group, or a Spark stream under "delta"`):
			l.checkWatchedTopics(w, path)
		}
		if w.Every < time.Second {
			l.report(join(path, "every"), `"every" must be at least 1s`)
		}
		l.checkWatchedCluster(w, path, isGroup && !isStream)

		if w.Name != "" && !pipelineName.MatchString(w.Name) {
			l.report(join(path, "name"), "%q is not a name; use up to 200 letters, digits, dots, _ and -, starting with a letter or digit", w.Name)
		}
		w.Name = cmp.Or(w.Name, w.Group)
		if w.Name == "" {
			continue
		}
		at := c.source.nearest(path)
		if first, taken := named[w.Name]; taken {
			l.report(join(path, "name"), `the watch at %s is also named %q; give one another "name"`, c.source.nearest(first).from(at), w.Name)
		} else if first, taken := c.source.pipelines[w.Name]; taken {
			l.report(join(path, "name"), `the pipeline at %s is also named %q; give the watch another "name"`, c.source.nearest(first).from(at), w.Name)
		} else {
			named[w.Name] = path
		}
	}
}

func (l *loader) checkWatchedTopics(w *Watch, path string) {
	for i, topic := range w.Topics {
		l.checkTopicName(index(join(path, "topics"), i), topic)
	}
}

func (l *loader) checkWatchedCluster(w *Watch, path string, needed bool) {
	switch {
	case w.Kafka != nil && l.Sandbox == nil:
		l.checkKafka(w.Kafka, join(path, "kafka"))
	case len(l.config.Kafka.Brokers) > 0:
		w.Kafka = new(l.config.Kafka)
	case needed && !l.given("kafka"):
		l.require(false, path, "kafka", "add kafka: {brokers: [host:9092]}, here or at the top level")
	}
}

func (l *loader) checkStream(w *Watch, path string) {
	if len(w.Topics) > 0 {
		l.report(join(path, "topics"), `a stream's topics are in its checkpoint; remove "topics"`)
	}
	d := w.Delta
	path = join(path, "delta")
	if d == nil {
		return
	}
	folder := func(key, name, text string) *Bucket {
		b, err := ParseFolder(name, text, filepath.Dir(l.config.source.nearest(key).file))
		if err != nil {
			l.report(key, "%s", err)
		}
		return b
	}
	if l.require(d.Checkpoint != "", path, "checkpoint", "give the stream's checkpointLocation") {
		d.CheckpointAt = folder(join(path, "checkpoint"), `"checkpoint"`, d.Checkpoint)
	}
	if l.given(join(path, "table")) {
		d.TablesAt = []*Bucket{folder(join(path, "table"), `"table"`, d.Table)}
		if len(d.Tables) > 0 {
			l.report(join(path, "tables"), `a stream takes "table" or "tables", not both`)
		}
	}
	for i, table := range d.Tables {
		d.TablesAt = append(d.TablesAt, folder(index(join(path, "tables"), i), "a table", table))
	}
}

func (l *loader) narrowToGroups() {
	c := l.config
	if len(l.Groups) == 0 {
		return
	}
	c.Checks = nil
	c.Pipelines = slices.DeleteFunc(c.Pipelines, func(p Pipeline) bool { return !slices.Contains(l.Groups, p.Group) })
	c.Watch = slices.DeleteFunc(c.Watch, func(w Watch) bool { return !slices.Contains(l.Groups, w.Group) })
	for _, group := range l.Groups {
		if slices.ContainsFunc(c.Pipelines, func(p Pipeline) bool { return p.Group == group }) || slices.ContainsFunc(c.Watch, func(w Watch) bool { return w.Group == group }) {
			continue
		}
		if l.require(len(c.Kafka.Brokers) > 0 || l.given("kafka"), "", "kafka", "--group needs it at the top level, or else --brokers") {
			c.Watch = append(c.Watch, Watch{Name: group, Group: group, Kafka: new(c.Kafka), Every: WatchEvery})
		}
	}
}

// ForGroups returns a config that only watches groups, on a cluster that asks for no credentials.
func ForGroups(brokers, groups []string) (*Config, error) {
	l := newLoader(Options{Groups: groups})
	l.config.Kafka.Brokers = brokers
	l.config.Kafka.SessionTimeout = time.Minute // it is checked, but no group is joined
	l.checkKafka(&l.config.Kafka, "kafka")
	if len(l.findings) > 0 {
		return nil, errors.New(l.findings[0].Message)
	}
	l.narrowToGroups()
	return l.config, nil
}
