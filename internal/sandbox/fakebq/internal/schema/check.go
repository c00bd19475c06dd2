package schema

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// MaxPartitions is how many partitions a table may have.
	MaxPartitions = 10_000

	maxColumns           = 10_000
	maxRecordDepth       = 15
	maxColumnDescription = 1024
	maxTableDescription  = 16_384
	maxClusteringColumns = 4
	maxPrimaryKeyColumns = 16
)

var (
	standardTypeNames = map[string]string{
		"BOOL": Bool, "INT64": Int, "FLOAT64": Float, "STRUCT": Record, "DECIMAL": Numeric, "BIGDECIMAL": BigNumeric,
	}
	timeTypes       = []string{Date, DateTime, Timestamp}
	clusteringTypes = append([]string{Bool, Int, Numeric, BigNumeric, String, Geography, Range}, timeTypes...)
	primaryKeyTypes = append([]string{Bool, Int, Numeric, BigNumeric, String, Bytes}, timeTypes...)
	allTypes        = append([]string{Float, Bytes, Time, JSON, Interval, Record}, clusteringTypes...)
)

// Refusal is an error worded as BigQuery's are: a sentence, which the client gets as it is.
func Refusal(format string, args ...any) error { return fmt.Errorf(format, args...) }

// CheckTable respells t's types and modes as BigQuery stores them, and returns
// the first reason for which BigQuery would refuse it.
func (r Rules) CheckTable(t *Table) error {
	if err := r.checkTableName(t.Ref.Table); err != nil {
		return err
	}
	if utf8.RuneCountInString(t.Description) > maxTableDescription {
		return Refusal("The table description is too long. The maximum length is %d characters", maxTableDescription)
	}
	if err := checkLabels(t.Labels); err != nil {
		return err
	}
	if err := r.checkFields(t.Schema.Fields, "", 0); err != nil {
		return err
	}
	columns := 0
	Walk(t.Schema.Fields, func(string, *Field) { columns++ })
	if columns > maxColumns {
		return Refusal("Too many fields: %d, counting nested ones, and the limit is %d", columns, maxColumns)
	}
	if err := checkPartitioning(t); err != nil {
		return err
	}
	if err := checkPrimaryKey(t); err != nil {
		return err
	}
	return checkClustering(t)
}

func (r Rules) checkFields(fields []*Field, prefix string, depth int) error {
	seen := make(map[string]bool, len(fields))
	for _, f := range fields {
		if f == nil {
			return Refusal("A field of the schema is null")
		}
		if err := r.checkColumnName(f.Name); err != nil {
			return err
		}
		path := prefix + f.Name
		folded := strings.ToLower(f.Name)
		if seen[folded] {
			return Refusal("Field %s already exists in schema", path)
		}
		seen[folded] = true
		respell(f)
		if problem := fieldProblem(f, depth); problem != "" {
			return Refusal("Field %s %s", path, problem)
		}
		if err := r.checkFields(f.Fields, path+".", depth+1); err != nil {
			return err
		}
	}
	return nil
}

func respell(f *Field) {
	f.Type = strings.ToUpper(f.Type)
	f.Mode = strings.ToUpper(f.Mode)
	if legacy, ok := standardTypeNames[f.Type]; ok {
		f.Type = legacy
	}
	if f.RangeElement != nil {
		f.RangeElement.Type = strings.ToUpper(f.RangeElement.Type)
	}
	if f.Type == Timestamp && f.TimestampPrecision == 6 {
		f.TimestampPrecision = 0
	}
}

func fieldProblem(f *Field, depth int) string {
	switch {
	case !slices.Contains(allTypes, f.Type):
		return fmt.Sprintf("has the invalid type %q", f.Type)
	case !slices.Contains([]string{"", Nullable, Required, Repeated}, f.Mode):
		return fmt.Sprintf("has the invalid mode %q", f.Mode)
	case f.Type == Record && len(f.Fields) == 0:
		return "is type RECORD but has no schema"
	case f.Type != Record && len(f.Fields) > 0:
		return "has subfields but is not type RECORD"
	case f.Type == Record && depth >= maxRecordDepth:
		return fmt.Sprintf("is too deeply nested: the limit is %d levels of RECORD", maxRecordDepth)
	case utf8.RuneCountInString(f.Description) > maxColumnDescription:
		return fmt.Sprintf("has a description longer than %d characters", maxColumnDescription)
	case f.MaxLength < 0, f.MaxLength > 0 && f.Type != String && f.Type != Bytes:
		return "has a maxLength, which must be positive and suits only STRING and BYTES"
	case f.TimestampPrecision != 0 && (f.Type != Timestamp || !f.Picoseconds()):
		return "has a timestampPrecision, which must be 6 or 12 and suits only TIMESTAMP"
	case (f.Type == Range) != (f.RangeElement != nil), f.Type == Range && !slices.Contains(timeTypes, f.RangeElement.Type):
		return "must be a RANGE with a rangeElementType of DATE, DATETIME or TIMESTAMP, or have neither"
	case f.Default != "" && depth > 0:
		return "is nested, so it cannot have a default value"
	case f.Type == Record && f.Tagged():
		return "is a RECORD, so it cannot have policy tags"
	}
	return precisionProblem(f)
}

func precisionProblem(f *Field) string {
	if f.Precision == 0 && f.Scale == 0 {
		return ""
	}
	var maxScale, maxWhole Int64
	switch f.Type {
	case Numeric:
		maxScale = 9
		maxWhole = 29
	case BigNumeric:
		maxScale = 38
		maxWhole = 38
	default:
		return "has a precision or scale, which suit only NUMERIC and BIGNUMERIC"
	}
	if f.Scale < 0 || f.Scale > maxScale || f.Precision < max(1, f.Scale) || f.Precision > f.Scale+maxWhole {
		return fmt.Sprintf("needs a scale S from 0 to %d and a precision from max(1, S) to S+%d", maxScale, maxWhole)
	}
	return ""
}
