// Package traffic makes Kafka record values: from a user's file, or from nothing but
// a schema. It shares no encoding code with the sink.
package traffic

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/weir/weir/internal/support/avrofile"
)

// MaxRecordBytes limits a line, an encoded record and a container file's block.
const MaxRecordBytes = 64 << 20

// A Source is a file of records: JSON lines, an Avro container file, text, CSV or bytes.
type Source struct {
	// File is a path, or "-" for Stdin.
	File string
	// Stdin defaults to os.Stdin.
	Stdin io.Reader
	// Format says that the file is Text, CSV or Bytes. Without it, the file's name and its first bytes decide.
	Format Format
	// SchemaFile is a .proto file, a descriptor set, an Avro schema or a JSON Schema.
	// Without one, JSON lines are taken as they are.
	SchemaFile string
	// Message and ImportPaths apply to Protobuf.
	Message     string
	ImportPaths []string
	// KeyField names a top-level field whose value, as text, is the record's key.
	KeyField string
}

// A Record is a bare value, with no registry frame, and its key if it has one.
type Record struct {
	Key, Value []byte
}

// A File holds the records of a source that was sound from start to end.
// They wait in a temporary file, so memory does not grow with their number.
type File struct {
	// Schema describes the values. It is the schema file's, or else a container's own.
	Schema Schema
	// Container reports whether the source was an Avro container file.
	Container bool
	// Count is the number of records.
	Count int
	// Largest is the size in bytes of the largest, key included.
	Largest int

	spool *os.File
}

// Open reads and encodes the whole source. An error names the file, the line and the cause.
func Open(ctx context.Context, src Source) (*File, error) {
	enc, err := loadSchema(ctx, src)
	if err != nil {
		return nil, err
	}
	name := "stdin"
	input := cmp.Or[io.Reader](src.Stdin, os.Stdin)
	if src.File != "-" {
		file, err := os.Open(src.File)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		name = src.File
		input = file
	}

	// Through a pipe, so that ctx also ends a wait for a terminal.
	pipeOut, pipeIn := io.Pipe()
	defer pipeOut.Close()
	defer context.AfterFunc(ctx, func() { pipeIn.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(pipeIn, input)
		pipeIn.CloseWithError(err)
	}()

	f := new(File)
	if f.spool, err = os.CreateTemp("", "weir-records-"); err != nil {
		return nil, err
	}
	_ = os.Remove(f.spool.Name()) // Where an open file can be removed, even a kill leaves nothing.
	if err := f.fill(name, bufio.NewReader(pipeOut), enc, src); err != nil {
		return nil, errors.Join(cmp.Or(ctx.Err(), err), f.Close())
	}
	return f, nil
}

func (f *File) fill(name string, input *bufio.Reader, enc encoder, src Source) error {
	out := bufio.NewWriter(f.spool)
	spool := json.NewEncoder(out) // JSON tells a nil key from an empty one, as Kafka does.
	keep := func(value []byte) (err error) {
		if len(value) > MaxRecordBytes {
			return errTooLarge
		}
		var key []byte
		if src.KeyField != "" {
			if key, err = enc.key(value, src.KeyField); err != nil {
				return fmt.Errorf("key field %q: %w", src.KeyField, err)
			}
		}
		f.Count++
		f.Largest = max(f.Largest, len(key)+len(value))
		return spool.Encode(Record{key, append([]byte{}, value...)})
	}

	plain, err := src.plainFormat()
	if err != nil {
		return err
	}
	if plain != "" {
		f.Schema.Format = plain
		return cmp.Or(readPlain(name, input, plain, keep), out.Flush())
	}

	magic, err := input.Peek(len(avrofile.Magic))
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", name, err)
	}
	f.Container = string(magic) == avrofile.Magic
	if !f.Container {
		f.Schema = enc.schema()
		return cmp.Or(readLines(name, input, enc, keep), out.Flush())
	}

	records, err := avrofile.NewReader(input, MaxRecordBytes)
	if err != nil {
		return fmt.Errorf("%s: header: %w", name, cutShort(err))
	}
	defer records.Close()
	writer, err := newAvroEncoder(records.Schema)
	if err != nil {
		return fmt.Errorf("%s: the file's schema: %w", name, err)
	}
	if src.SchemaFile == "" {
		enc = writer
	} else if !writer.sameEncoding(enc) {
		return fmt.Errorf("%s was not written with the schema in %s; leave the schema out to use the file's own", name, src.SchemaFile)
	}
	f.Schema = enc.schema()
	for {
		value, err := records.Next()
		if errors.Is(err, io.EOF) {
			return out.Flush()
		} else if err == nil {
			err = keep(value)
		}
		if err != nil {
			return fmt.Errorf("%s: record %d: %w", name, f.Count+1, cutShort(err))
		}
	}
}

func cutShort(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the Avro container file is cut short")
	}
	return err
}

var errTooLarge = fmt.Errorf("larger than the limit of %d MiB", MaxRecordBytes>>20)

// Each calls fn with the records in order, until it fails. fn may keep them.
func (f *File) Each(fn func(Record) error) error {
	if _, err := f.spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	in := json.NewDecoder(bufio.NewReader(f.spool))
	for range f.Count {
		var record Record
		if err := in.Decode(&record); err != nil {
			return fmt.Errorf("read back the records: %w", err)
		}
		if err := fn(record); err != nil {
			return err
		}
	}
	return nil
}

// Close frees the temporary file.
func (f *File) Close() error {
	err := f.spool.Close()
	_ = os.Remove(f.spool.Name()) // Open has usually done it.
	return err
}
