package api

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/monitor/lag"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/service"
)

func TestALagThatIsNotKnownIsNeverZero(t *testing.T) {
	type partitions = []pipeline.PartitionStatus
	caughtUp := pipeline.PartitionStatus{Position: 5, End: 5}
	behind := pipeline.PartitionStatus{Partition: 1, End: 7, LagRecords: 7, LagSeconds: 3}
	const unknown = `{"lag_records":null,"lag_seconds":null,"headroom_seconds":null}`
	for name, c := range map[string]struct {
		status pipeline.Status
		want   string
	}{
		"no partitions":          {pipeline.Status{}, unknown},
		"one that has not begun": {pipeline.Status{Partitions: partitions{behind, {Position: -1, End: -1}}}, unknown},
		"Kafka is away":          {pipeline.Status{Partitions: partitions{caughtUp}, Troubles: []pipeline.Trouble{{Trouble: fault.Trouble{ID: fault.Unavailable}}}}, unknown},
		"BigQuery is away, and headroom has not been read": {
			pipeline.Status{Partitions: partitions{caughtUp, behind}, Troubles: []pipeline.Trouble{{Trouble: fault.Trouble{ID: fault.Unavailable}, Output: "t"}}},
			`{"lag_records":7,"lag_seconds":3,"headroom_seconds":null}`,
		},
	} {
		total, _ := service.Figures(c.status, lag.Reading{Time: time.Now()})
		if got := string(must(json.Marshal(total))); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
