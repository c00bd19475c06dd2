package expr

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The tape holds only valid JSON, so these functions find where values end and check nothing.

// fromJSON looks no deeper than the value's first byte, unless it is a scalar.
func (ev *Evaluator) fromJSON(text string) value {
	if text == "" {
		return value{}
	}
	switch text[0] {
	case '{':
		return value{kind: jsonObjectKind, text: text}
	case '[':
		return value{kind: jsonArrayKind, text: text}
	case 'n':
		return value{}
	case 't', 'f':
		return boolean(text[0] == 't')
	}
	ev.spend(len(text) / bytesPerStep)
	if text[0] != '"' {
		return jsonNumber(text)
	}
	if !strings.Contains(text, `\`) {
		return value{kind: stringKind, text: text[1 : len(text)-1]}
	}
	unquoted, _ := jsontext.AppendUnquote(nil, text) // It mends a lone surrogate, the only possible error.
	return value{kind: stringKind, text: view(unquoted)}
}

// CutJSON takes the next name or value from the inside of an object or array. It gives "" at the end.
func CutJSON(text string) (token, rest string) {
	start := 0
	for start < len(text) && isSeparator(text[start]) {
		start++
	}
	end := start
	depth := 0
	for ; end < len(text); end++ {
		switch c := text[end]; {
		case c == '"':
			for end++; end < len(text)-1 && text[end] != '"'; end++ {
				if text[end] == '\\' {
					end++
				}
			}
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case depth == 0 && isSeparator(c):
			return text[start:end], text[end:]
		}
	}
	return text[start:], ""
}

func isSeparator(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

// unmapped finds a field that the record has and its type lacks, such as a key
// of schemaless JSON that has no column. Without this, a filter on it would skip every record.
func (ev *Evaluator) unmapped(path string) value {
	if ev.in.Tape == nil || ev.in.Hidden || len(ev.in.Tape.Unmapped) == 0 {
		return value{}
	}
	members := cursor{ev: ev, over: value{kind: jsonObjectKind}, rest: view(ev.in.Tape.Unmapped)}
	found, _ := members.find(&value{kind: stringKind, text: path})
	return found
}
