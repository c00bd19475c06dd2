// Package config reads weir's YAML strictly and reports every mistake with its
// line and column.
//
// A Config that Load returns is complete: defaults are filled in, paths are
// absolute, and each pipeline carries the cluster and registry that it uses.
//
// A key is declared once, by the tags on its field: yaml is its name, default
// its value when absent, oneof its choices, and path marks a file name. The comment
// above the field is the key's text in docs/reference, and in editors. It may end
// with a sentence that starts with "Required", or with "Default:" where no tag has it.
package config

import "time"

// Config is one weir process.
type Config struct {
	// The cluster of the checks and the results, and of each pipeline and watch that names none. Required where one of those reads or writes a topic.
	Kafka Kafka `yaml:"kafka"`
	// The schema registry of the checks, and of each pipeline that names none.
	Registry Registry `yaml:"registry"`
	// Where tables go, and who weir is to Google. Required with tables.
	BigQuery BigQuery `yaml:"bigquery"`
	// The `host:port` of the page, the API, `/metrics`, `/healthz` and `/readyz`.
	Listen string `yaml:"listen" default:"127.0.0.1:9464"`
	// Guards the page and the API. Probes and `/metrics` stay open. See docs/monitoring.md#access.
	Token Secret `yaml:"token"`
	// `false` serves only probes and `/metrics`. So does a `listen` beyond loopback with no token, unless `true` is spelt out.
	API bool `yaml:"api" default:"true"`
	// The budget for records, rows, schemas and profiles, which all pipelines share. Under a container's limit the default is a third of that. At least 16MiB, and 256KiB a pipeline. See docs/sizing.md#memory.
	Memory Bytes `yaml:"memory" default:"128MiB"`
	// How long a shutdown waits for rows in flight. What is left stays uncommitted, and is read again.
	Drain Duration `yaml:"drain_timeout" default:"20s"`
	// Diagnostics on stderr.
	Log Log `yaml:"log"`
	// Each reads its topics once, in one consumer group, for all of its outputs. Required without `checks` or `watch`.
	Pipelines []Pipeline `yaml:"pipelines"`
	// Accuracy and SQL checks. See docs/checks.md.
	Checks []Check `yaml:"checks"`
	// The disk that checks use. See docs/checks.md#disk-and-memory.
	Scratch Scratch `yaml:"scratch"`
	// Destinations for what weir measures, one in each entry. Without any, results are only in metrics and the API. See docs/results.md.
	Results []Result `yaml:"results"`
	// Other consumers, whose lag is measured. See docs/lag.md#watching.
	Watch []Watch `yaml:"watch"`

	source sourceMap
}

// Bytes is a size written with a unit, such as 128MiB.
type Bytes int64

// Duration is a span written with a unit, such as 90s or 30d.
type Duration = time.Duration

// Log shapes the diagnostics on stderr.
type Log struct {
	// The least that is logged.
	Level string `yaml:"level" default:"info" oneof:"debug info warn error"`
	// How a line is written. Default: `text` on a terminal, else `json`.
	Format string `yaml:"format" oneof:"json text"`
}

// Pipeline reads topics once, in one consumer group, for all of its outputs.
type Pipeline struct {
	// Unique. Up to 200 letters, digits, `.`, `_` and `-`. Required.
	Name string `yaml:"name"`
	// The consumer group. Two pipelines on one cluster cannot share it. Default: `weir-<name>`.
	Group string `yaml:"group"`
	// Drains the pipeline and leaves its group. Its offsets are kept, and its lag is still measured. See docs/running.md#pause.
	Paused bool `yaml:"paused"`
	// Replaces that block whole. Default: the top level's.
	Kafka *Kafka `yaml:"kafka"`
	// Replaces that block whole. Default: the top level's.
	Registry *Registry `yaml:"registry"` // nil when there is none at either level
	// The topics' names. Required without `topic_pattern`.
	Topics []string `yaml:"topics"`
	// In place of `topics`: an RE2 expression that must match a topic's whole name.
	TopicPattern string `yaml:"topic_pattern"`
	// Expressions for whole names to leave out of `topic_pattern`.
	ExcludeTopics []string `yaml:"exclude_topics"`
	// Where to begin when the group has no offset. `committed` holds such a partition.
	Start Start `yaml:"start" default:"earliest"`
	// When Kafka deleted records before weir read them: `skip` counts them as lost and goes on; `hold` stops the partition there.
	OnGap string `yaml:"on_gap" default:"skip" oneof:"skip hold"`
	// How the records are encoded. `protobuf` and `avro` need `schema` or a registry. For `text`, `bytes` and `csv` see
	// docs/schemas.md#text-bytes-and-csv. Required.
	Format string `yaml:"format" oneof:"protobuf avro json text bytes csv"`
	// The schema of records that carry no registry frame. See docs/schemas.md. Default: the registry.
	Schema *Schema `yaml:"schema"`
	// Only with `format: json`, or for a `root` that holds JSON.
	JSON JSON `yaml:"json"`
	// Only with `format: csv`.
	CSV CSVRecords `yaml:"csv"`
	// The dotted path of a field that stands for the record. It may be a string that holds JSON. Other paths start below it. See
	// docs/schemas.md#root.
	Root string `yaml:"root"`
	// Takes each record for a change event, in Avro or JSON. See docs/change-streams.md#debezium.
	Envelope string `yaml:"envelope" oneof:"debezium"`
	// How keys are encoded, for upserts. `avro` and `protobuf` are framed, and `int` is 4 or 8 bytes, big-endian.
	// Default: framed, JSON or else text, by its looks.
	KeyFormat string `yaml:"key_format" oneof:"avro protobuf json string bytes int"`
	// `exactly-once` cannot go with `{type}`, `route`, upserts, more than 20 tables, or `group_protocol: consumer`. See
	// docs/delivery.md#exactly-once.
	Delivery string `yaml:"delivery" default:"at-least-once" oneof:"at-least-once exactly-once"`
	// Fills the tables by load jobs, which are free and exactly once, in place of streaming. See docs/loading.md.
	Load *LoadJobs `yaml:"load"`
	// Fields that an output gets only if it allows or hashes them. See docs/fan-out.md#hiding.
	Sensitive Sensitive `yaml:"sensitive"`
	// Tables and topics to write. With none, the pipeline only profiles, and counts its bad records.
	Outputs []Output `yaml:"outputs"`
	// Where records go that cannot become rows: one of `table`, `topic` and `url`. Only with outputs. See docs/dead-letters.md.
	// Required where fields are hidden, or no output is a table.
	DeadLetters DeadLetters `yaml:"dead_letters"`
	// Profiles, rules, freshness and drift. See docs/quality.md.
	Quality Quality `yaml:"quality"`
}

// ExactlyOnce is the Delivery that is not the default.
const ExactlyOnce = "exactly-once"

// Start says where to begin on a partition for which the group has no offset.
type Start struct {
	Mode string    // earliest (default) | latest | committed | time
	Time time.Time // when Mode is time
}

// Schema names the writer schema of records that carry no registry frame.
type Schema struct {
	// The schema's file. Required without `url`.
	File string `yaml:"file" path:"true"`
	// In place of `file`: an `http://` or `https://` address.
	URL string `yaml:"url"`
	// The Protobuf message's full name.
	Message string `yaml:"message"`
	// Folders in which to find imports.
	ImportPaths []string `yaml:"import_paths" path:"true"`
	// HTTP headers for `url`, by name.
	Headers map[string]Secret `yaml:"headers"`
	// How often to look for a change. Default: `10s` for a file, `5m` for a URL.
	Refresh Duration `yaml:"refresh"`
	// The schemas of older bare Avro records, oldest first. See docs/schemas.md#when-a-bare-avro-schema-changes.
	Earlier []EarlierSchema `yaml:"earlier"`
}

// JSON tunes how JSON records are typed.
type JSON struct {
	// How many columns schemaless JSON may grow, up to 10,000.
	MaxColumns int `yaml:"max_columns" default:"500"`
	// Dotted paths of fields to keep whole in a JSON column.
	AsJSON []string `yaml:"as_json"`
	// The unit of times that are sent as numbers.
	TimeUnit string `yaml:"time_unit" oneof:"s ms us ns"`
}

// Sensitive names the fields that an output gets only if it allows or hashes them.
type Sensitive struct {
	// Their dotted paths.
	Fields []string `yaml:"fields"`
	// Their tags: `confluent:tags` in Avro and JSON Schema, and `confluent.field_meta` in Protobuf, where `debug_redact` counts as a tag
	// too. A tag in any version of a subject holds in all of them. One that no schema has is an error, unless it ends with `?`.
	Tags []string `yaml:"tags"`
}

// Output is one destination of a pipeline: a table, or a topic.
type Output struct {
	// `[[project.]dataset.]table`. Dataset and table may hold `{topic}`, `{type}`, the `(?P<name>...)` groups of `topic_pattern`, and the names under `route`.
	// Required without `topic`.
	Table string `yaml:"table"`
	// `upsert` replaces the row of the record's key, whole, and deletes it for a tombstone. See docs/change-streams.md#upserts.
	// Default: `append`.
	Mode string `yaml:"mode" oneof:"append upsert"` // empty appends
	// For upserts: up to 16 top-level fields. One that the value lacks is taken from the key. Default: the fields of the record's key.
	PrimaryKey []string `yaml:"primary_key"`
	// For upserts: what says which change of a row is newer. It is a field with a whole number or a time, `message_timestamp`, Debezium's
	// `change_position`, or `offset` where no key is in two partitions. See docs/change-streams.md#which-change-wins.
	// Required where several topics feed the table. Default: `message_timestamp`.
	OrderBy string `yaml:"order_by"`
	// For upserts: a CEL condition that makes a record a delete, such as `record.__deleted == "true"`. See docs/change-streams.md#deletes-that-are-records.
	DeleteWhen string `yaml:"delete_when"`
	// What an upsert output does at Debezium's truncate. See docs/change-streams.md#what-a-mirror-cannot-apply. Default: `hold`.
	OnTruncate string `yaml:"on_truncate" oneof:"hold dead-letter"` // empty holds
	// For a table that weir creates. `weir apply` also gives `expire_after` and `require_filter` to one that exists.
	// Default: by the day of `load_time`; `none` for upserts.
	PartitionBy PartitionBy `yaml:"partition_by"`
	// Up to 4 top-level columns, for a table that weir creates. `weir apply` also gives them to one that exists.
	ClusterBy []string `yaml:"cluster_by"`
	// Up to 64, for a table that weir creates. Keys and values have up to 63 lower-case letters, digits, `_` and `-`; a key starts with a letter.
	Labels map[string]string `yaml:"labels"`
	// Whether weir adds and relaxes the table's columns.
	Evolve bool `yaml:"evolve" default:"true"`
	// For data that has no column. `rescue` keeps it in `weir_rescued`. See docs/values.md#data-without-a-column.
	OnUnmapped string `yaml:"on_unmapped" default:"rescue" oneof:"rescue dead-letter drop"`
	// The columns that say where a row came from.
	Metadata Metadata `yaml:"metadata"`
	// `beast` writes Protobuf values to a table as Beast did. See docs/from-beast.md#values.
	Values string `yaml:"values" default:"exact" oneof:"exact beast"`

	// In place of `table`: a topic on the pipeline's cluster. Its `topic_pattern` never matches it. See docs/fan-out.md#topic-outputs.
	Topic string `yaml:"topic"`
	// For a topic: the registry's subject that has its schema. Default: `<topic>-value`.
	Subject string `yaml:"subject"`
	// For a topic: pins a version of the subject. Default: the latest good one.
	Version int `yaml:"version"` // 0 follows the latest
	// For a topic: how often to look for a new version. Default: `10s`.
	Refresh Duration `yaml:"refresh"`
	// For a topic: a schema that `weir apply` registers under the subject. A running weir registers nothing.
	Schema TargetSchema `yaml:"schema"`

	// For a record whose schema does not fit the table or the topic's schema. See docs/schemas.md#conflicts. Default: `dead-letter`.
	OnConflict string `yaml:"on_conflict" oneof:"dead-letter hold"` // empty dead-letters
	// For a table: a dotted path, each list on which is replaced by one of its elements, with a row for each. See docs/shaping.md#unnest.
	Unnest string `yaml:"unnest"`
	// For a table: from a placeholder in its name to a CEL expression. See docs/shaping.md#route.
	Route map[string]string `yaml:"route"`
	// How many tables `route` may make, up to 10,000. A record that needs another is a dead letter. Default: 100.
	MaxTables int `yaml:"max_tables"`
	// A CEL condition that picks records. Two outputs of a pipeline cannot have the same destination and filter. See
	// docs/schemas.md#filters.
	// Default: every record.
	Filter string `yaml:"filter"`
	// Which fields the output gets, and as which columns, by their dotted paths. See docs/fan-out.md#hiding.
	Columns Columns `yaml:"columns"`
	// The sensitive or withheld fields that the output gets. Allowing a record does not allow what is sensitive within it.
	Allow []string `yaml:"allow"`
	// Any of `key`, `headers` and `headers.NAME`. A table also needs `metadata.key` or `metadata.headers`, unless the key only fills an upsert's `primary_key`.
	// Default: all, or none if the output hides fields.
	Forward []string `yaml:"forward"`

	Name     string `yaml:"-"` // as Pipeline.OutputNames gives it
	Identity string `yaml:"-"` // what Pipeline.FindOutput knows it by, wherever it is moved
}

// TargetSchema is a file that apply registers under a topic output's subject.
type TargetSchema struct {
	// The schema's file.
	File string `yaml:"file" path:"true"`
	// The Protobuf message's full name. Default: the first message.
	Message string `yaml:"message"`
	// Folders in which to find Protobuf imports.
	ImportPaths []string `yaml:"import_paths" path:"true"`
}

// PartitionBy partitions a table that weir creates. It is a mapping, or the word none.
type PartitionBy struct {
	None bool `yaml:"-"`
	// A top-level time column. Default: `load_time`; ingestion time under `metadata.namespace`.
	Column string `yaml:"column"`
	// How much time a partition holds.
	Unit string `yaml:"unit" default:"day" oneof:"hour day month year"`
	// How long BigQuery keeps a partition. Default: for good.
	ExpireAfter Duration `yaml:"expire_after"`
	// Makes queries name their partitions.
	RequireFilter bool `yaml:"require_filter"`
}

// Metadata shapes the columns that say where a row came from.
type Metadata struct {
	// Nests the columns in a RECORD of this name.
	Namespace string `yaml:"namespace"`
	// Also stores the record's key.
	Key bool `yaml:"key"`
	// Also stores the record's headers.
	Headers bool `yaml:"headers"`
}

// Columns says which fields, named by dotted path, an output gets, and how they become columns.
type Columns struct {
	// The only fields that the output gets, besides those that it hashes. It allows nothing that is sensitive. Default: every field.
	Keep []string `yaml:"keep"`
	// Fields that it does not get. This wins over all else.
	Drop []string `yaml:"drop"`
	// Fields that it gets as hashes: STRING columns, or strings in a topic's schema. A null stays null.
	Hash []string `yaml:"hash"`
	// A long random secret. A change to it starts the pipeline again, with new hashes. Required with `hash`.
	HashKey Secret `yaml:"hash_key"`

	// For a table: from a new column's name to a CEL expression. It replaces a field of that name. See docs/shaping.md#add.
	Add   map[string]Added `yaml:"add"`
	Added []string         `yaml:"-"` // the names in Add, in the file's order
	// For a table: gives each field of a nested record a top-level column. See docs/shaping.md#flatten. Default: `false`.
	Flatten *Flatten `yaml:"flatten"`
	// For a table: from a path to `projects/P/locations/L/taxonomies/T/policyTags/N`.
	PolicyTags map[string]string `yaml:"policy_tags"`
	// For a table: from a path to a column's name. The field keeps its parent.
	Rename map[string]string `yaml:"rename"`
	// For a table: from a path to a new column's type. See docs/values.md#existing-columns.
	Types map[string]ColumnType `yaml:"types"`
	// What numbers count that go into TIMESTAMP and DATETIME columns, in any format. Default: `json.time_unit`.
	TimeUnit string `yaml:"time_unit" oneof:"s ms us ns"`
}

// ColumnType is a column's type, and how its field spells times. It is a mapping, or the type alone.
type ColumnType struct {
	// In any letter case. Required.
	Type string `yaml:"type"` // an upper-case standard SQL name after Load
	// What a number counts since 1970, or for a TIME since midnight. `d` is days. Default: `time_unit`, for a TIMESTAMP or DATETIME without a `format`.
	Unit string `yaml:"unit" oneof:"d s ms us ns"`
	// A strftime format, such as `"%d/%m/%Y %H:%M"`. See docs/values.md#times. Default: ISO 8601 and its common variants.
	Format string `yaml:"format"`
	// The zone of local times, such as `Europe/Paris` or `"+05:30"`. Default: UTC.
	Zone string `yaml:"zone"`
}

// DeadLetters names where records go that cannot become rows: a table, a topic or a URL.
type DeadLetters struct {
	// `[[project.]dataset.]table`, without placeholders. No output may write it.
	Table string `yaml:"table" default:"weir_dead_letters"` // empty beside the others
	// A topic on the pipeline's cluster. The pipeline may not list it, and no `topic_pattern` matches it.
	Topic string `yaml:"topic"`
	// `file:///folder`, `gs://bucket/prefix` or `s3://bucket/prefix`. The last two take `?endpoint=`, and `s3://` takes `region=`.
	URL    string  `yaml:"url"`
	Bucket *Bucket `yaml:"-"` // what URL says
	// How long letters are kept, pending or not; at least `1d`. It is set on the table or topic as a whole. See docs/dead-letters.md#retention.
	// Default: for good.
	Retention Duration `yaml:"retention"`
}
