package preview

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sandbox/traffic"
	"github.com/weir/weir/internal/support/textfile"
)

// maxFileBytes bounds a file, which is held in memory whole.
const maxFileBytes = 256 << 20

// File shows the records in a file, as if they were in a topic, and returns how many it has shown.
// The file has JSON lines, or is an Avro container. The path - stands for stdin.
func (p Preview) File(ctx context.Context, topic, path string, stdin io.Reader) (int, error) {
	content, err := readFile(path, stdin)
	if err != nil {
		return 0, fault.Misuse{Err: err}
	}
	source := p.Source
	unit := "record"
	var values [][]byte
	if p.Config.Format == "json" {
		unit = "line"
		values, err = splitLines(path, content)
	} else {
		values, source, err = p.encode(ctx, path, content)
	}
	if err != nil {
		return 0, err
	}
	var records []cluster.PartitionRecord
	for i, value := range values {
		if unit == "record" || len(bytes.TrimSpace(value)) > 0 {
			records = append(records, cluster.PartitionRecord{Record: raw.Record{Offset: int64(i), Timestamp: time.Now().UnixMilli(), Value: value}})
		}
	}
	return len(records), p.show(ctx, source, topic, records, records, func(r *cluster.PartitionRecord) string {
		return fmt.Sprintf("%s %d", unit, r.Offset+1)
	})
}

func readFile(path string, in io.Reader) ([]byte, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	content, err := io.ReadAll(io.LimitReader(in, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB; preview a part of it", path, maxFileBytes>>20)
	}
	return content, err
}

// splitLines parses nothing, so that a broken line shows as the dead letter that it would be.
func splitLines(path string, content []byte) ([][]byte, error) {
	text, err := textfile.Decode(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if json.Valid(text) && bytes.Contains(bytes.TrimSpace(text), []byte("\n")) {
		return nil, fmt.Errorf("%s is one JSON value over several lines; each line must be one whole JSON value (`jq -c` makes it so, and `jq -c '.[]'` of an array)", path)
	}
	return bytes.Split(text, []byte("\n")), nil
}

// encode gives the values that `weir sandbox produce` would send, and a source that can read them.
func (p Preview) encode(ctx context.Context, path string, content []byte) (values [][]byte, source *convert.Source, err error) {
	input := traffic.Source{File: "-", Stdin: bytes.NewReader(content)}
	if info, err := os.Stat(path); path != "-" && err == nil && info.Mode().IsRegular() {
		input.File = path // so that errors name it; a pipe cannot be read twice
	}
	isContainer := bytes.HasPrefix(content, []byte("Obj\x01"))
	switch schema := p.Config.Schema; {
	case isContainer && p.Config.Format != "avro":
		return nil, nil, fault.Misuse{Err: fmt.Errorf("%s is an Avro container file, and the pipeline's format is %s", path, p.Config.Format)}
	case isContainer:
	case schema == nil || schema.File == "":
		return nil, nil, fault.Misuse{Err: errors.New("JSON lines can be encoded only with a schema.file; leave the file out to preview the topic")}
	default:
		input.SchemaFile = schema.File
		input.Message = schema.Message
		input.ImportPaths = schema.ImportPaths
	}
	file, err := traffic.Open(ctx, input)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	source = p.Source
	if isContainer {
		if source, err = p.Reopen(ctx, &descriptor.Location{Text: file.Schema.Text}); err != nil {
			return nil, nil, err
		}
	}
	err = file.Each(func(record traffic.Record) error {
		values = append(values, append([]byte{}, record.Value...))
		return nil
	})
	return values, source, err
}
