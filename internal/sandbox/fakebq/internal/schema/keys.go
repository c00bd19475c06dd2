package schema

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

func checkPartitioning(t *Table) error {
	byTime := t.TimePartitioning
	byRange := t.RangePartitioning
	switch {
	case byTime != nil && byRange != nil:
		return Refusal("Cannot specify both time partitioning and range partitioning")
	case byTime != nil:
		return checkTimePartitioning(t)
	case byRange != nil:
		if _, err := keyColumn(t, "range partitioning", byRange.Field, []string{Int}); err != nil {
			return err
		}
		r := byRange.Range
		if r.Interval <= 0 || r.End <= r.Start {
			return Refusal("Range partitioning needs a start below its end and a positive interval")
		}
		if (uint64(r.End-r.Start)-1)/uint64(r.Interval) >= MaxPartitions {
			return Refusal("Range partitioning gives more than %d partitions", MaxPartitions)
		}
	case t.RequireFilter:
		return Refusal("Cannot require a partition filter on a table that is not partitioned")
	}
	return nil
}

func checkTimePartitioning(t *Table) error {
	p := t.TimePartitioning
	p.Type = cmp.Or(p.Type, "DAY")
	if !slices.Contains([]string{"HOUR", "DAY", "MONTH", "YEAR"}, p.Type) {
		return Refusal("Invalid time partitioning type %q: use HOUR, DAY, MONTH or YEAR", p.Type)
	}
	if p.ExpirationMs < 0 {
		return Refusal("Partition expiration must be positive")
	}
	if p.Field == "" {
		return nil
	}
	f, err := keyColumn(t, "time partitioning", p.Field, timeTypes)
	if err == nil && f.Type == Date && p.Type == "HOUR" {
		return Refusal("The DATE field %s cannot be partitioned by HOUR", f.Name)
	}
	return err
}

func checkClustering(t *Table) error {
	if t.Clustering == nil || len(t.Clustering.Fields) == 0 {
		t.Clustering = nil
		return nil
	}
	return checkKey(t, "clustering", t.Clustering.Fields, maxClusteringColumns, clusteringTypes)
}

func checkPrimaryKey(t *Table) error {
	names, err := t.primaryKeyNames()
	if err != nil {
		return Refusal("Invalid tableConstraints: %w", err)
	}
	return checkKey(t, "the primary key", names, maxPrimaryKeyColumns, primaryKeyTypes)
}

func (t *Table) primaryKeyNames() ([]string, error) {
	if t.Constraints == nil {
		return nil, nil
	}
	var constraints struct {
		PrimaryKey struct {
			Columns []string `json:"columns"`
		} `json:"primaryKey"`
	}
	err := json.Unmarshal(t.Constraints, &constraints)
	return constraints.PrimaryKey.Columns, err
}

func checkKey(t *Table, purpose string, names []string, limit int, types []string) error {
	if len(names) > limit {
		return Refusal("%d fields are specified for %s, exceeding the limit of %d", len(names), purpose, limit)
	}
	seen := map[*Field]bool{}
	for _, name := range names {
		f, err := keyColumn(t, purpose, name, types)
		if err != nil {
			return err
		}
		if seen[f] {
			return Refusal("The field %s is specified for %s twice", name, purpose)
		}
		seen[f] = true
	}
	return nil
}

func keyColumn(t *Table, purpose, name string, types []string) (*Field, error) {
	i := Find(t.Schema.Fields, name)
	if i < 0 {
		return nil, Refusal("The field specified for %s, %q, cannot be found among the top-level fields of the schema", purpose, name)
	}
	f := t.Schema.Fields[i]
	if f.Mode == Repeated || !slices.Contains(types, f.Type) {
		return nil, Refusal("The field specified for %s, %q, must not be repeated and can only be of type %s", purpose, name, strings.Join(types, ", "))
	}
	return f, nil
}
