package griffin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/tool/draft"
)

// source is a data source, as a check reads it.
type source struct {
	name, topic, file, format string
	// cells and delimiter are for CSV. cells names the columns of a file that has no header.
	cells     []string
	delimiter string
	// steps each select from the one before, whose name in them is previous.
	steps []tokens
	// columns are those that the last step gives, or nil if only the data can tell.
	columns []string
	// reach is how far back a streaming job looks in it, in milliseconds.
	reach int64
}

// previous stands for the table that a step reads. No token of a query can be spelt so.
const previous = "<previous>"

func (s *source) keys() block {
	return slices.Concat(key("topic", draft.Scalar(s.topic)), key("file", draft.Scalar(s.file)), key("format", s.format),
		draft.Mapping("csv", key("columns", draft.List(s.cells)), key("delimiter", s.delimiter)))
}

// source finds a data source by name. No name means the baseline, or else the first.
func (j *job) source(name string) (*source, error) {
	at := slices.IndexFunc(j.Sources, func(d dataSource) bool { return strings.EqualFold(d.Name, name) || name == "" && d.Baseline })
	if at < 0 && (name != "" || len(j.Sources) == 0) {
		return nil, fmt.Errorf("the job has no data source %q", name)
	}
	d := j.Sources[max(at, 0)]
	s := &source{name: d.Name}
	if err := j.readSource(s, d); err != nil {
		return nil, fmt.Errorf("data source %s: %w", d.Name, err)
	}
	return s, nil
}

func (j *job) readSource(s *source, d dataSource) (err error) {
	if span := d.Checkpoint.list("time.range"); len(span) > 0 {
		if s.reach, err = millisOf(textOf(span[0])); err != nil {
			return err
		}
	}
	c := d.Connector
	if len(d.Connectors) == 1 {
		c = &d.Connectors[0]
	}
	for _, other := range j.Sources {
		// A source without a connector reads what another one has stored.
		if folder := d.Checkpoint.text("file.path"); c == nil && folder != "" && folder == other.Checkpoint.text("file.path") {
			c = other.Connector
		}
	}
	if c == nil {
		return errors.New("a check reads exactly one connector")
	}
	switch kind := strings.ToLower(c.Type); kind {
	case "kafka":
		s.topic = c.Config.text("topics")
		s.format = "text"
		if strings.Contains(s.topic, ",") {
			return errors.New("a check reads one topic; give each a data source of its own")
		}
		err = j.readCluster(settingsOf(c.Config["kafka.config"]))
	case "avro":
		s.format = kind
		err = j.readPath(s, c.Config.text("file.path")+c.Config.text("file.name"))
	case "file":
		err = j.readFiles(s, c.Config)
	case "hive":
		err = errors.New("weir does not ask Hive's metastore; change the connector to the type file, with the table's hdfs:// folder and format")
	default:
		err = fmt.Errorf("weir has no connector of the type %q; it reads topics, files, BigQuery tables and MongoDB collections", c.Type)
	}
	if err != nil {
		return err
	}
	return j.readSteps(s, c)
}

var sparkScheme = regexp.MustCompile(`^s3[an]://`)

// placeOf spells a path as weir does.
func placeOf(path string) (string, error) {
	switch {
	case path == "":
		return "", errors.New("it names no path")
	case strings.Contains(path, "://") && (strings.Contains(path, "@") || strings.Contains(path, "?") && strings.Contains(path, "=")):
		return "", errors.New("its path may hold credentials; take them out")
	case strings.Contains(path, "{"), strings.Contains(path, "#"):
		return "", errors.New("its path has braces or a #date#, which weir does not expand; name a folder, or use * and [ ]")
	}
	return sparkScheme.ReplaceAllString(path, "s3://"), nil
}

func (j *job) readPath(s *source, path string) (err error) {
	s.file, err = placeOf(path)
	if !strings.Contains(path, "://") {
		j.note(draft.Differs, "paths", "one without a scheme is on this machine, from the config's folder; for HDFS write hdfs://namenode:8020/...")
	}
	return err
}

var delimiters = map[string]string{",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", `\|`: "pipe"}

func (j *job) readFiles(s *source, c settings) error {
	paths := c.list("paths")
	if len(paths) != 1 {
		return errors.New("a check reads one path; name one folder or glob for all the files")
	}
	s.format = cmp.Or(strings.ToLower(c.text("format")), "parquet")
	options := settingsOf(c["options"])
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if !slices.Contains([]string{"header", "sep", "delimiter", "inferschema", "mergeschema"}, strings.ToLower(name)) {
			j.note(draft.NotReproduced, "option "+name, "weir reads the files without it")
		}
	}
	if s.format == "csv" || s.format == "tsv" {
		separator, _ := cmp.Or(options["sep"], options["delimiter"], any(map[string]string{"csv": ",", "tsv": "\t"}[s.format])).(string)
		s.format = "csv"
		s.delimiter = delimiters[separator]
		for _, field := range c.list("schema") {
			s.cells = append(s.cells, settingsOf(field).text("name"))
		}
		s.columns = s.cells
		if s.delimiter == "" {
			return errors.New("weir takes a comma, a semicolon, a tab or a pipe between cells")
		} else if s.cells == nil && !strings.EqualFold(options.text("header"), "true") {
			return errors.New("its CSV has neither a header nor a schema; give it one")
		}
	}
	return j.readPath(s, textOf(paths[0]))
}

func (j *job) readSteps(s *source, c *connector) error {
	for _, step := range c.Steps {
		text := cmp.Or(textOf(step), settingsOf(step).text("rule"))
		if text == "from_json" && s.format == "text" && s.steps == nil {
			s.format = "json"
			continue
		}
		query := tokensOf(text)
		from := query.find("from")
		if !query.is(0, "select") || from < 0 || query.find("join") >= 0 || query.is(from+1, "(") || from+1 == len(query) {
			return errors.New("a step of pre.proc is neither from_json nor a select from the step before it")
		}
		s.steps = append(s.steps, query.renamed(map[string]string{strings.ToLower(query.name(from + 1)): previous}))
	}
	if s.file != "" && s.format == "text" {
		if !s.readSplit() {
			return errors.New("weir reads a text file only as CSV, which pre.proc would split and then name the parts of")
		}
		j.note(draft.Differs, "split", "the lines are read as CSV: an empty cell is null, and a line with more or fewer cells is counted as undecodable")
	}
	for _, step := range s.steps {
		s.columns = step.selected(s.columns)
	}
	// A last step that only leaves columns out changes no figure.
	if n := len(s.steps); n > 0 && plainStep.MatchString(s.steps[n-1].String()) {
		s.steps = s.steps[:n-1]
	}
	return nil
}

var (
	plainStep = regexp.MustCompile(`(?i)^select [\w*]+(, \w+)* from ` + previous + `$`)
	splitStep = regexp.MustCompile(`(?i)^select split\(value, ('[^']*'|"[^"]*")\) as \w+ from ` + previous + `$`)
	namedPart = regexp.MustCompile(`(?i)^\w+ \[ (\d{1,3}) \] as (\w+)$`)
)

// readSplit takes the two steps by which Griffin reads CSV that has no header.
func (s *source) readSplit() bool {
	if len(s.steps) < 2 || !s.steps[1].is(len(s.steps[1])-1, previous) {
		return false
	}
	split := splitStep.FindStringSubmatch(s.steps[0].String())
	if split == nil {
		return false
	}
	for _, item := range s.steps[1].items() {
		part := namedPart.FindStringSubmatch(item.String())
		if part == nil {
			return false
		}
		at, _ := strconv.Atoi(part[1])
		for len(s.cells) <= at {
			s.cells = append(s.cells, fmt.Sprint("column_", len(s.cells)+1))
		}
		s.cells[at] = part[2]
		s.columns = append(s.columns, part[2])
	}
	s.format = "csv"
	s.delimiter = delimiters[stringOf(split[1])]
	s.steps = s.steps[2:]
	return s.delimiter != ""
}
