// Package workload makes the benchmark's records, and checks the rows that a sink makes of them.
package workload

import (
	"fmt"
	"math/rand/v2"
)

const (
	// batchBytes is about what a Kafka batch holds before compression.
	batchBytes = 128 << 10
	// Batches is how many different batches a workload has. A partition goes round them.
	Batches = 32
)

// Names lists the workloads, each of which is named for its format.
var Names = []string{"protobuf", "avro", "json"}

// Workload is a schema and its records.
type Workload struct {
	Name    string
	Columns []Column
	// Schema is the text of a .proto or .avsc file, and is empty for JSON.
	Schema string
	// PerBatch is the number of records in each batch.
	PerBatch int
	// RecordBytes is the mean size of a record.
	RecordBytes int
	Shape       Shape

	records [][]byte
	// rowCounts is set where there is a shape, and is by record.
	rowCounts []int64
}

// New makes a workload with so many times its usual columns. It is the same every time.
func New(name string, width int) (*Workload, error) {
	w := &Workload{Name: name, Columns: widen(order(), width)}
	var encode func(Object) ([]byte, error)
	var err error
	switch name {
	case "protobuf":
		w.Schema = protoSchema(w.Columns)
		encode, err = protoEncoder(w.Schema, w.Columns)
	case "avro":
		w.Columns = widen(event(), width)
		w.Schema = avroSchema(w.Columns)
		encode, err = avroEncoder(w.Schema)
	case "json":
		encode = func(o Object) ([]byte, error) { return appendJSON(nil, w.Columns, o) }
	default:
		err = fmt.Errorf("no workload is named %q; there are %v", name, Names)
	}
	if err != nil {
		return nil, err
	}
	size := 0
	for size < Batches*batchBytes || len(w.records)%Batches != 0 {
		record, err := encode(w.object(len(w.records)))
		if err != nil {
			return nil, fmt.Errorf("encode a record of %s: %w", name, err)
		}
		w.records = append(w.records, record)
		size += len(record)
	}
	w.PerBatch = len(w.records) / Batches
	w.RecordBytes = size / len(w.records)
	return w, nil
}

// object draws a record's values again, which is cheaper than to keep them.
func (w *Workload) object(index int) Object {
	return drawObject(rand.New(rand.NewPCG(40, uint64(index))), w.Columns)
}

// Place is where a record is in a topic.
type Place struct {
	Partition int32
	Offset    int64
}

// Index says which of the workload's records belongs at a place. Each partition starts at another batch.
func (w *Workload) Index(p Place) int {
	return int((int64(p.Partition)*int64(w.PerBatch) + p.Offset) % int64(len(w.records)))
}

// Records returns count records from an index, which must all be of one batch.
func (w *Workload) Records(index, count int) [][]byte { return w.records[index : index+count] }
