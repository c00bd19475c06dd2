package delta

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/fault"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

const (
	add        = `{"add":{"path":"f","dataChange":true}}` + "\n"
	remove     = `{"remove":{"path":"f","dataChange":true}}` + "\n"
	compaction = `{"remove":{"path":"f","dataChange":false}}` + "\n" + `{"add":{"path":"g","dataChange":false}}` + "\n"
	changeFile = `{"cdc":{"path":"c","dataChange":false}}` + "\n"
	byCatalog  = `{"protocol":{"readerFeatures":["catalogManaged"]}}` + "\n"
)

func ago(d time.Duration) string {
	return fmt.Sprintf(`{"commitInfo":{"timestamp":%d}}`+"\n", noon.Add(-d).UnixMilli())
}

func meta(id, properties string) string {
	return fmt.Sprintf(`{"metaData":{"id":%q,"configuration":{%s}}}`+"\n", id, properties)
}

// logOf is a table with these commits from version 0, of which the empty ones are cleaned up.
func logOf(commits ...string) files {
	f := files{}
	for version, content := range commits {
		if content != "" {
			f[commitFile(int64(version)).key()] = content
		}
	}
	return f
}

func (f files) with(name, content string) files {
	f = maps.Clone(f)
	f[name] = content
	return f
}

func TestRules(t *testing.T) {
	const unknown = " versions=? lag=? left=?"
	created := ago(90*day) + meta("a", "")
	plain := logOf(created, ago(3*time.Hour)+add+add, ago(2*time.Hour)+compaction, ago(time.Hour)+add)
	keeping := func(properties string) files { return logOf(ago(90*day)+meta("a", properties), ago(day)+add) }
	crc := `{"metadata":{"id":"a","configuration":{"delta.deletedFileRetentionDuration":"interval 3 days"}}}`
	cleaned := logOf("", "", ago(2*time.Hour)+add, ago(time.Hour)+add)
	idle := slices.Repeat([]string{ago(day)}, maxEmptyCommits)

	for _, c := range []struct {
		name   string
		table  files
		offset string
		want   string
		// says is in the notes, or in the error.
		says string
		id   fault.ID
	}{
		{"idle and caught up", logOf(created, ago(80*day)+add), at("a", 2, -1), "caught-up versions=0 lag=0s left=168h", "", ""},
		{"behind", plain, at("a", 1, -1), "behind versions=3 lag=3h left=165h", "", ""},
		{"partway", plain, at("a", 1, 0), "behind versions=3 lag=3h left=165h", "version 1 is partly read", ""},
		{"on a last file, before a compaction", plain, at("a", 1, 1), "behind versions=2 lag=1h left=167h", "", ""},
		{"format 3's start of a version", plain, strings.Replace(at("a", 3, -100), ":1,", ":3,", 1), "behind versions=1 lag=1h left=167h", "", ""},
		{"at a schema change", plain, at("a", 3, -20), "behind versions=1 lag=1h left=167h", "", ""},
		{"only a compaction is unread", logOf(created, ago(time.Hour)+compaction), at("a", 1, -1), "behind versions=1 lag=0s left=168h", "", ""},
		{"whose commit ages all the same", logOf(created, ago(29*day)+compaction), at("a", 1, -1), "behind versions=1 lag=0s left=24h", "", ""},
		{"a writer's clock is ahead", logOf(created, ago(-time.Hour)+add), at("a", 1, -1), "behind versions=1 lag=0s left=168h", "", ""},
		{"commitInfo comes last", logOf(created, add+"\n"+ago(time.Hour)), at("a", 1, -1), "behind versions=1 lag=1h left=167h", "", ""},
		{"the change feed may be partway", logOf(created, ago(time.Hour)+add+changeFile+changeFile), at("a", 1, 0), "behind versions=1 lag=1h left=167h", "partly", ""},
		{"also among removed files", logOf(meta("a", `"delta.enableChangeDataFeed":"true"`), ago(time.Hour)+add+remove), at("a", 1, 0), "behind versions=1 lag=1h left=167h", "partly", ""},
		{"as many empty commits as are searched", logOf(slices.Concat([]string{created}, idle)...), at("a", 1, -1), "behind versions=100 lag=0s left=168h", "", ""},
		{"more than that", logOf(slices.Concat([]string{created}, idle, []string{ago(0) + add})...), at("a", 1, -1), "behind versions=101 lag=? left=144h", "no further", ""},

		{"in the snapshot", plain, inSnapshot(3, 9), "initial-snapshot versions=0 lag=? left=?", "snapshot of version 3", ""},
		{"with data piling up", plain, inSnapshot(1, 0), "initial-snapshot versions=2 lag=1h left=167h", "", ""},

		{"ahead", plain, at("a", 5, -1), "ahead-of-table" + unknown, "reached version 4", fault.WrongTable},
		{"inside a version that does not exist", plain, at("a", 4, 0), "ahead-of-table" + unknown, "ends at 3", fault.WrongTable},
		{"in a snapshot that does not exist", plain, inSnapshot(4, -1), "ahead-of-table" + unknown, "ends at 3", fault.WrongTable},
		{"a table that was made again", plain, at("b", 9, -1), "other-table" + unknown, `reads id "b"`, fault.WrongTable},
		{"the log is gone", cleaned, at("a", 1, -1), "log-gone" + unknown, "must read version 1", fault.Gap},
		{"the version in hand is gone", cleaned, at("a", 1, 0), "log-gone" + unknown, "now starts at 2", fault.Gap},
		{"the snapshot's version is gone", cleaned, inSnapshot(1, 0), "log-gone" + unknown, "now starts at 2", fault.Gap},
		{"a hole in the log", logOf(created, ago(day), "", ago(0)+add), at("a", 1, -1), "log-gone" + unknown, "00002.json", fault.Gap},
		{"no table", files{"data.parquet": ""}, at("a", 1, -1), "unreadable" + unknown, "is not a Delta table", fault.NotFound},
		{"a damaged commit", logOf(created, `{"add":{"stats":"secret`), at("a", 1, -1), "unreadable" + unknown, "00001.json: line 1 is not a Delta action;", fault.BadLog},

		{"the id is lost", cleaned, at("a", 2, -1), "behind versions=2 lag=2h left=?", "id not checked", ""},
		{"a .crc file has it", cleaned.with(logFile{3, "crc"}.key(), crc), at("a", 2, -1), "behind versions=2 lag=2h left=70h", "", ""},
		{"an old .crc file has not", plain.with(logFile{3, "crc"}.key(), `{"numFiles":1}`), at("a", 3, -1), "behind versions=1 lag=1h left=167h", "", ""},
		{"a half-written checkpoint", plain.with(logFile{3, "checkpoint.parquet"}.key(), "PAR1"), at("a", 3, -1), "behind versions=1 lag=1h left=167h", "cut short", ""},
		{"retention changed since the .crc file", logOf("", ago(day)+add, meta("a", "")).with(logFile{1, "crc"}.key(), crc), at("a", 1, -1), "behind versions=2 lag=24h left=144h", "", ""},
		{"the log is kept shorter", keeping(`"delta.logRetentionDuration":"1 Day 12 hours"`), at("a", 1, -1), "behind versions=1 lag=24h left=12h", "", ""},
		{"but never cleaned", keeping(`"delta.logRetentionDuration":"1 day","delta.enableExpiredLogCleanup":"false"`), at("a", 1, -1), "behind versions=1 lag=24h left=144h", "", ""},
		{"files are kept for ever", keeping(`"delta.deletedFileRetentionDuration":"interval 1000000 weeks"`), at("a", 1, -1), "behind versions=1 lag=24h left=696h", "", ""},
		{"past retention", keeping(`"delta.deletedFileRetentionDuration":"interval 1 hour"`), at("a", 1, -1), "behind versions=1 lag=24h left=0s", "", ""},
		{"retention makes no sense", keeping(`"delta.logRetentionDuration":"interval NaN days"`), at("a", 1, -1), "behind versions=1 lag=24h left=?", "retention unknown", ""},

		{"the hint is past the head", plain.with("_delta_log/_last_checkpoint", `{"version":70}`), at("a", 4, -1), "caught-up versions=0 lag=0s left=168h", "", ""},
		{"the hint is half written", plain.with("_delta_log/_last_checkpoint", `{"vers`), at("a", 4, -1), "caught-up versions=0 lag=0s left=168h", "", ""},
		{"other files are no commits", plain.with(logFile{4, "00000000000000000006.compacted.json"}.key(), add).with("_delta_log/7.json", add).
			with("_delta_log/_staged_commits/00000000000000000008.json", add), at("a", 4, -1), "caught-up versions=0 lag=0s left=168h", "", ""},

		{"a catalog may know more", logOf(created + byCatalog), at("a", 1, -1), "unknown" + unknown, "catalog", ""},
		{"so its reader is not ahead", logOf(created + byCatalog), at("a", 5, -1), "unknown" + unknown, "catalog", ""},
		{"but can be seen to be behind", logOf(created+byCatalog, ago(time.Hour)+add), at("a", 1, -1), "behind versions=1 lag=1h left=167h", "catalog", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r, err := readAt(t, noon, committedAt(c.offset).write(t), c.table.write(t))
			wantError(t, err, c.id, c.says)
			if got := figures(r); got != c.want {
				t.Fatalf("got %s, want %s", got, c.want)
			}
			if notes := strings.Join(r.Sources[0].Notes, "; "); err == nil && !strings.Contains(notes, c.says) {
				t.Errorf("the notes %q do not say %q", notes, c.says)
			}
		})
	}
}

func TestCommitWithoutATimeIsAsOldAsItsFile(t *testing.T) {
	table := logOf(meta("a", ""), `{"commitInfo":{"timestamp":"at noon"}}`+"\n"+add).write(t)
	must(t, os.Chtimes(filepath.Join(table, commitFile(1).key()), noon, noon.Add(-time.Hour)))
	r, err := readAt(t, noon, committedAt(at("a", 1, -1)).write(t), filepath.Join(table, logFolder))
	must(t, err)
	if s := r.Sources[0]; span(s.LagSeconds) != "1h" || span(s.ProducerIdleSeconds) != "1h" || s.TimeFrom != fromFile {
		t.Errorf("got %s, producer idle %s, from %s", figures(r), span(s.ProducerIdleSeconds), s.TimeFrom)
	}
}

func TestCheckpoints(t *testing.T) {
	const unknown = " versions=? lag=? left=?"
	const behind, caughtUp = "behind versions=1 lag=1h left=167h", "caught-up versions=0 lag=0s left=168h"
	a := logOf(meta("a", ""), ago(time.Hour)+add).write(t)
	b := logOf(meta("b", ""), ago(time.Hour)+add).write(t)
	nameless := logOf("", ago(time.Hour)+add).write(t)
	raw := func(text string) files { return files{"commits/0": "v1", "offsets/0": text} }

	for _, c := range []struct {
		name       string
		checkpoint files
		tables     []string
		want       string
		id         fault.ID
		says       string
	}{
		{"a failed batch is no progress", committedAt(at("a", 1, -1)).with("offsets/1", "v1\n\n"+at("a", 2, -1)), []string{a}, behind, "", ""},
		{"10 comes after 9", files{"commits/9": "", "commits/10": "", "commits/.11.crc": "", "commits/12.tmp": "", "commits/013": "", "offsets/10": "v1\n\n" + at("a", 2, -1)}, []string{a}, caughtUp, "", ""},
		{"nothing is committed", files{"offsets/0": "v1\n\n" + at("a", 2, -1)}, []string{a}, "not-started" + unknown, "", ""},
		{"nothing is planned", files{"metadata": "{}"}, []string{a}, "", "", ""},
		{"the newer format, with Windows' line ends", raw("v2\r\n{}\r\n10:-\r\n9:" + at("a", 1, -1) + "\r\n"), []string{a}, behind + "; not-started" + unknown, "", ""},

		{"tables are matched by id", committedAt(at("b", 2, -1), at("a", 1, -1), at("a", 2, -1)), []string{a, b, a}, caughtUp + "; " + behind + "; " + caughtUp, "", ""},
		{"and one without an id by what is left", committedAt(at("c", 2, -1), at("a", 1, -1)), []string{nameless, a}, "caught-up versions=0 lag=0s left=?; " + behind, "", ""},
		{"but never by guessing", committedAt(at("c", 2, -1), at("d", 2, -1)), []string{nameless}, "other-table" + unknown + "; other-table" + unknown, fault.WrongTable, "no longer holds its id"},
		{"a table is not named", committedAt(at("a", 1, -1), at("b", 2, -1)), []string{a}, behind + "; other-table" + unknown, fault.WrongTable, `not named, of id "b"`},
		{"a table is not read", committedAt(at("a", 1, -1)), []string{a, b}, behind, fault.WrongTable, "none of its sources reads " + b},
		{"or not yet", committedAt(at("a", 1, -1), "-"), []string{a, b}, behind + "; not-started" + unknown, "", ""},
		{"other sources", committedAt(`{"logOffset":3}`, "17", `{"reservoirId":{"0":5}}`), nil, strings.Repeat("unknown"+unknown+"; ", 2) + "unknown" + unknown, "", ""},

		{"no checkpoint", files{}, []string{a}, "", fault.NotFound, "is not a Spark checkpoint"},
		{"a commit without offsets", files{"commits/3": "v1"}, []string{a}, "", fault.BadLog, "offsets/3: missing"},
		{"a format to come", raw("v3\n{}\n-"), nil, "", fault.BadLog, "format is v3"},
		{"an empty file", raw(""), nil, "", fault.BadLog, "not a file of Spark's offset log"},
		{"no source", raw("v1\n{}"), nil, "", fault.BadLog, "cut short"},
		{"half an offset", committedAt(at("a", 1, -1)[:40]), []string{a}, "", fault.BadLog, "line 3: not a whole offset"},
		{"an offset without a version", committedAt(`{"sourceVersion":1,"reservoirId":"a","index":-1}`), []string{a}, "", fault.BadLog, "needs a reservoirId, a reservoirVersion"},
		{"a Delta format to come", committedAt(strings.Replace(at("a", 1, -1), ":1,", ":4,", 1)), []string{a}, "", fault.BadLog, "sourceVersion is 4"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r, err := readAt(t, noon, c.checkpoint.write(t), c.tables...)
			wantError(t, err, c.id, c.says)
			if got := figures(r); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
