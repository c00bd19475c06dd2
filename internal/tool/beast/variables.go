package beast

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/support/suggest"
	"github.com/weir/weir/internal/tool/draft"
)

const (
	prefixVariable = "KAFKA_CONSUMER_CONFIG_PREFIX"
	defaultPrefix  = "KAFKA_CONSUMER"
)

// variables has all of Beast's own, with what is said of one that is set and was not used.
// The client's properties, which go by a prefix, are in properties.
var variables = reasons(map[string]string{
	"KAFKA_TOPIC STENCIL_URL PROTO_SCHEMA REFRESH_CACHE ENABLE_AUTO_SCHEMA_UPDATE FAIL_ON_UNKNOWN_FIELDS GOOGLE_CREDENTIALS " +
		"BQ_PROJECT_NAME BQ_DATASET_NAME BQ_TABLE_NAME BQ_DATASET_LOCATION BQ_DATASET_LABELS BQ_TABLE_LABELS BQ_METADATA_NAMESPACE " +
		"ENABLE_BQ_TABLE_PARTITIONING ENABLE_GCS_ERROR_SINK LOG_LEVEL " + prefixVariable: "", // always used

	"TIL_IN_MINUTES": "REFRESH_CACHE is not true",
	"BQ_TABLE_PARTITION_KEY BQ_TABLE_PARTITION_EXPIRY_MILLIS": "ENABLE_BQ_TABLE_PARTITIONING is not true",
	"GCS_BUCKET GCS_PATH_PREFIX":                              "ENABLE_GCS_ERROR_SINK is not true, so dead letters go to the table weir_dead_letters",

	"PROTO_COLUMN_MAPPING": "Beast replaces it at start with the schema's own names, which weir uses too; " +
		"if your table has the mapping's names, pass --column-mapping with the schema",
	"COLUMN_MAPPING_CHECK_DUPLICATES":   "`weir validate` always refuses two fields in one column",
	"KAFKA_CONSUMER_ENABLE_AUTO_COMMIT": "weir commits an offset only once its record is stored",
	"FAIL_ON_NULL_MESSAGE":              "a tombstone is always skipped, and counted",
	"FAIL_ON_DESERIALIZE_ERROR":         "a record that cannot be decoded is always a dead letter, and stops nothing",
	"ENABLE_BQ_ROW_INSERTID":            "the Storage Write API has no insert ids; `delivery: exactly-once` rules out duplicates",
	"GCS_WRITER_PROJECT_NAME":           "a bucket needs no project",
	"SENTRY_DSN":                        "weir logs to stderr, and counts errors in weir_errors_total",
	"STATSD_TAGS DEPLOYMENT_NAME":       "no effect in Beast either",

	"CONSUMER_POLL_TIMEOUT_MS BQ_WORKER_POOL_SIZE READ_QUEUE_CAPACITY COMMIT_QUEUE_CAPACITY BQ_WORKER_POLL_TIMEOUT_MS": "weir sizes its batches and queues by `memory`",
	"OFFSET_BATCH_DURATION OFFSET_ACK_TIMEOUT":                                "weir commits as rows are stored, however long that takes",
	"STATSD_ENABLED STATSD_HOST STATSD_PORT STATSD_PREFIX NODE_NAME POD_NAME": "weir serves Prometheus metrics at `listen`",
	"STENCIL_TIMEOUT_MS STENCIL_RETRIES STENCIL_BACKOFF_MS_MIN BQ_CLIENT_READ_TIMEOUT BQ_CLIENT_CONNECT_TIMEOUT MAX_BQ_PUSH_ATTEMPTS " +
		"EXPONENTIAL_BACKOFF_INITIAL_BACKOFF_IN_MS EXPONENTIAL_BACKOFF_RATE EXPONENTIAL_BACKOFF_MAXIMUM_BACKOFF_IN_MS": "weir has its own timeouts, and retries for as long as it takes",
})

// properties has the reasons for the Kafka client's settings, by what follows the prefix.
var properties = reasons(map[string]string{
	"KEY_DESERIALIZER VALUE_DESERIALIZER": "weir decodes the bytes itself",
	"ISOLATION_LEVEL":                     "weir always reads committed records only",
	"MAX_POLL_RECORDS MAX_POLL_INTERVAL_MS FETCH_MIN_BYTES FETCH_MAX_BYTES FETCH_MAX_WAIT_MS MAX_PARTITION_FETCH_BYTES": "weir sizes its batches and queues by `memory`",
	"SSL_TRUSTSTORE_PASSWORD SSL_KEYSTORE_PASSWORD SSL_KEY_PASSWORD":                                                    "weir reads PEM files, which have no password",
	"SASL_MECHANISM SASL_JAAS_CONFIG": "the security protocol has no SASL",
	"SSL_TRUSTSTORE_LOCATION SSL_TRUSTSTORE_TYPE SSL_KEYSTORE_LOCATION SSL_KEYSTORE_TYPE": "the security protocol has no SSL",
})

func reasons(byNames map[string]string) map[string]string {
	byName := map[string]string{}
	for names, reason := range byNames {
		for name := range strings.FieldsSeq(names) {
			byName[name] = reason
		}
	}
	return byName
}

// variableName is the only form that is printed. Any other may be a stray line of a secret.
var variableName = regexp.MustCompile(`^[A-Z][A-Z0-9]*(_[A-Z0-9]+)+$`)

// reportUnused names each variable that was set and not read, with the others of its reason.
func (p *process) reportUnused() {
	known := slices.Sorted(maps.Keys(variables))
	var order []string
	byReason := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(p.variables)) {
		reason, isBeasts := variables[name]
		property, isProperty := strings.CutPrefix(name, p.prefix)
		switch {
		case p.used[name]:
			continue
		case isBeasts:
		case isProperty && properties[property] != "":
			reason = properties[property]
		case isProperty:
			reason = "weir's Kafka client has no such setting"
		case p.file == "":
			continue // an environment is full of other programs' variables
		default:
			reason = "not a variable of Beast's"
			if !variableName.MatchString(name) {
				name = fmt.Sprintf("line %d", p.variables[name].line)
			} else if nearest := suggest.Nearest(name, known); nearest != "" {
				reason += ", unlike " + nearest
			}
		}
		if byReason[reason] == nil {
			order = append(order, reason)
		}
		byReason[reason] = append(byReason[reason], name)
	}
	for _, reason := range order {
		p.note(draft.LeftOut, strings.Join(byReason[reason], ", "), "%s", reason)
	}
}
