package connect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/tool/draft"
)

// unwrapping is what Debezium's ExtractNewRecordState does besides taking the row out of an event.
type unwrapping struct {
	setting string
	// rewrites says that a delete becomes its last row, with a mark.
	rewrites, addsHeaders bool
}

func (im *importer) extractNewRecordState(prefix string) transform {
	// The first setting has replaced the other two, and wins where a release knows all three.
	const current = ".delete.tombstone.handling.mode"
	mode := im.choice(prefix+current, "tombstone", "drop", "rewrite", "rewrite-with-tombstone", "delete-to-tombstone")
	earlier := im.choice(prefix+".delete.handling.mode", "drop", "rewrite", "none")
	keepsTombstones := !im.flag(prefix+".drop.tombstones", true)
	switch {
	case im.has(prefix + current):
		keepsTombstones = mode == "rewrite-with-tombstone"
	case im.has(prefix+".delete.handling.mode") || im.has(prefix+".drop.tombstones"):
		mode = strings.Replace(earlier, "none", "tombstone", 1)
	case im.deletes:
		im.note(draft.Differs, prefix, "it does not say what becomes of deletes, so they delete, as in current releases of Debezium; older ones dropped them")
	}
	unwrap := &unwrapping{setting: prefix, rewrites: strings.HasPrefix(mode, "rewrite"), addsHeaders: im.text(prefix+".add.headers") != ""}
	if unwrap.addsHeaders {
		im.note(draft.LeftOut, prefix+".add.headers", "no column comes from a header")
	}
	added := im.eventFields(prefix)
	if unwrap.rewrites {
		added = append(added, [2]string{"__deleted", `change.op == "d" ? "true" : "false"`})
	}
	return func(f flow) []flow {
		f.hasTombstones = f.hasTombstones && keepsTombstones
		switch {
		case im.isSchemaless:
			im.note(draft.Differs, prefix, "Debezium knows an event by its schema, so it passes schemaless JSON on whole, and so does this config")
			return []flow{f}
		case !f.value.isAsRead() || len(f.value.path) > 0 || f.unwrap != nil:
			im.refuse(prefix, "weir takes the row out of an event first, and an earlier transform changes the event")
			return []flow{f}
		}
		f.unwrap = unwrap
		f.hasTombstones = f.hasTombstones || mode == "tombstone" || mode == "delete-to-tombstone"
		for _, field := range added {
			f.value = f.value.with(field[0], literal(field[1], prefix), prefix)
		}
		return []flow{f}
	}
}

// eventFields returns the name and the expression of each field under add.fields.
func (im *importer) eventFields(prefix string) (added [][2]string) {
	name := prefix + ".add.fields"
	start := im.text(name + ".prefix")
	if _, isSet := im.settings[name+".prefix"]; !isSet {
		start = "__"
	}
	for _, item := range im.list(name) {
		field, alias, _ := strings.Cut(item, ":")
		path := strings.Split(field, ".")
		if len(path) == 1 && !slices.Contains([]string{"op", "ts_ms"}, field) {
			path = []string{"source", field}
		}
		isElsewhere := slices.Contains([]string{"ts_us", "ts_ns", "id", "total_order", "data_collection_order", "updateDescription"}, field)
		if isElsewhere || len(path) > 1 && (path[0] != "source" || path[1] == "query" || path[1] == "redo_sql") {
			im.refuse(name, "weir cannot add %s; it reads an event's op, ts_ms and source, without the SQL statement", field)
			continue
		}
		added = append(added, [2]string{start + cmp.Or(alias, strings.ReplaceAll(field, ".", "_")), selection("change", path)})
	}
	return added
}

// eventFilter returns the condition that leaves out the events which the connector does not act on.
func (im *importer) eventFilter(f flow) string {
	deletes := im.deletes && f.hasTombstones
	if im.upserts && f.unwrap.rewrites && !deletes {
		im.refuse(f.unwrap.setting, "the connector keeps a deleted row with __deleted set, and weir's upserts cannot; this config ignores deletes")
	}
	if deletes || f.unwrap.rewrites && !im.upserts {
		return `change.op != "t"`
	}
	return `change.op in ["c", "u", "r"]`
}
