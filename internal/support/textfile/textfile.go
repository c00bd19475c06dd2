// Package textfile turns the bytes of a file into text. It reads UTF-8, with or without a
// byte-order mark, and UTF-16 with one. It guesses at no other encoding.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The causes for which bytes are not text.
var (
	errNotUTF8  = errors.New("this character is not UTF-8; save the file as UTF-8")
	errZeroByte = errors.New("the file holds a zero byte, so it is binary or UTF-16 without a byte-order mark; save it as UTF-8")
)

// Error says where a file stops being text. Lines and columns count from 1.
type Error struct {
	Line, Column int
	Cause        error
}

func (e *Error) Error() string {
	return fmt.Sprintf("line %d, column %d: %v", e.Line, e.Column, e.Cause)
}

// NewReader returns r's text as UTF-8 without a byte-order mark. Bytes that are
// not text pass through unchanged, so the caller must test what it reads with IsText.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// IsText reports whether text is UTF-8 with no zero byte, which would be a sign of UTF-16.
func IsText(text []byte) bool { return utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 }

// Read returns a file's text, as Decode does.
func Read(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := Decode(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Unchecked returns a whole file as UTF-8 whose lines end in \n. Bytes that are not text pass through,
// which suits a language whose parser refuses them everywhere but in comments.
func Unchecked(content []byte) string {
	decoded, _ := io.ReadAll(NewReader(bytes.NewReader(content))) // Neither reader can fail.
	return lineEnds.Replace(string(decoded))
}

// Decode is Unchecked for a file that must be text throughout. If it is not, the error is an *Error.
func Decode(content []byte) ([]byte, error) {
	text := Unchecked(content)
	at := Error{Line: 1}
	for i, r := range text {
		at.Column++
		switch {
		case r == 0:
			at.Cause = errZeroByte
			return nil, &at
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)):
			at.Cause = errNotUTF8
			return nil, &at
		case r == '\n':
			at = Error{Line: at.Line + 1}
		}
	}
	return []byte(text), nil
}

// EachLine calls each for every line of r that is not blank, and returns the number of the line at which it
// stopped. A line is valid until each returns. One of more than limit bytes gives bufio.ErrTooLong.
func EachLine(r io.Reader, limit int, each func(number int, line []byte) error) (stoppedAt int, err error) {
	const byteOrderMark = "\ufeff"
	lines := bufio.NewScanner(NewReader(r))
	lines.Buffer(nil, limit+len(byteOrderMark+"\r\n"))
	number := 1
	for ; lines.Scan(); number++ {
		// Files that were joined with cat have a mark on later lines too.
		line := bytes.TrimPrefix(lines.Bytes(), []byte(byteOrderMark))
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if err := each(number, line); err != nil {
			return number, err
		}
	}
	return number, lines.Err()
}
