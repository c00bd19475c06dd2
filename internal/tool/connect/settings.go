package connect

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/tool/draft"
)

// This file reads single settings, and keeps track of those that were read.

// clientPrefix starts the settings of the connector's Kafka consumer.
const clientPrefix = "consumer.override."

// gather takes the connector's settings, and those of the worker that apply to it.
func (im *importer) gather(connector, worker *File) {
	for _, s := range connector.settings {
		if earlier, isSet := im.settings[s.name]; isSet && earlier.value != s.value {
			im.note(draft.Differs, s.name, "it is set twice; the last counts, as in Connect")
		}
		im.settings[s.name] = s
	}
	if worker == nil {
		return
	}
	ownsValue := im.has("value.converter")
	ownsKey := im.has("key.converter")
	inherited := map[string]setting{}
	for _, s := range worker.settings {
		property, isConsumers := strings.CutPrefix(s.name, "consumer.")
		switch {
		case isConsumers:
			inherited[clientPrefix+property] = s
		case s.name == "bootstrap.servers" && inherited[clientPrefix+s.name].value == "":
			inherited[clientPrefix+s.name] = s
		case strings.HasPrefix(s.name, "value.converter") && !ownsValue, strings.HasPrefix(s.name, "key.converter") && !ownsKey:
			// Connect takes a converter's settings from where its class is named.
			im.settings[s.name] = s
		}
	}
	for name, s := range inherited {
		if !im.has(name) {
			im.settings[name] = s
		}
	}
}

func (im *importer) has(name string) bool { return strings.TrimSpace(im.settings[name].value) != "" }

// either returns the name under which a setting is given. The open-source connector's comes first, and then Confluent Cloud's.
func (im *importer) either(names ...string) string {
	return names[max(0, slices.IndexFunc(names, im.has))]
}

// secret returns a value that must not be printed.
func (im *importer) secret(name string) string {
	im.used[name] = true
	return strings.TrimSpace(im.settings[name].value)
}

// reference finds what a config provider or a template fills in.
var reference = regexp.MustCompile(`\$\{(\w+:[^}]*|[A-Z][A-Z0-9_]*)\}`)

// text returns a value that may be printed.
func (im *importer) text(name string) string {
	value := im.secret(name)
	if reference.MatchString(value) {
		im.reject(name, "refers to a config provider or a variable, and the config depends on its value; write the value out")
		return ""
	}
	return value
}

func (im *importer) required(name string) string {
	if !im.has(name) {
		im.reject(name, "is not set, and the connector does not run without it")
	}
	return im.text(name)
}

func (im *importer) list(name string) (items []string) {
	for item := range strings.SplitSeq(im.text(name), ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// pairs reads a list such as a:b,c:d.
func (im *importer) pairs(name string) (pairs [][2]string) {
	for i, item := range im.list(name) {
		parts := strings.Split(item, ":")
		if len(parts) != 2 || parts[0] == "" || parts[1] == "" {
			im.reject(name, "must be pairs such as a:b,c:d, and its item %d is none", i+1)
			continue
		}
		pairs = append(pairs, [2]string{strings.TrimSpace(parts[0]), strings.TrimSpace(parts[1])})
	}
	return pairs
}

// choice returns one of some words, whatever its letter case in the file. The first is the default.
func (im *importer) choice(name string, words ...string) string {
	given := cmp.Or(im.text(name), words[0])
	at := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, given) })
	if at < 0 {
		im.reject(name, "must be one of %s", strings.Join(words, ", "))
	}
	return words[max(at, 0)]
}

func (im *importer) flag(name string, fallback bool) bool {
	return im.choice(name, strconv.FormatBool(fallback), strconv.FormatBool(!fallback)) == "true"
}

// duration returns the config's key for a setting that counts some unit.
func (im *importer) duration(key, name string, unitMillis int64) block {
	count, err := strconv.ParseInt(cmp.Or(im.text(name), "0"), 10, 64)
	if err != nil || count > draft.MaxMillis/unitMillis {
		im.reject(name, "must be a whole number, of no more than 250 years")
		return nil
	}
	return draft.Key(key, draft.Duration(max(count, 0)*unitMillis), name)
}

// variable returns a reference to an environment variable. The sample stands for its value while the config is checked.
func (im *importer) variable(name, variable, sample string) string {
	im.used[name] = true
	im.samples[variable] = sample
	im.note(draft.ToDo, name, "set the variable %s for weir", variable)
	return "'${" + variable + "}'"
}

// copied returns a setting's value as YAML, or a variable if the file only refers to it.
func (im *importer) copied(name, variable, sample string) string {
	if reference.MatchString(im.secret(name)) {
		return im.variable(name, variable, sample)
	}
	return draft.Scalar(im.text(name))
}

// plainName is the only form of name that is printed. Any other may be a stray line of a secret.
var plainName = regexp.MustCompile(`^[A-Za-z][\w.-]{0,119}$`)

// label returns how a setting is called in a note.
func (im *importer) label(name string) string {
	s, isSet := im.settings[name]
	switch {
	case !isSet:
		return name
	case s.isStray && !im.used[name] && reasonFor(name).text == "", !plainName.MatchString(s.name):
		return fmt.Sprintf("line %d", s.line)
	}
	return s.name
}

// reject reports a mistake, for which no config is printed.
func (im *importer) reject(name, format string, args ...any) {
	s := im.settings[name]
	finding := config.Finding{File: cmp.Or(s.file, im.file), Line: s.line, Column: 1, Message: im.label(name) + " " + fmt.Sprintf(format, args...)}
	if !slices.Contains(im.findings, finding) {
		im.findings = append(im.findings, finding)
	}
}

func (im *importer) note(kind draft.Kind, name, format string, args ...any) {
	note := draft.Note{Kind: kind, Settings: im.label(name), Text: fmt.Sprintf(format, args...)}
	if !slices.Contains(im.notes, note) {
		im.notes = append(im.notes, note)
	}
}

// refuse names what weir cannot reproduce.
func (im *importer) refuse(name, format string, args ...any) {
	im.note(draft.NotReproduced, name, format, args...)
}
