package config

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const (
	minCheckWindow = 100 * time.Millisecond
	maxCheckSpan   = 366 * 24 * time.Hour
	minScratch     = 1 << 20
	maxKeyParts    = 100
)

// Scratch is the disk on which checks keep their open windows.
type Scratch struct {
	// Where checks keep open windows. Default: the system's temporary folder.
	Dir string `yaml:"dir" path:"true"`
	// The most that each check keeps there. At least 1MiB.
	Limit Bytes `yaml:"limit" default:"4GiB"`
}

// Check compares or queries whole windows. After Load exactly one of Accuracy and SQL is set.
type Check struct {
	// Names the results and metrics. Required.
	Name string `yaml:"name"`
	// Its consumer group, on the top-level `kafka`. Default: `weir-check-<name>`.
	Group string `yaml:"group"`
	// The windows' length, from 100ms. They are aligned to the epoch. See docs/checks.md#windows.
	// Default: the whole input; `1m` for two topics with `within`.
	Window Duration `yaml:"window"` // zero: the whole input
	// How far out of order a partition's records may be. Default: a tenth of `window`.
	Grace Duration `yaml:"grace"`
	// How long a partition is silent before the clock stands in for it. Default: `window`, kept from `5s` to `1m`.
	IdleAfter Duration `yaml:"idle_after"`
	// How long the API keeps its results and missed records. Default: `24h`.
	History Duration `yaml:"history"`
	// Destinations for its results and missed records, in place of the top level's. Default: the top level's.
	Results []Result `yaml:"results"`
	// Looks for each record of a source in a target. See docs/checks.md#accuracy. Required without `sql`.
	Accuracy *Accuracy `yaml:"accuracy"`
	// In place of `accuracy`: a query over each window. See docs/checks.md#sql.
	SQL *SQL `yaml:"sql"`
	// HidesKeys says that a pipeline hides fields of a topic that the check reads.
	HidesKeys bool `yaml:"-"`
}

// Accuracy looks for each record of a source in a target.
type Accuracy struct {
	// The side that is judged. Required.
	Source Side `yaml:"source"`
	// The side in which the source is looked for. Required.
	Target Side `yaml:"target"`
	// How far from a record its match may be, before or after. Default: `window`; any distance without one.
	Within Duration `yaml:"within"` // zero: at any time
	// The share of the source, from 0 to 1, below which a window fails. Default: `0`.
	MinMatched float64 `yaml:"min_matched"`
}

// SQL runs a query over each window.
type SQL struct {
	// What the query reads. Required.
	Source Side `yaml:"source"`
	// One `select`, from the table `source`. Required.
	Query string `yaml:"query"`
	// A CEL condition on `result`, such as `result.repeats == 0`. A window that does not meet it fails. Default: any result passes.
	Expect string `yaml:"expect"`
	// The query's time limit for one window.
	Timeout Duration `yaml:"timeout" default:"30s"`
}

// Side is what a check reads: a topic, files, a BigQuery table or a MongoDB collection.
type Side struct {
	// The topic to read. Both sides may name the same one. Required without `file`, `table` or `mongo`.
	Topic string `yaml:"topic"`
	// In place of `topic`: a path, folder or glob, relative to the config, or in `gs://`, `s3://` or `hdfs://`. See docs/checks.md#files.
	File   string  `yaml:"file"` // after Load an absolute path or glob, unless Bucket is set
	Bucket *Bucket `yaml:"-"`    // what a URL in File says
	// In place of `topic`: a BigQuery table, as `[[project.]dataset.]table`. See docs/checks.md#tables.
	Table string `yaml:"table"`
	// In place of `topic`: a MongoDB collection. See docs/checks.md#mongodb.
	Mongo *Mongo `yaml:"mongo"`
	// Any of a pipeline's for a topic, which must name one; `json`, `avro`, `csv` or `parquet` for a file. Default: by a file's extension.
	Format string `yaml:"format" oneof:"protobuf avro json text bytes csv parquet"`
	// The schema of records that carry no registry frame. Default: the registry.
	Schema *Schema `yaml:"schema"`
	// Only with `format: json`.
	JSON JSON `yaml:"json"`
	// Only with `format: csv`.
	CSV CSV `yaml:"csv"`
	// Up to 100 fields or expressions, compared in order with the other side's. Required in `accuracy`.
	Key []string `yaml:"key"`
	// A CEL condition. Records that fail it are left out.
	Filter string `yaml:"filter"`
	// A field or expression: a time, its ISO 8601 spelling (UTC without a zone), or a number since the epoch.
	// Default: the Kafka timestamp.
	EventTime string `yaml:"event_time"`
	// The unit of such a number. Going by its size is right from 1973 to 5138. Default: `json.time_unit`, else by size.
	TimeUnit string `yaml:"time_unit" oneof:"s ms us ns"` // after Load, json.time_unit where it is not given
}

// Mongo names a MongoDB collection.
type Mongo struct {
	// A connection string, such as `mongodb://user:password@db:27017`. It is never printed. Required.
	URL Secret `yaml:"url"`
	// The collection's database. Required.
	Database string `yaml:"database"`
	// The collection, or a view. Required.
	Collection string `yaml:"collection"`
}

// CSV settles what a file does not show by itself.
type CSV struct {
	// The cells' names, in their order. Required for a topic. Default: from a file's header.
	Columns []string `yaml:"columns"`
	// What stands between two cells. Default: from a file's header; `comma` in a topic.
	Delimiter string `yaml:"delimiter" oneof:"comma semicolon tab pipe"`
	// The decimal mark: `comma` reads 1.234,5 as a number, and `point` reads 1,234.5. With neither, a number with a comma in a column
	// that the check names stops it.
	Decimal string `yaml:"decimal" oneof:"point comma"`
}

// Sides returns what the check reads, the source first, and the path of each below the check.
func (c *Check) Sides() (sides []*Side, paths []string) {
	switch {
	case c.Accuracy != nil:
		return []*Side{&c.Accuracy.Source, &c.Accuracy.Target}, []string{"accuracy.source", "accuracy.target"}
	case c.SQL != nil:
		return []*Side{&c.SQL.Source}, []string{"sql.source"}
	}
	return nil, nil
}

func (l *loader) checkChecks() {
	c := l.config
	if c.Scratch.Limit < minScratch {
		l.report("scratch.limit", `"limit" must be at least %dMiB`, minScratch>>20)
	}
	for i := range c.Checks {
		check := &c.Checks[i]
		path := index("checks", i)
		l.checkCheck(check, path)
		if first := slices.IndexFunc(c.Checks[:i], func(other Check) bool { return other.Name == check.Name }); first >= 0 && check.Name != "" {
			l.report(join(path, "name"), "the check at %s is also named %q; rename one", c.source.nearest(index("checks", first)).from(c.source.nearest(path)), check.Name)
		} else if check.Name != "" && (slices.ContainsFunc(c.Checks[:i], func(other Check) bool { return other.Group == check.Group }) ||
			slices.ContainsFunc(c.Pipelines, func(p Pipeline) bool { return p.Group == check.Group })) {
			l.report(join(path, "group"), "another check or a pipeline also uses the group %q; give each its own", check.Group)
		}
	}
}

func (l *loader) checkCheck(c *Check, path string) {
	if l.require(c.Name != "", path, "name", "it names the check's consumer group and results") && !pipelineName.MatchString(c.Name) {
		l.report(join(path, "name"), "%q is not a check's name; use up to 200 letters, digits, dots, _ and -, starting with a letter or digit", c.Name)
	}
	c.Group = cmp.Or(c.Group, "weir-check-"+c.Name)
	switch {
	case c.Accuracy != nil && c.SQL != nil:
		l.report(join(path, "sql"), `a check takes "accuracy" or "sql", not both; make it two checks`)
		return
	case c.Accuracy != nil:
		l.checkAccuracy(c.Accuracy, join(path, "accuracy"))
	case c.SQL != nil:
		l.require(strings.TrimSpace(c.SQL.Query) != "", join(path, "sql"), "query", "write one, such as select count(*) as total from source")
		if len(c.SQL.Source.Key) > 0 {
			l.report(join(path, "sql.source.key"), `"key" has no effect on a SQL check; remove it`)
		}
	case !l.broken[join(path, "sql")]:
		l.require(false, path, "accuracy", `add it, or "sql"`)
	}
	sides, paths := c.Sides()
	for i, side := range sides {
		sidePath := join(path, paths[i])
		if l.require(l.given(sidePath), parent(sidePath), lastKey(sidePath), "give it a topic, a file, a table or mongo") {
			l.checkSide(side, sidePath)
		}
		if hider := l.letterHiderOf(side.Table); hider != "" {
			c.HidesKeys = true
			if c.SQL != nil {
				l.report(join(sidePath, "table"), "the dead letters of pipeline %q hold fields that it hides, and a query could show them; check another table", hider)
			}
		}
		if hider := l.hiderOf(side.Topic); hider != "" {
			c.HidesKeys = true
			if c.SQL != nil {
				l.report(join(sidePath, "topic"), "pipeline %q hides fields of this topic, and a query could show them; check a topic that an output has written without them", hider)
			}
		}
	}
	l.checkSpans(c, path)
}

func lastKey(path string) string { return path[strings.LastIndexByte(path, '.')+1:] }

func (l *loader) checkAccuracy(a *Accuracy, path string) {
	for name, side := range map[string]*Side{"source": &a.Source, "target": &a.Target} {
		if at := join(path, name); l.given(at) && l.require(len(side.Key) > 0, at, "key", "list the fields that tell one record from another") && len(side.Key) > maxKeyParts {
			l.report(join(at, "key"), "a key has at most %d parts", maxKeyParts)
		}
	}
	source := len(a.Source.Key)
	target := len(a.Target.Key)
	if source != target && source > 0 && target > 0 {
		l.report(join(path, "target.key"), "the source's key has %d parts and the target's has %d; they are compared in order, so list as many", source, target)
	}
	if !(a.MinMatched >= 0 && a.MinMatched <= 1) {
		l.report(join(path, "min_matched"), `"min_matched" is a share from 0 to 1; write 99%% as 0.99`)
	}
}

// checkSpans fills in the spans that follow from each other.
func (l *loader) checkSpans(c *Check, path string) {
	within := new(Duration)
	if c.Accuracy != nil {
		within = &c.Accuracy.Within
	}
	for key, span := range map[string]Duration{"window": c.Window, "grace": c.Grace, "idle_after": c.IdleAfter, "accuracy.within": *within} {
		if span > maxCheckSpan || span%time.Millisecond != 0 {
			l.report(join(path, key), "%q must be whole milliseconds, and at most 366d", lastKey(key))
		} else if key == "window" && span != 0 && span < minCheckWindow {
			l.report(join(path, key), `"window" must be at least %s`, minCheckWindow)
		}
	}
	sides, _ := c.Sides()
	if c.Window == 0 && *within != 0 && !slices.ContainsFunc(sides, func(s *Side) bool { return s.Topic == "" }) {
		c.Window = time.Minute
	}
	if *within == 0 && !slices.ContainsFunc(sides, func(s *Side) bool { return s.Topic == "" && s.EventTime == "" }) {
		*within = c.Window
	}
	c.Grace = cmp.Or(c.Grace, c.Window/10)
	c.IdleAfter = cmp.Or(c.IdleAfter, min(max(c.Window, 5*time.Second), time.Minute))
}

// hiderOf names a pipeline that hides fields of a topic, or whose dead letters hold them there.
// It compares no clusters, since one can have many addresses.
func (l *loader) hiderOf(topic string) string {
	if topic == "" {
		return ""
	}
	readers := l.readers().of(topic)
	for i := range l.config.Pipelines {
		p := &l.config.Pipelines[i]
		if (topic == p.DeadLetters.Topic || slices.Contains(readers, i)) && p.Hides() {
			return p.Name
		}
	}
	return ""
}
