package convert

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/hide"
)

// ErrNeedsRecord says that an upsert table cannot be prepared from a schema alone, since its primary key is in the records' keys.
var ErrNeedsRecord = errors.New("only a record's key can tell the table's primary key")

// upsertOutput keeps one row for each key in a table. The file order.go says which change wins.
type upsertOutput struct{ tableOutput }

// changeKind tells apart the changes that need a route of their own.
type changeKind struct {
	output     int
	value, key *descriptor.Schema
	deletes    bool
	// isDocument says that the primary key is a MongoDB document's _id.
	isDocument bool
	// writer is nil for a delete, to which only the config's own rules apply.
	writer *outputSchema
}

// checkUpsertFilter refuses a filter that cannot be applied to deletes.
func checkUpsertFilter(o *OutputSpec) error {
	if o.filtersRows && len(o.filter.Variables()) > 1 {
		return errors.New("a delete has no record, so this filter could not say whether it is for this table; read either the record, or only its topic, key and headers")
	}
	return nil
}

func (o *upsertOutput) decide(c *Conversion) (Decision, error) {
	op := c.decoder.Op()
	isMarked, unclear := c.meetsDeleteWhen(o.OutputSpec)
	decision := Decision{Verdict: Written, Deletes: isMarked || c.schema == nil || op == descriptor.Delete}
	hasRow := c.hasRow() && !isMarked && unclear == nil
	if o.filter == nil || o.filtersRows && !hasRow {
		return decision, unclear
	}
	if err := requireSent(c, func(_ int, name string) bool { return o.filter.Reads(name) }); err != nil {
		return decision, err
	}
	wanted, err := c.evaluator.Bool(o.filter, &c.input)
	switch {
	case wanted:
		return decision, unclear
	case o.filtersRows && (op == descriptor.Update || op == descriptor.Read):
		// A row that was changed to fall outside the filter must leave the mirror.
		return Decision{Verdict: Written, Deletes: true}, err
	default:
		return Decision{Verdict: Filtered}, err
	}
}

func (o *upsertOutput) write(ctx context.Context, c *Conversion, decision Decision) error {
	if c.decoder.Op() == descriptor.Truncate {
		return o.truncated(c)
	}
	if c.decoder.LacksDocument() {
		return errNoDocument
	}
	s, err := o.schemaOfChange(ctx, c, decision.Deletes)
	if err != nil {
		return err
	}
	if s == nil {
		c.skip(o.index, Tombstone)
		return nil
	}
	rank, err := o.rank(c, decision.Deletes)
	if err != nil {
		return err
	}
	return o.addRow(ctx, c, s, func(route *Route) ([]byte, bool, error) { return o.appendChange(ctx, c, s.keyed, route, rank) })
}

// schemaOfChange returns nil for a delete that has nothing to delete.
func (o *upsertOutput) schemaOfChange(ctx context.Context, c *Conversion, deletes bool) (_ *outputSchema, err error) {
	kind := changeKind{output: o.index, value: c.schema, deletes: deletes}
	// Under an envelope a tombstone only follows a delete, which has what order_by needs.
	followsDelete := o.converter.source.Config.Envelope != "" && !o.ordersByLog()
	if c.schema == nil && (c.Record().Key == nil || followsDelete) {
		return nil, nil
	}
	if !deletes {
		kind.writer = &c.writer.outputs[o.index]
		// An upsert replaces the whole row, so it would overwrite a value that was not sent with nothing.
		isShown := func(cell int, name string) bool {
			treatment, _ := c.writer.outputs[o.index].view.Root().Field(cell)
			return treatment != hide.Hidden || slices.ContainsFunc(o.added, func(c computed) bool { return c.Reads(name) })
		}
		if err := requireSent(c, isShown); err != nil {
			return nil, err
		}
	}
	document, err := o.document(ctx, c)
	if err != nil {
		return nil, err
	}
	// A row that is deleted by its own values must be found as its upserts were: by the value before the key.
	needsKey := !c.schema.HasFields(o.PrimaryKey) || deletes && (!c.hasRow() || !c.decoder.HasValues(c.schema, o.PrimaryKey))
	if document != nil {
		kind.value = document
		kind.isDocument = true
	} else if needsKey {
		if kind.key, err = c.decoder.DecodeKey(ctx); err != nil {
			return nil, err
		}
	}
	s, err := o.compileChange(c.topic, kind)
	if err != nil && c.schema == nil && o.converter.source.Config.Envelope != "" {
		return nil, nil // the delete before this tombstone had the row
	}
	if err != nil || !deletes {
		return s, err
	}
	if route := s.route.Load(); route != nil && route.Table.Current() {
		return s, nil
	}
	// A table that is made for a delete would take its types from the key alone.
	exists, err := o.tableExists(ctx, c)
	if !exists && err == nil && !slices.Contains(c.sampledFor, o.index) {
		exists, err = o.createFromSample(ctx, c)
		c.sampledFor = append(c.sampledFor, o.index)
	}
	if !exists {
		return nil, err
	}
	return s, nil
}

// createFromSample makes the table from a record that is yet to be converted, and reports whether one would do. A delete
// that is skipped for want of a table would not outrank an older change of its key, which another partition may still bring.
func (o *upsertOutput) createFromSample(ctx context.Context, c *Conversion) (bool, error) {
	// With order_by, another pipeline may feed the table too.
	if c.HasSiblings == nil || o.OrderBy == "" && !c.HasSiblings() {
		return false, nil
	}
	origin := c.Origin
	origin.Gates = nil
	trial := o.converter.Begin(origin)
	defer trial.End()
	sample := evidence{c}.Sample(ctx)
	for i := range sample {
		if trial.decode(ctx, &sample[i]) != nil || trial.schema == nil || trial.compileSchema(ctx) != nil || trial.applyRules() != nil {
			continue
		}
		decision, err := o.decide(trial)
		if err != nil || decision.Verdict != Written || decision.Deletes || trial.decoder.Op() == descriptor.Truncate {
			continue
		}
		// The row is thrown away. A record that is bad is dealt with when its turn comes.
		if err := o.write(ctx, trial, decision); !descriptor.IsBadRecord(err) {
			return err == nil, err
		}
	}
	return false, nil
}

func (o *upsertOutput) tableExists(ctx context.Context, c *Conversion) (bool, error) {
	name, err := o.converter.source.TableFor(o.OutputSpec, c.Topic, "")
	if err != nil {
		return false, err
	}
	exists, err := o.converter.tables.Table(name).Exists(ctx, c.Received)
	if err != nil {
		return false, &OutputError{Output: o.OutputSpec, Err: err}
	}
	return exists, nil
}

func (o *upsertOutput) prepare(ctx context.Context, value *outputSchema) error {
	if !value.schema.HasFields(o.PrimaryKey) {
		return ErrNeedsRecord
	}
	s, err := o.compileChange(value.topic, changeKind{output: o.index, value: value.schema, writer: value})
	if err != nil {
		return err
	}
	return o.tableOutput.prepare(ctx, s)
}

// compileChange compiles one kind of change, unless it has before.
func (o *upsertOutput) compileChange(t *topicSchemas, kind changeKind) (*outputSchema, error) {
	t.mu.RLock()
	s := t.changes[kind]
	t.mu.RUnlock()
	if s != nil {
		s.item.Use()
		return s, nil
	}
	primaryKey := o.PrimaryKey
	if kind.isDocument {
		primaryKey = documentKey
	}
	keyed, err := descriptor.NewKeyed(kind.value, kind.key, primaryKey, kind.deletes)
	if err != nil {
		return nil, err
	}
	if s, err = o.viewOfChange(t, kind, keyed); err != nil {
		return nil, err
	}
	return o.converter.keepChange(t, kind, s), nil
}

func (o *upsertOutput) truncated(c *Conversion) error {
	cause := fmt.Errorf("the database's table was truncated (topic %s, partition %d, offset %d), and BigQuery cannot apply that in order with the other changes",
		c.Topic, c.Partition, c.Record().Offset)
	if o.OnTruncate == "dead-letter" {
		return &fault.Error{Class: fault.BadRecord, ID: fault.TableTruncated, Cause: cause, Remedy: "the rows with an earlier change_time are gone from the database"}
	}
	return &OutputError{Output: o.OutputSpec, Err: fault.Hold(fault.TableTruncated, cause,
		"set on_truncate: dead-letter to go on, and leave the rows with an earlier change_time out of queries; "+
			"to be rid of those rows, also name a new table and take a new snapshot")}
}

// requireSent refuses a change that lacks a value which is needed.
func requireSent(c *Conversion, needs func(cell int, name string) bool) error {
	for _, cell := range c.decoder.Unsent(c.schema) {
		if name := c.schema.Type().Fields[cell].Name; needs(cell, name) {
			return &fault.Error{
				Class: fault.BadRecord, ID: fault.Unsent, Field: name,
				Cause:  errors.New("the database did not send this value, so the row was not changed"),
				Remedy: c.decoder.UnsentRemedy() + " and update the row again, or drop the field and keep it out of the filter",
			}
		}
	}
	return nil
}
