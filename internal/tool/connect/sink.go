package connect

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/tool/draft"
)

// This file reads the settings of the BigQuery connector itself, under their open-source names and under Confluent Cloud's.

// sink has the settings on which the transforms and the outputs depend.
type sink struct {
	// isManaged says that Confluent Cloud runs the connector, and isV2 that it is its second version.
	isManaged, isV2 bool
	// format and keyFormat are weir's words. keyFormat is empty where weir tells by a key's looks.
	format, keyFormat       string
	isSchemaless, isFramed  bool
	upserts, deletes        bool
	sanitizesTopics         bool
	topics                  []string
	pattern                 string
	tables                  [][2]string
	modeSetting, mapSetting string
	dataSetting, keySetting string
	dataColumn, keyColumn   string
	keepsOriginalTopic      bool
}

func simpleName(class string) string { return class[strings.LastIndexByte(class, '.')+1:] }

func (im *importer) readClass() bool {
	const name = "connector.class"
	switch class := im.text(name); simpleName(class) {
	case "BigQuerySinkConnector":
	case "BigQuerySink":
		im.isManaged = slices.ContainsFunc([]string{"datasets", "input.data.format", "kafka.auth.mode", "kafka.api.key"}, im.has)
	case "BigQueryStorageSink", "BigQueryStorageSinkConnector":
		im.isManaged = true
		im.isV2 = true
	case "":
		im.reject(name, "is not set; give a connector's config, as JSON from Connect's REST API or as properties")
	case `BigQuerySinkConnector"`, "BigQuerySinkConnector'":
		im.reject(name, "is in quotes, which in properties are part of a value; take them off each value")
	default:
		im.reject(name, "is not a BigQuery sink; weir takes over from BigQuerySinkConnector, BigQuerySink and BigQueryStorageSink")
	}
	return len(im.findings) == 0
}

const noRecordTime = "weir cannot choose a row's ingestion-time partition; give a new table partition_by: {column: message_timestamp}"

func (im *importer) readSink() {
	im.readFormats()
	im.readMode()
	im.topics = slices.Compact(slices.Sorted(slices.Values(im.list("topics"))))
	im.pattern = im.text("topics.regex")
	if im.has("topics") == im.has("topics.regex") {
		im.reject("topics", "or else topics.regex must be set, and not both")
	}
	im.mapSetting = im.either("topic2TableMap", "topic2table.map")
	im.tables = im.pairs(im.mapSetting)
	im.sanitizesTopics = im.flag(im.either("sanitizeTopics", "sanitize.topics"), im.isManaged)
	im.dataSetting = im.either("kafkaDataFieldName", "kafka.data.field.name")
	im.dataColumn = im.text(im.dataSetting)
	im.keySetting = im.either("kafkaKeyFieldName", "kafka.key.field.name")
	im.keyColumn = im.text(im.keySetting)
	im.keepsOriginalTopic = im.flag("preserveKafkaTopicPartitionOffset", false)

	if name := im.either("sanitizeFieldNames", "sanitize.field.names"); im.flag(name, false) {
		im.note(draft.Differs, name, "weir mends names alike, except that it keeps letters beyond ASCII; list a field with such a name under columns.rename")
	}
	for _, off := range [][2]string{
		{"bigQueryMessageTimePartitioning", noRecordTime},
		{"trackPutAttempts", "weir has no putAttemptId, so that field stays NULL"},
		{"convertDebeziumTimestampToInteger", `weir reads Debezium's timestamps as times; replace each under columns.add, as in cast(record.at, "int64")`},
	} {
		if im.flag(off[0], false) {
			im.refuse(off[0], "%s", off[1])
		}
	}
	if retriever := im.text("schemaRetriever"); retriever != "" && simpleName(retriever) != "IdentitySchemaRetriever" {
		im.refuse("schemaRetriever", "weir takes a table's schema from the records")
	}
	if context := im.text("schema.context.name"); context != "" && context != "default" {
		im.note(draft.ToDo, "schema.context.name", "end the registry's URL with /contexts/ and that context's name")
	}
}

// formats has weir's word for each converter, and for each of Confluent Cloud's formats.
var formats = map[string]string{
	"AvroConverter": "avro", "AVRO": "avro", "ProtobufConverter": "protobuf", "PROTOBUF": "protobuf",
	"JsonSchemaConverter": "json", "JSON_SR": "json", "JsonConverter": "json", "JSON": "json",
	"StringConverter": "text", "STRING": "text", "ByteArrayConverter": "bytes", "BYTES": "bytes",
}

func (im *importer) readFormats() {
	name := im.either("value.converter", "input.data.format", "data.format")
	class := im.text(name)
	converter := simpleName(class)
	im.format = formats[converter]
	switch {
	case class == "" && im.isManaged:
		converter = "JSON"
	case class == "":
		im.refuse(name, "the connector leaves it to its worker, so format is a guess; pass the worker's properties with --worker")
		if im.has("value.converter.schema.registry.url") {
			im.format = "avro"
		}
	case im.format == "" || strings.Contains(class, "apicurio"):
		im.refuse(name, "weir reads what Kafka's and Confluent's converters write, so format is a guess")
	}
	im.format = cmp.Or(im.format, "json")
	hasEnvelope := im.flag("value.converter.schemas.enable", !im.isManaged)
	im.isSchemaless = (converter == "JsonConverter" || converter == "JSON") && !hasEnvelope
	im.isFramed = im.format == "avro" || im.format == "protobuf" || converter == "JsonSchemaConverter" || converter == "JSON_SR"

	switch key := simpleName(im.text(im.either("key.converter", "input.key.format"))); key {
	case "StringConverter", "STRING":
		im.keyFormat = "string"
	case "ByteArrayConverter", "BYTES":
		im.keyFormat = "bytes"
	case "IntegerConverter", "LongConverter":
		im.keyFormat = "int"
	case "AvroConverter", "AVRO", "ProtobufConverter", "PROTOBUF", "JsonSchemaConverter", "JSON_SR":
		im.isFramed = true
	}
}

func (im *importer) readMode() {
	im.modeSetting = im.either("upsertEnabled", "ingestion.mode")
	mode := im.choice("ingestion.mode", "STREAMING", "BATCH LOADING", "UPSERT", "UPSERT_DELETE")
	im.upserts = im.flag("upsertEnabled", false) || strings.HasPrefix(mode, "UPSERT")
	im.deletes = im.flag("deleteEnabled", false) || mode == "UPSERT_DELETE"
	switch {
	case mode == "BATCH LOADING":
		im.note(draft.Differs, "ingestion.mode", "weir streams the same rows, and they show at once")
	case im.deletes && !im.upserts:
		im.refuse("deleteEnabled", "weir deletes only in a table that has one row for each key, which needs upsertEnabled too")
		im.deletes = false
	case im.upserts && !im.isV2:
		im.note(draft.ToDo, im.modeSetting, "give each table that exists the key's fields as its primary key: ALTER TABLE t ADD PRIMARY KEY (id) NOT ENFORCED; "+
			"if they are not top-level columns of it, fill a new table from the topic's start")
	}
}

var notInName = regexp.MustCompile(`[^\w.-]+`)

// pipeline returns the config's only one.
func (im *importer) pipeline() block {
	const maxName = 100
	connector := im.text("name")
	name := cmp.Or(strings.Trim(notInName.ReplaceAllString(connector, "-"), "_.-"), "connect")
	name = name[:min(len(name), maxName)]
	var keyFormat string
	if im.upserts {
		keyFormat = im.keyFormat
	}
	flows := im.runChain()
	outputs := im.outputs(flows)
	return draft.Item(
		draft.Key("name", draft.Scalar(name), "name"),
		im.group(connector),
		draft.Key("topics", draft.List(im.topics), "topics"),
		draft.Key("topic_pattern", draft.Scalar(cmp.Or(outputs.pattern, im.pattern)), "topics.regex"),
		draft.Key("format", im.format, "value.converter"),
		draft.Key("key_format", keyFormat, "key.converter"),
		outputs.source, im.load(flows), draft.Mapping("outputs", outputs.items...),
		im.deadLetters(name, outputs.hides),
	)
}

// load maps the connector's load jobs, which it uses for the topics that it lists by the names that its transforms leave.
func (im *importer) load(flows []flow) block {
	const name, interval = "enableBatchLoad", "batchLoadIntervalSec"
	loaded := im.list(name)
	if len(loaded) == 0 {
		return nil
	}
	staging := "gs://" + path.Join(im.required("gcsBucketName"), im.text("gcsFolderName"))
	every := im.duration("every", interval, 1000)
	if every == nil {
		every = draft.Key("every", "2m", interval)
	}
	for _, f := range flows {
		if topic, _ := f.topic.text(); !slices.Contains(loaded, topic) {
			im.refuse(name, "it lists only some of the topics, and a pipeline loads all or none; this config streams them all")
			return nil
		}
	}
	im.note(draft.ToDo, "gcsBucketName", "let the connector load its last files before it stops, and give weir the rights that docs/loading.md lists")
	return draft.Mapping("load", draft.Key("staging", draft.Scalar(staging), name), every)
}

var startsByReset = map[string]string{"earliest": "earliest", "latest": "latest", "none": "committed"}

// group returns the consumer group, and where to start without an offset. Where the group is a guess, a wrong one must not read everything again.
func (im *importer) group(connector string) block {
	const override, reset = clientPrefix + "group.id", clientPrefix + "auto.offset.reset"
	start := startsByReset[im.choice(reset, "earliest", "latest", "none")]
	group := im.copied(override, "CONNECT_GROUP", "group")
	switch {
	case group != "":
	case im.isManaged, connector == "":
		advice := "it is not set; the group is connect- and the connector's name"
		if im.isManaged {
			advice = "Confluent Cloud names the group after the connector's id, as in connect-lcc-abc123"
		}
		im.note(draft.ToDo, "name", "%s, so set the variable CONNECT_GROUP to it; once weir runs, change start to %s", advice, start)
		group = "'${CONNECT_GROUP:-connect-" + notInName.ReplaceAllString(connector, "-") + "}'"
		start = "committed"
	default:
		group = draft.Scalar("connect-" + connector)
	}
	return slices.Concat(draft.Key("group", group, "name"), draft.Key("start", start, reset))
}

// deadLetters keeps letters in Kafka where the connector did, or where it keeps fields out of BigQuery, since a letter has its whole record.
func (im *importer) deadLetters(pipeline string, hides bool) block {
	const queue, tolerance = "errors.deadletterqueue.topic.name", "errors.tolerance"
	if im.choice(tolerance, "none", "all") == "none" && im.has(tolerance) {
		im.note(draft.Differs, tolerance, "a bad record is always a dead letter, and stops nothing")
	}
	topic := pipeline + ".dead-letters"
	if im.secret(queue) != "" {
		im.note(draft.Differs, queue, "weir's dead letters have a format of their own, so they go to the topic %s", topic)
	} else if !hides {
		return nil
	}
	return draft.Mapping("dead_letters", draft.Key("topic", draft.Scalar(topic), queue))
}

// layout returns the keys that say how a topic's table is made and changed.
func (im *importer) layout(topic string) block {
	evolves := im.choice("auto.update.schemas", "DISABLED", "false", "ADD NEW FIELDS", "true")
	mayChange := evolves == "ADD NEW FIELDS" || evolves == "true"
	for _, name := range []string{"allowNewBigQueryFields", "allowBigQueryRequiredFieldRelaxation", "allowSchemaUnionization", "allow.schema.unionization"} {
		mayChange = im.flag(name, false) || mayChange
	}
	var evolve, unmapped string
	if !mayChange {
		evolve = "false"
	}
	if im.flag("ignoreUnknownFields", false) {
		unmapped = "drop"
	}
	return slices.Concat(im.partitioning(), im.clustering(topic),
		draft.Key("evolve", evolve, "allowNewBigQueryFields"), draft.Key("on_unmapped", unmapped, "ignoreUnknownFields"))
}

func (im *importer) partitioning() block {
	creation := im.either("autoCreateTables", "auto.create.tables")
	creates := im.choice(creation, "true", "false", "DISABLED", "NON-PARTITIONED", "PARTITION by INGESTION TIME", "PARTITION by FIELD")
	if creates == "false" || creates == "DISABLED" {
		im.note(draft.Differs, creation, "weir makes a table that is missing, if its account may")
	}
	field := im.either("timestampPartitionFieldName", "timestamp.partition.field.name")
	column := columnName(im.text(field))
	kind := im.either("timePartitioningType", "time.partitioning.type", "partitioning.type")
	// In Confluent Cloud's first version, partitioning.type says which time counts, and not its unit.
	if im.isManaged && !im.isV2 {
		kind = "time.partitioning.type"
		switch im.choice("partitioning.type", "INGESTION_TIME", "TIMESTAMP_COLUMN", "RECORD_TIME", "NONE") {
		case "RECORD_TIME":
			im.refuse("partitioning.type", noRecordTime)
		case "NONE":
			creates = "NON-PARTITIONED"
		}
	}
	unit := strings.ToLower(im.choice(kind, "DAY", "HOUR", "MONTH", "YEAR", "NONE"))
	expiry := im.duration("expire_after", "partitionExpirationMs", 1)
	if unit == "none" || creates == "NON-PARTITIONED" {
		return draft.Key("partition_by", "none", kind)
	}
	if creates == "PARTITION by INGESTION TIME" {
		column = ""
	}
	if unit == "day" {
		unit = ""
	}
	return draft.Mapping("partition_by", draft.Key("column", draft.Scalar(column), field), draft.Key("unit", unit, kind), expiry)
}

// clustering reads a list of columns, or Confluent Cloud's list for each topic, as in orders:[region|day].
func (im *importer) clustering(topic string) block {
	name := im.either("clusteringPartitionFieldNames", "clustering.partition.field.names")
	columns := im.list(name)
	for _, pair := range im.pairs("topic2clustering.fields.map") {
		if topic == "" {
			im.refuse("topic2clustering.fields.map", "it names topics, and the connector takes a pattern; list the topics, or cluster those tables yourself")
		} else if pair[0] == topic {
			name = "topic2clustering.fields.map"
			columns = strings.Split(strings.Trim(pair[1], "[]"), "|")
		}
	}
	for i, column := range columns {
		columns[i] = columnName(strings.TrimSpace(column))
	}
	return draft.Key("cluster_by", draft.List(columns), name)
}
