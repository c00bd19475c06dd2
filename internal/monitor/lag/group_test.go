package lag

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestIdleAndEmptyPartitionsAddNothing(t *testing.T) {
	w := newWorld(t, 2, 4, nil)
	w.write(0, 900, 600, 300, 10)
	w.write(1, 5000, 4000)
	w.write(3, 70)
	w.must(w.DeleteRecords(topic, 3, 1))
	w.commit(1, 2)
	r := w.read()
	w.expect(r, Behind, 3, 600, week-600)
	if *r.Members != 0 || r.Limit != ByTime || len(r.Partitions) != 4 {
		t.Errorf("got %+v", r)
	}
	w.commit(4)
	w.pass(86400)
	w.expect(w.read(), CaughtUp, 0, 0, week)
}

func TestWhatCannotBeKnownIsNullAndFailsAnyLimit(t *testing.T) {
	w := newWorld(t, 1, 2, nil)
	w.write(0, 50, 40)
	w.write(1, 30)
	unknown := func(r Reading, reason Reason) {
		t.Helper()
		w.expect(r, NotKnown, Unknown, Unknown, Unknown)
		w.expectGap(r, EveryFigure, reason)
		text, err := json.Marshal(r)
		w.must(err)
		if !strings.Contains(string(text), `"lag_records":null,"lag_seconds":null,"headroom_seconds":null`) || r.Within(1000*time.Hour) {
			t.Errorf("passes for known: %s", text)
		}
	}
	unknown(w.read(), NoGroup)

	w.commit(1)
	r := w.read()
	unknown(r, NoOffset)
	if want := (Figures{1, 40, week - 40, ByTime}); r.Best() != want || r.Failed() {
		t.Errorf("the other partition gives %v, want %v", r.Best(), want)
	}

	w.commit(1, 9)
	unknown(w.read(), OffsetAhead)

	w.commit(1, 1)
	unknown(w.reader.Group(t.Context(), group, Topics{Names: []string{topic, "misspelt"}}), "not-found")
	if w.TopicInfo("misspelt") != nil {
		t.Error("the reading made a topic")
	}

	denial := w.refuse(kmsg.OffsetFetch, kerr.GroupAuthorizationFailed)
	unknown(w.read(), "permission-denied")
	denial.Remove()
	w.expect(w.read(), Behind, 1, 40, week-40)
}

func TestAGroupThatNeverCommittedIsUnknownAndUndisturbed(t *testing.T) {
	for name, options := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 1, nil)
			w.write(0, 20, 10)
			member := w.client(append(options, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())...)
			records := member.PollRecords(t.Context(), 1).Records()
			_, generation := member.GroupMetadata()

			r := w.read()
			w.expect(r, NotKnown, Unknown, Unknown, Unknown)
			w.expectGap(r, EveryFigure, NoOffset)
			if r.Members == nil || *r.Members != 1 || !r.Failed() {
				t.Fatalf("got %+v", r)
			}
			w.must(member.CommitRecords(t.Context(), records...))
			w.expect(w.read(), Behind, 1, 10, week-10)

			if _, now := member.GroupMetadata(); now != generation {
				t.Errorf("the group went from generation %d to %d", generation, now)
			}
			sent, _ := w.requests.take()
			for kind := range sent {
				if !slices.Contains([]string{"Metadata", "FindCoordinator", "OffsetFetch", "ListOffsets", "Fetch"}, kind) && !strings.Contains(kind, "Describe") {
					t.Errorf("the reader sent %s", kind)
				}
			}
		})
	}
}

func TestMarkersAndAbortedRecordsAreNotLag(t *testing.T) {
	w := newWorld(t, 1, 1, nil)
	producer := w.client(kgo.TransactionalID("t"))
	begin := func(ages ...int) {
		w.must(producer.BeginTransaction())
		for _, age := range ages {
			w.produce(producer, w.record(0, age))
		}
	}
	end := func(how kgo.TransactionEndTry) { w.must(producer.EndTransaction(t.Context(), how)) }

	begin(900, 800)
	end(kgo.TryCommit)
	w.commit(2)
	r := w.read()
	w.expect(r, CaughtUp, 0, 0, week)
	w.expectNear("lag_offsets", r.LagOffsets, 1, 0)

	w.must(w.DeleteRecords(topic, 0, 3))
	w.expect(w.read(), CaughtUp, 0, 0, week) // only the marker went

	begin(700, 600)
	r = w.read()
	w.expect(r, CaughtUp, 0, 0, week-700)
	w.expectNear("open_records", r.OpenRecords, 2, 0)
	end(kgo.TryAbort)
	w.expect(w.read(), CaughtUp, 0, 0, week)

	begin(500)
	end(kgo.TryCommit)
	w.expect(w.read(), Behind, 6, 500, week-500)

	begin(400, 300)
	w.commit(9) // only a consumer that reads uncommitted records gets here
	w.expect(w.read(), Behind, 1, 300, week-300)
}

func TestACompactedTopicIsAsOldAsWhatIsLeft(t *testing.T) {
	w := newWorld(t, 1, 1, map[string]string{"cleanup.policy": "compact"})
	for i, key := range []string{"a", "b", "b", "b", "c"} {
		record := w.record(0, 500-100*i)
		record.Key = []byte(key)
		w.produce(w.producer, record)
	}
	w.commit(1)
	w.expect(w.read(), Behind, 4, 400, Never)
	w.Compact()
	w.pass(301)
	r := w.read()
	w.expect(r, Stalled, 4, 501, Never)
	if r.Limit != NoLimit {
		t.Errorf("the limit is %s", r.Limit)
	}
}

func TestTimestampsInTheFutureOrAbsent(t *testing.T) {
	w := newWorld(t, 1, 1, nil)
	w.write(0, -3600)
	unstamped := w.record(0, 0)
	unstamped.Timestamp = time.UnixMilli(-1)
	w.produce(w.producer, unstamped)
	w.commit(0)
	w.expect(w.read(), Behind, 2, 0, week)
	w.commit(1)
	r := w.read()
	w.expect(r, Behind, 1, Unknown, Unknown)
	w.expectGap(r, SecondsFigure, NoTimestamp)
}

func TestTimeToCatchUpFollowsThePresentRates(t *testing.T) {
	w := newWorld(t, 1, 1, nil)
	w.write(0, make([]int, 1000)...)
	w.commit(0)
	if r := w.read(); r.CatchUp.Known() || !r.WantsRates() {
		t.Errorf("one reading gives %v", r.CatchUp)
	}
	position := int64(0)
	for _, step := range []struct {
		seconds, produced, consumed int
		state                       State
		catchUp                     Figure
	}{
		{10, 100, 300, CatchingUp, 40},
		{400, 500, 100, FallingBehind, Never},
		{400, 0, 0, Stalled, Never},
		{400, 0, 1200, CaughtUp, 0},
	} {
		w.pass(step.seconds)
		w.write(0, make([]int, step.produced)...)
		position += int64(step.consumed)
		w.commit(position)
		if r := w.read(); r.State != step.state || r.CatchUp != step.catchUp {
			t.Errorf("%+v gives %s and %v", step, r.State, r.CatchUp)
		}
	}
	w.pass(10)
	w.commit(5)
	if r := w.read(); r.ConsumeRate.Known() {
		t.Errorf("an offset that was reset gives a rate of %v", r.ConsumeRate)
	}
}

func TestWithoutLeaveToReadTheAgeIsEstimated(t *testing.T) {
	w := newWorld(t, 1, 3, nil)
	var ages []int
	for age := 500_000; age > 0; age -= 100 {
		ages = append(ages, age)
	}
	for partition := range int32(3) {
		w.write(partition, ages...)
	}
	offsets := []int64{0, 2345, 4990}
	w.commit(offsets...)
	w.refuse(kmsg.Fetch, kerr.TopicAuthorizationFailed)
	for i, p := range w.read().Partitions {
		want := Figure(ages[offsets[i]])
		if !p.Estimated || !(p.LagSeconds >= want && p.LagSeconds <= want*1.02) {
			t.Errorf("partition %d is %v behind (estimated: %v), want %v and up to 2%% more", i, p.LagSeconds, p.Estimated, want)
		}
	}
}

func TestLargeBatchesAreStillReadExactly(t *testing.T) {
	w := newWorld(t, 1, 3, nil)
	for partition := range int32(3) {
		record := w.record(partition, 100)
		record.Value = make([]byte, 600_000)
		w.produce(w.producer, record)
	}
	w.commit(0, 0, 0)
	for _, p := range w.read().Partitions {
		if p.Estimated || p.LagSeconds != 100 {
			t.Errorf("got %+v", p)
		}
	}
}

func TestOneBrokersTroubleLeavesTheOthersPartitionsKnown(t *testing.T) {
	w := newWorld(t, 2, 2, nil)
	for partition := range int32(2) {
		w.must(w.MoveTopicPartition(topic, partition, partition))
		w.write(partition, 60)
	}
	w.commit(0, 0)
	w.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Err: kerr.NotLeaderForPartition})
	w.expect(w.read(), Behind, 2, 60, week-60)

	w.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Nodes: []int32{1}, Err: kerr.KafkaStorageError, Count: -1})
	r := w.read()
	w.expectGap(r, EveryFigure, "unavailable")
	if r.Partitions[0].LagRecords != 1 || r.Partitions[1].LagRecords.Known() || !r.Failed() {
		t.Errorf("got %+v", r.Partitions)
	}
}

func TestAThousandPartitionsTakeAHandfulOfRequests(t *testing.T) {
	const partitions = 1000
	w := newWorld(t, 3, partitions, map[string]string{"retention.bytes": "1000000000"})
	var records []*kgo.Record
	for partition := range int32(partitions) {
		records = append(records, w.record(partition, 90), w.record(partition, 60))
	}
	w.produce(w.producer, records...)
	count := func(what string, offset int64, want string, limit int) Reading {
		t.Helper()
		w.commit(slices.Repeat([]int64{offset}, partitions)...)
		r := w.read()
		most, busiest := w.requests.take()
		t.Logf("%s: at most %d requests to one broker; by kind %v", what, busiest, most)
		if got := fmt.Sprint(most["ListOffsets"], most["Fetch"], most["DescribeLogDirs"]); got != want || busiest > limit {
			t.Errorf("%s: a broker got %s listings, fetches and sizes, and %d requests in all; want %s and up to %d", what, got, busiest, want, limit)
		}
		w.pass(1)
		return r
	}
	r := count("first", 0, "4 1 1", 16)
	if r.LagRecords != 2*partitions || r.LagSeconds != 90 {
		t.Errorf("got %+v", r.Figures)
	}
	count("standing still", 0, "2 0 1", 10)
	w.expectNear("the age", count("moved", 1, "2 1 1", 11).LagSeconds, 62, 0)
	count("caught up", 2, "2 0 1", 10)
}

func TestTheWorstComeFirst(t *testing.T) {
	reading := func(name string, state State, seconds, headroom Figure) Reading {
		return Reading{Name: name, State: state, Figures: Figures{LagSeconds: seconds, Headroom: headroom}}
	}
	readings := []Reading{
		reading("f", CaughtUp, 0, 5), reading("e", Behind, 10, Never), reading("d", Stalled, 20, Never),
		reading("c", CatchingUp, 1, 100), reading("b", NotKnown, Unknown, Unknown), reading("a", Lost, 1, 0),
	}
	SortWorstFirst(readings)
	if !slices.IsSortedFunc(readings, func(a, b Reading) int { return strings.Compare(a.Name, b.Name) }) {
		t.Errorf("got %v", readings)
	}
}
