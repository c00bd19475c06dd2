package deadletter

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/weir/weir/internal/record/raw"
	_ "github.com/weir/weir/internal/testkit/seeded"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func copyOf(record raw.Record, at time.Time, limit int) []entry {
	whole := entryOf(Letter{Pipeline: "p", Output: "o", Topic: "t", Record: &record, Time: at})
	whole.PartLimit = limit
	return whole.cutUp(limit)
}

func scanOf(entries []entry) scan {
	return func(_ context.Context, _ Filter, add func(entry) error) (err error) {
		for _, e := range entries {
			err = errors.Join(err, add(e))
		}
		return err
	}
}

func readAll(t rapid.TB, entries []entry) (letters []Letter) {
	err := read(context.Background(), scanOf(entries), Filter{Pipeline: "p", Bytes: true}, func(l Letter) error {
		letters = append(letters, l)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return letters
}

func drawRecord(t *rapid.T, timestamp int64) raw.Record {
	data := rapid.Custom(func(t *rapid.T) []byte {
		return append([]byte{}, rapid.SliceOfN(rapid.Byte(), 0, 60).Draw(t, "bytes")...)
	})
	nullable := rapid.OneOf(rapid.Just[[]byte](nil), data)
	record := raw.Record{Timestamp: timestamp, Key: nullable.Draw(t, "key"), Value: nullable.Draw(t, "value"), LeaderEpoch: -1}
	for range rapid.IntRange(0, 3).Draw(t, "headers") {
		record.Headers = append(record.Headers, raw.Header{Key: data.Draw(t, "name"), Value: nullable.Draw(t, "header")})
	}
	return record
}

// Two records share an offset. Their copies are cut in different ways, lose and repeat parts, and come in any order.
func TestALetterIsItsOwnRecordOrBroken(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := []raw.Record{drawRecord(t, 0), drawRecord(t, 1)}
		var entries []entry
		var whole, present [2]bool
		for i, record := range records {
			for _, limit := range rapid.SliceOfNDistinct(rapid.IntRange(24, 60), 1, 3, rapid.ID).Draw(t, "limits") {
				parts := copyOf(record, noon.Add(time.Duration(rapid.IntRange(0, 1).Draw(t, "made"))*time.Second), limit)
				for _, p := range parts {
					size := len(p.key) + len(p.value)
					for _, header := range p.headers {
						size += headerSize(header)
					}
					if size > limit {
						t.Fatalf("a part of %d bytes is over the limit of %d", size, limit)
					}
				}
				if rapid.Bool().Draw(t, "incomplete") {
					lost := rapid.IntRange(0, len(parts)-1).Draw(t, "lost")
					parts = slices.Delete(parts, lost, lost+1)
				} else {
					whole[i] = true
				}
				present[i] = present[i] || len(parts) > 0
				entries = slices.Concat(entries, parts, parts[:len(parts)/2])
			}
		}

		var seen [2]bool
		for _, letter := range readAll(t, rapid.Permutation(entries).Draw(t, "order")) {
			i := letter.Record.Timestamp
			want := records[i]
			if !whole[i] {
				want = raw.Record{Timestamp: i, LeaderEpoch: -1}
			}
			if diff := cmp.Diff(want, *letter.Record); diff != "" || letter.Broken == whole[i] || seen[i] {
				t.Fatalf("broken %t, repeated %t, and (-want +got):\n%s", letter.Broken, seen[i], diff)
			}
			seen[i] = true
		}
		if seen != present {
			t.Fatalf("read %v, of %v", seen, present)
		}
	})
}

func TestACopyThatWasChangedGivesWayToOneThatWasNot(t *testing.T) {
	record := raw.Record{Value: []byte("the value, in parts of twenty-four bytes")}
	changed := copyOf(record, noon.Add(time.Hour), 24)
	changed[1].value = []byte("the same length!")
	if got := readAll(t, changed); len(got) != 1 || !got[0].Broken || got[0].Record.Value != nil {
		t.Errorf("got %+v, want a broken letter", got)
	}
	if got := readAll(t, append(changed, copyOf(record, noon, 24)...)); len(got) != 1 || got[0].Copies != 2 || string(got[0].Record.Value) != string(record.Value) {
		t.Errorf("got %+v, want the older copy", got)
	}
}

// The id is stored, so any change to it is a new format. This one was worked out apart from the code.
func TestTheIDOfFormat1(t *testing.T) {
	record := raw.Record{Offset: 5, Timestamp: 1500, Value: []byte("v"), Headers: []raw.Header{{Key: []byte("h"), Value: []byte{}}}}
	got := copyOf(record, noon, 100)[0].ID
	want := "a21d2aea9622d41838c095b64e5323a3"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
