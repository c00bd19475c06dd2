package table

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	rest "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/internal/fault"
)

// This file keeps what weir must remember about a table in the table's own labels.

const (
	// orderLabel says how the sequence numbers of an upsert table's changes are made.
	orderLabel = "weir_order"
	// LogOrder is the Order.Kind that goes by the records' places in their logs.
	LogOrder = "log"

	// mirrorAnew is a remedy. The backfill is needed because the group goes on from its offsets, whatever the table.
	mirrorAnew = "name a new table, and load the earlier changes into it with `weir backfill --pipeline NAME --output TABLE --from TIME --to now` or a new snapshot"

	// clockLabel has a bound on the clocks that ranked the table's changes, where one was ahead of the time.
	clockLabel = "weir_clock"

	tracePrefix = "weir-group-"
	// mostTraces bounds a group's labels on one table, which has room for 64 in all.
	mostTraces = 8
	maxLabels  = 64
)

var (
	orderValue = regexp.MustCompile(`^v2_([a-z0-9]{1,16})_([0-9]{1,18})_([0-9]{1,18})$`)
	// Version 1 had a label for each topic, with the topic's id and an era, and ranked changes by their offsets.
	offsetLabel = regexp.MustCompile(`^weir_.*_[0-9a-f]{8}$`)
	offsetValue = regexp.MustCompile(`^v1_[0-9a-f]{32}_([0-9]{1,18})$`)
	notInLabel  = regexp.MustCompile(`[^a-z0-9_-]`)
)

// allLabels returns those of a new table.
func (s Spec) allLabels() map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, s.Labels)
	if s.OrderKind != "" {
		labels[orderLabel] = Order{Kind: s.OrderKind, Era: 1}.label()
	}
	if s.Trace != nil && s.Trace.isDue(labels) {
		labels[s.Trace.label()] = s.Trace.value()
	}
	return labels
}

// Order says how a table's changes are ranked.
type Order struct {
	// Kind is LogOrder, or a digest of what else ranks them.
	Kind string
	// Era comes first in each sequence number. It rises when the kind changes, since numbers of two kinds do not compare.
	Era uint64
	// Since is when the era began, in Unix milliseconds, or 0 if the table had no rows before it.
	Since int64
	// OffsetEra is the era of the rows that version 1 wrote from the topic that was asked about.
	OffsetEra uint64
}

func (o Order) label() string { return fmt.Sprintf("v2_%s_%d_%d", o.Kind, o.Era, o.Since) }

// Order returns how the table ranks changes, and labels one that does not say yet. It holds if that is not the wanted kind.
func (t *Table) Order(ctx context.Context, kind, topic string) (Order, error) {
	if err := t.lock(ctx); err != nil {
		return Order{}, err
	}
	defer t.unlock()
	if order, err := t.labelledOrder(topic); err == nil && order.Kind == kind {
		return order, nil
	}
	resource, err := t.read(ctx)
	if err != nil {
		return Order{}, err
	}
	order, err := t.labelledOrder(topic)
	if err != nil || order.Kind == kind {
		return order, err
	}
	next := Order{Kind: kind, Era: order.Era + 1, Since: time.Now().UnixMilli(), OffsetEra: order.OffsetEra}
	switch {
	case order.Kind == "" && !t.state.hasRows:
		next.Since = 0
	case order.Kind == "", order.Kind == "offsets" && kind == LogOrder:
		// The log's order goes on from that of the offsets, since every unread change is later than the rows.
	default:
		return Order{}, fault.Hold(fault.OrderChanged,
			fmt.Errorf("the rows of table %s were ranked in another way than order_by now says, so new changes do not compare with them", t.name),
			fmt.Sprintf("put order_by back; or %s; or, if every unread change is newer than the table's rows, replay the dead letters and run "+
				"bq update --set_label %s:%s %s:%s.%s", mirrorAnew, orderLabel, next.label(), t.name.Project, t.name.Dataset, t.name.Table))
	}
	return next, t.setLabel(ctx, resource, orderLabel, next.label())
}

// labelledOrder gives the kind "offsets" to a table of version 1, and none to one without labels.
func (t *Table) labelledOrder(topic string) (order Order, err error) {
	unreadable := func(label string) error {
		return fault.Hold(fault.NewerFormat,
			fmt.Errorf("the label %s of table %s is %q, which a later version of weir or a person wrote, so new changes could lose to its rows", label, t.name, t.state.labels[label]),
			"run that version, put the label back as it was, or "+mirrorAnew)
	}
	own := fmt.Sprintf("weir_%.48s_%08x", notInLabel.ReplaceAllString(strings.ToLower(topic), "_"), crc32.ChecksumIEEE([]byte(topic)))
	for label, value := range t.state.labels {
		found := offsetValue.FindStringSubmatch(value)
		if found == nil && label == own {
			return order, unreadable(label)
		}
		if found == nil || !offsetLabel.MatchString(label) {
			continue
		}
		era, _ := strconv.ParseUint(found[1], 10, 63) // 18 digits fit
		order.Kind = "offsets"
		order.Era = max(order.Era, era)
		if label == own {
			order.OffsetEra = era
		}
	}
	value, labelled := t.state.labels[orderLabel]
	found := orderValue.FindStringSubmatch(value)
	switch {
	case found != nil:
		order.Kind = found[1]
		order.Era, _ = strconv.ParseUint(found[2], 10, 63)
		order.Since, _ = strconv.ParseInt(found[3], 10, 63)
	case labelled:
		err = unreadable(orderLabel)
	}
	return order, err
}

// ClockBound returns the bound that RaiseClockBound has left, or 0.
func (t *Table) ClockBound(ctx context.Context) (int64, error) {
	found, err := t.readSince(ctx, time.Now().Add(-fresh))
	return clockBound(found.labels), err
}

func clockBound(labels map[string]string) int64 {
	bound, _ := strconv.ParseInt(labels[clockLabel], 10, 64)
	return bound
}

// RaiseClockBound makes sure that the table's bound is not below a clock.
func (t *Table) RaiseClockBound(ctx context.Context, clock int64) error {
	isDue := func(labels map[string]string) bool { return clockBound(labels) < clock }
	bound := clock + time.Hour.Milliseconds() // since BigQuery allows few changes of a table
	return t.labelIf(ctx, isDue, clockLabel, strconv.FormatInt(bound, 10))
}

// schemaLabel has the fingerprint of the first bare Avro schema by which a pipeline wrote to the table.
func schemaLabel(pipeline string) string {
	return fmt.Sprintf("weir-schema-%08x", crc32.ChecksumIEEE([]byte(pipeline)))
}

// FirstSchema returns the fingerprint that NoteSchema has left, or 0.
func (t *Table) FirstSchema(ctx context.Context, pipeline string) (uint64, error) {
	found, err := t.readSince(ctx, time.Now().Add(-fresh))
	fingerprint, _ := strconv.ParseUint(found.labels[schemaLabel(pipeline)], 16, 64)
	return fingerprint, err
}

// NoteSchema labels a table that has been prepared, unless it has a schema of that pipeline or no room for one.
func (t *Table) NoteSchema(ctx context.Context, pipeline string, fingerprint uint64) error {
	isDue := func(labels map[string]string) bool {
		return labels[schemaLabel(pipeline)] == "" && len(labels) < maxLabels
	}
	return t.labelIf(ctx, isDue, schemaLabel(pipeline), fmt.Sprintf("%016x", fingerprint))
}

// Trace is the label which says that a consumer group has written a topic's records to a table. With
// it, a group whose offsets Kafka has lost is told from one that has never run.
type Trace struct {
	Group, Topic string
	TopicID      [16]byte
}

func (r Trace) prefix() string {
	return fmt.Sprintf("%s%08x-", tracePrefix, crc32.ChecksumIEEE([]byte(r.Group)))
}
func (r Trace) label() string {
	return fmt.Sprintf("%s%08x", r.prefix(), crc32.ChecksumIEEE([]byte(r.Topic)))
}
func (r Trace) value() string { return fmt.Sprintf("v1_%x", r.TopicID) }

// isDue reports that a table's labels lack the trace, and have room for it.
func (r Trace) isDue(labels map[string]string) bool {
	value, labelled := labels[r.label()]
	return value != r.value() && (labelled || !r.isFull(labels) && len(labels) < maxLabels)
}

// isFull reports that the group has all the labels that it may have on a table.
func (r Trace) isFull(labels map[string]string) bool {
	traces := 0
	for label := range labels {
		if strings.HasPrefix(label, r.prefix()) {
			traces++
		}
	}
	return traces >= mostTraces
}

// Traced is what a table's labels say of a group and a topic.
type Traced uint8

// The answers, from the weakest sign of an earlier reading to the strongest.
const (
	Untraced Traced = iota
	// Older is for a table with rows from before weir left such labels.
	Older
	// EarlierTopic had the same name.
	EarlierTopic
	// Perhaps is for a table with rows that could not have got the label.
	Perhaps
	SameTopic
)

// FindTrace reads the table, unless that was only just done. MayLabel says whether the table would have been labelled.
func (t *Table) FindTrace(ctx context.Context, trace Trace, mayLabel bool) (Traced, error) {
	found, err := t.readSince(ctx, time.Now().Add(-fresh))
	switch value, labelled := found.labels[trace.label()]; {
	case value == trace.value():
		return SameTopic, nil
	case labelled:
		return EarlierTopic, nil
	case found.hasRows && (!mayLabel || !trace.isDue(found.labels)):
		return Perhaps, nil
	case found.hasOlderRows:
		return Older, nil
	}
	return Untraced, err
}

// hasOlderRows reports that a table has rows of Kafka's records that no group's label may account for. A release that left no
// labels is known by the tables that it created. In another's table, any group's label shows that labels are being left.
func hasOlderRows(resource *rest.Table) bool {
	if !hasRows(resource) || strings.HasPrefix(resource.Description, createdByWeir) {
		return false
	}
	isLabelled := false
	for label := range resource.Labels {
		isLabelled = isLabelled || strings.HasPrefix(label, tracePrefix)
	}
	return originalColumns(resource) > 0 || !isLabelled && hasOffsetColumn(fieldsOf(resource))
}

func hasOffsetColumn(fields []*rest.TableFieldSchema) bool {
	return slices.ContainsFunc(fields, func(field *rest.TableFieldSchema) bool {
		return field.Name == "message_offset" || hasOffsetColumn(field.Fields)
	})
}

// LeaveTrace labels a table that has been prepared, unless it has the label or no room for it.
func (t *Table) LeaveTrace(ctx context.Context, trace Trace) error {
	return t.labelIf(ctx, trace.isDue, trace.label(), trace.value())
}

// labelIf reads the table only if the labels that it last had make the new one due.
func (t *Table) labelIf(ctx context.Context, isDue func(labels map[string]string) bool, label, value string) error {
	if err := t.lock(ctx); err != nil {
		return err
	}
	defer t.unlock()
	if !isDue(t.state.labels) {
		return nil
	}
	resource, err := t.read(ctx)
	if err != nil || !isDue(t.state.labels) {
		return err
	}
	return t.setLabel(ctx, resource, label, value)
}

func (t *Table) setLabel(ctx context.Context, read *rest.Table, label, value string) error {
	if read == nil {
		return fault.Wait(fault.Propagating, errRace)
	}
	if t.client.rehearsing {
		return nil
	}
	began := time.Now()
	patched, err := t.patchWith(ctx, read, &rest.Table{Labels: map[string]string{label: value}}, "label table ")
	if err == nil {
		t.adopt(patched, began)
	}
	return err
}
