package traffic

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/weir/weir/internal/support/textfile"
)

var plainByExtension = map[string]Format{".csv": CSV, ".tsv": CSV, ".log": Text}

// plainFormat returns the source's format if its records are sent as they are with no schema, and else nothing.
func (src Source) plainFormat() (Format, error) {
	format := src.Format
	if format == "" && src.SchemaFile == "" {
		format = plainByExtension[strings.ToLower(filepath.Ext(src.File))]
	}
	switch {
	case format == "" || format == JSON:
		return "", nil
	case format != Text && format != CSV && format != Bytes:
		return "", fmt.Errorf("%q is not a format of files; use json, text, csv or bytes", format)
	case src.SchemaFile != "" || src.KeyField != "":
		return "", fmt.Errorf("%s is sent as it is, so it takes neither a schema nor a key field", format)
	}
	return format, nil
}

// readPlain keeps each line of text, each row of CSV, or all the bytes as one record.
func readPlain(name string, input io.Reader, format Format, keep func(value []byte) error) error {
	if format == Bytes {
		value, err := io.ReadAll(io.LimitReader(input, MaxRecordBytes+1))
		if err == nil {
			err = keep(value)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	}
	records := bufio.NewScanner(textfile.NewReader(input))
	records.Buffer(nil, MaxRecordBytes)
	records.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := lineEnd(data, format == CSV)
		switch {
		case end >= 0:
			return end + 1, data[:end], nil
		case atEOF && len(data) > 0:
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	for records.Scan() {
		if len(records.Bytes()) == 0 {
			continue
		}
		if err := keep(records.Bytes()); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if errors.Is(records.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s: a record is %w", name, errTooLarge)
	}
	return records.Err()
}

// lineEnd returns the index of the first line break, or -1. With hasQuotes it passes over those in the quoted cells of CSV.
func lineEnd(data []byte, hasQuotes bool) int {
	isQuoted := false
	// A quote opens a cell after any delimiter. Just after a closing quote, it is the second of a pair.
	mayOpen := hasQuotes
	for i, c := range data {
		switch {
		case c == '"' && (isQuoted || mayOpen):
			isQuoted = !isQuoted
			mayOpen = true
		case isQuoted:
		case c == '\r' || c == '\n':
			return i
		default:
			mayOpen = hasQuotes && bytes.IndexByte([]byte(",;\t|"), c) >= 0
		}
	}
	return -1
}
