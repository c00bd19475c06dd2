package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sandbox/traffic"
	"github.com/weir/weir/internal/support/textfile"
)

// maxPreviewBytes bounds a file, which is held in memory whole.
const maxPreviewBytes = 256 << 20

func (v *previewer) previewFile(p *pipeline.Pipeline, path string) error {
	settings := p.Config()
	topic := v.topic
	if topic == "" && len(settings.Topics) == 0 {
		return usageError(errors.New("the pipeline has a pattern; say with --topic which topic the records stand for"))
	} else if topic == "" {
		topic = settings.Topics[0]
	}
	content, err := v.readFile(path)
	if err != nil {
		return usageError(err)
	}

	var values [][]byte
	unit := "record"
	if settings.Format == "json" {
		// Not through an encoder, so that a broken line shows as the dead letter that it would be.
		if content, err = textfile.Decode(content); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		values = bytes.Split(content, []byte("\n"))
		unit = "line"
		if json.Valid(content) && bytes.Contains(bytes.TrimSpace(content), []byte("\n")) {
			return fmt.Errorf("%s is one JSON value over several lines; each line must be one whole JSON value (`jq -c` makes it so, and `jq -c '.[]'` of an array)", path)
		}
	} else if values, err = v.encodeFile(p, path, content); err != nil {
		return err
	}
	var records []cluster.PartitionRecord
	for i, value := range values {
		if unit == "record" || len(bytes.TrimSpace(value)) > 0 {
			records = append(records, cluster.PartitionRecord{Record: raw.Record{Offset: int64(i), Timestamp: time.Now().UnixMilli(), Value: value}})
		}
	}
	if len(records) == 0 {
		fmt.Fprintf(v.cmd.ErrOrStderr(), "%s has no records.\n", path)
	}
	return p.Preview(v.cmd.Context(), v.bigQuery, topic, records, records, v.show(p, func(r *cluster.PartitionRecord) string {
		return fmt.Sprintf("%s %d", unit, r.Offset+1)
	}))
}

func (v *previewer) readFile(path string) ([]byte, error) {
	in := v.cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	content, err := io.ReadAll(io.LimitReader(in, maxPreviewBytes+1))
	if len(content) > maxPreviewBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB; preview a part of it", path, maxPreviewBytes>>20)
	}
	return content, err
}

// encodeFile gives the values that `weir sandbox produce` would send.
func (v *previewer) encodeFile(p *pipeline.Pipeline, path string, content []byte) (values [][]byte, err error) {
	source := traffic.Source{File: "-", Stdin: bytes.NewReader(content)}
	if info, err := os.Stat(path); path != "-" && err == nil && info.Mode().IsRegular() {
		source.File = path // so that errors name it; a pipe cannot be read twice
	}
	isContainer := bytes.HasPrefix(content, []byte("Obj\x01"))
	switch schema := p.Config().Schema; {
	case isContainer && p.Config().Format != "avro":
		return nil, usageError(fmt.Errorf("%s is an Avro container file, and the pipeline's format is %s", path, p.Config().Format))
	case isContainer:
	case schema == nil || schema.File == "":
		return nil, usageError(errors.New("JSON lines can be encoded only with a schema.file; leave the file out to preview the topic"))
	default:
		source.SchemaFile = schema.File
		source.Message = schema.Message
		source.ImportPaths = schema.ImportPaths
	}
	file, err := traffic.Open(v.cmd.Context(), source)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if isContainer {
		if err := p.UseSchema(v.cmd.Context(), descriptor.Location{Text: file.Schema.Text}); err != nil {
			return nil, err
		}
	}
	err = file.Each(func(record traffic.Record) error {
		values = append(values, append([]byte{}, record.Value...))
		return nil
	})
	return values, err
}
