package connect

import (
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/support/suggest"
	"github.com/weir/weir/internal/tool/draft"
)

// reason is what is said of settings that were given and not used.
type reason struct {
	kind draft.Kind
	// names has the settings. One that starts or ends with * stands for all that end or start so.
	names, text string
}

var reasons = []reason{
	{draft.LeftOut, "tasks.max tasks.max.enforce threadPoolSize queueSize avroDataCacheSize *max.poll.records *max.poll.interval.ms " +
		"consumer.override.fetch.* *.max.partition.fetch.bytes *.schemas.cache.size *.schemas.cache.config",
		"weir sizes its batches and queues by `memory`; run more processes for more speed"},
	{draft.LeftOut, "bigQueryRetry bigQueryRetryWait max.retries enableRetries errors.retry.* auto.restart.on.user.error mediateConcurrentSchemaUpdates " +
		"concurrentSchemaUpdateRetryWaitMs concurrentSchemaUpdateMaxRetries *.backoff.ms *.backoff.max.ms *.request.timeout.ms *.heartbeat.interval.ms",
		"weir has its own timeouts, and retries for as long as it takes"},
	{draft.LeftOut, "errors.log.* errors.deadletterqueue.*", "weir logs each kind of error, and a dead letter always has its cause and its origin"},
	{draft.LeftOut, "useStorageWriteApi enableBatchMode commitInterval commit.interval bigQueryPartitionDecorator", "weir streams rows by the Storage Write API"},
	{draft.LeftOut, "mergeIntervalMs mergeRecordsThreshold intermediateTableSuffix", "BigQuery merges by itself, with no intermediate table"},
	{draft.LeftOut, "gcsBucketName gcsFolderName batchLoadIntervalSec autoCreateBucket", "only load jobs need a bucket, and weir does not make one"},
	{draft.LeftOut, "allBQFieldsNullable all.bq.fields.nullable", "the columns that weir makes are always NULLABLE"},
	{draft.LeftOut, "sanitize.field.names.in.array", "weir mends names at every depth"},
	{draft.LeftOut, "header.converter header.converter.* *.add.headers.prefix", "no column comes from a header"},
	{draft.LeftOut, "*.subject.name.strategy *.auto.register.schemas *.use.latest.version *.latest.compatibility.strict *.schema.id.deserializer " +
		"*.basic.auth.credentials.source key.converter.schemas.enable key.converter.schema.registry.url *.basic.auth.user.info *.decimal.format",
		"weir reads keys and values by the schemas that they name or carry, from one registry"},
	{draft.LeftOut, "kafka.auth.mode kafka.service.account.id kafka.region cloud.environment cloud.provider authentication.method runtimeProvider " +
		"useCredentialsProjectId config.action.reload initial_state topic.creation.* *.plugin.version", "it concerns only Connect itself"},
	{draft.LeftOut, "consumer.override.isolation.level", "weir always reads committed records only"},
	{draft.LeftOut, "*.ssl.truststore.password *.ssl.keystore.password *.ssl.key.password", "weir reads PEM files, which have no password"},
	{draft.Differs, "*.replace.null.with.default *.ignore.default.for.nullables", "weir stores a null as NULL, and never as its field's default"},
	{draft.Differs, "convertDoubleSpecialValues convert.double.special.values", "weir stores NaN and the infinities as themselves"},
	{draft.Differs, "decimalHandlingMode use.integer.for.int8.int16 use.date.time.formatter *.enhanced.avro.schema.support *.connect.meta.data",
		"existing columns keep their types, and new ones get those of docs/values.md"},
}

func reasonFor(name string) reason {
	for _, r := range reasons {
		for pattern := range strings.FieldsSeq(r.names) {
			end, isEnd := strings.CutPrefix(pattern, "*")
			start, isStart := strings.CutSuffix(pattern, "*")
			if pattern == name || isEnd && strings.HasSuffix(name, end) || isStart && strings.HasPrefix(name, start) {
				return r
			}
		}
	}
	return reason{}
}

// reportUnused names each setting that was given and not read, with the others of its reason.
// One that is unknown may change the rows, so it counts as not reproduced.
func (im *importer) reportUnused() {
	known := slices.Sorted(maps.Keys(im.used))
	var order []reason
	labels := map[reason][]string{}
	for _, name := range slices.Sorted(maps.Keys(im.settings)) {
		if im.used[name] {
			continue
		}
		r := reasonFor(name)
		if im.isIdle(name) {
			r = reason{kind: draft.LeftOut, text: "its alias is not listed under transforms or predicates, so Connect ignores it too"}
		} else if r.text == "" {
			r = reason{kind: draft.NotReproduced, text: "weir does not know this setting"}
			if nearest := suggest.Nearest(name, known); nearest != "" {
				r.text += ", unlike " + nearest
			}
		}
		if labels[r] == nil {
			order = append(order, r)
		}
		labels[r] = append(labels[r], im.label(name))
	}
	for _, r := range order {
		im.notes = append(im.notes, draft.Note{Kind: r.kind, Settings: strings.Join(labels[r], ", "), Text: r.text})
	}
}

// isIdle reports a setting of a transform or a predicate that the connector defines and does not list.
func (im *importer) isIdle(name string) bool {
	group, rest, _ := strings.Cut(name, ".")
	isItsOwn := func(alias string) bool { return strings.HasPrefix(rest, alias+".") }
	return (group == "transforms" || group == "predicates") && !slices.ContainsFunc(im.list(group), isItsOwn)
}
