package connect

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/charmap"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/support/textfile"
	"github.com/weir/weir/internal/tool/draft"
)

// File is the settings of a connector or of a worker, in the order of their lines.
type File struct {
	name     string
	settings []setting
}

type setting struct {
	name, value string
	file        string
	line        int
	// isStray marks a line that may be a piece of a secret, so that not even its name is printed.
	isStray bool
}

func (f *File) mistake(line int, message string) error {
	return config.Findings{{File: f.name, Line: line, Column: 1, Message: message}}
}

// Read takes the REST API's JSON, with or without the object around "config", or Java properties.
// The error is a config.Findings. It quotes nothing of the file, as the libraries' errors would.
func Read(name string, r io.Reader) (*File, error) {
	f := &File{name: name}
	content, err := draft.ReadText(name, r, func(content []byte) ([]byte, error) {
		// Java reads and writes properties in Latin-1, and editors in UTF-8.
		if !utf8.ValidString(textfile.Unchecked(content)) && !isJSON(content) {
			return charmap.ISO8859_1.NewDecoder().Bytes(content)
		}
		return content, nil
	})
	if err != nil {
		return nil, err
	}
	if isJSON(content) {
		err = f.readJSON(content)
	} else {
		err = f.readProperties(string(content))
	}
	return f, err
}

func isJSON(content []byte) bool {
	start := bytes.TrimSpace(content)
	return bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("["))
}

func (f *File) readJSON(content []byte) error {
	lineAt := func(offset int64) int { return 1 + bytes.Count(content[:offset], []byte("\n")) }
	decoder := jsontext.NewDecoder(bytes.NewReader(content), jsontext.AllowDuplicateNames(true))
	if decoder.PeekKind() != '{' {
		return f.mistake(1, "this is a list; save one connector, as GET /connectors/NAME gives it")
	}
	err := f.readObject(decoder, lineAt)
	if err == nil && len(bytes.TrimSpace(content[decoder.InputOffset():])) > 0 {
		return f.mistake(lineAt(decoder.InputOffset()), "more follows the JSON object; give each connector a file of its own")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return f.mistake(lineAt(syntax.ByteOffset), `this is not valid JSON; look for a comment, a stray comma, or a \ or " that is not escaped`)
	}
	return err
}

func (f *File) readObject(decoder *jsontext.Decoder, lineAt func(int64) int) error {
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	isOuter := decoder.StackDepth() == 1
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		s := setting{name: token.String(), file: f.name, line: lineAt(decoder.InputOffset())}
		switch kind := decoder.PeekKind(); {
		case isOuter && s.name == "config" && kind == '{':
			err = f.readObject(decoder, lineAt)
		case kind == 'n', isOuter && (s.name == "tasks" || s.name == "type"):
			err = decoder.SkipValue() // the API's account of a connector, and no setting of it
		case kind == '{', kind == '[':
			return f.mistake(s.line, `a setting's value is text, and this is an object or a list; save one connector, as {"name": ..., "config": {...}}`)
		default:
			token, err = decoder.ReadToken()
			s.value = token.String()
			f.settings = append(f.settings, s)
		}
		if err != nil {
			return err
		}
	}
	_, err := decoder.ReadToken()
	return err
}

var (
	lineBreak = regexp.MustCompile(`\r\n?|\n`)
	property  = regexp.MustCompile(`^((?:\\.|[^\\=:\s\pZ])*)[\s\pZ]*([=:]?)[\s\pZ]*(.*)$`)
	escape    = regexp.MustCompile(`(?:\\u[[:xdigit:]]{4})+|\\.`)
	controls  = strings.NewReplacer(`\t`, "\t", `\n`, "\n", `\r`, "\r", `\f`, "\f", `\\`, `\`, `\`, "")
)

// readProperties follows java.util.Properties, so a backslash before any other letter is lost, as it is to Connect.
func (f *File) readProperties(text string) error {
	lines := lineBreak.Split(text, -1)
	for i := 0; i < len(lines); i++ {
		first := i + 1
		line := trimStart(lines[i])
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		var whole strings.Builder
		for (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 {
			whole.WriteString(line[:len(line)-1])
			line = ""
			if i+1 < len(lines) {
				i++
				line = trimStart(lines[i])
			}
		}
		parts := property.FindStringSubmatch(whole.String() + line)
		if strings.HasPrefix(parts[1], `"`) {
			return f.mistake(first, "this line is JSON, and the file does not start with {; take out what comes before that, or write name=value")
		}
		// A line of base64 has no separator, or ends with one.
		isStray := parts[2] == "" || strings.Trim(parts[3], "=") == "" && !strings.Contains(parts[1], ".")
		f.settings = append(f.settings, setting{unescape(parts[1]), unescape(parts[3]), f.name, first, isStray})
	}
	return nil
}

var indentation = regexp.MustCompile(`^[\s\pZ]+`)

func trimStart(line string) string { return line[len(indentation.FindString(line)):] }

func unescape(text string) string {
	return escape.ReplaceAllStringFunc(text, func(match string) string {
		if len(match) < len(`\u0000`) {
			return controls.Replace(match)
		}
		var units []uint16
		for digits := range strings.SplitSeq(match[2:], `\u`) {
			unit, _ := strconv.ParseUint(digits, 16, 16)
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
}
