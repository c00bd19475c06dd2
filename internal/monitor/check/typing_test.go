package check

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/sink/results"
)

// expectResult compares a check's first result, or looks for want in its error.
func expectResult(t *testing.T, config Config, want string) {
	t.Helper()
	outcomes, _, err := runOnce(t, config, Range{})
	if err == nil && string(outcomes[0].Value) != want {
		t.Errorf("%s\n got %s\nwant %s", config.Query, outcomes[0].Value, want)
	} else if err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s\nfails with %v\nwant %s", config.Query, err, want)
	}
}

func TestAColumnHasOneType(t *testing.T) {
	t.Parallel()
	inJSON := func(values ...string) Side {
		return fileSide(t, "json", `{"a":`+strings.Join(values, "}\n{\"a\":")+"}")
	}
	inCSV := func(values ...string) Side { return fileSide(t, "csv", "a,b\n"+strings.Join(values, ",1\n")+",1\n") }
	prices := inCSV("$5.00", "$7.00")
	days := inCSV("31/01/2026", "01/02/2026")
	const ofText = "computes with a, which is a column of text"
	for _, c := range []struct {
		side        Side
		query, want string
	}{
		{inJSON("20", "69", `""`), "select max(a) m, sum(a > 200) n from source", `{"m":69,"n":0,"weir":{"blanks":1}}`},
		{inCSV("5", "n/a", "2000.50", " NULL"), "select count(*) n from source where a > 1000", `{"n":1,"weir":{"blanks":2}}`},
		{inJSON("5", `"7.0"`), "select sum(a > 1000) n, sum(a) s from source", `{"n":0,"s":12}`},
		{inJSON(`"7.0"`, `"10"`), "select max(a) m from source", `{"m":10}`},
		{inJSON(`"1.10"`, `"1.1"`), "select count(distinct a) n from source", `{"n":2}`},
		{inCSV("+5", ".5", "7.0"), "select sum(a / 2) s from source", `{"s":5.75}`},
		{inCSV("NA", "DE"), "select count(a) n from source", `{"n":2}`},
		{inCSV("1.10", "2", "1.2.3"), "select group_concat(a) g, sum(a = 2) n from source", `{"g":"1.10,2,1.2.3","n":1}`},
		{inCSV(`"10115"`, `"01067"`), "select count(*) n from source where a in ('10115', '01067')", `{"n":2}`},
		{inCSV(`"10115"`, `"20095"`), "select count(*) n from source where a in ('10115', '20095')", `{"n":2}`},
		{prices, "select sum(a) as a from source", ofText},
		{prices, `select avg(distinct coalesce(s."A", 0)) from source s`, ofText},
		{prices, "select sum(case when b then case b when 1 then a end else 0 end) from source", ofText},
		{prices, "select sum(iif(b, a, 0)) from source", ofText},
		{prices, "select sum(p) from (select a p from source)", ofText},
		{prices, "select sum(case a when '$5.00' then 1 end) n from source", `{"n":1}`},
		{prices, "select sum(iif(typeof(a) = 'text', 0, a)) n from source", `{"n":0}`},
		{prices, "select 2 * (a) from source", ofText},
		{prices, "select count(*) from source where a not between -1 and 9", ofText},
		{prices, "select count(*) from source where 1000 < a", ofText},
		{prices, "select sum(p) from (select max(a) as p from source)", ofText},
		{prices, "with t as (select a as a from source) select sum(a) from t", ofText},
		{prices, "select sum(a) s from (select cast(replace(a, '$', '') as real) as a from source)", `{"s":12}`},
		{prices, "select sum(length(a)) + 1 n, sum(a > '$6') m, max(a) x from source", `{"n":11,"m":1,"x":"$7.00"}`},
		{inJSON(`{"n":1}`, `{"n":2}`), "select sum(1 + a ->> 'n') s from source", `{"s":5}`},
		{inCSV("1", "2", "3", "10"), "select round(kurtosis(a), 4) k from source", `{"k":-0.7696}`},
		{days, "select max(a) from source", "dates start with the day or the month"},
		{days, "select a from source order by b, a", "dates start with the day or the month"},
		{days, "select count(*) from source where a >= '2026-02-01'", "dates start with the day or the month"},
		{days, "select count(distinct a) n, max(substr(a, 7) || substr(a, 4, 2)) m from source", `{"n":2,"m":"202602"}`},
	} {
		expectResult(t, Config{Source: c.side, Query: c.query}, c.want)
	}
}

func TestAWindowsTypesAreItsOwn(t *testing.T) {
	t.Parallel()
	side := fileSide(t, "csv", "at,a\n0,1\n1,2\n60,x\n120,n/a\n121,4\n")
	side.EventTime = "at"
	outcomes, _, _ := runOnce(t, Config{Source: side, Window: time.Minute, Query: "select sum(a) s from source"}, Range{})
	if len(outcomes) != 3 || string(outcomes[0].Value) != `{"s":3}` || outcomes[1].Err == nil || string(outcomes[2].Value) != `{"s":4,"weir":{"blanks":1}}` {
		t.Errorf("got %+v", outcomes)
	}
}

func TestAFilterComparesACellWithText(t *testing.T) {
	t.Parallel()
	side := fileSide(t, "csv", "zip,n\n10115,1\n01067,2\n20095,4\n")
	side.Filter = `record.zip in ["10115", "01067"] && record.n > 0`
	expectResult(t, Config{Source: side, Query: "select sum(n) s from source"}, `{"s":3}`)
}

func TestRowsThatMayNotBeDataAreNamed(t *testing.T) {
	t.Parallel()
	const rows = "ann,1\nbob,2\ncy,3\n"
	for _, c := range []struct{ content, columns, filter, want string }{
		{rows, "", "", "line 1: it looks like data, so the file seems to have no header; name the columns under csv.columns"},
		{"ann,red\nbob,red\n", "", "", "seems to have no header"},
		{"2026-03-01T10:00:00Z,x\n", "", "", "seems to have no header"},
		{rows, "name kg", "", `{"n":3}`},
		{"name,kg\n" + rows, "name kg", "", `{"n":3}`},
		{"who,weight\n" + rows, "name kg", "", "line 1: it looks like units or a second header"},
		{"name,weight\n,kg\n" + rows, "", "", "line 2: it looks like units"},
		{"name,weight\ndee,n/a\n" + rows, "", "", `{"n":4}`},
		{"name,weight\n" + rows + "Total,6\n", "", "", "line 5: it looks like a row of totals"},
		{"name,weight\n" + rows + "Total,6\n", "", `record.name != "Total"`, `{"n":3}`},
	} {
		side := fileSide(t, "csv", c.content)
		side.Columns = strings.Fields(c.columns)
		side.Filter = c.filter
		expectResult(t, Config{Source: side, Query: "select count(*) n from source"}, c.want)
	}
}

func TestEveryRowOfABatchArrives(t *testing.T) {
	t.Parallel()
	var lines strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&lines, "{\"a\":%d,\"%c\":1}\n", i, 'x'+i/400)
	}
	lines.WriteString(`{"a":1} x` + "\n" + `{"a":1,}` + "\n" + `{"schema":{"type":"struct","fields":[{"field":"a","type":"int32"}]},"payload":{"a":500}}`)
	expectResult(t, Config{Source: fileSide(t, "json", lines.String()), Query: "select sum(a) a, sum(y) y, sum(z) z from source"},
		`{"a":500000,"y":400,"z":200,"weir":{"undecodable":2}}`)
}

func TestAnExpectationJudgesTheResult(t *testing.T) {
	t.Parallel()
	side := fileSide(t, "csv", "id\n1\n2\n2\n")
	const repeats, groups = "select count(*) - count(distinct id) as repeats from source", "select id from source group by id having count(*) > "
	for _, c := range []struct{ query, expect, want string }{
		{repeats, "result.repeats == 0", `{"repeats":1,"weir":{"passed":false}}`},
		{repeats, "result.repeats < 3 * 0.5", `{"repeats":1,"weir":{"passed":true}}`},
		{repeats, "result.repeat != 0", `result.repeat, which the query does not select; did you mean "repeats"`},
		{repeats, "repeats == 0", "does not read result"},
		{"select * from source limit 1", "result.ID != 0", "which the query does not select"},
		{"select max(id) as m from source where 0", "result.m < 5", "expect cannot be judged"},
		{"select 'result' as m", "result.m == 'result'", `{"m":"result","weir":{"passed":true}}`},
		{groups + "2", "size(result.rows) == 0", `{"rows":[],"weir":{"passed":true}}`},
		{groups + "1", "size(result.rows) == 0", `{"id":2,"weir":{"passed":false}}`},
		{groups + "0", "result.rows.all(row, row.id < 3)", `{"rows":[{"id":1},{"id":2}],"weir":{"passed":true}}`},
		{groups + "0", "result.id != 7", "the query gave 2"},
	} {
		expectResult(t, Config{Source: side, Query: c.query, Expect: c.expect}, c.want)
	}
}

func TestAQueryThatErrsMakesItsCheckUnwellUntilOneSucceeds(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{"0,1\n60,x\n": "failing false", "0,x\n60,1\n": "starting true", "0,1\n60,9\n": "starting false"} {
		side := fileSide(t, "csv", "at,a\n"+content)
		side.EventTime = "at"
		c, _ := New(t.Context(), Config{Source: side, Window: time.Minute, Query: "select sum(a) s from source", Expect: "result.s < 5",
			QueryTimeout: time.Minute, ScratchDir: t.TempDir(), ScratchLimit: 1 << 20})
		must(t, c.Once(t.Context(), Range{}, func(context.Context, ...results.Result) error { return nil }, c.logFailure))
		if s := c.Status(); fmt.Sprint(s.State, " ", *s.Passed) != want || (s.Error != "") != (s.State == "failing") {
			t.Errorf("%q leaves %+v", content, s)
		}
	}
}

func BenchmarkAQueryOverJSONLines(b *testing.B) {
	var lines []byte
	for i := range 500_000 {
		lines = fmt.Appendf(lines, `{"id": %d, "name": "user%d", "age": %d, "amount": %d.25, "city": "Oslo", "at": "2026-03-01T10:00:00Z"}`+"\n", i, i*7919%50_000, 20+i%50, i%1000)
	}
	side := Side{File: filepath.Join(b.TempDir(), "data"), Decoding: descriptor.Config{Format: descriptor.JSON}}
	if err := os.WriteFile(side.File, lines, 0o600); err != nil {
		b.Fatal(err)
	}
	c, _ := New(b.Context(), Config{Source: side, Query: "select count(*), count(distinct name), max(age), avg(amount) from source",
		QueryTimeout: time.Minute, ScratchDir: b.TempDir(), ScratchLimit: 1 << 30})
	for b.Loop() {
		if err := c.Once(b.Context(), Range{}, func(context.Context, ...results.Result) error { return nil }, c.logFailure); err != nil {
			b.Fatal(err)
		}
	}
}
