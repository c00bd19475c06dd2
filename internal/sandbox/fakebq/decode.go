package fakebq

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/row"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

// decodedRows holds, by index in the request, each row's values, change, partition and fault.
type decodedRows struct {
	rows       [][]any
	changes    []row.Change
	partitions []string
	// expired marks the rows whose partition is gone.
	expired []bool
	faults  []error
}

func (c *connection) decode(req *storagepb.AppendRowsRequest, b *binding, t *schema.Table, outcomes Outcomes) (*decodedRows, error) {
	missing := map[string]storagepb.AppendRowsRequest_MissingValueInterpretation{}
	for name, interpretation := range req.GetMissingValueInterpretations() {
		if schema.Find(b.accepted.Fields, name) < 0 {
			return nil, invalid("missing_value_interpretations names %q, which is not a top-level column.", name)
		}
		missing[strings.ToLower(name)] = interpretation
	}
	shared := &row.Request{
		Now: time.Now(),
		UseDefault: func(column string) bool {
			return cmp.Or(missing[strings.ToLower(column)], c.missing) == storagepb.AppendRowsRequest_DEFAULT_VALUE
		},
		LenientWire: outcomes.LenientWire, RoundDecimals: outcomes.RoundDecimals, RejectNonFinite: outcomes.RejectNonFinite,
	}
	partitioner := row.NewPartitioner(t, shared.Now, outcomes.NarrowPartitionWindow)
	serialized := req.GetProtoRows().GetRows().GetSerializedRows()
	n := len(serialized)
	d := &decodedRows{
		rows: make([][]any, n), changes: make([]row.Change, n),
		partitions: make([]string, n), expired: make([]bool, n), faults: make([]error, n),
	}
	for i, data := range serialized {
		d.rows[i], d.changes[i], d.faults[i] = b.decoder.Decode(shared, data)
		if d.faults[i] != nil {
			continue
		}
		d.faults[i] = c.checkMode(d.changes[i].Type)
		if d.faults[i] != nil || partitioner == nil {
			continue
		}
		d.partitions[i], d.expired[i], d.faults[i] = partitioner.Place(d.rows[i])
		if d.expired[i] || d.changes[i].Type == row.Delete {
			d.partitions[i] = ""
		}
	}
	return d, nil
}

// claimPartitions returns the partitions that the rows would add, and faults the rows past the cap.
func (d *decodedRows) claimPartitions(existing map[string]bool) (added []string) {
	claimed := map[string]bool{}
	for i, name := range d.partitions {
		switch {
		case name == "" || existing[name] || claimed[name]:
		case len(existing)+len(added) >= schema.MaxPartitions:
			d.faults[i] = row.ErrTooManyPartitions
		default:
			claimed[name] = true
			added = append(added, name)
		}
	}
	return added
}

// refusal rejects the whole request if any row has a fault.
func (d *decodedRows) refusal(name streamName, faults Faults) error {
	if i := slices.IndexFunc(d.faults, func(err error) bool {
		return err != nil && faults.Outcomes.UnlistedRowErrors && row.IsUndocumented(err)
	}); i >= 0 {
		return invalid("%v. Entity: %s", d.faults[i], name)
	}
	var listed []*storagepb.RowError
	for i, err := range d.faults {
		if err != nil && (faults.MaxRowErrors <= 0 || len(listed) < faults.MaxRowErrors) {
			listed = append(listed, &storagepb.RowError{Index: int64(i), Code: storagepb.RowError_FIELDS_ERROR, Message: err.Error()})
		}
	}
	if listed == nil {
		return nil
	}
	e := invalid("Errors found while processing rows. Please refer to the row_errors field for details. The list may not be complete because of the size limitations. Entity: %s", name)
	e.rows = listed
	return e.via(InBand)
}
