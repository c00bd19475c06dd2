package lag

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestHeadroomByTimeRunsOutBeforeTheLoss(t *testing.T) {
	w := newWorld(t, 1, 1, map[string]string{"retention.ms": "1000000", "segment.ms": "200000"})
	w.write(0, 900, 800, 100)
	w.commit(1)
	r := w.read()
	w.expect(r, Behind, 2, 800, 200)
	w.expectNear("the most headroom", r.Partitions[0].HeadroomAtMost, 400, 0)

	w.pass(250)
	r = w.read()
	w.expect(r, Stalled, 2, 1050, 0)
	w.expectNear("the most headroom", r.Partitions[0].HeadroomAtMost, 150, 0)

	w.must(w.DeleteRecords(topic, 0, 2))
	r = w.read()
	w.expect(r, Lost, 2, 350, 0)
	if r.LostRecords != 1 || r.Within(time.Hour) {
		t.Errorf("%v lost, and within an hour: %v", r.LostRecords, r.Within(time.Hour))
	}

	w.must(w.DeleteRecords(topic, 0, 3))
	r = w.read()
	w.expect(r, Lost, 2, Unknown, 0)
	w.expectGap(r, SecondsFigure, Deleted)
}

func TestHeadroomBySize(t *testing.T) {
	for name, denied := range map[string]bool{"from the size on disk": false, "from a batch": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 1, map[string]string{"retention.bytes": "1000000", "segment.bytes": "100000"})
			if denied {
				w.refuse(kmsg.DescribeLogDirs, kerr.ClusterAuthorizationFailed)
			}
			w.fill(20, 10_000, 0)
			w.commit(20)
			r := w.read()
			w.expect(r, CaughtUp, 0, 0, Unknown)
			w.expectGap(r, HeadroomFigure, NoRateYet)
			w.pass(400)
			w.expect(w.read(), CaughtUp, 0, 0, week)

			w.pass(400)
			w.fill(40, 10_000, 400)
			r = w.read()
			if r.Limit != BySize {
				t.Errorf("the limit is %s", r.Limit)
			}
			w.expectNear("headroom at 1 kB a second", r.Headroom, 600, 10)
			w.expectNear("the most headroom", r.Partitions[0].HeadroomAtMost, 700, 10)

			w.pass(400)
			w.expectNear("headroom in a lull", w.read().Headroom, 1200, 20)

			w.fill(60, 10_000, 0)
			w.expect(w.read(), Stalled, 100, 800, 0)
		})
	}
}

func TestHeadroomByTheLogsStart(t *testing.T) {
	for name, denied := range map[string]bool{"a job deletes records": false, "the config may not be read": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 1, nil)
			w.write(0, make([]int, 1000)...)
			w.commit(900)
			otherwise := func(age Figure) Figure { return week - age }
			if denied {
				w.refuse(kmsg.DescribeConfigs, kerr.TopicAuthorizationFailed)
				otherwise = func(Figure) Figure { return Unknown }
				if gap := w.expectGap(w.read(), HeadroomFigure, "permission-denied"); !strings.Contains(gap.Detail, "DescribeConfigs") {
					t.Errorf("no remedy in %q", gap.Detail)
				}
			}
			step := func(start int64) Reading {
				w.pass(60)
				w.must(w.DeleteRecords(topic, 0, start))
				return w.read()
			}
			w.read()
			w.expect(step(120), Stalled, 100, 60, otherwise(60)) // one move has no pace
			r := step(240)
			w.expect(r, Stalled, 100, 120, 330)
			if r.Limit != ByLogStart {
				t.Errorf("the limit is %s", r.Limit)
			}
			w.pass(30)
			w.expect(w.read(), Stalled, 100, 150, 300)
			w.pass(300)
			w.expect(w.read(), Stalled, 100, 450, otherwise(450))
		})
	}
}

func TestAStartThatRetentionOrTheConsumerMovesIsNoAlarm(t *testing.T) {
	for name, c := range map[string]struct {
		retention string
		ahead     int64
		headroom  Figure
	}{"retention": {"50000", 15, 0}, "the consumer": {"-1", 0, Never}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 1, map[string]string{"retention.ms": c.retention})
			w.write(0, make([]int, 100)...)
			for start := int64(0); start < 50; start += 10 {
				w.commit(start + c.ahead)
				w.must(w.DeleteRecords(topic, 0, start))
				if r := w.read(); r.Limit == ByLogStart || len(w.reader.tracks[key{topic, 0}].steps) > 0 || (start > 0 && r.Headroom != c.headroom) {
					t.Errorf("at %d headroom is %v by %s", start, r.Headroom, r.Limit)
				}
				w.pass(60)
			}
		})
	}
}

func TestAShareTakesTheConsumersWordOnlyWhileItMoves(t *testing.T) {
	w := newWorld(t, 1, 2, map[string]string{"retention.ms": "1000000"})
	w.write(0, 700, 600)
	w.write(1, 900)
	share := []Position{{Topic: topic, Partition: 0, Offset: 1, Time: w.now.Add(-time.Minute)}}
	w.expect(w.reader.Share(t.Context(), share), Behind, 1, 60, 940)
	if sent, _ := w.requests.take(); sent["Fetch"] > 0 {
		t.Errorf("sent %v", sent)
	}
	r := w.reader.Share(t.Context(), share)
	w.expect(r, Behind, 1, 600, 400)

	p := r.Partitions[0]
	w.expectNear("headroom a little later", p.HeadroomAt(1, 90*time.Second, 30*time.Second), 370, 0)
	w.expectNear("headroom much later", p.HeadroomAt(1, time.Hour, time.Hour), 0, 0)
	w.expectNear("headroom once it has moved", p.HeadroomAt(2, 5*time.Second, 30*time.Second), 995, 0)

	share[0].Offset = 2
	share[0].Time = time.Time{}
	p = w.reader.Share(t.Context(), share).Partitions[0]
	w.expectNear("headroom while idle", p.HeadroomAt(2, 0, time.Hour), 1000, 0)
}
