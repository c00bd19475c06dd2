package connect

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/tool/draft"
)

// This file has Kafka's own transforms.

const kafkaPackage = "org.apache.kafka.connect.transforms."

// edit returns what a transform makes of a flow's key or value.
type edit func(*flow, *value) *value

// transform reads the transform whose settings start with prefix.
func (im *importer) transform(prefix string) transform {
	class := im.required(prefix + ".type")
	switch strings.TrimPrefix(class, kafkaPackage) {
	case "Filter":
		return func(flow) []flow { return nil }
	case "RegexRouter":
		return im.regexRouter(prefix)
	case "ValueToKey":
		return im.valueToKey(prefix)
	case "io.debezium.transforms.ExtractNewRecordState", "io.debezium.transforms.UnwrapFromEnvelope":
		return im.extractNewRecordState(prefix)
	}
	name, side, _ := strings.Cut(strings.TrimPrefix(class, kafkaPackage), "$")
	read := map[string]func(string) edit{
		"InsertField": im.insertField, "ReplaceField": im.replaceField, "ExtractField": im.extractField, "Flatten": im.flatten,
		"Cast": im.cast, "MaskField": im.maskField, "TimestampConverter": im.timestampConverter, "HoistField": im.hoistField,
	}[name]
	if read == nil || side != "Key" && side != "Value" {
		im.skipAll(prefix, class)
		return unchanged
	}
	change := read(prefix)
	return func(f flow) []flow {
		if side == "Key" {
			f.key = cmp.Or(change(&f, f.key), literal("null", prefix))
			return []flow{f}
		}
		f.value = change(&f, f.value)
		switch {
		case f.value == nil:
			return nil // every record has become a tombstone
		case name == "ExtractField":
			f.rootSetting = prefix
		case name == "HoistField" && f.hasTombstones:
			f.hasTombstones = false
			im.note(draft.Differs, prefix, "Connect makes an empty row of a tombstone, and weir makes none")
		}
		return []flow{f}
	}
}

func (im *importer) insertField(prefix string) edit {
	kinds := []string{"topic", "partition", "offset", "timestamp", "static"}
	var names []string
	for _, kind := range kinds {
		names = append(names, strings.TrimRight(im.text(prefix+"."+kind+".field"), "?!"))
	}
	text := im.text(prefix + ".static.value")
	// Without a schema, Connect has no time to insert but a number.
	stamp := "timestamp"
	if im.isSchemaless {
		stamp = `cast(timestamp, "int64")`
	}
	return func(f *flow, v *value) *value {
		for i, expression := range []string{f.topicExpression(), "partition", "offset", stamp, strconv.Quote(text)} {
			if names[i] != "" {
				v = v.with(names[i], literal(expression, prefix), prefix)
			}
		}
		return v
	}
}

func (im *importer) replaceField(prefix string) edit {
	excluded := im.list(im.either(prefix+".exclude", prefix+".blacklist"))
	included := im.list(im.either(prefix+".include", prefix+".whitelist"))
	renames := im.pairs(prefix + ".renames")
	return func(_ *flow, v *value) *value {
		if len(included) > 0 {
			picked := &value{variable: v.base().variable, path: v.base().path, isClosed: true}
			for _, name := range included {
				picked = picked.with(name, v.get(name), prefix)
			}
			v = picked
		}
		for _, name := range excluded {
			v = v.with(name, nil, prefix)
		}
		// All fields move at once, so that two can swap their names.
		before := v
		moves := slices.DeleteFunc(slices.Clone(renames), func(pair [2]string) bool { return before.get(pair[0]) == nil })
		for _, pair := range moves {
			v = v.with(pair[0], nil, prefix)
		}
		for _, pair := range moves {
			v = v.with(pair[1], before.get(pair[0]), prefix)
		}
		return v
	}
}

// base returns the value that is flattened, or else the value itself.
func (v *value) base() *value {
	if v.flat != nil {
		return v.flat
	}
	return v
}

func (im *importer) extractField(prefix string) edit {
	path := []string{im.required(prefix + ".field")}
	if im.choice(prefix+".field.syntax.version", "V1", "V2") == "V2" {
		if strings.Contains(path[0], "`") {
			im.refuse(prefix+".field", "a name in backticks has a dot, and weir's paths cannot name such a field")
		}
		path = strings.Split(path[0], ".")
	}
	return func(_ *flow, v *value) *value {
		for _, name := range path {
			v = v.get(name)
		}
		return v
	}
}

func (im *importer) hoistField(prefix string) edit {
	name := im.required(prefix + ".field")
	return func(_ *flow, v *value) *value { return emptyRecord(prefix).with(name, v, prefix) }
}

func (im *importer) flatten(prefix string) edit {
	delimiter := im.text(prefix + ".delimiter")
	if _, isSet := im.settings[prefix+".delimiter"]; isSet && delimiter == "" {
		im.refuse(prefix+".delimiter", "weir joins names with at least one character")
	}
	delimiter = cmp.Or(delimiter, ".")
	return func(_ *flow, v *value) *value {
		if v.flat != nil {
			return v
		}
		return &value{flat: v, delimiter: delimiter, by: prefix}
	}
}

// through returns an edit that passes a field through a function, or the whole value if the field has no name.
func through(field, function, by string, options ...string) edit {
	return func(_ *flow, v *value) *value {
		if field == "" {
			return call(function, by, []*value{v}, options...)
		}
		if v.get(field) == nil {
			return v
		}
		return v.with(field, call(function, by, []*value{v.get(field)}, options...), by)
	}
}

func inTurn(edits []edit) edit {
	return func(f *flow, v *value) *value {
		for _, change := range edits {
			v = change(f, v)
		}
		return v
	}
}

var castTypes = []string{"int8", "int16", "int32", "int64", "float32", "float64", "boolean", "string"}

func (im *importer) cast(prefix string) edit {
	name := prefix + ".spec"
	casts := [][2]string{{"", im.required(name)}}
	if strings.Contains(casts[0][1], ":") {
		casts = im.pairs(name)
	}
	var edits []edit
	for i, pair := range casts {
		target := strings.ToLower(pair[1])
		if !slices.Contains(castTypes, target) {
			im.reject(name, "must cast to one of %s", strings.Join(castTypes, ", "))
		}
		// Of two casts of one field, Connect makes only the last.
		if !slices.ContainsFunc(casts[i+1:], func(later [2]string) bool { return later[0] == pair[0] }) {
			edits = append(edits, through(pair[0], "cast", prefix, target))
		}
	}
	return inTurn(edits)
}

func (im *importer) maskField(prefix string) edit {
	im.required(prefix + ".fields")
	var options []string
	if replacement := im.text(prefix + ".replacement"); replacement != "" {
		options = append(options, replacement)
	}
	edits := []edit{func(f *flow, v *value) *value {
		f.isMasked = true
		return v
	}}
	for _, field := range im.list(prefix + ".fields") {
		edits = append(edits, through(field, "mask", prefix, options...))
	}
	return inTurn(edits)
}

func (im *importer) valueToKey(prefix string) transform {
	im.required(prefix + ".fields")
	fields := im.list(prefix + ".fields")
	return func(f flow) []flow {
		f.key = emptyRecord(prefix)
		for _, name := range fields {
			f.key = f.key.with(name, f.value.get(name), prefix)
		}
		return []flow{f}
	}
}
