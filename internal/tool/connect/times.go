package connect

import (
	"regexp"
	"strings"
)

var unitsByPrecision = map[string]string{"seconds": "s", "milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}

func (im *importer) timestampConverter(prefix string) edit {
	im.required(prefix + ".target.type")
	target := strings.ToLower(im.choice(prefix+".target.type", "Timestamp", "Date", "Time", "unix", "string"))
	options := []string{target, unitsByPrecision[im.choice(prefix+".unix.precision", "milliseconds", "seconds", "microseconds", "nanoseconds")]}
	field := im.text(prefix + ".field")
	if target == "string" {
		im.required(prefix + ".format")
	}
	if pattern := im.text(prefix + ".format"); pattern != "" {
		format, unknown := strftime(pattern, target == "string")
		if unknown != "" {
			im.refuse(prefix+".format", "weir has nothing that treats %s as Java does", unknown)
			return inTurn(nil)
		}
		options = append(options, format)
	}
	return through(field, "convert_time", prefix, options...)
}

var (
	// javaPart finds a quotation, a run of one letter, or any other character in a SimpleDateFormat's pattern.
	javaPart = regexp.MustCompile(`(?s)''|'(?:''|[^'])*'|y+|M+|d+|D+|H+|h+|m+|s+|S+|E+|X+|Z+|.`)

	directives = map[string]string{
		"yyyy": "%Y", "MM": "%m", "MMM": "%b", "MMMM": "%B", "dd": "%d", "DDD": "%j", "HH": "%H", "hh": "%I", "mm": "%M", "ss": "%S",
		"SSS": "%3f", "a": "%p", "E": "%a", "EEE": "%a", "EEEE": "%A", "Z": "%z", "%": "%%", "''": "'",
	}
	// Connect writes in UTC, and pads the milliseconds on the left. To read more digits than three it takes them all for milliseconds.
	writingDirectives = map[string]string{
		"yy": "%y", "M": "%-m", "d": "%-d", "H": "%-H", "h": "%-I", "X": "Z", "XX": "Z", "XXX": "Z", "z": "UTC", "SSSSSS": "000%3f",
	}
	readingDirectives = map[string]string{"M": "%m", "d": "%d", "H": "%H", "h": "%I", "X": "%z", "XX": "%z", "XXX": "%z"}
)

// strftime translates a SimpleDateFormat's pattern, or returns the first part that it cannot.
func strftime(pattern string, isForWriting bool) (format, unknown string) {
	others := readingDirectives
	if isForWriting {
		others = writingDirectives
	}
	var text strings.Builder
	for _, part := range javaPart.FindAllString(pattern, -1) {
		switch {
		case directives[part]+others[part] != "":
			text.WriteString(directives[part] + others[part])
		case identifier.MatchString(part) && part != "_", part == "'":
			return "", part
		case part[0] == '\'':
			text.WriteString(strings.NewReplacer("''", "'", "%", "%%").Replace(part[1 : len(part)-1]))
		default:
			text.WriteString(part)
		}
	}
	return text.String(), ""
}
