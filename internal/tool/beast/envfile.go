package beast

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/support/textfile"
)

const maxFileBytes = 1 << 20

// Env is the variables of one Beast process.
type Env struct {
	// file is empty for a process's own environment.
	file      string
	variables map[string]variable
}

type variable struct {
	value string
	line  int
	// dangling marks a value that refers to a variable which the file does not set.
	dangling bool
}

// FromEnviron takes NAME=value pairs, as os.Environ returns them.
func FromEnviron(pairs []string) Env {
	env := Env{variables: map[string]variable{}}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env.variables[name] = variable{value: value}
	}
	return env
}

// ReadFile reads an env file. The error is a config.Findings.
func ReadFile(path string) (Env, error) {
	file, err := os.Open(path)
	if err != nil {
		return Env{}, config.Findings{{Message: fmt.Sprintf("cannot read the env file: %v", err)}}
	}
	defer file.Close()
	return Read(path, file)
}

// Read takes what Docker, Compose and a shell take, and the NAME: value lines of a
// ConfigMap. The dotenv libraries would quote a bad line, which may hold a secret, and
// lose the backslashes of a pattern. The error is a config.Findings.
func Read(name string, r io.Reader) (Env, error) {
	content, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if err == nil && len(content) > maxFileBytes {
		err = fmt.Errorf("it is larger than %d MiB", maxFileBytes>>20)
	}
	if err == nil {
		content, err = textfile.Decode(content)
	}
	if notText, ok := errors.AsType[*textfile.Error](err); ok {
		return Env{}, config.Findings{{File: name, Line: notText.Line, Column: notText.Column, Message: notText.Cause.Error()}}
	} else if err != nil {
		return Env{}, config.Findings{{File: name, Message: fmt.Sprintf("cannot read the env file: %v", err)}}
	}
	p := parser{Env: Env{name, map[string]variable{}}, rest: string(content), line: 1}
	for p.rest != "" {
		line := p.line
		if problem := p.statement(); problem != "" {
			return Env{}, config.Findings{{File: name, Line: line, Column: 1, Message: problem}}
		}
	}
	return p.Env, nil
}

var (
	ignoredLine = regexp.MustCompile(`^[\t\pZ]*(#.*|set [-+]\w.*|---|export( +\w+)+[\t\pZ]*)?(\n|$)`)
	assignment  = regexp.MustCompile(`^[\t\pZ]*(?:(?:export|declare -x|-)[\t\pZ]+)?([A-Za-z_][\w.]*)[\t\pZ]*(?:=|:[\t\pZ])`)
	lineEnd     = regexp.MustCompile(`^[\t\pZ]*;?[\t\pZ]*(#.*)?(\n|$)`)
	blanks      = regexp.MustCompile(`^[\t\pZ]*`)
	bareValue   = regexp.MustCompile(`^(?:\\\n|.)*\n?`)
	comment     = regexp.MustCompile(`[\t\pZ]#.*`)
	anotherName = regexp.MustCompile(`\s[A-Z][A-Z0-9]*_[A-Z0-9_]+=`)
	// quoted is a run of quoted parts, as a shell joins them to put a quote within quotes.
	quoted     = regexp.MustCompile(`^(?s:'[^']*'|"(?:\\.|[^"\\])*"|\\')+`)
	quotedPart = regexp.MustCompile(`(?s:'[^']*'|"(?:\\.|[^"\\])*"|\\')`)

	substitution = `\$\{[^}]*\}|\$[A-Za-z_]\w*|\$\(`
	inBare       = regexp.MustCompile(`\\\n|` + substitution)
	inQuotes     = regexp.MustCompile("\\\\[\\\\\"$`\n]|" + substitution)
)

type parser struct {
	Env
	rest string
	line int
}

func (p *parser) take(form *regexp.Regexp) []string {
	match := form.FindStringSubmatch(p.rest)
	if match != nil {
		p.rest = p.rest[len(match[0]):]
		p.line = p.line + strings.Count(match[0], "\n")
	}
	return match
}

// statement reads a line, or the lines of one value. What it returns quotes none of them.
func (p *parser) statement() (problem string) {
	if p.take(ignoredLine) != nil {
		return ""
	}
	v := variable{line: p.line}
	match := p.take(assignment)
	if match == nil {
		return "the line is not NAME=value; start a comment with #, and quote a value that has several lines"
	}
	space := p.take(blanks)[0]
	if strings.HasPrefix(p.rest, `"`) || strings.HasPrefix(p.rest, "'") {
		parts := p.take(quoted)
		if parts == nil || p.take(lineEnd) == nil {
			return "the value's quotes do not close at the end of a line; put single quotes around a value that holds double ones"
		}
		v.value = quotedPart.ReplaceAllStringFunc(parts[0], func(part string) string {
			inner := part[1 : len(part)-1]
			switch part[0] {
			case '"':
				return p.substitute(inner, inQuotes, &v)
			case '\'':
				return inner
			default:
				return "'"
			}
		})
	} else {
		text := comment.ReplaceAllString(space+p.take(bareValue)[0], "")
		if anotherName.MatchString(strings.TrimSpace(text)) {
			return "the line seems to set several variables; give each its own line, or quote the value"
		}
		v.value = p.substitute(strings.TrimSpace(text), inBare, &v)
	}
	if len(v.value) > maxValueBytes {
		return fmt.Sprintf("the value is longer than %d KiB, which no variable can be", maxValueBytes>>10)
	}
	p.variables[match[1]] = v
	return ""
}

// maxValueBytes is Linux's limit. It also bounds values that are made of other values.
const maxValueBytes = 128 << 10

// substitute resolves escapes, and references to earlier lines. It never looks at weir's own environment.
func (p *parser) substitute(text string, special *regexp.Regexp, v *variable) string {
	added := 0
	return special.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '\\' {
			return strings.TrimSuffix(match[1:], "\n")
		}
		earlier, set := p.variables[strings.Trim(match, "${}")]
		v.dangling = v.dangling || !set || earlier.dangling
		if !set || added > maxValueBytes {
			return match
		}
		added += len(earlier.value)
		return earlier.value
	})
}

// HasAny reports whether it says what to read, or where to write.
func (e Env) HasAny() bool {
	return e.variables["KAFKA_TOPIC"].value+e.variables["PROTO_SCHEMA"].value+e.variables["BQ_TABLE_NAME"].value != ""
}
