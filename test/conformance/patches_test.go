package conformance

import (
	"fmt"
	"slices"
	"testing"

	"cloud.google.com/go/bigquery"
	bq "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

func TestAPatchCanAddAndRelaxAtAnyDepth(t *testing.T) {
	e := anywhere(t)
	table := e.table(mode("REQUIRED", col("id", "INT64")), col("inner", "RECORD", col("id", "INT64")))
	e.ok(e.appendOnce(table, idField+innerField+`nested_type {name: "Inner" `+idField+"}", slices.Concat(varint(1, 1), nested(2, varint(1, 2)))).err)
	e.ok(errOf(e.patch(table, withColumns(
		mode("NULLABLE", col("id", "INT64")),
		col("inner", "RECORD", col("id", "INT64"), col("note", "STRING"), mode("REPEATED", col("list", "INT64"))),
		mode("REPEATED", col("list", "INT64")),
		col("fresh", "RECORD", mode("REQUIRED", col("id", "INT64"))),
	))))
	e.equal(e.rows(table, 1)[0], values{int64(1), values{int64(2), nil, values{}}, values{}, nil})
}

func TestOtherPatchesAreRefused(t *testing.T) {
	e := anywhere(t)
	id := col("id", "INT64")
	inner := col("inner", "RECORD", col("a", "INT64"))
	for name, change := range map[string]*bq.Table{
		"a new required column": withColumns(id, inner, mode("REQUIRED", col("b", "INT64"))),
		"a new required member": withColumns(id, col("inner", "RECORD", col("a", "INT64"), mode("REQUIRED", col("b", "INT64")))),
		"nullable to required":  withColumns(mode("REQUIRED", col("id", "INT64")), inner),
		"nullable to repeated":  withColumns(mode("REPEATED", col("id", "INT64")), inner),
		"a wider type":          withColumns(col("id", "NUMERIC"), inner),
		"a column left out":     withColumns(id),
		"a member renamed":      withColumns(id, col("inner", "RECORD", col("b", "INT64"))),
		"partitioning":          {TimePartitioning: &bq.TimePartitioning{Type: "DAY"}},
	} {
		e.run(name, func(e *env) {
			err := errOf(e.patch(e.table(id, inner), change))
			e.refused(err, 400, "invalid")
			if change.Schema != nil {
				e.says(err, "Provided Schema does not match Table")
			}
		})
	}
}

func TestAStaleETagFailsThePatch(t *testing.T) {
	e := anywhere(t)
	table := e.dataset.Table(e.idTable())
	read, err := table.Metadata(t.Context())
	e.ok(err)
	var change bigquery.TableMetadataToUpdate
	change.SetLabel("team", "data")
	patched, err := table.Update(t.Context(), change, read.ETag)
	e.ok(err)
	e.equal(patched.Schema, read.Schema)
	_, err = table.Update(t.Context(), change, read.ETag)
	e.refused(err, 412, "conditionNotMet")
	e.ok(errOf(table.Update(t.Context(), change, patched.ETag)))
}

func TestUpdatesToOneTableAreRateLimited(t *testing.T) {
	e := anywhere(t)
	table := e.idTable()
	allowed := 0
	var err error
	for ; err == nil && allowed < 40; allowed++ {
		_, err = e.patch(table, &bq.Table{Description: fmt.Sprint(allowed)})
	}
	e.refused(err, 403, "rateLimitExceeded")
	if allowed < 5 {
		t.Errorf("refused after only %d updates, the insert included", allowed)
	}
}

func TestPartitionedTablesAllowMoreUpdatesAndRacingCreatorsMeetTheLimit(t *testing.T) {
	e := standIn(t)
	partitioned := e.create(partitionedBy("DAY", 0))
	for range 49 {
		e.ok(errOf(e.patch(partitioned, &bq.Table{Description: "again"})))
	}
	e.refused(errOf(e.patch(partitioned, &bq.Table{Description: "again"})), 403, "rateLimitExceeded")
	table := e.idTable()
	for range 4 {
		e.refused(errOf(e.insert(table, withColumns())), 409, "duplicate")
	}
	e.refused(errOf(e.insert(table, withColumns())), 403, "rateLimitExceeded")
}

func TestWhatAPatchLeavesOutIsWipedExceptPolicyTags(t *testing.T) {
	e := standIn(t)
	tags := &bq.TableFieldSchemaPolicyTags{Names: []string{"projects/p/locations/us/taxonomies/1/policyTags/2"}}
	full := &column{Name: "id", Type: "INT64", Description: "kept?", DefaultValueExpression: "1", PolicyTags: tags}
	after := func(sent *column) []any {
		patched, err := e.patch(e.table(full), withColumns(sent))
		e.ok(err)
		got := patched.Schema.Fields[0]
		return []any{got.Description, got.DefaultValueExpression, got.PolicyTags != nil}
	}
	e.equal(after(col("id", "INT64")), []any{"", "", true})
	e.outcomes(fakebq.Outcomes{PatchKeepsOmitted: true})
	noTags := &bq.TableFieldSchemaPolicyTags{ForceSendFields: []string{"Names"}}
	e.equal(after(&column{Name: "id", Type: "INT64", PolicyTags: noTags}), []any{"kept?", "1", false})

	table := e.table(full)
	e.server.SetFaults(fakebq.Faults{Denials: []fakebq.Denial{{Permission: fakebq.TablesSetCategory}}})
	e.refused(errOf(e.patch(table, withColumns(full))), 403, "accessDenied")
	e.refused(errOf(e.patch(table, withColumns(&column{Name: "id", Type: "INT64", PolicyTags: noTags}))), 403, "accessDenied")
	e.ok(errOf(e.patch(table, withColumns(col("id", "INT64")))))
	e.ok(errOf(e.patch(table, &bq.Table{Description: "no schema sent"})))
}

func TestAnEmptyOrNullDescriptionClearsItEvenWhereOmissionKeeps(t *testing.T) {
	e := standIn(t)
	e.outcomes(fakebq.Outcomes{PatchKeepsOmitted: true})
	described := func(name string) *column { return &column{Name: name, Type: "INT64", Description: "old"} }
	table := e.table(col("r", "RECORD", described("omitted"), described("empty"), described("null")))
	patched, err := e.patch(table, withColumns(col("r", "RECORD", col("omitted", "INT64"),
		&column{Name: "empty", Type: "INT64", ForceSendFields: []string{"Description"}},
		&column{Name: "null", Type: "INT64", NullFields: []string{"Description"}})))
	e.ok(err)
	got := patched.Schema.Fields[0].Fields
	e.equal([]string{got[0].Description, got[1].Description, got[2].Description}, []string{"old", "", ""})
}

func TestOmittedGovernanceTagsSurviveAndDataPoliciesMayNot(t *testing.T) {
	e := standIn(t)
	for _, keep := range []bool{false, true} {
		e.outcomes(fakebq.Outcomes{PatchKeepsOmitted: keep})
		table := e.table(&column{
			Name: "id", Type: "INT64", DataPolicies: []*bq.DataPolicyOption{{Name: "masked"}},
			DataGovernanceTagsInfo: &bq.TableFieldSchemaDataGovernanceTagsInfo{DataGovernanceTags: map[string]string{"p/class": "pii"}},
		})
		patched, err := e.patch(table, withColumns(col("id", "INT64")))
		e.ok(err)
		got := patched.Schema.Fields[0]
		e.equal([]bool{got.DataGovernanceTagsInfo != nil, len(got.DataPolicies) == 1}, []bool{true, keep})
	}
}
