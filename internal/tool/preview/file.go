package preview

import (
	"bufio"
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
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sandbox/traffic"
	"github.com/weir/weir/internal/support/avrofile"
	"github.com/weir/weir/internal/support/textfile"
)

const (
	// headBytes is how much of a file is looked at to tell what kind it is.
	headBytes = 1 << 20
	// maxSampleBytes bounds the first records, which wait in memory because new keys are typed from them.
	maxSampleBytes = 16 << 20
)

// values calls each with every value of a file and its index, until that fails. A value is each's to keep.
type values func(each func(index int, value []byte) error) error

// File shows the records in a file, as if they were in a topic, and returns how many it has shown.
// The file is what `weir sandbox produce` takes for the format. The path - stands for stdin. Memory does not grow with the file.
func (p Preview) File(ctx context.Context, topic, path string, in io.Reader) (int, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return 0, fault.Misuse{Err: err}
		}
		defer file.Close()
		in = file
	}
	content := bufio.NewReader(in)
	magic, err := content.Peek(len(avrofile.Magic))
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, fault.Misuse{Err: err}
	}
	if p.Config.Format == "json" {
		return p.showValues(ctx, p.Source, topic, "line", linesOf(path, content))
	}
	file, source, err := p.encode(ctx, path, content, string(magic) == avrofile.Magic)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return p.showValues(ctx, source, topic, "record", func(each func(int, []byte) error) error {
		index := -1
		return file.Each(func(record traffic.Record) error {
			index++
			return each(index, append([]byte{}, record.Value...))
		})
	})
}

// showValues holds back the first values until they make a sample, and shows each later one as it comes.
func (p Preview) showValues(ctx context.Context, source *convert.Source, topic, unit string, all values) (count int, err error) {
	show, err := p.newShowFunc(source, topic, func(r *cluster.PartitionRecord) string { return fmt.Sprintf("%s %d", unit, r.Offset+1) })
	if err != nil {
		return 0, err
	}
	var first []cluster.PartitionRecord
	var firstBytes int
	var sample func(context.Context) []raw.Record
	showFirst := func() error {
		sample = convert.SampleOf(first)
		return show(ctx, first, sample)
	}
	err = all(func(index int, value []byte) error {
		count++
		record := cluster.PartitionRecord{Record: raw.Record{Offset: int64(index), Timestamp: time.Now().UnixMilli(), Value: value}}
		if sample != nil {
			return show(ctx, []cluster.PartitionRecord{record}, sample)
		}
		first = append(first, record)
		firstBytes += len(value)
		if len(first) < convert.SampleRecords && firstBytes < maxSampleBytes {
			return nil
		}
		return showFirst()
	})
	if err == nil && sample == nil {
		err = showFirst()
	}
	return count, err
}

// linesOf yields the lines that are not blank. It parses none, so that a broken line shows as the dead letter that it would be.
func linesOf(path string, content io.Reader) values {
	return func(each func(int, []byte) error) error {
		text := bufio.NewReaderSize(textfile.NewReader(content), headBytes)
		head, err := text.Peek(headBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return fault.Misuse{Err: err}
		}
		if isOneValueOverLines(head, err != nil) {
			return fmt.Errorf("%s is one JSON value over several lines; each line must be one whole JSON value (`jq -c` makes it so, and `jq -c '.[]'` of an array)", path)
		}
		lines := bufio.NewScanner(text)
		lines.Buffer(nil, traffic.MaxRecordBytes)
		lines.Split(scanLines)
		index := 0
		for ; lines.Scan(); index++ {
			line := lines.Bytes()
			if err := checkText(line, index+1); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			if len(bytes.TrimSpace(line)) == 0 {
				continue
			}
			if err := each(index, bytes.Clone(line)); err != nil {
				return err
			}
		}
		if errors.Is(lines.Err(), bufio.ErrTooLong) {
			return fmt.Errorf("%s: line %d is longer than %d MiB; each line must be one record", path, index+1, traffic.MaxRecordBytes>>20)
		}
		return lines.Err()
	}
}

// isOneValueOverLines judges a file by its head, which may be all of it.
func isOneValueOverLines(head []byte, isWhole bool) bool {
	if !bytes.ContainsAny(bytes.TrimSpace(head), "\r\n") {
		return false
	}
	if isWhole {
		return json.Valid(head)
	}
	return errors.Is(json.NewDecoder(bytes.NewReader(head)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
}

// scanLines is bufio.ScanLines, but a carriage return by itself ends a line too.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	if end >= 0 && end+1 < len(data) && data[end] == '\r' && data[end+1] != '\n' {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// checkText says where a line stops being text, if it does.
func checkText(line []byte, number int) error {
	if textfile.IsText(line) {
		return nil
	}
	_, err := textfile.Decode(line)
	if at, isPlaced := errors.AsType[*textfile.Error](err); isPlaced {
		at.Line = number
	}
	return err
}

// encode gives the values that `weir sandbox produce` would send, in a file that the caller must close, and a source that can read them.
func (p Preview) encode(ctx context.Context, path string, content io.Reader, isContainer bool) (*traffic.File, *convert.Source, error) {
	input := traffic.Source{File: "-", Stdin: content}
	if info, err := os.Stat(path); path != "-" && err == nil && info.Mode().IsRegular() {
		input.File = path // so that errors name it; a pipe cannot be read twice
	}
	switch schema := p.Config.Schema; {
	case config.IsPlain(p.Config.Format):
		input.Format = traffic.Format(p.Config.Format)
		isContainer = false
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
	if !isContainer {
		return file, p.Source, nil
	}
	source, err := p.Reopen(ctx, &descriptor.Location{Text: file.Schema.Text})
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, source, nil
}
