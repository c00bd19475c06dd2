package config

import (
	"cmp"
	"errors"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var formatsByExtension = map[string]string{".json": "json", ".jsonl": "json", ".ndjson": "json", ".avro": "avro", ".csv": "csv", ".tsv": "csv", ".parquet": "parquet"}

func (l *loader) checkSide(s *Side, at string) {
	var places []string
	for _, key := range []string{"topic", "file", "table", "mongo"} {
		if l.broken[join(at, key)] {
			return
		}
		if map[string]bool{"topic": s.Topic != "", "file": s.File != "", "table": s.Table != "", "mongo": s.Mongo != nil}[key] {
			places = append(places, key)
		}
	}
	switch {
	case len(places) > 1:
		l.report(join(at, places[1]), "a side takes %q or %q, not both", places[0], places[1])
		return
	case !l.require(len(places) == 1, at, "topic", `name one, or a "file", a "table" or "mongo"`):
		return
	case s.File != "":
		l.checkFileSide(s, at)
	case s.Table != "":
		l.checkTableSide(s, at)
	case s.Mongo != nil:
		l.checkMongoSide(s, at)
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
	case s.Format == "parquet":
		l.report(join(at, "format"), "parquet is for files; a topic is protobuf, avro, json, text, bytes or csv")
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
	if strings.HasPrefix(s.File, "hdfs:/") {
		place, err = parseHDFS(s.File)
	}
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
	case !l.require(s.Format != "", at, "format", "the file's name does not tell it; use json, avro, csv or parquet"):
	case s.Format == "protobuf", s.Format == "text", s.Format == "bytes":
		l.report(join(at, "format"), "a file is json, avro, csv or parquet; %s is for topics", s.Format)
	case s.Format != "json" && s.Schema != nil:
		l.report(join(at, "schema"), `%s files describe themselves; remove "schema"`, s.Format)
	}
}

// hostAndPort matches a server's name or address, which is its first group, and any port.
var hostAndPort = regexp.MustCompile(`^(\[[0-9a-fA-F:.]+\]|[\w.-]+)(:\d{1,5})?$`)

// judgeHosts looks at a list such as a:8020,b:8020.
func judgeHosts(list string) (areValid, areLocal bool) {
	areLocal = true
	for address := range strings.SplitSeq(list, ",") {
		found := hostAndPort.FindStringSubmatch(address)
		if found == nil {
			return false, false
		}
		areLocal = areLocal && isLoopback(strings.Trim(found[1], "[]"))
	}
	return true, areLocal
}

// parseHDFS reads hdfs://[user@]namenode[:port][,namenode[:port]]/path. The result's Name is all that comes before the path.
func parseHDFS(text string) (*Bucket, error) {
	authority, place, _ := strings.Cut(strings.TrimPrefix(text, "hdfs://"), "/")
	at := strings.LastIndexByte(authority, '@')
	areValid, areLocal := judgeHosts(authority[at+1:])
	unescaped, err := url.PathUnescape(place)
	switch {
	case !areValid:
		return nil, errors.New(`"file" names no namenode; write hdfs://namenode:8020/path`)
	case strings.Contains(authority[:at+1], ":"):
		return nil, errors.New(`"file" holds a password, which HDFS does not take; write hdfs://user@namenode:8020/path`)
	case err != nil:
		return nil, errors.New(`"file" is not a URL; write a % as %25`)
	}
	return &Bucket{Scheme: "hdfs", Name: authority, Prefix: strings.Trim(path.Clean("/"+unescaped), "/"), Local: areLocal}, nil
}

func (l *loader) checkTableSide(s *Side, at string) {
	l.refuseKeys(at, []string{"format", "schema", "json", "csv"}, "has no effect on a table")
	if placeholder.MatchString(s.Table) {
		l.report(join(at, "table"), "a check's table takes no placeholders; name one table")
		return
	}
	l.checkTable(join(at, "table"), s.Table, nil)
}

// CheckedTables returns the tables that checks read.
func (c *Config) CheckedTables() (tables []string) {
	for i := range c.Checks {
		sides, _ := c.Checks[i].Sides()
		for _, side := range sides {
			if side.Table != "" {
				tables = append(tables, side.Table)
			}
		}
	}
	return tables
}

// letterHiderOf names a pipeline that hides fields, and whose dead letters hold them in a table.
func (l *loader) letterHiderOf(table string) string {
	c := l.config
	i := slices.IndexFunc(c.Pipelines, func(p Pipeline) bool {
		return table != "" && p.Hides() && c.tableID(p.DeadLetters.Table) == c.tableID(table)
	})
	if i < 0 {
		return ""
	}
	return c.Pipelines[i].Name
}

// mongoURL matches a connection string. Its groups are +srv, if it has that, and the hosts.
var mongoURL = regexp.MustCompile(`^mongodb(\+srv)?://(?:[^@/?]*@)?([^@/?]+)(?:[/?][^@]*)?$`)

// checkMongoSide never quotes the URL, which may hold a password.
func (l *loader) checkMongoSide(s *Side, at string) {
	l.refuseKeys(at, []string{"format", "schema", "json", "csv"}, "has no effect on a collection")
	at = join(at, "mongo")
	l.require(s.Mongo.Database != "", at, "database", "name the collection's database")
	l.require(s.Mongo.Collection != "", at, "collection", "name the collection to read")
	l.require(l.hasSecret(s.Mongo.URL, at, "url"), at, "url", "give one such as mongodb://db:27017, or url_file")
	text, err := s.Mongo.URL.Reveal()
	if err != nil || s.Mongo.URL == (Secret{}) {
		return // a file may be there by the time that the check runs
	}
	var areValid, areLocal bool
	if found := mongoURL.FindStringSubmatch(text); found != nil {
		areValid, areLocal = judgeHosts(found[2])
		areLocal = areLocal && found[1] == ""
	}
	switch {
	case !areValid:
		l.report(join(at, "url"), `"url" is no connection string; write mongodb://user:password@host:27017, with any @ : / ? in the password as %%40 %%3A %%2F %%3F`)
	case l.Sandbox != nil && !areLocal:
		l.report(join(at, "url"), "a sandbox reaches nothing beyond this machine; name a server on loopback")
	}
}
