package config

import (
	"bytes"
	"errors"
	"regexp"
	"unicode/utf8"

	"github.com/weir/weir/internal/support/textfile"
)

const maxFileBytes = 4 << 20

// misplacedNoBreakSpace matches a line up to a no-break space where YAML wants a plain one:
// in the indent, or after a dash or a key.
var misplacedNoBreakSpace = regexp.MustCompile(`(?m)^[ -]*(\w+:)?\x{a0}`)

// cleanText turns a file, however its editor saved it, into UTF-8 with \n line ends.
func cleanText(name string, raw []byte, findings *Findings) (string, bool) {
	if len(raw) > maxFileBytes {
		findings.add(position{file: name}, "the file is over %d MiB; split it into a folder of files", maxFileBytes>>20)
		return "", false
	}
	text, err := textfile.Decode(raw)
	if notText, ok := errors.AsType[*textfile.Error](err); ok {
		findings.add(position{name, notText.Line, notText.Column}, "%v", notText.Cause)
		return "", false
	}
	if found := misplacedNoBreakSpace.FindIndex(text); found != nil {
		at := position{name, 1 + bytes.Count(text[:found[0]], []byte("\n")), utf8.RuneCount(text[found[0]:found[1]])}
		findings.add(at, "this is a no-break space, as text copied from a page can have; YAML needs a plain one")
		return "", false
	}
	return string(text), true
}
