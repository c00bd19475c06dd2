package griffin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/tool/draft"
)

// File is a job, or an environment.
type File struct {
	path string

	Name        string
	ProcessType string       `json:"process.type"`
	Sources     []dataSource `json:"data.sources"`
	Measures    []rule
	Evaluate    struct{ Rules []rule } `json:"evaluate.rule"`
	// Sinks are names in a job, and objects in an environment.
	Sinks []any
	Spark settings
}

type dataSource struct {
	Name      string
	Baseline  bool
	Connector *connector
	// Connectors is the spelling of Griffin 0.5.
	Connectors []connector
	Checkpoint settings
}

type connector struct {
	Type   string
	Frame  string `json:"dataframe.name"`
	Config settings
	// Steps are queries, or in the older form rules.
	Steps []any `json:"pre.proc"`
}

// rule is a measure of the newer form, or a rule of the older.
type rule struct {
	Name, Type string
	Source     string `json:"data.source"`
	Config     settings

	Language string `json:"dsl.type"`
	Kind     string `json:"dq.type"`
	Frame    string `json:"out.dataframe.name"`
	Rule     string
	Details  settings
	Errors   []settings `json:"error.confs"`

	Out []struct{ Type, Name string }
}

// settings is a JSON object whose keys depend on what it belongs to.
type settings map[string]any

func settingsOf(value any) settings {
	object, _ := value.(map[string]any)
	return object
}

func textOf(value any) string {
	switch value.(type) {
	case string, bool, json.Number:
		return strings.TrimSpace(fmt.Sprint(value))
	}
	return ""
}

func (s settings) text(key string) string { return textOf(s[key]) }

func (s settings) list(key string) []any {
	list, _ := s[key].([]any)
	return list
}

var (
	timeSpan = regexp.MustCompile(`^[-+]?(\d{1,9})\s*(ms|milliseconds?|s|sec|seconds?|m|min|minutes?|h|hours?|d|days?|)$`)
	unitsOf  = map[byte]int64{'s': 1000, 'm': 60_000, 'h': 3_600_000, 'd': 86_400_000}
)

// millisOf reads the length of one of Griffin's spans of time, such as -2m.
func millisOf(text string) (int64, error) {
	found := timeSpan.FindStringSubmatch(strings.ToLower(text))
	if found == nil {
		return 0, fmt.Errorf("%q is no span of time; write one such as 30s or 2m", text)
	}
	count, err := strconv.ParseInt(found[1], 10, 64)
	if unit := found[2]; unit != "" && unit != "ms" && !strings.HasPrefix(unit, "milli") {
		count *= unitsOf[unit[0]]
	}
	return count, err
}

// Read tells a job from an environment by its keys. The error is a config.Findings, and quotes nothing of the file.
func Read(path string, r io.Reader) (*File, error) {
	content, err := draft.ReadText(path, r, nil)
	if err != nil {
		return nil, err
	}
	mistake := func(offset int64, message string) error {
		line := 1 + bytes.Count(content[:min(offset, int64(len(content)))], []byte("\n"))
		return config.Findings{{File: path, Line: line, Column: 1, Message: message}}
	}
	f := &File{path: path}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	err = decoder.Decode(f)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return nil, mistake(wrong.Offset, wrong.Field+" has another type than Griffin takes")
	} else if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, mistake(syntax.Offset, "this is not valid JSON")
	} else if err != nil || decoder.More() {
		return nil, mistake(decoder.InputOffset(), "this is not one whole JSON object")
	}
	if !f.isJob() && f.Spark == nil && f.Sinks == nil {
		return nil, mistake(0, "this is neither a Griffin job, which has data.sources, nor an environment, which has spark and sinks")
	}
	return f, nil
}

func (f *File) isJob() bool { return f.Sources != nil || f.Measures != nil || f.Evaluate.Rules != nil }

func (f *File) streams() bool { return strings.EqualFold(f.ProcessType, "streaming") }
