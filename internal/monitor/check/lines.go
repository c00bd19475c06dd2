package check

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/record/raw"
)

// maxFileRecord bounds a line, a CSV row and an Avro block.
const maxFileRecord = 32 << 20

var errLongRecord = mend(fmt.Errorf("a record is larger than %d MiB", maxFileRecord>>20), "check that each has a line of its own, and that every quote is closed")

// asUTF8 follows a byte-order mark, and mends lines that all end in a bare CR.
func asUTF8(in *bufio.Reader) *bufio.Reader {
	text := bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), peekBytes)
	if start, _ := text.Peek(peekBytes); bytes.Contains(start, []byte("\r")) && !bytes.Contains(start, []byte("\n")) {
		return bufio.NewReaderSize(carriageReturns{text}, peekBytes)
	}
	return text
}

type carriageReturns struct{ io.Reader }

func (c carriageReturns) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	for i := range p[:n] {
		if p[i] == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

var errNotUTF8 = errors.New("it is not UTF-8 text")

const saveAsUTF8 = "save it as UTF-8, or as UTF-16 with a byte-order mark"

// readLines reads a JSON object from each line that is not blank.
func (r *run) readLines(ctx context.Context, s *side, index int32, text *bufio.Reader) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxFileRecord)
	r.decoder.Begin(s.schemas, descriptor.Origin{Received: time.Now()})
	raw := raw.Record{Timestamp: -1}
	for isFirst := true; lines.Scan(); {
		raw.Offset++
		// Files joined with cat have a mark on later lines too.
		raw.Value = bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		if len(raw.Value) == 0 {
			continue
		}
		switch {
		case !isFirst:
		case bytes.IndexByte(raw.Value, 0) >= 0:
			return mend(errNotUTF8, saveAsUTF8)
		case raw.Value[0] == '[' || string(raw.Value) == "{":
			return mend(errors.New("it is not JSON lines"), "give each object a line of its own: `jq -c .` does, and `jq -c '.[]'` for an array")
		}
		isFirst = false
		if err := r.takeFromFile(ctx, r.decode(ctx, s, index, &raw)); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errLongRecord
	}
	return damaged(lines.Err())
}

func (r *run) takeFromFile(ctx context.Context, decodeErr error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	_, _, err := r.take(ctx, decodeErr, false)
	return err
}
