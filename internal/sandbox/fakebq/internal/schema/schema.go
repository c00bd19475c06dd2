// Package schema holds BigQuery's dataset and table resources, and the rules
// for creating and changing them. It does no I/O.
package schema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Column types, in the legacy spelling with which the REST API answers.
const (
	Bool       = "BOOLEAN"
	Int        = "INTEGER"
	Float      = "FLOAT"
	String     = "STRING"
	Bytes      = "BYTES"
	Date       = "DATE"
	Time       = "TIME"
	DateTime   = "DATETIME"
	Timestamp  = "TIMESTAMP"
	Numeric    = "NUMERIC"
	BigNumeric = "BIGNUMERIC"
	JSON       = "JSON"
	Geography  = "GEOGRAPHY"
	Interval   = "INTERVAL"
	Range      = "RANGE"
	Record     = "RECORD"
)

// Column modes. An empty mode means Nullable.
const (
	Nullable = "NULLABLE"
	Required = "REQUIRED"
	Repeated = "REPEATED"
)

// Int64 is the REST API's integer: written as a string, read from a string or a number.
type Int64 int64

// MarshalJSON writes n as a string.
func (n Int64) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, `"%d"`, int64(n)), nil
}

// UnmarshalJSON reads a string or a number.
func (n *Int64) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	parsed, err := strconv.ParseInt(strings.Trim(string(text), `"`), 10, 64)
	if err != nil {
		return fmt.Errorf("%s is not a 64-bit integer", text)
	}
	*n = Int64(parsed)
	return nil
}

// Field is a column, or a member of a RECORD.
type Field struct {
	Name               string          `json:"name"`
	Type               string          `json:"type"`
	Mode               string          `json:"mode,omitempty"`
	Fields             []*Field        `json:"fields,omitempty"`
	Description        string          `json:"description,omitempty"`
	Default            string          `json:"defaultValueExpression,omitempty"`
	MaxLength          Int64           `json:"maxLength,omitempty"`
	Precision          Int64           `json:"precision,omitempty"`
	Scale              Int64           `json:"scale,omitempty"`
	TimestampPrecision Int64           `json:"timestampPrecision,omitempty"`
	RoundingMode       string          `json:"roundingMode,omitempty"`
	Collation          string          `json:"collation,omitempty"`
	RangeElement       *RangeElement   `json:"rangeElementType,omitempty"`
	PolicyTags         *PolicyTags     `json:"policyTags,omitempty"`
	GovernanceTags     json.RawMessage `json:"dataGovernanceTagsInfo,omitempty"`
	DataPolicies       json.RawMessage `json:"dataPolicies,omitempty"`
	GeneratedColumn    json.RawMessage `json:"generatedColumn,omitempty"`

	// Pending marks a new column that appends do not accept yet.
	Pending bool `json:"-"`
}

// RangeElement names the type of a RANGE's bounds.
type RangeElement struct {
	Type string `json:"type"`
}

// PolicyTags lists a column's policy tags.
type PolicyTags struct {
	Names []string `json:"names"`
}

// Picoseconds reports whether f is a TIMESTAMP(12).
func (f *Field) Picoseconds() bool { return f.TimestampPrecision == 12 }

// Tagged reports whether f has a policy tag.
func (f *Field) Tagged() bool { return f.PolicyTags != nil && len(f.PolicyTags.Names) > 0 }

// Members returns a RECORD's fields, or a RANGE's two bounds.
func (f *Field) Members() []*Field {
	if f.Type == Range {
		return []*Field{{Name: "start", Type: f.RangeElement.Type}, {Name: "end", Type: f.RangeElement.Type}}
	}
	return f.Fields
}

// Find returns the position of the named field, ignoring case, or -1.
func Find(fields []*Field, name string) int {
	return slices.IndexFunc(fields, func(f *Field) bool { return strings.EqualFold(f.Name, name) })
}

// Clone copies fields at every depth.
func Clone(fields []*Field) []*Field {
	var clones []*Field
	for _, f := range fields {
		clone := *f
		clone.Fields = Clone(f.Fields)
		clones = append(clones, &clone)
	}
	return clones
}

// Walk visits fields at every depth, with their dotted paths.
func Walk(fields []*Field, visit func(path string, f *Field)) { walk(fields, "", visit) }

func walk(fields []*Field, prefix string, visit func(string, *Field)) {
	for _, f := range fields {
		if f != nil {
			visit(prefix+f.Name, f)
			walk(f.Fields, prefix+f.Name+".", visit)
		}
	}
}

// Schema is a table's columns.
type Schema struct {
	Fields []*Field `json:"fields,omitempty"`
}

// DatasetRef names a dataset.
type DatasetRef struct {
	Project string `json:"projectId"`
	Dataset string `json:"datasetId"`
}

func (r DatasetRef) String() string { return r.Project + ":" + r.Dataset }

// TableRef names a table.
type TableRef struct {
	DatasetRef
	Table string `json:"tableId"`
}

func (r TableRef) String() string { return r.DatasetRef.String() + "." + r.Table }

// Dotted spells r as SQL does.
func (r TableRef) Dotted() string { return r.Project + "." + r.Dataset + "." + r.Table }

// Is reports whether name, which is [[project.]dataset.]table, can mean r.
func (r TableRef) Is(name string) bool {
	return name == r.Table || name == r.Dataset+"."+r.Table || name == r.Dotted()
}

// Common is what datasets and tables both carry.
type Common struct {
	Kind         string            `json:"kind"`
	ID           string            `json:"id"`
	ETag         string            `json:"etag,omitempty"`
	Location     string            `json:"location,omitempty"`
	FriendlyName string            `json:"friendlyName,omitempty"`
	Description  string            `json:"description,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	Created      Int64             `json:"creationTime,omitempty"`
	Modified     Int64             `json:"lastModifiedTime,omitempty"`
}

// Dataset is the REST resource.
type Dataset struct {
	Common
	Ref                   DatasetRef      `json:"datasetReference"`
	TableExpirationMs     Int64           `json:"defaultTableExpirationMs,omitempty"`
	PartitionExpirationMs Int64           `json:"defaultPartitionExpirationMs,omitempty"`
	CaseInsensitive       bool            `json:"isCaseInsensitive,omitempty"`
	Access                json.RawMessage `json:"access,omitempty"`
}

// Table is the REST resource. A stored Table is never changed, only replaced.
type Table struct {
	Common
	Ref               TableRef           `json:"tableReference"`
	Type              string             `json:"type,omitempty"`
	Schema            Schema             `json:"schema,omitzero"`
	TimePartitioning  *TimePartitioning  `json:"timePartitioning,omitempty"`
	RangePartitioning *RangePartitioning `json:"rangePartitioning,omitempty"`
	RequireFilter     bool               `json:"requirePartitionFilter,omitempty"`
	Clustering        *Clustering        `json:"clustering,omitempty"`
	ExpirationTime    Int64              `json:"expirationTime,omitempty"`
	Encryption        json.RawMessage    `json:"encryptionConfiguration,omitempty"`
	Constraints       json.RawMessage    `json:"tableConstraints,omitempty"`
}

// Partitioned reports whether t is partitioned in any way.
func (t *Table) Partitioned() bool { return t.TimePartitioning != nil || t.RangePartitioning != nil }

// TimePartitioning partitions by a column or, with no Field, by ingestion time.
type TimePartitioning struct {
	Type          string `json:"type"`
	Field         string `json:"field,omitempty"`
	ExpirationMs  Int64  `json:"expirationMs,omitempty"`
	RequireFilter bool   `json:"requirePartitionFilter,omitempty"`
}

// RangePartitioning partitions by an integer column.
type RangePartitioning struct {
	Field string `json:"field"`
	Range struct {
		Start    Int64 `json:"start"`
		End      Int64 `json:"end"`
		Interval Int64 `json:"interval"`
	} `json:"range"`
}

// Clustering lists the clustering columns.
type Clustering struct {
	Fields []string `json:"fields"`
}
