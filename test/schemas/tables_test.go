package schemas

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	rest "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/option"
)

const project, dataset = "acme", "raw"

// ownColumns are in every table, and are left out of what the tests compare.
var ownColumns = []string{"message_topic", "message_partition", "message_offset", "message_timestamp", "load_time"}

func (w *world) bigQuery() *rest.Service {
	w.Helper()
	service, err := rest.NewService(w.Context(), option.WithEndpoint("http://"+w.box.Endpoints().BigQueryHTTP+"/bigquery/v2/"), option.WithoutAuthentication())
	w.must(err)
	return service
}

// createTable makes a table as an operator would, from columns such as "id INTEGER REQUIRED".
func (w *world) createTable(name string, columns ...string) {
	w.Helper()
	service := w.bigQuery()
	schema := &rest.TableSchema{}
	if _, err := service.Datasets.Get(project, dataset).Do(); err != nil {
		_, err = service.Datasets.Insert(project, &rest.Dataset{DatasetReference: &rest.DatasetReference{ProjectId: project, DatasetId: dataset}}).Do()
		w.must(err)
	}
	for _, column := range columns {
		schema.Fields = addColumn(schema.Fields, strings.Fields(column+" NULLABLE"))
	}
	reference := &rest.TableReference{ProjectId: project, DatasetId: dataset, TableId: name}
	_, err := service.Tables.Insert(project, dataset, &rest.Table{TableReference: reference, Schema: schema}).Do()
	w.must(err)
}

// addColumn takes a dotted name to be inside the last column.
func addColumn(fields []*rest.TableFieldSchema, words []string) []*rest.TableFieldSchema {
	if _, inner, nested := strings.Cut(words[0], "."); nested {
		parent := fields[len(fields)-1]
		parent.Fields = addColumn(parent.Fields, append([]string{inner}, words[1:]...))
		return fields
	}
	return append(fields, &rest.TableFieldSchema{Name: words[0], Type: words[1], Mode: words[2]})
}

// table reads [dataset.]table.
func (w *world) table(name string) *rest.Table {
	w.Helper()
	in := dataset
	if before, after, found := strings.Cut(name, "."); found {
		in = before
		name = after
	}
	table, err := w.bigQuery().Tables.Get(project, in, name).Do()
	w.must(err)
	return table
}

func (w *world) expectTables(want ...string) {
	w.Helper()
	var got []string
	datasets, err := w.bigQuery().Datasets.List(project).Do()
	w.must(err)
	for _, d := range datasets.Datasets {
		tables, err := w.bigQuery().Tables.List(project, d.DatasetReference.DatasetId).Do()
		w.must(err)
		for _, table := range tables.Tables {
			got = append(got, strings.TrimPrefix(table.TableReference.DatasetId+"."+table.TableReference.TableId, dataset+"."))
		}
	}
	w.expectSame("tables", got, want)
}

// expectColumns compares with text such as "id INTEGER REQUIRED, tags []STRING, at {x FLOAT}".
func (w *world) expectColumns(table, want string) {
	w.Helper()
	if got := describe(withoutOwn(w.table(table).Schema.Fields)); got != want {
		w.Errorf("the columns of %s:\n got %s\nwant %s", table, got, want)
	}
}

func withoutOwn(fields []*rest.TableFieldSchema) []*rest.TableFieldSchema {
	return slices.DeleteFunc(fields, func(f *rest.TableFieldSchema) bool {
		return slices.Contains(ownColumns, f.Name) || f.Name == "weir_rescued"
	})
}

func describe(fields []*rest.TableFieldSchema) string {
	var parts []string
	for _, f := range fields {
		text := f.Type
		if len(f.Fields) > 0 {
			text = "{" + describe(f.Fields) + "}"
		}
		switch f.Mode {
		case "REPEATED":
			text = "[]" + text
		case "REQUIRED":
			text += " REQUIRED"
		}
		parts = append(parts, f.Name+" "+text)
	}
	return strings.Join(parts, ", ")
}

// query returns each row as canonical JSON.
func (w *world) query(sql string, leftOut ...string) (rows []string) {
	w.Helper()
	result, err := w.box.BigQuery().Query(w.Context(), sql)
	w.must(err)
	for _, values := range result.Rows {
		row := map[string]any{}
		for i, name := range result.Columns {
			if !slices.Contains(leftOut, name) {
				row[name] = values[i]
			}
		}
		text, err := json.Marshal(row)
		w.must(err)
		rows = append(rows, w.canonical(string(text)))
	}
	return rows
}

// canonical sorts keys, keeps numbers as they are spelled, and drops nulls and empty lists.
func (w *world) canonical(text string) string {
	w.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	w.must(decoder.Decode(&value))
	prune(value)
	sorted, err := json.Marshal(value)
	w.must(err)
	return string(sorted)
}

func prune(value any) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			prune(element)
		}
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, member any) bool {
			prune(member)
			list, isList := member.([]any)
			return member == nil || (isList && len(list) == 0)
		})
	}
}

// expectRows wants exactly these rows, each once, in any order. A row with rescued data must show it.
func (w *world) expectRows(table string, want ...string) {
	w.Helper()
	w.expectResult(w.query("select * from `"+table+"`", ownColumns...), want...)
}

func (w *world) expectResult(got []string, rows ...string) {
	w.Helper()
	var want []string
	for _, row := range rows {
		want = append(want, w.canonical(row))
	}
	w.expectSame("rows", got, want)
}

func (w *world) expectSame(what string, got, want []string) {
	w.Helper()
	surplus := map[string]int{}
	for _, text := range got {
		surplus[text]++
	}
	for _, text := range want {
		surplus[text]--
	}
	maps.DeleteFunc(surplus, func(_ string, n int) bool { return n == 0 })
	for _, text := range slices.Sorted(maps.Keys(surplus))[:min(len(surplus), 10)] {
		w.Errorf("%s: got %d, want %d; %+d of %s", what, len(got), len(want), surplus[text], text)
	}
}

// expectLetters wants a dead letter for each text, with that in its error id and reason. No texts means no letters.
func (w *world) expectLetters(want ...string) {
	w.Helper()
	var got []string
	if _, err := w.bigQuery().Tables.Get(project, dataset, "weir_dead_letters").Do(); err == nil {
		got = w.query("select error_id || ': ' || reason as letter from weir_dead_letters order by message_offset, message_partition")
	}
	if len(got) != len(want) {
		w.Fatalf("the dead letters are %v, want %q", got, want)
	}
	for i := range want {
		w.expectMentions(strings.ReplaceAll(got[i], `\"`, `"`), want[i])
	}
}
