package value

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

// Default computes a column's default value for a row that arrives at now.
type Default func(now time.Time) any

const quoted = `'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`

var (
	quotedLiteral = regexp.MustCompile(`^([A-Za-z]*)\s*(` + quoted + `)$`)
	arrayElement  = regexp.MustCompile(`(?:` + quoted + `|[^,])+`)

	clockLayouts = map[string]string{
		schema.Timestamp: TimestampLayout, schema.DateTime: DateTimeLayout, schema.Date: DateLayout, schema.Time: TimeLayout,
	}

	errDefault = errors.New("the stand-in takes a literal of the column's type, CURRENT_TIMESTAMP(), CURRENT_DATETIME(), CURRENT_DATE(), CURRENT_TIME() or GENERATE_UUID()")
)

// ParseDefault compiles f's default value expression. It returns nil when the default is NULL.
func ParseDefault(f *schema.Field) (Default, error) {
	text := strings.TrimSpace(f.Default)
	upper := strings.ToUpper(text)
	layout, isClock := clockLayouts[f.Type]
	var constant any
	var err error
	switch {
	case text == "" || upper == "NULL":
		return nil, nil
	case f.Mode == schema.Repeated:
		constant, err = parseArray(f, text)
	case isClock && strings.TrimSuffix(upper, "()") == "CURRENT_"+f.Type:
		if f.Picoseconds() {
			return func(now time.Time) any { return strings.TrimSuffix(now.UTC().Format(layout), "Z") + "000000Z" }, nil
		}
		return func(now time.Time) any { return now.UTC().Format(layout) }, nil
	case f.Type == schema.String && upper == "GENERATE_UUID()":
		return func(time.Time) any { return uuid.NewString() }, nil
	default:
		constant, err = parseLiteral(f, text)
	}
	if err != nil {
		return nil, errDefault
	}
	return func(time.Time) any { return constant }, nil
}

func parseArray(f *schema.Field, text string) (any, error) {
	if !strings.HasPrefix(text, "[") || !strings.HasSuffix(text, "]") {
		return nil, errDefault
	}
	out := []byte{'['}
	for i, element := range arrayElement.FindAllString(strings.TrimSpace(text[1:len(text)-1]), -1) {
		v, err := parseLiteral(f, strings.TrimSpace(element))
		if err != nil {
			return nil, err
		}
		if i > 0 {
			out = append(out, ',')
		}
		out = AppendJSON(out, v, IsJSON(f.Type))
	}
	return string(append(out, ']')), nil
}

func parseLiteral(f *schema.Field, text string) (any, error) {
	if m := quotedLiteral.FindStringSubmatch(text); m != nil {
		content, err := unquote(m[2])
		if err != nil {
			return nil, err
		}
		return parseQuoted(f, strings.ToUpper(m[1]), content)
	}
	switch upper := strings.ToUpper(text); {
	case f.Type == schema.Bool && (upper == "TRUE" || upper == "FALSE"):
		return upper == "TRUE", nil
	case !decimalLiteral.MatchString(text):
		return nil, errDefault
	case f.Type == schema.Int:
		return strconv.ParseInt(text, 10, 64)
	case f.Type == schema.Float:
		return strconv.ParseFloat(text, 64)
	case f.Type == schema.Numeric || f.Type == schema.BigNumeric:
		return NewDecimal(f).Parse(text, true)
	}
	return nil, errDefault
}

// parseQuoted converts a literal such as 'text', b'bytes' or DATE '2024-02-29'.
func parseQuoted(f *schema.Field, prefix, content string) (any, error) {
	_, isClock := clockLayouts[f.Type]
	switch {
	case f.Type == schema.String && prefix == "":
		return content, nil
	case f.Type == schema.Bytes && prefix == "B":
		return []byte(content), nil
	case prefix != f.Type && (prefix != "" || !isClock):
		return nil, errDefault
	}
	switch f.Type {
	case schema.Date:
		return ParseDate(content)
	case schema.Time:
		return ParseTime(content)
	case schema.DateTime:
		return ParseDateTime(content)
	case schema.Timestamp:
		return ParseTimestamp(content, max(6, int(f.TimestampPrecision)))
	case schema.Numeric, schema.BigNumeric:
		return NewDecimal(f).Parse(content, true)
	case schema.JSON:
		return ParseJSON([]byte(content))
	}
	return nil, errDefault
}

func unquote(literal string) (string, error) {
	var out []byte
	for rest := literal[1 : len(literal)-1]; rest != ""; {
		c, multibyte, tail, err := strconv.UnquoteChar(rest, literal[0])
		if err != nil {
			return "", err
		}
		if multibyte {
			out = append(out, string(c)...)
		} else {
			out = append(out, byte(c))
		}
		rest = tail
	}
	return string(out), nil
}
