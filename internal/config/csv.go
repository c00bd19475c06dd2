package config

import "strings"

// CSVRecords describes records that are rows of CSV.
type CSVRecords struct {
	// The cells' names, in their order. Required.
	Columns []string `yaml:"columns"`
	// What stands between two cells. Default: `comma`.
	Delimiter string `yaml:"delimiter" oneof:"comma semicolon tab pipe"`
}

// IsPlain is true of the formats that have no schema and no frame.
func IsPlain(format string) bool { return format == "text" || format == "bytes" || format == "csv" }

func (l *loader) checkPlainFormat(p *Pipeline, path string) {
	if p.Format != "csv" && p.Format != "" {
		l.refuseKeys(path, []string{"csv"}, "needs format: csv")
	}
	if IsPlain(p.Format) {
		l.refuseKeys(path, []string{"schema", "envelope"}, "has no effect on "+p.Format+" records")
	}
	if p.Format == "csv" {
		l.checkCSVColumns(p.CSV.Columns, path)
	}
}

// checkCSVColumns checks the names of a topic's cells, which no header can give, since a reader may start anywhere.
func (l *loader) checkCSVColumns(columns []string, path string) {
	key := join(path, "csv.columns")
	if len(columns) == 0 && !l.broken[key] {
		l.report(join(path, "format"), "csv records need the names of their cells; add csv: {columns: [id, name]}")
	}
	named := map[string]bool{}
	for i, name := range columns {
		switch {
		case strings.TrimSpace(name) == "":
			l.report(index(key, i), "a column needs a name")
		case named[strings.ToLower(name)]:
			l.report(index(key, i), "the column %q is listed twice", name)
		}
		named[strings.ToLower(name)] = true
	}
}
