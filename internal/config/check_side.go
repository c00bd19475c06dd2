package config

import (
	"cmp"
	"path"
	"path/filepath"
	"strings"
)

var formatsByExtension = map[string]string{".json": "json", ".jsonl": "json", ".ndjson": "json", ".avro": "avro", ".csv": "csv", ".tsv": "csv"}

func (l *loader) checkSide(s *Side, at string) {
	switch {
	case s.Topic != "" && s.File != "":
		l.report(join(at, "file"), `a side takes "topic" or "file", not both`)
		return
	case s.File != "":
		l.checkFileSide(s, at)
	case l.broken[join(at, "file")] || !l.require(s.Topic != "", at, "topic", `name one, or a "file"`):
		return
	default:
		l.checkTopicSide(s, at)
	}
	for _, format := range []string{"json", "csv"} {
		if s.Format != "" && s.Format != format && l.given(join(at, format)) {
			l.report(join(at, format), "%q has no effect on %s records; remove it", format, s.Format)
		}
	}
	if n := s.JSON.MaxColumns; n < 1 || n > maxTableColumns {
		l.report(join(at, "json.max_columns"), `"max_columns" must be from 1 to %d`, maxTableColumns)
	}
	s.TimeUnit = cmp.Or(s.TimeUnit, s.JSON.TimeUnit)
	if s.EventTime == "" && l.given(join(at, "time_unit")) {
		l.report(join(at, "time_unit"), `"time_unit" is the unit of "event_time"; name that field, or remove this`)
	}
	if s.Schema != nil {
		l.checkSchema(s.Schema, join(at, "schema"))
	}
}

func (l *loader) checkTopicSide(s *Side, at string) {
	l.checkTopicName(join(at, "topic"), s.Topic)
	if l.Sandbox == nil {
		l.require(l.given("kafka"), "", "kafka", "add kafka: {brokers: [host:9092]}, or pass --sandbox")
	}
	l.require(s.Format != "", at, "format", "use protobuf, avro, json, text, bytes or csv")
	switch hasSchema := l.config.Registry.URL != "" || l.given("registry") || l.given(join(at, "schema")); {
	case s.Format == "csv":
		l.checkCSVColumns(s.CSV.Columns, at)
		l.refuseKeys(at, []string{"csv.decimal", "schema"}, "has no effect on a topic of csv")
	case IsPlain(s.Format):
		l.refuseKeys(at, []string{"schema"}, "has no effect on "+s.Format+" records")
	case (s.Format == "protobuf" || s.Format == "avro") && !hasSchema:
		l.report(join(at, "format"), "%s records need a schema; add schema: {file: ...}, or a registry", s.Format)
	}
}

func (l *loader) checkFileSide(s *Side, at string) {
	key := join(at, "file")
	place, err := ParseFolder(`"file"`, s.File, filepath.Dir(l.config.source.nearest(key).file))
	if err != nil {
		l.report(key, "%s", err)
		return
	}
	s.File = place.Prefix
	if place.Scheme != "file" {
		s.Bucket = place
		if l.Sandbox != nil && !place.Local {
			l.report(key, "a sandbox reaches nothing beyond this machine; name a local file, or an endpoint on loopback")
		}
	}
	s.Format = cmp.Or(s.Format, formatsByExtension[path.Ext(strings.TrimSuffix(strings.ToLower(s.File), ".gz"))])
	switch {
	case !l.require(s.Format != "", at, "format", "the file's name does not tell it; use json, avro or csv"):
	case s.Format == "protobuf", s.Format == "text", s.Format == "bytes":
		l.report(join(at, "format"), "a file is json, avro or csv; %s is for topics", s.Format)
	case s.Format != "json" && s.Schema != nil:
		l.report(join(at, "schema"), `%s files describe themselves; remove "schema"`, s.Format)
	}
}
