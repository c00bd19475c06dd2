package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/timetext"
)

var (
	columnTypes = []string{"STRING", "BYTES", "INT64", "FLOAT64", "NUMERIC", "BIGNUMERIC", "BOOL", "TIMESTAMP", "DATETIME", "DATE", "TIME", "JSON", "GEOGRAPHY"}
	typeAliases = map[string]string{"INTEGER": "INT64", "INT": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "DECIMAL": "NUMERIC", "BIGDECIMAL": "BIGNUMERIC"}
	timeKinds   = map[string]model.Kind{"TIMESTAMP": model.Timestamp, "DATETIME": model.DateTime, "DATE": model.Date, "TIME": model.Time}
)

// ColumnTypes returns the names that columns.types takes, in upper case.
func ColumnTypes() []string {
	return slices.Concat(columnTypes, slices.Sorted(maps.Keys(typeAliases)))
}

// checkColumnType leaves the type with its standard name.
func (l *loader) checkColumnType(t *ColumnType, path string) {
	if l.broken[path] || l.broken[join(path, "type")] || !l.require(t.Type != "", path, "type", "name the column's type, such as TIMESTAMP") {
		return
	}
	name := strings.ToUpper(t.Type)
	t.Type = cmp.Or(typeAliases[name], name)
	if err := oneOf(t.Type, columnTypes); err != nil {
		l.report(join(path, "type"), "a column's type %v", err)
		return
	}
	kind, isTime := timeKinds[t.Type]
	switch {
	case !isTime:
		l.refuseKeys(path, []string{"unit", "format", "zone"}, "is for the types TIMESTAMP, DATETIME, DATE and TIME")
		return
	case kind == model.Time && t.Unit == "d":
		l.report(join(path, "unit"), "a TIME counts from midnight, in s, ms, us or ns")
	case kind == model.Time:
		l.refuseKeys(path, []string{"zone"}, "needs a date, which a TIME lacks")
	}
	_, formatErr, zoneErr := t.compile()
	if formatErr != nil {
		l.report(join(path, "format"), "%v", formatErr)
	}
	if zoneErr != nil {
		l.report(join(path, "zone"), "%v", zoneErr)
	}
}

// Spelling returns how the field of a loaded config writes its times, or nil if it has only a type.
func (t ColumnType) Spelling() *timetext.Spelling {
	if t == (ColumnType{Type: t.Type}) {
		return nil
	}
	spelling, _, _ := t.compile()
	return spelling
}

func (t ColumnType) compile() (spelling *timetext.Spelling, formatErr, zoneErr error) {
	spelling = &timetext.Spelling{Kind: timeKinds[t.Type], Unit: t.Unit}
	if t.Format != "" {
		spelling.Format, formatErr = timetext.CompileFormat(t.Format, spelling.Kind)
	}
	if t.Zone != "" {
		spelling.Zone, zoneErr = timetext.LoadZone(t.Zone)
	}
	return spelling, formatErr, zoneErr
}
