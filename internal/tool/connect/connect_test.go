package connect

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/tool/draft"
)

const least = `name=sink
connector.class=com.wepay.kafka.connect.bigquery.BigQuerySinkConnector
topics=orders
project=acme
defaultDataset=raw
value.converter=org.apache.kafka.connect.json.JsonConverter
`

const (
	byPattern = "topics=\ntopics.regex=pg\\\\.shop\\\\..*\n"
	mirrors   = "upsertEnabled=true\ndeleteEnabled=true\nkafkaKeyFieldName=k\n"
	unwrap    = "io.debezium.transforms.ExtractNewRecordState"
)

// chain spells transforms, each given as its class and then its settings, apart by spaces.
func chain(transforms ...string) string {
	var aliases []string
	var text strings.Builder
	for i, transform := range transforms {
		aliases = append(aliases, fmt.Sprint("t", i))
		words := strings.Fields(transform)
		if !strings.Contains(words[0], ".") {
			words[0] = kafkaPackage + words[0]
		}
		words[0] = "type=" + words[0]
		for _, word := range words {
			fmt.Fprintf(&text, "transforms.t%d.%s\n", i, strings.ReplaceAll(word, `\`, `\\`))
		}
	}
	return text.String() + "transforms=" + strings.Join(aliases, ",") + "\n"
}

// run returns the config on one line, and the notes or the error. It fails if the config does not load.
func run(t testing.TB, connector, worker string) (yaml, said string, isWhole bool) {
	t.Helper()
	file, err := Read("connector", strings.NewReader(connector))
	if err != nil {
		return "", err.Error(), false
	}
	workers, _ := Read("worker", strings.NewReader(worker))
	text, notes, err := Import(t.Context(), file, workers)
	if err != nil {
		return "", err.Error(), false
	}
	samples := map[string]string{"KAFKA_BROKER": "kafka.invalid:9092", "REGISTRY_URL": "https://registry.invalid"}
	lookup := func(name string) (string, bool) {
		return samples[name] + map[bool]string{true: "x"}[samples[name] == ""], true
	}
	loaded, err := config.Parse("weir.yaml", text, config.Options{LookupEnv: lookup})
	if err != nil || loaded.Pipelines[0].Paused == draft.IsWhole(notes) {
		t.Fatalf("%v\n%s", err, text)
	}
	for _, note := range notes {
		said += fmt.Sprintf("%s%s: %s\n", map[draft.Kind]string{draft.NotReproduced: "! "}[note.Kind], note.Settings, note.Text)
	}
	return strings.Join(strings.Fields(string(text)), " "), said, draft.IsWhole(notes)
}

func TestSettingsAreCarriedOver(t *testing.T) {
	for settings, want := range map[string]string{
		"": "group: connect-sink start: earliest topics: [orders] format: json outputs: - table: orders evolve: false",
		"consumer.override.group.id=own\nconsumer.override.auto.offset.reset=latest": "group: own start: latest",
		"topics=a-b,1.c\nsanitizeTopics=true":                                        `table: '_1_c' filter: 'topic == "1.c"' evolve: false - table: '{topic}' filter: 'topic == "a-b"'`,
		"topics=a-b,c":                                                               `table: a-b filter: 'topic == "a-b"'`,
		"topics=a,b,c-d\ntopic2TableMap=a:t, b:t\nsanitizeTopics=true":               `table: t filter: 'topic in ["a", "b"]' evolve: false - table: c-d`,
		"topics=a,b\ntopic2TableMap=a:t,b:t\n" + mirrors:                             "order_by: message_timestamp",
		byPattern + "topic2TableMap=pg.shop.a:t":                                     `table: t filter: 'topic == "pg.shop.a"' evolve: false - table: '{topic}' filter: '!(topic == "pg.shop.a")'`,
		"timestampPartitionFieldName=at\ntimePartitioningType=hour\npartitionExpirationMs=86400000\nclusteringPartitionFieldNames=a,b\nallowNewBigQueryFields=true": "partition_by: column: at unit: hour expire_after: 1d cluster_by: [a, b]",
		"enableBatchLoad=orders\ngcsBucketName=acme-staging\ngcsFolderName=bq\nbatchLoadIntervalSec=300":                                                            "load: staging: gs://acme-staging/bq every: 5m",
		"timePartitioningType=NONE": "partition_by: none",
		"keyfile=/etc/key.json":     "credentials_file: /etc/key.json",
		"project=${env:PROJECT}":    "project: '${BIGQUERY_PROJECT}'",
		"value.converter=org.apache.kafka.connect.storage.StringConverter\n" + chain("HoistField$Value field=line"): "format: text",
		chain("RegexRouter regex=(.*) replacement=other:$1_v2"):                                                     "table: other.orders_v2",
		chain("RegexRouter regex=.*? replacement=x"):                                                                "table: xorders",
		chain("MaskField$Value fields=card"):                                                                        "dead_letters: topic: sink.dead-letters",
		byPattern + mirrors + chain(`RegexRouter regex=pg\.shop\.(.*) replacement=$1`):                              `topic_pattern: 'pg\.shop\.(?P<group1>.*)' format: json outputs: - table: '{group1}' mode: upsert`,
		mirrors + chain("ValueToKey fields=shop,id"):                                                                "primary_key: [shop, id]",
		mirrors + chain("ReplaceField$Value blacklist=card"):                                                        "forward: [key]",
		mirrors + chain(unwrap+" drop.tombstones=false"):                                                            `filter: 'change.op != "t"' mode: upsert`,
		mirrors + chain(unwrap+" delete.handling.mode=drop"):                                                        `filter: 'change.op in ["c", "u", "r"]' mode: upsert`,
	} {
		if yaml, said, isWhole := run(t, least+settings, ""); !isWhole || !strings.Contains(yaml, want) {
			t.Errorf("%s\n got %s\nwant %s\n%s", settings, yaml, want, said)
		}
	}
}

func TestConfluentCloudsNamesAreRead(t *testing.T) {
	yaml, said, isWhole := run(t, `{"name": "sink", "config": {"connector.class": "BigQueryStorageSink", "topics": "a.b", "project": "acme", "datasets": "raw",
		"kafka.auth.mode": "KAFKA_API_KEY", "kafka.api.key": "hush", "kafka.api.secret": "hush", "kafka.endpoint": "SASL_SSL://kafka.invalid:9092", "keyfile": "****",
		"input.data.format": "AVRO", "input.key.format": "AVRO", "ingestion.mode": "UPSERT_DELETE", "auto.update.schemas": "ADD NEW FIELDS", "tasks.max": 1,
		"auto.create.tables": "PARTITION by FIELD", "timestamp.partition.field.name": "at", "partitioning.type": "MONTH", "topic2clustering.fields.map": "a.b:[x|z]"}}`, "")
	for _, want := range []string{
		"brokers: [kafka.invalid:9092] tls: true sasl: mechanism: PLAIN", "url: '${REGISTRY_URL}'", "group: '${CONNECT_GROUP:-connect-sink}' start: committed",
		"format: avro outputs: - table: a_b mode: upsert partition_by: column: at unit: month cluster_by: [x, z]",
	} {
		if !isWhole || !strings.Contains(yaml, want) || strings.Contains(yaml+said, "hush") {
			t.Errorf("want %s in %s\n%s", want, yaml, said)
		}
	}
}

func TestTheWorkerFillsInWhatTheConnectorLeavesOut(t *testing.T) {
	const worker = "bootstrap.servers=a:1,b:1\ngroup.id=workers\nconsumer.security.protocol=SSL\nconsumer.client.id=w\n" +
		"value.converter=io.confluent.connect.avro.AvroConverter\nvalue.converter.schema.registry.url=http://registry.invalid"
	yaml, _, _ := run(t, least+"value.converter=\nconsumer.override.client.id=c", worker)
	if !strings.Contains(yaml, "brokers: [a:1, b:1] client_id: c tls: true registry: url: http://registry.invalid") || !strings.Contains(yaml, "format: avro") {
		t.Error(yaml)
	}
	if yaml, _, _ := run(t, least, worker); strings.Contains(yaml, "registry") {
		t.Errorf("the worker's converter was used: %s", yaml)
	}
}

func TestWhatCannotBeReproducedIsNamed(t *testing.T) {
	for settings, want := range map[string]string{
		"sanitizeTopic=true":                   "sanitizeTopic: weir does not know this setting, unlike sanitizeTopics",
		"bigQueryMessageTimePartitioning=true": "bigQueryMessageTimePartitioning: ",
		"value.converter=":                     "value.converter: the connector leaves it to its worker",
		"upsertEnabled=true":                   "upsertEnabled: the connector ignores tombstones",
		"deleteEnabled=true":                   "deleteEnabled: ",
		"topics=a,b\nenableBatchLoad=a\ngcsBucketName=acme-staging":                   "enableBatchLoad: it lists only some",
		"enableBatchLoad=orders\ngcsBucketName=acme-staging\nbatchLoadIntervalSec=10": "batchLoadIntervalSec: table orders would get",
		"topics=a.b": "BigQuery allows no table named a.b",
		"clusteringPartitionFieldNames=a,b,c,d,e":                                              "clusteringPartitionFieldNames: BigQuery clusters by at most 4",
		chain("com.acme.Encrypt key=hush"):                                                     "transforms.t0: weir has nothing that stands for com.acme.Encrypt",
		chain("Cast$Value spec=a:string", "HoistField$Value field=all"):                        "transforms.t0: weir changes the fields of a row's top level",
		chain("ReplaceField$Value exclude=a.b"):                                                "transforms.t0: to Connect a.b is one field",
		chain("Cast$Value spec=string"):                                                        "transforms.t0: the value ends up as no record",
		chain("RegexRouter regex=(?!a).* replacement=b"):                                       "transforms.t0.regex: ",
		chain("TimestampConverter$Value field=a target.type=Date format=ww"):                   "transforms.t0.format: weir has nothing that treats w as",
		chain("Flatten$Value", unwrap):                                                         "transforms.t1: weir takes the row out of an event first",
		chain(unwrap + " add.fields=transaction.id"):                                           "transforms.t0.add.fields: ",
		chain(unwrap + " route.by.field=kind"):                                                 "transforms.t0.route.by.field: ",
		mirrors + chain(unwrap+" delete.handling.mode=rewrite"):                                "transforms.t0: the connector keeps a deleted row",
		mirrors + chain("Cast$Value spec=id:string", "ValueToKey fields=id"):                   "transforms.t0: weir's primary key is made of",
		mirrors + byPattern + chain(`RegexRouter regex=.*\.(.*) replacement=$1`):               "topics.regex: upserts cannot choose their table",
		"kafkaKeyFieldName=k\n" + chain("ValueToKey fields=id", "ExtractField$Value field=in"): "transforms.t1: a column needs id",
	} {
		yaml, said, isWhole := run(t, least+settings, "")
		if yaml == "" || isWhole || !strings.Contains(said, want) || strings.Contains(said, "hush") {
			t.Errorf("%s\n got %s\nwant %s", settings, said, want)
		}
	}
}

func TestNoSecretIsPrinted(t *testing.T) {
	const avro = "value.converter=io.confluent.connect.avro.AvroConverter\nvalue.converter."
	for _, settings := range []string{
		`keyfile={"private_key": "hush"}`, "keySource=JSON\nkeyfile=hush.json", "keyfile=eyJhush", "keyfile=${file:/hush:key}",
		"keyfile={\n\"private_key\": \"hush\"\n}", "keyfile=-----BEGIN\nhushAb\nhush/c+d\nhushef==", "token=\nhush.a.b",
		avro + "schema.registry.url=https://me:hush@registry.invalid", avro + "schema.registry.url=https://registry.invalid?token=hush",
		avro + "schema.registry.url=https://me:1/hush@registry.invalid", avro + "schema.registry.url=https://me:hush,x@registry.invalid",
		avro + "basic.auth.user.info=hush:hush", "consumer.override.bootstrap.servers=me:hush@kafka:1", "some.password=hush", "ssl.key.password hush",
		"consumer.override.security.protocol=SASL_SSL\nconsumer.override.sasl.mechanism=PLAIN\nconsumer.override.sasl.jaas.config=Login username=\"hush\" \\\n password=\"hush\";",
	} {
		if yaml, said, _ := run(t, least+settings, ""); strings.Contains(yaml+said, "hush") {
			t.Errorf("%s\n%s\n%s", settings, yaml, said)
		}
	}
}

func TestAMistakeGivesItsLineAndNoConfig(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "connector: connector.class is not set",
		"connector.class=JdbcSinkConnector": "connector:1:1: connector.class is not a BigQuery sink",
		`connector.class="a.BigQuerySinkConnector"`: "is in quotes",
		least + "sanitizeTopics=yes":                "connector:7:1: sanitizeTopics must be one of false, true",
		least + "topics.regex=.*":                   "and not both",
		least + "topics=${file:/a:b}":               "connector:7:1: topics refers to a config provider",
		least + "project=Not A Project":             "connector:7:1: project cannot be carried over",
		least + "transforms=a":                      "transforms.a.type is not set",
		"{\n\"name\": \"a\",\n\"k\": hush}":         "connector:3:1: this is not valid JSON",
		`{"name": "a"`:                              "connector:1:1: this is not valid JSON",
		`["a", "b"]`:                                "this is a list",
		`{"a": {"info": {"config": {}}}}`:           "save one connector",
		`{"name": "a"} {"name": "b"}`:               "more follows",
		least + chain("Cast$Value spec=a:int"):      "transforms.t0.spec must cast to one of",
	} {
		if yaml, said, _ := run(t, text, ""); yaml != "" || !strings.Contains(said, want) || strings.Contains(said, "hush") {
			t.Errorf("%s\n got %s\nwant %s", text, said, want)
		}
	}
}

func TestEachFormOfFileGivesTheSameSettings(t *testing.T) {
	want := map[string]string{"name": "é", "topics": "a,b", "topics.regex": `a\.b`, "tasks.max": "1"}
	for _, text := range []string{
		`{"name": "é", "topics": "a,b", "topics.regex": "a\\.b", "tasks.max": 1, "unset": null}`,
		`{"name": "é", "config": {"name": "é", "topics": "a,b", "topics.regex": "a\\.b", "tasks.max": "1"}, "tasks": [{"task": 0}], "type": "sink"}`,
		"name=\xe9\ntopics=a,b\ntopics.regex=a\\\\.b\ntasks.max=1",
		"\uFEFF# a comment \\\r\nname = \\u00e9\r\n! another\r\n  topics: a,\\\r\n    b\r\n\r\ntopics.regex=a\\\\.\\b\rtasks.max 1",
	} {
		file, err := Read("file", strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		got := map[string]string{}
		for _, s := range file.settings {
			got[s.name] = s.value
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

// FuzzImport checks that any file gives an error, or a config that loads.
func FuzzImport(f *testing.F) {
	f.Add(least + mirrors + byPattern + chain(unwrap+" add.fields=op", `RegexRouter regex=pg\.shop\.(.*) replacement=$1`))
	f.Add(least + "kafkaKeyFieldName=k\n" + chain("ReplaceField$Value renames=a:b", "Flatten$Value delimiter=_", "Cast$Value spec=b_c:int8", "ValueToKey fields=b_c"))
	f.Add(least + chain("ExtractField$Value field=a", "TimestampConverter$Value field=b target.type=string format=yyyy'T'", "HoistField$Key field=k", "MaskField$Value fields=c"))
	f.Add(`{"name": "a", "config": {"connector.class": "BigQueryStorageSink", "topics": "a", "project": "a", "datasets": "a"}}`)
	f.Fuzz(func(t *testing.T, text string) { run(t, text, "") })
}
