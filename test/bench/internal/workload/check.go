package workload

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// Metadata is the columns that every row has besides the record's own.
var Metadata = []Column{
	{Name: "message_topic", Kind: String}, {Name: "message_partition", Kind: Int64}, {Name: "message_offset", Kind: Int64},
	{Name: "message_timestamp", Kind: Time}, {Name: "load_time", Kind: Time},
}

// Sample is a row as it reached BigQuery, in a table that is named for its topic.
type Sample struct {
	Table      string
	Descriptor *descriptorpb.DescriptorProto
	Row        []byte
	Arrived    time.Time
}

// Delivery is what a sink was given and what it made of that.
type Delivery struct {
	// Sent counts the rows that the records should give, and Rows those that came. Both are by topic, which is also by table.
	Sent, Rows map[string]int64
	Samples    []Sample
	// Untouched says that the rows should be the records' own bytes.
	Untouched bool
	// CountsOnly says that the rows came in files, which are not sampled.
	CountsOnly bool
}

// Check returns an error unless each record became its rows and each sample is right.
// It returns how long after its record's timestamp each decoded sample arrived.
func (w *Workload) Check(d Delivery) (delays []time.Duration, err error) {
	if !maps.Equal(d.Sent, d.Rows) {
		return nil, fmt.Errorf("the records sent are %v, but the rows are %v", d.Sent, d.Rows)
	}
	if len(d.Samples) == 0 && !d.CountsOnly {
		return nil, errors.New("no row was sampled")
	}
	if d.Untouched {
		return nil, w.checkUntouched(d.Samples)
	}
	types := map[*descriptorpb.DescriptorProto]protoreflect.MessageDescriptor{}
	seen := map[string]bool{}
	for _, s := range d.Samples {
		if types[s.Descriptor] == nil {
			file := &descriptorpb.FileDescriptorProto{Name: new("row.proto"), MessageType: []*descriptorpb.DescriptorProto{s.Descriptor}}
			compiled, err := protodesc.NewFile(file, nil)
			if err != nil {
				return nil, fmt.Errorf("the writer's schema: %w", err)
			}
			types[s.Descriptor] = compiled.Messages().Get(0)
		}
		message := dynamicpb.NewMessage(types[s.Descriptor])
		if err := proto.Unmarshal(s.Row, message); err != nil {
			return nil, fmt.Errorf("a row of %s: %w", s.Table, err)
		}
		row := objectOf(message)
		name := fmt.Sprintf("%s/%v at %v", s.Table, row["message_partition"], row["message_offset"])
		if index, isUnnested := row["message_index"]; isUnnested {
			name += fmt.Sprint(", index ", index)
		}
		if seen[name] {
			return nil, fmt.Errorf("the row of %s came twice", name)
		}
		seen[name] = true
		produced, err := w.checkRow(s, row)
		if err != nil {
			return nil, fmt.Errorf("the row of %s: %w", name, err)
		}
		delays = append(delays, s.Arrived.Sub(produced))
	}
	return delays, nil
}

func (w *Workload) checkUntouched(samples []Sample) error {
	for _, s := range samples {
		if !slices.ContainsFunc(w.records, func(record []byte) bool { return bytes.Equal(record, s.Row) }) {
			return fmt.Errorf("a row of %s is none of the records", s.Table)
		}
	}
	return nil
}

func (w *Workload) checkRow(s Sample, row Object) (produced time.Time, err error) {
	numbers := map[string]int64{}
	for _, c := range Metadata[1:] {
		number, ok := row[c.Name].(int64)
		if !ok || number < 0 {
			return produced, fmt.Errorf("%s is %v", c.Name, row[c.Name])
		}
		numbers[c.Name] = number
		delete(row, c.Name)
	}
	produced = time.UnixMicro(numbers["message_timestamp"])
	loaded := time.UnixMicro(numbers["load_time"])
	if s.Arrived.Sub(produced) > time.Hour || loaded.Before(produced) || loaded.After(s.Arrived) {
		return produced, fmt.Errorf("it arrived at %v, with message_timestamp %v and load_time %v", s.Arrived, produced, loaded)
	}
	rows := w.rows(w.Index(Place{int32(numbers["message_partition"]), numbers["message_offset"]}))
	index, _ := row["message_index"].(int64)
	want := rows[min(int(index), len(rows)-1)]
	want["message_topic"] = s.Table
	if diff := cmp.Diff(inMicroseconds(want), any(row)); diff != "" {
		return produced, fmt.Errorf("it differs from its record (-want +got):\n%s", diff)
	}
	return produced, nil
}

// inMicroseconds changes times in place to what a row holds.
func inMicroseconds(value any) any {
	switch value := value.(type) {
	case time.Time:
		return value.UnixMicro()
	case Object:
		for name, member := range value {
			value[name] = inMicroseconds(member)
		}
	case []any:
		for i, element := range value {
			value[i] = inMicroseconds(element)
		}
	}
	return value
}

func objectOf(message protoreflect.Message) Object {
	object := Object{}
	for field, value := range message.Range {
		object[string(field.Name())] = plain(value)
	}
	if unknown := message.GetUnknown(); len(unknown) > 0 {
		object["fields that the writer's schema lacks"] = unknown
	}
	return object
}

func plain(value protoreflect.Value) any {
	switch value := value.Interface().(type) {
	case protoreflect.Message:
		return objectOf(value)
	case protoreflect.List:
		list := make([]any, value.Len())
		for i := range list {
			list[i] = plain(value.Get(i))
		}
		return list
	default:
		return value
	}
}
