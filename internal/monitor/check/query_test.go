package check

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/fault"
)

const people = `{"name":"a","age":10,"home":{"city":"Oslo"},"tags":["x","y"],"ok":true,"big":18446744073709551615}
{"name":"b;","age":20,"home":{"city":"Bern"},"tags":[],"ok":false,"big":18446744073709551614}
{"name":null,"age":60,"late":1}
{"name":"a","age":"unknown"}`

func TestQueries(t *testing.T) {
	t.Parallel()
	side := fileSide(t, "json", people)
	for query, want := range map[string]string{
		"select count(name) as cnt, min(age) as min, sum(ok) as ok, count(late) as late, count(none) as none from source":  `{"cnt":3,"min":10,"ok":1,"late":1,"none":0,"weir":{"blanks":1}}`,
		"select home ->> '$.city' as city from source where home is not null order by 1":                                   `{"rows":[{"city":"Bern"},{"city":"Oslo"}]}`,
		"select count(*) as n from source as s, json_each(s.tags)":                                                         `{"n":2}`,
		"select count(distinct big) as n, count(s.none) as m from source s":                                                `{"n":2,"m":0}`,
		"select * from source where age = 60":                                                                              `{"name":null,"age":60,"home":null,"tags":null,"ok":null,"big":null,"late":1,"weir":{"blanks":1}}`,
		"select count(*) as n from source a join source b using (name)":                                                    `{"n":5}`,
		"select name from source where 0":                                                                                  `{"rows":[]}`,
		"select count(*) from source where name = 'b;'; -- it's one":                                                       `{"count(*)":1}`,
		"select sum(name regexp '^[a-z]$') as n, 1e999 as far from source":                                                 `{"n":2,"far":"+Inf"}`,
		"with adults as (select * from source where age between 18 and 99) select sum(AGE) as n from adults":               `{"n":80,"weir":{"blanks":1}}`,
		"select variance(age) v, round(stddev_pop(age), 3) s, var_samp(late) one from source":                              `{"v":700,"s":21.602,"one":null,"weir":{"blanks":1}}`,
		"select median(age) m, percentile(age, 75) p, percentile_cont(age, 1) c, percentile_disc(age, 0.34) d from source": `{"m":20,"p":40,"c":60,"d":20,"weir":{"blanks":1}}`,
	} {
		outcomes, _, err := runOnce(t, Config{Source: side, Query: query}, Range{})
		if err != nil {
			t.Errorf("%s: %v", query, err)
		} else if got := string(outcomes[0].Value); got != want {
			t.Errorf("%s\n got %s\nwant %s", query, got, want)
		}
	}
}

func TestAQueryCanOnlySelect(t *testing.T) {
	t.Parallel()
	other := filepath.Join(t.TempDir(), "other.db")
	for query, want := range map[string]string{
		"attach '" + other + "' as other":                                      string(errNotReadOnly),
		"vacuum into '" + other + "'":                                          string(errNotReadOnly),
		"pragma max_page_count = 1":                                            string(errNotReadOnly),
		"select * from pragma_database_list":                                   string(errNotReadOnly),
		"select sql from sqlite_schema":                                        string(errNotReadOnly),
		"select data from sqlite_dbpage":                                       string(errNotReadOnly),
		"delete from records":                                                  string(errNotReadOnly),
		"with a as (select 1) insert into records select * from a returning 1": string(errNotReadOnly),
		"create table copy as select * from source":                            string(errNotReadOnly),
		"commit":                                 string(errNotReadOnly),
		"explain select 1":                       string(errNotReadOnly),
		"select load_extension('" + other + "')": string(errNotReadOnly),
		"select readfile('" + other + "')":       "no such function: readfile",
		"select 1; select 2":                     "several statements",
		"select 1), more as (select (2":          "syntax error",
		"select count(*) from people":            "the records are in the table source",
		"select home.city from source":           "a nested field is written home ->> '$.city'",
	} {
		if _, err := checkQuery(t.Context(), query, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", query, err, want)
		}
	}
	if _, err := os.Stat(other); err == nil {
		t.Error("a query made a file")
	}
}

func TestAQueryIsBounded(t *testing.T) {
	t.Parallel()
	const endless = "with recursive n(i) as (select 1 union all select i + 1 from n) "
	side := fileSide(t, "json", people)
	for query, want := range map[string]string{
		endless + "select count(*) from n":                       "longer than its timeout",
		endless + "select i from n where i = 1":                  "longer than its timeout",
		endless + "select i from n":                              "more than 1000 rows",
		"select hex(zeroblob(200000))":                           "256 KiB",
		"select zeroblob(1000000000)":                            "too big",
		"select percentile_disc(age, 95) from source":            "from 0 to 1",
		"select json_extract('{}', home ->> 'city') from source": "bad JSON path",
	} {
		config := Config{Source: side, Query: query}
		if strings.Contains(want, "timeout") {
			config.QueryTimeout = 50 * time.Millisecond
		}
		outcomes, _, err := runOnce(t, config, Range{})
		if err == nil || len(outcomes) != 1 || !strings.Contains(string(outcomes[0].Value), want) || strings.Contains(err.Error(), "Oslo") {
			t.Errorf("%s: got %v, want %s", query, err, want)
		}
	}
}

func TestAWindowGoesOnAfterAnotherTimedOut(t *testing.T) {
	t.Parallel()
	db, err := openDatabase(t.Context(), &scratch{dir: t.TempDir(), limit: 1 << 20})
	must(t, err)
	defer db.close()
	must(t, db.addColumn(t.Context(), "most"))
	must(t, db.insert(t.Context(), 0, []any{int64(1) << 60}))
	must(t, db.insert(t.Context(), 1, []any{int64(3)}))
	must(t, db.flush(t.Context()))
	columns := []string{"c0 as most"}
	const query = "with recursive n(i) as (select 1 union all select i + 1 from n, source where i < most) select count(*) as n from n"
	if _, _, err := db.evaluate(t.Context(), query, columns, 0, 20*time.Millisecond); err == nil {
		t.Fatal("the first window had no timeout")
	}
	value, _, err := db.evaluate(t.Context(), query, columns, 1, time.Minute)
	must(t, err)
	if value[0].value != int64(3) {
		t.Errorf("the next window gives %v", value)
	}
}

func TestAQuerysScratchIsBounded(t *testing.T) {
	t.Parallel()
	side := fileSide(t, "json", strings.Repeat(`{"text":"`+strings.Repeat("x", 10_000)+`"}`+"\n", 200))
	if _, _, err := runOnce(t, Config{Source: side, Query: "select count(*) from source", ScratchLimit: 1 << 20}, Range{}); err != nil {
		t.Errorf("a field that the query does not read was kept: %v", err)
	}
	if _, _, err := runOnce(t, Config{Source: side, Query: "select count(text) from source", ScratchLimit: 1 << 20}, Range{}); err == nil || fault.Of(err).ID != fault.Scratch {
		t.Errorf("got %v", err)
	}
}
