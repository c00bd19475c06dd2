//go:build interop

package connect

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

const kafka = "org.apache.kafka.connect.transforms."

// chain is a connector with random transforms. It follows the shapes of its records, so that it names fields which Connect can take.
type chain struct {
	*rand.Rand `json:"-"`
	Config     map[string]string `json:"config"`
	Records    []sent            `json:"records"`

	family     string
	value, key shape
	aliases    []string
	predicates []string
	// fresh counts the names that were made up.
	fresh int
}

func newChain(seed uint64, records map[string][]sent) *chain {
	c := &chain{Rand: rand.New(rand.NewPCG(seed, 1)), key: maps.Clone(keyShape)}
	c.family = pick(c.Rand, typed, typed, schemaless, events)
	c.value = valueShape(c.family)
	c.Records = records[c.family]
	c.Config = map[string]string{
		"name": fmt.Sprint("chain", seed), "connector.class": "com.wepay.kafka.connect.bigquery.BigQuerySinkConnector",
		"project": project, "defaultDataset": fmt.Sprint("chain", seed), "sanitizeTopics": "true", "sanitizeFieldNames": "true", "allowNewBigQueryFields": fmt.Sprint(c.family == schemaless || seed%2 == 0),
		"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": fmt.Sprint(c.family != schemaless),
	}
	if c.IntN(3) == 0 {
		c.Config["topics.regex"] = c.family + `\.\w+\..*`
	} else {
		c.Config["topics"] = strings.Join(topicsOf(c.family)[:1+c.IntN(3)], ",")
		c.Records = slices.DeleteFunc(slices.Clone(c.Records), func(r sent) bool { return !strings.Contains(c.Config["topics"], r.Topic) })
	}
	if c.family == events {
		c.unwrap()
	}
	steps := []func(){c.insert, c.replace, c.replace, c.extract, c.flatten, c.cast, c.mask, c.convertTime, c.hoist, c.route, c.filter, c.changeKey}
	for length := 1 + c.IntN(6); len(c.aliases) < length; {
		pick(c.Rand, steps...)()
	}
	if c.IntN(3) == 0 {
		c.Config["kafkaDataFieldName"] = "kafka"
	}
	if c.IntN(3) == 0 || !maps.EqualFunc(c.key, keyShape, func(a, b any) bool { return fmt.Sprint(a) == fmt.Sprint(b) }) {
		c.Config["kafkaKeyFieldName"] = "kafka_key"
	}
	c.Config["transforms"] = strings.Join(c.aliases, ",")
	c.Config["predicates"] = strings.Join(c.predicates, ",")
	return c
}

// add takes a transform's class, and then the names and values of its settings in turn.
func (c *chain) add(class string, settings ...string) {
	alias := fmt.Sprint("t", len(c.aliases))
	c.aliases = append(c.aliases, alias)
	if !strings.Contains(class, ".") {
		class = kafka + class
	}
	c.Config["transforms."+alias+".type"] = class
	for pair := range slices.Chunk(settings, 2) {
		c.Config["transforms."+alias+"."+pair[0]] = pair[1]
	}
}

// predicate returns the settings that put a transform under a new predicate.
func (c *chain) predicate() []string {
	alias := fmt.Sprint("p", len(c.predicates))
	c.predicates = append(c.predicates, alias)
	settings := pick(c.Rand, []string{"TopicNameMatches", "pattern", ".*orders"}, []string{"HasHeaderKey", "name", "trace"}, []string{"RecordIsTombstone"})
	c.Config["predicates."+alias+".type"] = kafka + "predicates." + settings[0]
	if len(settings) > 1 {
		c.Config["predicates."+alias+"."+settings[1]] = settings[2]
	}
	return []string{"predicate", alias, "negate", fmt.Sprint(c.IntN(3) == 0)}
}

func (c *chain) sometimesPredicate() []string {
	if c.IntN(3) > 0 {
		return nil
	}
	return c.predicate()
}

func (c *chain) newName() string {
	c.fresh++
	return fmt.Sprint(pick(c.Rand, "n", "new_", "New"), c.fresh)
}

// field picks one of the value's fields of some kinds, or "".
func (c *chain) field(kinds ...kind) string {
	names := slices.DeleteFunc(c.value.names(), func(name string) bool {
		k, _ := c.value[name].(kind)
		return !slices.Contains(kinds, k)
	})
	if len(names) == 0 {
		return ""
	}
	return pick(c.Rand, names...)
}

func (c *chain) some(s shape, most int) []string {
	names := s.names()
	c.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names[:min(len(names), 1+c.IntN(most))]
}

func (c *chain) unwrap() {
	mode := pick(c.Rand, "drop", "tombstone", "rewrite", "rewrite-with-tombstone")
	settings := []string{"delete.tombstone.handling.mode", mode}
	if strings.HasPrefix(mode, "rewrite") {
		c.value["__deleted"] = text
	}
	if c.IntN(2) == 0 {
		settings = append(settings, "add.fields", "op,table,source.ts_ms,ts_ms,lsn:place")
		maps.Copy(c.value, shape{"__op": text, "__table": text, "__source_ts_ms": millis, "__ts_ms": millis, "__place": whole})
	}
	c.add("io.debezium.transforms.ExtractNewRecordState", settings...)
}

func (c *chain) insert() {
	name := c.newName()
	// The old name of a field that is gone must give the new value.
	if old := pick(c.Rand, "name", "price", "id"); c.value[old] == nil {
		name = old
	}
	what := pick(c.Rand, "topic", "partition", "offset", "timestamp", "static")
	c.value[name] = map[string]kind{"topic": text, "partition": whole, "offset": whole, "timestamp": timestamp, "static": text}[what]
	if what == "timestamp" && c.family == schemaless {
		c.value[name] = millis
	}
	settings := []string{what + ".field", name + pick(c.Rand, "", "?")}
	if what == "static" {
		settings = append(settings, "static.value", `say "hi" \ it's ${here}`)
	}
	c.add("InsertField$Value", settings...)
}

func (c *chain) replace() {
	names := c.some(c.value, 3)
	switch c.IntN(5) {
	case 0:
		names = c.some(c.value, 8)
		maps.DeleteFunc(c.value, func(name string, _ any) bool { return !slices.Contains(names, name) })
		c.add("ReplaceField$Value", "include", strings.Join(names, ","))
	case 1, 2:
		if len(names) == len(c.value) {
			return
		}
		maps.DeleteFunc(c.value, func(name string, _ any) bool { return slices.Contains(names, name) })
		c.add("ReplaceField$Value", "exclude", strings.Join(append(names, "absent"), ","))
	default:
		// Each field takes the next one's name, and the last a new one or the first's.
		targets := append(slices.Clone(names[1:]), pick(c.Rand, c.newName(), c.newName(), names[0]))
		before := maps.Clone(c.value)
		delete(c.value, names[0])
		var renames []string
		for i, name := range names {
			c.value[targets[i]] = before[name]
			renames = append(renames, name+":"+targets[i])
		}
		c.add("ReplaceField$Value", "renames", strings.Join(renames, ","))
	}
}

func (c *chain) extract() {
	if name := c.field(""); name != "" && c.IntN(2) == 0 {
		c.value = maps.Clone(c.value[name].(shape))
		c.add("ExtractField$Value", "field", name)
	}
}

func (c *chain) hoist() {
	if c.IntN(2) == 0 {
		name := c.newName()
		c.value = shape{name: c.value}
		c.add("HoistField$Value", "field", name)
	}
}

// hasBareTime reports a time without a schema, which Flatten and Cast do not take.
func (c *chain) hasBareTime() bool {
	return c.family == schemaless && strings.Contains(fmt.Sprint(c.value), string(timestamp))
}

func (c *chain) flatten() {
	if c.hasBareTime() {
		return
	}
	delimiter := pick(c.Rand, "_", "_", ".", "__")
	flat := shape{}
	var walk func(string, shape)
	walk = func(prefix string, s shape) {
		for name, field := range s {
			if inner, isRecord := field.(shape); isRecord {
				walk(prefix+name+delimiter, inner)
			} else {
				flat[prefix+name] = field
			}
		}
	}
	walk("", c.value)
	c.value = flat
	c.add("Flatten$Value", "delimiter", delimiter)
}

func (c *chain) cast() {
	name := c.field(text, digits, whole, millis, fraction, boolean, timestamp, date)
	if name == "" || c.hasBareTime() {
		return
	}
	target := pick(c.Rand, "int8", "int16", "int32", "int64", "float32", "float64", "boolean", "string")
	if c.value[name] == text {
		target = pick(c.Rand, "boolean", "string")
	} else if target == "float32" && c.value[name] != digits && c.value[name] != whole {
		target = "string" // Java 17 prints some large floats with a digit too many
	}
	c.value[name] = map[byte]kind{'i': whole, 'f': fraction, 'b': boolean, 's': text}[target[0]]
	c.add("Cast$Value", "spec", name+":"+target)
}

func (c *chain) mask() {
	settings := c.sometimesPredicate()
	name := c.field(text, whole, fraction, boolean, timestamp, list)
	if c.IntN(2) == 0 {
		name = c.field(text, whole, fraction)
		settings = append(settings, "replacement", "42")
	}
	if name != "" {
		c.add("MaskField$Value", append(settings, "fields", name)...)
	}
}

func (c *chain) convertTime() {
	name := c.field(millis, timeText, timestamp, date)
	if name == "" {
		return
	}
	// Without a schema, a date is a time like any other to Connect, and only its table knows better.
	target := pick(c.Rand, "Timestamp", "unix", "string")
	if c.family != schemaless {
		target = pick(c.Rand, target, target, "Date", "Time")
	}
	settings := []string{"field", name, "target.type", target}
	if c.value[name] == timeText {
		settings = append(settings, "format", pick(c.Rand, javaTimeText, "dd/MM/yyyy"))
	} else if target == "string" {
		settings = append(settings, "format", pick(c.Rand, javaTimeText, "yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "EEE, d MMM yy hh:mm a Z", "yyyyMMdd'%''s'"))
	}
	precision := pick(c.Rand, "milliseconds", "microseconds", "nanoseconds")
	if c.value[name] != millis {
		precision = pick(c.Rand, "milliseconds", "seconds")
	}
	c.value[name] = map[string]kind{"Timestamp": timestamp, "unix": millis, "string": text, "Date": date, "Time": clock}[target]
	c.add("TimestampConverter$Value", append(settings, "unix.precision", precision)...)
}

func (c *chain) route() {
	rule := pick(c.Rand, [2]string{c.family + `\.(\w+)\.(.*)`, "$2_$1"}, [2]string{"(.*)", "raw-$1"}, [2]string{".*", "all"},
		[2]string{`(?<rest>.*)\.orders`, "${rest}.sales"}, [2]string{`([^.]+)\.shop\.([^.]+)`, "$2"})
	c.add("RegexRouter", append(c.sometimesPredicate(), "regex", rule[0], "replacement", rule[1])...)
}

func (c *chain) filter() { c.add("Filter", c.predicate()...) }

func (c *chain) changeKey() {
	switch c.IntN(3) {
	case 0:
		name := c.some(c.key, 1)[0]
		c.add("ExtractField$Key", "field", name)
		c.add("HoistField$Key", "field", "only")
		c.key = shape{"only": c.key[name]}
	default:
		names := c.some(c.value, 2)
		c.key = shape{}
		for _, name := range names {
			c.key[name] = c.value[name]
		}
		c.add("ValueToKey", "fields", strings.Join(names, ","))
	}
}
