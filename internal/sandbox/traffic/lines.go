package traffic

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/weir/weir/internal/support/textfile"
)

// readLines encodes each line that is not blank.
func readLines(name string, input io.Reader, enc encoder, keep func(value []byte) error) error {
	number, err := textfile.EachLine(input, MaxRecordBytes, func(_ int, line []byte) error {
		if err := checkJSON(line); err != nil {
			return err
		}
		value, err := enc.encode(bytes.TrimSpace(line))
		if err != nil {
			return err
		}
		return keep(value)
	})
	if errors.Is(err, bufio.ErrTooLong) {
		err = errTooLarge
	}
	if err != nil {
		return fmt.Errorf("%s:%d: %w", name, number, err)
	}
	return nil
}

func checkJSON(line []byte) error {
	switch {
	case !textfile.IsText(line):
		return errors.New("not UTF-8 text; save the file as UTF-8, or as UTF-16 with a byte-order mark, and uncompressed")
	case json.Valid(line):
		return nil
	}
	const remedy = "each line must be one whole JSON value (`jq -c` makes it so, and `jq -c '.[]'` of an array)"
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(line, new(json.RawMessage)))
	if ok && syntax.Error() != "unexpected end of JSON input" {
		return fmt.Errorf("not JSON at column %d; %s", utf8.RuneCount(line[:min(int(syntax.Offset), len(line))]), remedy)
	}
	return fmt.Errorf("the JSON ends early; %s", remedy)
}

// decodeJSON keeps numbers as their digits.
func decodeJSON(data []byte) (any, error) { return jsonschema.UnmarshalJSON(bytes.NewReader(data)) }
