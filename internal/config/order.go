package config

import (
	"regexp"
	"slices"
	"strings"
)

// The values of order_by that name no field of the record.
const (
	OrderByOffset    = "offset"
	OrderByTimestamp = "message_timestamp"
	OrderByPosition  = "change_position"
)

// OrdersByField reports that order_by names a field of the record.
func (o *Output) OrdersByField() bool {
	return !slices.Contains([]string{"", OrderByOffset, OrderByTimestamp, OrderByPosition}, o.OrderBy)
}

func (l *loader) checkOrder(p *Pipeline, o *Output, path string) {
	key := join(path, "order_by")
	switch {
	case o.OrderBy == OrderByPosition && p.Envelope != Debezium:
		l.report(key, "only a change event has a position; add envelope: debezium, or name a field")
	case o.OrdersByField():
		l.checkFieldPath(key, o.OrderBy)
	case o.OrderBy == "" && !l.broken[key] && l.takesSeveralTopics(p, o):
		l.report(join(path, "mode"), "several topics feed this table, and their offsets do not compare; say which change is newer with order_by: "+
			"a field, %s, %s under Debezium, or %s if no key is in two topics", OrderByTimestamp, OrderByPosition, OrderByOffset)
	}
}

// takesSeveralTopics reports whether more than one topic may feed an output's table, through it or through another.
func (l *loader) takesSeveralTopics(p *Pipeline, o *Output) bool {
	if strings.Contains(o.Table, "{") {
		return false // each topic has a table of its own
	}
	if len(p.Topics) != 1 {
		return len(p.Topics) > 1 || p.TopicPattern != regexp.QuoteMeta(p.TopicPattern)
	}
	return l.writers().mixed[l.config.tableID(o.Table)]
}
