package workload

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/descriptorpb"
)

func TestAWrongDeliveryFailsTheRun(t *testing.T) {
	w := &Workload{Columns: []Column{integer("id", Int64, 1e15)}, PerBatch: 2, records: [][]byte{{0}, {1}, {2}, {3}}}
	descriptor := &descriptorpb.DescriptorProto{Name: new("Row")}
	for i, c := range append([]Column{w.Columns[0]}, Metadata...) {
		typ := descriptorpb.FieldDescriptorProto_TYPE_INT64
		if c.Kind == String {
			typ = descriptorpb.FieldDescriptorProto_TYPE_STRING
		}
		descriptor.Field = append(descriptor.Field, &descriptorpb.FieldDescriptorProto{Name: &c.Name, Number: new(int32(i + 1)), Type: &typ})
	}
	const id, topic, partition, offset, timestamp, loadTime, unknown = 1, 2, 3, 4, 5, 6, 7
	produced := time.UnixMilli(1_800_000_000_000)
	// sample returns the right row for offset 1 of partition 1, with a field changed, or left out if the value is negative.
	sample := func(field protowire.Number, value int64) Sample {
		row := protowire.AppendString(protowire.AppendTag(nil, topic, protowire.BytesType), "t")
		fields := map[protowire.Number]int64{
			id: w.object(3)["id"].(int64), partition: 1, offset: 1, timestamp: produced.UnixMicro(), loadTime: produced.UnixMicro() + 1,
		}
		fields[field] = value
		for number, value := range fields {
			if value >= 0 {
				row = protowire.AppendVarint(protowire.AppendTag(row, number, protowire.VarintType), uint64(value))
			}
		}
		return Sample{Table: "t", Descriptor: descriptor, Row: row, Arrived: produced.Add(time.Second)}
	}
	right := sample(unknown, -1)
	four := map[string]int64{"t": 4}
	of := func(samples ...Sample) Delivery { return Delivery{Sent: four, Rows: four, Samples: samples} }
	counted := func(rows map[string]int64) Delivery {
		return Delivery{Sent: four, Rows: rows, Samples: []Sample{right}}
	}
	forwarded := func(row ...byte) Delivery {
		return Delivery{Sent: four, Rows: four, Samples: []Sample{{Row: row}}, Untouched: true}
	}

	if delays, err := w.Check(of(right)); err != nil || len(delays) != 1 || delays[0] != time.Second {
		t.Errorf("a right delivery gave the delays %v and the error %v", delays, err)
	}
	if _, err := w.Check(forwarded(2)); err != nil {
		t.Errorf("a forwarded record gave the error %v", err)
	}
	for name, c := range map[string]struct {
		Delivery
		want string
	}{
		"a row short":         {counted(map[string]int64{"t": 3}), "the rows are"},
		"a row too many":      {counted(map[string]int64{"t": 5}), "the rows are"},
		"a dead letter":       {counted(map[string]int64{"t": 4, "weir_dead_letters": 1}), "the rows are"},
		"no sample":           {of(), "no row was sampled"},
		"a row twice":         {of(right, right), "came twice"},
		"a wrong value":       {of(sample(id, 7)), "differs"},
		"a missing value":     {of(sample(id, -1)), "differs"},
		"a field too many":    {of(sample(unknown, 1)), "differs"},
		"another offset":      {of(sample(offset, 0)), "differs"},
		"no offset":           {of(sample(offset, -1)), "message_offset is"},
		"a time in ms":        {of(sample(timestamp, produced.UnixMilli())), "with message_timestamp"},
		"a changed record":    {forwarded(2, 0), "none of the records"},
		"a row that is short": {of(Sample{Table: "t", Descriptor: descriptor, Row: right.Row[:2]}), "a row of t"},
	} {
		if _, err := w.Check(c.Delivery); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: the error is %v, and should say %q", name, err, c.want)
		}
	}
}
