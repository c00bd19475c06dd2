package debezium

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestDifferencesMissNothing(t *testing.T) {
	var table Table
	if err := json.Unmarshal([]byte(`{
		"key": ["id"], "columns": {"id": "bigint", "doc": "jsonb", "list": "text[]"},
		"rows": [{"id": 1, "doc": "null", "list": null}, {"id": 9007199254740993, "doc": "{\"b\": 1, \"a\": 2}", "list": ["x"]}]
	}`), &table); err != nil {
		t.Fatal(err)
	}
	type raw = json.RawMessage
	first := []any{1, raw(`null`), raw(`[]`), "more"}
	second := []any{9007199254740993, raw(`{"a":2,"b":1}`), raw(`["x"]`), "more"}
	for name, c := range map[string]struct {
		rows [][]any
		want []string
	}{
		"the same":      {[][]any{second, first}, nil},
		"a row twice":   {[][]any{first, second, first}, []string{"row (1): a row too many"}},
		"SQL's NULL":    {[][]any{{1, nil, raw(`[]`), ""}, second}, []string{"row (1): doc is NULL, not null"}},
		"JSON as text":  {[][]any{{1, "null", raw(`[]`), ""}, second}, []string{`row (1): doc is "null", not null`}},
		"a rounded key": {[][]any{first, {9007199254740992, nil, nil, ""}}, []string{"row (9007199254740993): missing", "row (9007199254740992): a row too many"}},
	} {
		if got := table.Differences([]string{"id", "doc", "list", "other"}, c.rows); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
