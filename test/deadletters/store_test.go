package deadletters

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/testkit/rig"
)

func letterAt(r *rig.Rig, at time.Time, record raw.Record) deadletter.Letter {
	record.LeaderEpoch = -1
	return deadletter.Letter{Pipeline: r.Name, Output: "it's `out`", Topic: "in", Partition: 7, Record: &record, ErrorID: fault.Undecodable, Reason: "bad", Time: at}
}

func TestEveryStoreGivesBackWhatItWasGiven(t *testing.T) {
	forEach(t, func(t *testing.T, r *rig.Rig, d *destination) {
		expectEqual(t, "a store that nothing was written to", len(d.read(t, r, deadletter.Filter{})), 0)
		now := time.Now().UTC().Truncate(time.Microsecond)
		var want []deadletter.Letter
		for i, record := range []raw.Record{
			{Timestamp: -1},
			{Key: []byte{}, Value: []byte{}},
			{Timestamp: 1500, Key: []byte{0, 0xff}, Value: []byte("\n\"\xff"), Headers: []raw.Header{
				{Key: []byte("weir.letter")}, {Key: []byte("weir.key"), Value: []byte{}}, {Key: []byte{}, Value: []byte{1}}, {Key: []byte{0xff}, Value: []byte{2}},
			}},
		} {
			record.Offset = int64(i)
			want = append(want, letterAt(r, now.Add(time.Duration(i-3)*time.Hour), record))
			d.put(t, r, d.store.Encode(nil, want[i]))
		}
		other := want[0]
		other.Pipeline = "another"
		d.put(t, r, d.store.Encode(nil, other))

		got := d.read(t, r, deadletter.Filter{Bytes: true, Output: want[0].Output, Topic: "in", ErrorID: fault.Undecodable})
		if len(got) != len(want) {
			t.Fatalf("got %+v", got)
		}
		for i, size := range []int64{0, 0, 27} {
			want[i].Stored = deadletter.Stored{ID: got[i].ID, Copies: 1, Size: size}
		}
		expectEqual(t, "the letters", got, want)

		// A mark counts for a copy that is made later, whatever times are asked for.
		d.put(t, r, d.store.EncodeMark(nil, got[0], now.Add(-time.Hour)))
		again := want[0]
		again.Time = now
		d.put(t, r, d.store.Encode(nil, again))
		again.ReplayedAt = now.Add(-time.Hour)
		expectEqual(t, "the letters from now on", d.read(t, r, deadletter.Filter{From: now}), []deadletter.Letter{again})
		bare := want[1]
		bare.Record = &raw.Record{Offset: 1, LeaderEpoch: -1}
		expectEqual(t, "the pending letters before the third", d.read(t, r, deadletter.Filter{To: want[2].Time, Pending: true}), []deadletter.Letter{bare})
	})
}

func TestAHeaderLargerThanAPartIsCutToo(t *testing.T) {
	forEach(t, func(t *testing.T, r *rig.Rig, d *destination) {
		header := raw.Header{Key: bytes.Repeat([]byte("€"), 700_000), Value: bytes.Repeat([]byte("0123456"), 10_000)}
		d.put(t, r, d.store.Encode(nil, letterAt(r, time.Now(), raw.Record{Value: []byte("v"), Headers: []raw.Header{header, {Key: []byte("last")}}})))
		got := d.read(t, r, deadletter.Filter{Bytes: true})[0].Record
		if len(got.Headers) != 2 || !bytes.Equal(got.Headers[0].Key, header.Key) || !bytes.Equal(got.Headers[0].Value, header.Value) || string(got.Value) != "v" {
			t.Error("the record came back changed")
		}
	}, "table", "topic", "file")
}

func TestPartsFollowATopicsLimitAndOtherMessagesArePassedOver(t *testing.T) {
	forEach(t, func(t *testing.T, r *rig.Rig, d *destination) {
		value := make([]byte, 100_000)
		_, _ = rand.NewChaCha8([32]byte{}).Read(value)
		letter := letterAt(r, time.Now(), raw.Record{Value: value})
		letter.Reason = strings.Repeat("\x00", 5000) // the longest label there is
		d.put(t, r, d.store.Encode(nil, letter))
		limitMessages(t, r, letterTopic(r), 32<<10)
		letter.Record.Offset++
		d.put(t, r, d.store.Encode(nil, letter))
		must(t, r.Producer().ProduceSync(t.Context(), &kgo.Record{Topic: letterTopic(r), Value: []byte("somebody else's")}).FirstErr())

		letters := d.read(t, r, deadletter.Filter{Bytes: true})
		if len(letters) != 2 || !bytes.Equal(letters[0].Record.Value, value) || !bytes.Equal(letters[1].Record.Value, value) {
			t.Errorf("%d letters came back, and not the two records", len(letters))
		}
	}, "topic")
}

func TestObjectsOfWritersWithOneClockDoNotCollide(t *testing.T) {
	forEach(t, func(t *testing.T, r *rig.Rig, d *destination) {
		now := time.Now()
		for offset := range int64(20) {
			d.put(t, r, d.store.Encode(nil, letterAt(r, now, raw.Record{Offset: offset})))
		}
		expectEqual(t, "the letters", len(d.read(t, r, deadletter.Filter{})), 20)
	}, "file", "gs", "s3")
}

func TestAListingGoesPastItsFirstPage(t *testing.T) {
	forEach(t, func(t *testing.T, _ *rig.Rig, d *destination) {
		b := bucket.Open(d.gate.location)
		defer b.Close()
		var want, got []string
		for i := range 1001 {
			want = append(want, "many/"+strconv.Itoa(1000+i))
			must(t, b.Put(t.Context(), want[i], nil))
		}
		must(t, b.List(t.Context(), "many", func(key string) error { got = append(got, key); return nil }))
		slices.Sort(got)
		expectEqual(t, "the keys", got, want)
	}, "s3")
}

func TestAMissingBucketIsAHoldAndNotAnEmptyStore(t *testing.T) {
	forEach(t, func(t *testing.T, r *rig.Rig, d *destination) {
		location := d.gate.location
		location.Bucket = "absent"
		store := deadletter.NewObjects(location, r.Name, 0)
		defer store.Close()
		for doing, err := range map[string]error{
			"write": store.Write(t.Context(), store.Encode(nil, letterAt(r, time.Now(), raw.Record{}))),
			"check": store.Check(t.Context()),
			"read":  store.Read(t.Context(), deadletter.Filter{Pipeline: r.Name}, func(deadletter.Letter) error { return nil }),
		} {
			if err == nil || fault.Of(err).ID != fault.NotFound {
				t.Errorf("%s: got %v, want a hold", doing, err)
			}
		}
	}, "gs", "s3")
}

func TestKeysThatAreGivenAreUsedOnLoopback(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "made-up")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "also-made-up")
	d := inS3(t, rig.New(t))
	defer d.store.Close()
	must(t, d.store.Prepare(t.Context()))
	authorization, _ := d.gate.authorization.Load().(string)
	expectText(t, "the signature", authorization, "Credential=made-up/")
}
