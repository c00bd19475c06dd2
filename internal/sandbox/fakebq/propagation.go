package fakebq

import (
	"slices"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/store"
)

// table is a stored table, with the changes to it that the Write API has yet to learn of.
type table struct {
	*store.Table
	lags []lag
	// accepted caches acceptedSchema. Connections notice a change by its address.
	accepted *schema.Schema
}

type lag struct {
	kind   lagKind
	column string
	until  time.Time
}

type lagKind int

const (
	newTable lagKind = iota
	recreatedTable
	newColumn
	relaxedColumn
)

func (f Faults) delay(kind lagKind) time.Duration {
	return time.Duration([...]Duration{
		newTable: f.NewTableDelay, recreatedTable: f.RecreatedTableDelay,
		newColumn: f.NewColumnDelay, relaxedColumn: f.RelaxedColumnDelay,
	}[kind])
}

// delay hides a change for as long as the faults ask.
func (t *table) delay(f Faults, kind lagKind, column string) {
	if d := f.delay(kind); d > 0 {
		t.lags = append(t.lags, lag{kind, column, time.Now().Add(d)})
	}
}

func (t *table) settle(over func(lag) bool) {
	before := len(t.lags)
	t.lags = slices.DeleteFunc(t.lags, over)
	if len(t.lags) != before {
		t.accepted = nil
	}
}

func (t *table) lagging(kind lagKind, column string) bool {
	return slices.ContainsFunc(t.lags, func(l lag) bool { return l.kind == kind && l.column == column })
}

// acceptedSchema is the schema against which appends are checked.
func (t *table) acceptedSchema() *schema.Schema {
	if t.accepted == nil {
		t.accepted = &schema.Schema{Fields: schema.Clone(t.Resource.Schema.Fields)}
		schema.Walk(t.accepted.Fields, func(path string, f *schema.Field) {
			f.Pending = t.lagging(newColumn, path)
			if t.lagging(relaxedColumn, path) {
				f.Mode = schema.Required
			}
		})
	}
	return t.accepted
}

// writableTable returns a table as the Write API sees it. The caller holds s.mu.
func (s *Server) writableTable(ref schema.TableRef) (*table, error) {
	t := s.tables[ref]
	if t != nil {
		now := time.Now()
		t.settle(func(l lag) bool { return !now.Before(l.until) })
	}
	switch {
	case t != nil && t.lagging(recreatedTable, ""):
		return nil, tableNotFound(ref)
	case t != nil && !t.lagging(newTable, ""):
		return t, nil
	case s.faults.get().Outcomes.AbsentTableNotFound:
		return nil, tableNotFound(ref)
	}
	return nil, permissionDenied(TablesUpdateData, ref)
}

func tableNotFound(ref schema.TableRef) *apiError {
	return refuse(codes.NotFound, "Requested entity was not found.").about(tablePath(ref), storagepb.StorageError_TABLE_NOT_FOUND)
}
