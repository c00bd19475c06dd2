package check

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"modernc.org/sqlite"

	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/internal/support/budget"
)

// sharingRun starts a run of a check in a pool.
func sharingRun(t *testing.T, shared *Pool, config Config, deliver Deliver) *run {
	config.Source.Topic = "t"
	config.Source.Decoding.Format = "json"
	config.ScratchDir = t.TempDir()
	config.ScratchLimit = 1 << 30
	if config.Query == "" {
		config.Source.Key = []string{"string(key)"}
		config.Target = &config.Source
	}
	c, mistakes := New(t.Context(), config)
	if mistakes != nil {
		t.Fatal(mistakes)
	}
	c.pool = shared
	r, err := c.newRun(t.Context(), deliver, func(Outcome) {})
	must(t, err)
	return r
}

func TestChecksShareTheirMemoryByNeed(t *testing.T) {
	t.Parallel()
	const checks, records = 6, 30_000
	b := budget.New(16 << 20)
	share := b.Share(budget.Checks)
	shared := NewPool(b)
	var found []Accuracy
	var all []*accuracy
	for range checks {
		r := sharingRun(t, shared, Config{}, func(_ context.Context, delivered ...results.Result) error {
			found = append(found, Accuracy{})
			return json.Unmarshal(delivered[0].Value, &found[len(found)-1])
		})
		all = append(all, r.judge.(*accuracy))
	}
	for i, a := range all {
		most := int64(0)
		for seq := range int64(2 * records) {
			must(t, a.addEvent(t.Context(), event{side: int(seq % 2), key: byte('a' + seq/2%26), seq: seq}))
			most = max(most, a.sorter.bytes())
		}
		if i == 0 && (most < share/2 || most > share) {
			t.Errorf("with the others idle it had %d bytes of %d", most, share)
		}
		for _, other := range all {
			must(t, other.fit(t.Context())) // as each does in every round
		}
		if b.Over(budget.Checks) {
			t.Errorf("%d checks have %d bytes of %d", i+1, b.Held(budget.Checks), share)
		}
	}
	for i, a := range all {
		must(t, a.closeTo(t.Context(), forever))
		a.run.release()
		if found[i].Total != records || found[i].Matched != records {
			t.Errorf("check %d found %+v", i, found[i])
		}
	}
	if b.Held(budget.Checks) != 0 {
		t.Errorf("%d bytes are still held", b.Held(budget.Checks))
	}
}

func TestAQuerysCacheGivesWayToAnother(t *testing.T) {
	t.Parallel()
	const rows = 3000
	b := budget.New(32 << 20)
	shared := NewPool(b)
	var all []*query
	for range 3 {
		q := sharingRun(t, shared, Config{Query: "select count(text) as n from source", QueryTimeout: time.Minute}, nil).judge.(*query)
		t.Cleanup(q.run.release)
		_, err := q.columnOf(t.Context(), "text")
		must(t, err)
		for i := range rows {
			must(t, q.db.insert(t.Context(), 0, []any{strings.Repeat("x", 1000)}))
			if i%100 == 0 {
				must(t, q.fit(t.Context()))
			}
		}
		all = append(all, q)
		for _, other := range all {
			must(t, other.fit(t.Context()))
		}
	}
	if b.Over(budget.Checks) {
		t.Errorf("they have %d bytes", b.Held(budget.Checks))
	}
	for i, q := range all {
		if used := cacheUsed(t, q.db); used > q.memory.held || q.memory.held < b.Share(budget.Checks)/4 {
			t.Errorf("SQLite has %d bytes for query %d, which is charged %d", used, i, q.memory.held)
		}
		value, _, err := q.evaluate(t.Context(), 0)
		if err != nil || value[0].value != int64(rows) {
			t.Errorf("query %d gives %v, %v", i, value, err)
		}
	}
}

func cacheUsed(t *testing.T, db *database) int64 {
	var used int
	must(t, db.conn.Raw(func(conn any) (err error) {
		used, _, err = conn.(sqlite.DBStatus).Status(sqlite.DBStatusCacheUsed, false)
		return err
	}))
	return int64(used)
}

func TestMoreWindowsThanFitInMemoryAreEachJudgedOnce(t *testing.T) {
	t.Parallel()
	const windows = 2*mostTallies + 5
	var sent, seen strings.Builder
	for key := range 3 * windows {
		line := fmt.Sprintf(`{"key":%d,"at":%d}`+"\n", key, 1_700_000_040+key%windows*60)
		sent.WriteString(line)
		if key >= windows {
			seen.WriteString(line)
		}
	}
	from := fileSide(t, "json", sent.String(), "key")
	to := fileSide(t, "json", seen.String(), "key")
	from.EventTime = "at"
	to.EventTime = "at"
	outcomes, _, err := runOnce(t, Config{Source: from, Target: &to, Window: time.Minute, Within: time.Second}, Range{})
	must(t, err)
	if len(outcomes) != windows {
		t.Fatalf("%d windows were judged, of %d", len(outcomes), windows)
	}
	for i, o := range outcomes {
		if a := o.Accuracy; o.Time.Unix() != int64(1_700_000_040+i*60) || a.Total != 3 || a.Matched != 2 || a.Miss != 1 || a.TargetTotal != 2 {
			t.Fatalf("window %d, at %s, is %+v", i, o.Time, a)
		}
	}
}

func TestAPercentileOfMoreValuesThanFitInMemoryIsExact(t *testing.T) {
	t.Parallel()
	// The values are the numbers from -100,000 to 100,000, out of order.
	const query = `with recursive n(i) as (select 0 union all select i + 1 from n where i < 200000)
		select percentile(i * 7 % 200001 - 100000, 25) as low, percentile_cont(i - 100000, 0.7500025) > 50000.4 as between_two from n`
	outcomes, _, err := runOnce(t, Config{Source: fileSide(t, "json", "{}"), Query: query}, Range{})
	must(t, err)
	if got := string(outcomes[0].Value); got != `{"low":-50000,"between_two":1}` {
		t.Errorf("got %s", got)
	}
}
