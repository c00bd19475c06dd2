package descriptor

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/descriptor/internal/avro"
	"github.com/weir/weir/descriptor/internal/protobuf"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/schema/protosource"
	"github.com/weir/weir/internal/support/textfile"
)

// Target is a reader's schema, Avro or Protobuf, that records are projected to. It is immutable.
type Target struct {
	// Number and ID are 0 for a target that was read from a file.
	Number, ID int

	compiled compiled
	// frame starts each projected record.
	frame []byte
	// text and files are what was read from a file: an Avro schema, or a .proto and its imports.
	text  string
	files *protosource.Set
}

// ReadTarget reads a target that need not be registered: a .proto file, an Avro schema
// in a file of any other name, or the Text of either. An empty Message picks the first.
func ReadTarget(ctx context.Context, location Location) (*Target, error) {
	t := &Target{}
	err := t.read(ctx, location)
	if err == nil {
		return t, nil
	}
	if location.File != "" && !strings.Contains(err.Error(), location.File) {
		err = fmt.Errorf("%s: %w", location.File, err)
	}
	return nil, fault.Hold(fault.BadSchema, err, "mend the target's schema")
}

func (t *Target) read(ctx context.Context, l Location) (err error) {
	text := []byte(l.Text)
	switch {
	case l.URL != "":
		return textError("a target's schema is a file, and not a URL")
	case strings.EqualFold(filepath.Ext(l.File), ".proto"):
		t.files, err = protosource.Load(ctx, l.File, l.ImportPaths)
	case l.File != "":
		text, err = textfile.Read(l.File)
	case strings.IndexAny(strings.TrimSpace(l.Text), `{["`) != 0:
		const name = "schema.proto"
		t.files, err = protosource.Compile(ctx, name, map[string]string{name: l.Text})
	}
	if err != nil {
		return err
	}
	if t.files != nil {
		return t.useMessage(t.files, l.Message)
	}
	t.text = string(text)
	decoder, err := avro.Compile(t.text)
	if err != nil {
		return err
	}
	if err := decoder.CheckDefaults(); err != nil {
		return err
	}
	return t.useSchema(decoder.Unprefixed())
}

func (t *Target) useSchema(schema compiled) error {
	if formatOf(schema) == JSON {
		return textError("it is a JSON Schema, and a target must be Avro or Protobuf")
	}
	t.compiled = schema
	t.frame = binary.BigEndian.AppendUint32([]byte{idMagic}, uint32(t.ID))
	return nil
}

func (t *Target) useMessage(files *protosource.Set, name string) error {
	message, found := files.MessageAt([]int{0})
	if name != "" || !found {
		var err error
		if message, err = files.Message(name); err != nil {
			return err
		}
	}
	indexes := indexesOf(files, message)
	if indexes == nil {
		return fmt.Errorf("message %s is declared in an import, where no frame can name it", message.FullName())
	}
	err := t.useSchema(protobuf.Compile(message))
	t.frame = appendIndexes(t.frame, indexes)
	return err
}

// indexesOf returns the message indexes that a frame needs to name a message, or nil if the main file does not declare it.
func indexesOf(files *protosource.Set, message protoreflect.MessageDescriptor) []int {
	var outer []int
	if parent, isNested := message.Parent().(protoreflect.MessageDescriptor); isNested {
		outer = indexesOf(files, parent)
		if outer == nil {
			return nil
		}
	}
	// The registry may not count the entry types of maps, so the index is at most the descriptor's.
	for i := range message.Index() + 1 {
		indexes := append(slices.Clone(outer), i)
		if found, ok := files.MessageAt(indexes); ok && found.FullName() == message.FullName() {
			return indexes
		}
	}
	return nil
}

func appendIndexes(dst []byte, indexes []int) []byte {
	if slices.Equal(indexes, []int{0}) {
		return append(dst, 0)
	}
	dst = binary.AppendVarint(dst, int64(len(indexes)))
	for _, index := range indexes {
		dst = binary.AppendVarint(dst, int64(index))
	}
	return dst
}

func formatOf(schema compiled) Format {
	switch schema.(type) {
	case *avro.Decoder:
		return Avro
	case *protobuf.Decoder:
		return Protobuf
	default:
		return JSON
	}
}

// Format is Avro or Protobuf.
func (t *Target) Format() Format { return formatOf(t.compiled) }

// AppendJSON appends a record that was projected to this target as a JSON object,
// with values as a table's JSON column has them. It is meant for people, and is slow.
func (t *Target) AppendJSON(dst, framed []byte) ([]byte, error) {
	body, found := bytes.CutPrefix(framed, t.frame)
	if !found {
		return dst, fault.Record(fault.Undecodable, "the record does not have the target's frame")
	}
	var decoded tape.Tape
	if err := t.compiled.Decode(&decoded, body); err != nil {
		return dst, err
	}
	return decoded.AppendJSON(dst, tape.Signed(model.Record, 0), t.compiled.Type(), math.MaxInt), nil
}
