package config

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const maxFileBytes = 4 << 20

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

const (
	noBreakSpace = '\u00a0'
	// longestLead is more than any indent and key.
	longestLead = 200
)

// isSyntax matches the start of a line up to where YAML wants a space: in its indent, or after a dash or its key.
var isSyntax = regexp.MustCompile(`^[ -]*(\w+:)?$`).MatchString

// cleanText turns a file, however its editor saved it, into UTF-8 with \n line ends.
func cleanText(name string, raw []byte, findings *Findings) (string, bool) {
	if len(raw) > maxFileBytes {
		findings.add(position{file: name}, "the file is over %d MiB; split it into a folder of files", maxFileBytes>>20)
		return "", false
	}
	text := string(raw)
	switch {
	case len(raw)%2 != 0:
	case bytes.HasPrefix(raw, []byte{0xff, 0xfe}):
		text = fromUTF16(raw, binary.LittleEndian)
	case bytes.HasPrefix(raw, []byte{0xfe, 0xff}):
		text = fromUTF16(raw, binary.BigEndian)
	}
	text = lineEnds.Replace(strings.TrimPrefix(text, "\ufeff"))

	at := position{name, 1, 1}
	lineStart := 0
	for i, r := range text {
		switch {
		case r == 0:
			findings.add(at, "the file holds a zero byte, so it is binary or UTF-16 without a byte-order mark; save it as UTF-8")
			return "", false
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)):
			findings.add(at, "this character is not UTF-8; save the file as UTF-8")
			return "", false
		case r == noBreakSpace && at.column <= longestLead && isSyntax(text[lineStart:i]):
			findings.add(at, "this is a no-break space, as text copied from a page can have; YAML needs a plain one")
			return "", false
		case r == '\n':
			at.line++
			at.column = 1
			lineStart = i + 1
		default:
			at.column++
		}
	}
	return text, true
}

func fromUTF16(raw []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(raw)/2)
	for i := range units {
		units[i] = order.Uint16(raw[2*i:])
	}
	return string(utf16.Decode(units))
}
