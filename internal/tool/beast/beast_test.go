package beast

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/schema/protosource"
	"github.com/weir/weir/internal/tool/draft"
)

const least = `KAFKA_TOPIC=orders
KAFKA_CONSUMER_BOOTSTRAP_SERVERS=kafka:9092
KAFKA_CONSUMER_GROUP_ID=beast-orders
STENCIL_URL=http://stencil/shop
PROTO_SCHEMA=com.acme.Order
BQ_PROJECT_NAME=acme
BQ_DATASET_NAME=events
BQ_TABLE_NAME=orders
`

const withSASL = least + "KAFKA_CONSUMER_SECURITY_PROTOCOL=SASL_SSL\nKAFKA_CONSUMER_SASL_MECHANISM=PLAIN\nKAFKA_CONSUMER_SASL_JAAS_CONFIG="

type result struct {
	yaml, notes string
	config      *config.Config
	err         error
}

// run also fails the test if the word hush, which stands for every secret, comes out.
func run(t *testing.T, options Options, files ...string) (r result) {
	t.Helper()
	var envs []Env
	for i, text := range files {
		env, err := Read(fmt.Sprintf("%d.env", i+1), strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		envs = append(envs, env)
	}
	yaml, notes, err := Import(envs, options)
	r.yaml = string(yaml)
	r.err = err
	for _, note := range notes {
		r.notes += note.Settings + ": " + note.Text + "\n"
	}
	if all := fmt.Sprint(r.yaml, r.notes, r.err); strings.Contains(all, "hush") {
		t.Errorf("a secret came out:\n%s", all)
	}
	if r.err == nil {
		lookup := func(name string) (string, bool) { return "http://" + name, strings.HasPrefix(name, "STENCIL_URL") }
		if r.config, err = config.Parse("/weir.yaml", yaml, config.Options{LookupEnv: lookup}); err != nil {
			t.Fatalf("%v in\n%s", err, yaml)
		}
	}
	return r
}

func mustRun(t *testing.T, files ...string) result {
	t.Helper()
	r := run(t, Options{}, files...)
	if r.err != nil {
		t.Fatal(r.err)
	}
	return r
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func expect(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in\n%s", part, text)
		}
	}
}

func TestEverySettingCarriesOver(t *testing.T) {
	r := mustRun(t, read(t, "testdata/everything.env"))
	if diff := cmp.Diff(read(t, "testdata/everything.yaml"), r.yaml); diff != "" {
		t.Error(diff)
	}
	expect(t, r.notes, "keytool -list -rfc -keystore /etc/kafka/truststore.jks > /etc/kafka/truststore.pem", "BQ_TABLE_LABELS: item 4")
}

func TestBeastsDefaultsAreSpelledOut(t *testing.T) {
	r := mustRun(t, least)
	p := r.config.Pipelines[0]
	if o := p.Outputs[0]; p.Start.Mode != "latest" || o.Evolve || o.OnUnmapped != "dead-letter" || !o.PartitionBy.None || r.config.BigQuery.Location != "US" || r.notes != "" {
		t.Errorf("got\n%s%s", r.yaml, r.notes)
	}
}

// A variable counts as mapped only if the result is another without it.
func TestEveryDocumentedVariableIsMappedOrReported(t *testing.T) {
	_, settings, _ := strings.Cut(read(t, "../../../docs/from-beast.md"), "## Settings")
	settings, _, _ = strings.Cut(settings, "###")
	var documented []string
	for _, row := range regexp.MustCompile(`(?m)^\| [^|]+`).FindAllString(settings, -1) {
		documented = append(documented, regexp.MustCompile(`[A-Z]+(_[A-Z]+)+`).FindAllString(row, -1)...)
	}
	slices.Sort(documented)
	if diff := cmp.Diff(documented, slices.Sorted(maps.Keys(variables))); diff != "" {
		t.Errorf("the guide's table and the importer's differ:\n%s", diff)
	}

	everything := read(t, "testdata/everything.env")
	whole := mustRun(t, everything)
	for _, name := range documented {
		line := regexp.MustCompile(`(?m)^` + name + `=.*\n`)
		if !line.MatchString(everything) {
			t.Errorf("everything.env lacks %s", name)
		}
		reported := regexp.MustCompile(`(?m)^(\w+, )*` + name + `(, \w+)*: \S`).MatchString(whole.notes)
		if !reported && name != prefixVariable && run(t, Options{}, line.ReplaceAllString(everything, "")).yaml == whole.yaml {
			t.Errorf("%s is neither mapped nor reported", name)
		}
	}
	if moved := mustRun(t, strings.ReplaceAll(least, "KAFKA_CONSUMER", "SOURCE")+prefixVariable+"=SOURCE"); moved.yaml != mustRun(t, least).yaml {
		t.Errorf("with another prefix:\n%s", moved.yaml)
	}
}

func TestWhatHasNoEffectIsReported(t *testing.T) {
	expect(t, mustRun(t, least+"BQ_TABLE_PARTITION_KEY=at\nGCS_BUCKET=b\nBQ_TABEL_LABELS=a=b\nKAFKA_CONSUMER_CLIENT_RACK=a\nhush==\n").notes,
		"BQ_TABLE_PARTITION_KEY: ENABLE_BQ_TABLE_PARTITIONING is not true", "GCS_BUCKET: ENABLE_GCS_ERROR_SINK is not true",
		"BQ_TABEL_LABELS: not a variable of Beast's, unlike BQ_TABLE_LABELS", "KAFKA_CONSUMER_CLIENT_RACK: weir's Kafka client", "line 13: not a variable")
}

func TestAPatternMatchesWhatJavasDid(t *testing.T) {
	topics := []string{"orders", "orders.v1", "orders-v1", "my-orders", "orders-test", "ORDERS", "pay"}
	for pattern, want := range map[string]string{
		`orders`:                          "orders",
		`orders\.v1`:                      "orders.v1",
		`\Qorders.v1\E`:                   "orders.v1",
		`orders.v1`:                       "orders.v1 orders-v1",
		`orders|pay`:                      "orders pay",
		`(?i)orders`:                      "orders ORDERS",
		`^orders[-.]v\d$`:                 "orders.v1 orders-v1",
		`^(?!.*-test$)orders.*`:           "orders orders.v1 orders-v1",
		`(?!orders$|my)(?!.*[(1])[a-z].*`: "orders-test pay",
	} {
		p := mustRun(t, least+"KAFKA_TOPIC="+pattern).config.Pipelines[0]
		got := slices.DeleteFunc(slices.Clone(topics), func(topic string) bool {
			matches := func(pattern string) bool { return regexp.MustCompile("^(?:" + pattern + ")$").MatchString(topic) }
			return !slices.Contains(p.Topics, topic) && (!matches(p.TopicPattern) || slices.ContainsFunc(p.ExcludeTopics, matches))
		})
		if strings.Join(got, " ") != want {
			t.Errorf("%s matches %v, want %s", pattern, got, want)
		}
	}
}

func TestValuesStayText(t *testing.T) {
	for _, text := range []string{"007", "1e3", "true", "null", "~", "a: b", "a:", "#a", "a #b", "*a", "&a", "!a", "[a]", "{a}", "- a", "? a", "<<", "|", "%a", `a"'\n`, "${HOME}", "$${HOME}", "é\u2028a\u00a0b"} {
		p := mustRun(t, least+"KAFKA_CONSUMER_GROUP_ID="+draft.ShellWord(text)).config.Pipelines[0]
		if p.Group != text {
			t.Errorf("%q became %q", text, p.Group)
		}
	}
}

func TestSecretsStayReferences(t *testing.T) {
	for text, want := range map[string]string{
		withSASL + `Login required password="username=hush" username="beast";`:                             "username: beast\n",
		withSASL + `Login required username='beast' password='${hush}';`:                                   "username: beast\n",
		withSASL + `Login required username=beast password=hush;`:                                          "username: beast\n",
		withSASL + `Login required username="$ConnectionString" password="Endpoint=sb://hush";`:            "username: '$ConnectionString'\n",
		least + "STENCIL_URL=https://stencil/shop?token=hush":                                              "url: ${STENCIL_URL}\n",
		least + "STENCIL_URL=https://reader:12/hush@stencil/shop":                                          "url: ${STENCIL_URL}\n",
		least + "GOOGLE_CREDENTIALS='{\n\"private_key\": \"hush\"}'":                                       "credentials_file: google-credentials.json\n",
		least + "KAFKA_CONSUMER_SECURITY_PROTOCOL=SSL\nKAFKA_CONSUMER_SSL_KEYSTORE_KEY='-----BEGIN\nhush'": "key_file: orders.keystore.pem\n",
	} {
		expect(t, mustRun(t, text).yaml, want)
	}
}

func TestWhatCannotCarryOverIsRefusedByName(t *testing.T) {
	for text, want := range map[string]string{
		least + "KAFKA_CONSUMER_GROUP_ID=":                            "1.env:9:1: KAFKA_CONSUMER_GROUP_ID is not set",
		least + "KAFKA_CONSUMER_GROUP_ID=\"a\nB=hush\"":               "KAFKA_CONSUMER_GROUP_ID holds a line break",
		least + "KAFKA_CONSUMER_GROUP_ID=${TEAM}-orders":              "KAFKA_CONSUMER_GROUP_ID refers to a variable",
		least + "KAFKA_CONSUMER_BOOTSTRAP_SERVERS=a:hush@kafka:1":     "holds credentials",
		least + "KAFKA_CONSUMER_BOOTSTRAP_SERVERS=kafka":              `1.env:9:1: KAFKA_CONSUMER_BOOTSTRAP_SERVERS cannot be carried over: "kafka" is not host:port`,
		least + "KAFKA_CONSUMER_SECURITY_PROTOCOL=SASL_SSL":           "neither OAUTHBEARER nor GSSAPI",
		least + "KAFKA_CONSUMER_SECURITY_PROTOCOL=TLS":                "must be PLAINTEXT",
		least + "KAFKA_CONSUMER_AUTO_OFFSET_RESET=smallest":           "must be earliest",
		withSASL + `Login required password="hush";`:                  "must name the user",
		withSASL + `Login required username="a password="hush";`:      "must name the user",
		withSASL + `Login required username="$USER" password="hush";`: "must name the user",
		least + "KAFKA_TOPIC=orders(?!-test).*":                       "KAFKA_TOPIC is not a pattern",
		least + "KAFKA_TOPIC=(?!a).*|b":                               "KAFKA_TOPIC is not a pattern",
		least + "KAFKA_TOPIC=[a-z&&[^x]]+":                            "KAFKA_TOPIC is not a pattern",
		least + "KAFKA_TOPIC=orders,pay":                              "KAFKA_TOPIC cannot be carried over",
		least + "STENCIL_URL=a:hush@stencil":                          "STENCIL_URL is not a URL",
		least + "BQ_TABLE_NAME={topic}":                               "BQ_TABLE_NAME must be a table's own name",
		least + "BQ_TABLE_LABELS=Team=a":                              "BQ_TABLE_LABELS cannot be carried over",
		least + "BQ_DATASET_LABELS=Team=a":                            "BQ_DATASET_LABELS cannot be carried over",
		least + "ENABLE_AUTO_SCHEMA_UPDATE=yes":                       "must be true or false",
		least + "ENABLE_BQ_TABLE_PARTITIONING=TRUE":                   "BQ_TABLE_PARTITION_KEY is not set",
		least + "KAFKA_CONSUMER_SESSION_TIMEOUT_MS=10s":               "must be a whole number",
	} {
		if r := run(t, Options{}, text); r.err == nil || r.yaml != "" || !strings.Contains(r.err.Error(), want) {
			t.Errorf("%s: got %v, want %s", strings.TrimPrefix(text, least), r.err, want)
		}
	}
}

func TestSeveralFilesBecomeSeveralPipelines(t *testing.T) {
	r := mustRun(t, least+"GOOGLE_CREDENTIALS=/a.json",
		least+"KAFKA_CONSUMER_GROUP_ID=eu\nBQ_DATASET_NAME=eu\nBQ_DATASET_LOCATION=EU\nSTENCIL_URL=http://stencil?key=hush",
		least+"KAFKA_CONSUMER_BOOTSTRAP_SERVERS=other:9092\nBQ_PROJECT_NAME=other\nBQ_TABLE_NAME=pay\nGOOGLE_CREDENTIALS=/b.json")
	var got []string
	for _, p := range r.config.Pipelines {
		got = append(got, strings.Join([]string{p.Name, p.Group, p.Kafka.Brokers[0], p.Schema.URL, p.Outputs[0].Table, p.DeadLetters.Table}, " "))
	}
	if diff := cmp.Diff([]string{
		"orders beast-orders kafka:9092 http://stencil/shop orders weir_dead_letters",
		"orders-2 eu kafka:9092 http://STENCIL_URL_2 eu.orders eu.weir_dead_letters",
		"pay beast-orders other:9092 http://stencil/shop other.events.pay other.events.weir_dead_letters",
	}, got); diff != "" {
		t.Error(diff)
	}
	expect(t, r.notes, "BQ_DATASET_LOCATION: a config has one", "GOOGLE_CREDENTIALS: a config has one")
	expect(t, fmt.Sprint(run(t, Options{}, least, least+"BQ_TABLE_NAME=pay").err), "2.env:3:1: KAFKA_CONSUMER_GROUP_ID", "import each alone")
}

func TestAColumnMappingIsFollowedOnRequest(t *testing.T) {
	schema, err := protosource.Compile(t.Context(), "shop.proto", map[string]string{"shop.proto": `syntax = "proto3"; package shop; option java_package = "com.acme";
		message Order { int64 id = 1; Customer customer = 2; } message Customer { string name = 1; string email = 2; }`})
	if err != nil {
		t.Fatal(err)
	}
	for mapping, want := range map[string]string{
		`{"1":"id","2":{"record_name":"buyer","1":"who"}}`:                "[id customer.name] map[customer:buyer customer.name:who]",
		`{"1":"n","2":{"record_name":"customer","1":"name","2":"email"}}`: "[] map[id:n]",
		`{"1":"id","9":"gone"}`:                                           `[id] map[] PROTO_COLUMN_MAPPING: shop.Order has no field numbered ["9"]`,
		`{"2":{"1":"name"}}`:                                              "must give customer a column's name",
		`{"9":"gone"}`:                                                    "names no field of shop.Order",
		`{"1":"a","2":"a"}`:                                               "is also renamed",
		`1=id`:                                                            "is not a JSON object",
	} {
		r := run(t, Options{MappingSchema: schema}, least+mappingVariable+"="+mapping)
		got := fmt.Sprint(r.err)
		if r.err == nil {
			columns := r.config.Pipelines[0].Outputs[0].Columns
			got = fmt.Sprintf("%v %v %s", columns.Keep, columns.Rename, r.notes)
		}
		expect(t, got, want)
	}
}
