package api

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/monitor/lag"
	"github.com/weir/weir/internal/pipeline"
)

var (
	retentionHeadroom = define(gauge, "retention_headroom_seconds", "How soon Kafka can delete a record that is not delivered yet, if the pipeline gets no further. It is counted down between readings.", "pipeline", "topic", "partition")
	catchUp           = define(gauge, "catch_up_seconds", "Time until this process has caught up, at present rates.", "pipeline")
	lagUnknown        = define(gauge, "lag_unknown", "1 while a figure of a pipeline's lag, headroom or time to catch up is absent.", "pipeline", "figure", "reason")

	watchRecords      = define(gauge, "watch_lag_records", "Offsets that a watched consumer has not read, as of its latest reading.", "watch")
	watchSeconds      = define(gauge, "watch_lag_seconds", "Age of the oldest data that a watched consumer has not read; 0 when caught up.", "watch")
	watchHeadroom     = define(gauge, "watch_retention_headroom_seconds", "How soon unread data can be deleted, if a watched consumer gets no further.", "watch")
	watchCatchUp      = define(gauge, "watch_catch_up_seconds", "Time until a watched consumer has caught up, at present rates.", "watch")
	watchLost         = define(gauge, "watch_lost_records", "Offsets that a watched consumer still needs, and Kafka has deleted.", "watch")
	watchOpen         = define(gauge, "watch_open_records", "Offsets that an open transaction keeps from a watched consumer.", "watch")
	watchMembers      = define(gauge, "watch_members", "Members of a watched group.", "watch")
	watchVersions     = define(gauge, "watch_versions_behind", "Versions of a Delta table that a Spark stream has not read.", "watch")
	watchProducerIdle = define(gauge, "watch_producer_idle_seconds", "Time since the last commit of a Spark stream's Delta table.", "watch")
	watchConsumerIdle = define(gauge, "watch_consumer_idle_seconds", "Time since a Spark stream's last committed batch was planned.", "watch")
	watchUnknown      = define(gauge, "watch_unknown", "1 while a figure of a watched consumer is absent.", "watch", "figure", "reason")
	watchReadAt       = define(gauge, "watch_read_timestamp_seconds", "The Unix time of a watch's latest reading.", "watch", "kind")

	watchPartitionRecords  = define(gauge, "watch_partition_lag_records", "weir_watch_lag_records of one partition.", "watch", "topic", "partition")
	watchPartitionSeconds  = define(gauge, "watch_partition_lag_seconds", "weir_watch_lag_seconds of one partition.", "watch", "topic", "partition")
	watchPartitionHeadroom = define(gauge, "watch_partition_retention_headroom_seconds", "weir_watch_retention_headroom_seconds of one partition.", "watch", "topic", "partition")
)

func (s *server) lagSummaries() any {
	readings := s.service.Lag()
	for i, r := range readings {
		readings[i] = r.Summary()
	}
	lag.SortWorstFirst(readings)
	return map[string]any{"readings": readings}
}

func (s *server) lagOfOne(w http.ResponseWriter, request *http.Request) {
	readings := s.service.Lag()
	name := request.PathValue("name")
	if at := slices.IndexFunc(readings, func(r lag.Reading) bool { return r.Name == name }); at >= 0 {
		reply(w, http.StatusOK, readings[at])
	} else {
		replyError(w, http.StatusNotFound, fmt.Errorf("no pipeline or watch is named %q", name))
	}
}

func (s *server) emitLag(e emitter) {
	for _, p := range s.service.Pipelines() {
		e.emitOwnLag(p.Status(), p.Lag())
	}
	for _, r := range s.service.Watches() {
		e.emitWatch(r)
	}
}

func (e emitter) emitKnown(m Metric, value lag.Figure, labels ...string) {
	if value.Known() {
		e.emit(m, float64(value), labels...)
	}
}

// emitOwnLag goes by the partitions that the pipeline has now, and counts headroom down between readings.
func (e emitter) emitOwnLag(status pipeline.Status, r lag.Reading) {
	find := r.PartitionFinder()
	unknown := map[[2]string]bool{}
	note := func(figure string, reason lag.Reason) { unknown[[2]string{figure, string(reason)}] = true }
	for _, p := range status.Partitions {
		if !p.LagKnown() {
			if slices.ContainsFunc(status.Troubles, func(t pipeline.Trouble) bool { return t.ID == fault.NoOffset && t.Topic == p.Topic }) {
				note(lag.EveryFigure, lag.NoOffset)
			} else {
				note(lag.EveryFigure, lag.NotReadYet)
			}
			continue
		}
		labels := []string{status.Name, p.Topic, strconv.Itoa(int(p.Partition))}
		e.emit(lagRecords, float64(p.LagRecords), labels...)
		e.emit(lagSeconds, p.LagSeconds, labels...)
		switch measured := find(p.Topic, p.Partition); {
		case measured == nil && len(r.Partitions) == 0 && r.Gaps[0].Reason != lag.NoOffset:
			note(lag.HeadroomFigure, r.Gaps[0].Reason)
		case measured == nil:
			note(lag.HeadroomFigure, lag.NotReadYet)
		default:
			e.emitKnown(retentionHeadroom, measured.HeadroomAt(p.Position, time.Duration(p.LagSeconds*float64(time.Second)), time.Since(r.Time)), labels...)
			for _, gap := range measured.Gaps {
				if gap.Figure != lag.SecondsFigure {
					note(lag.HeadroomFigure, gap.Reason)
				}
			}
		}
	}
	if status.State == pipeline.Paused && len(r.Partitions) == 0 && len(r.Gaps) > 0 {
		note(lag.EveryFigure, r.Gaps[0].Reason)
	}
	if len(status.Partitions) > 0 {
		e.emitKnown(catchUp, r.CatchUp, status.Name)
		if !r.CatchUp.Known() && len(r.Gaps) > 0 {
			note(lag.CatchUpFigure, r.Gaps[len(r.Gaps)-1].Reason)
		}
	}
	for gap := range unknown {
		e.emit(lagUnknown, 1, status.Name, gap[0], gap[1])
	}
}

func (e emitter) emitWatch(r lag.Reading) {
	e.emit(watchReadAt, float64(r.Time.UnixMilli())/1000, r.Name, string(r.Kind))
	e.emitKnown(watchRecords, r.LagRecords, r.Name)
	e.emitKnown(watchSeconds, r.LagSeconds, r.Name)
	e.emitKnown(watchHeadroom, r.Headroom, r.Name)
	e.emitKnown(watchCatchUp, r.CatchUp, r.Name)
	e.emitKnown(watchLost, r.LostRecords, r.Name)
	e.emitKnown(watchOpen, r.OpenRecords, r.Name)
	if r.Members != nil {
		e.emit(watchMembers, float64(*r.Members), r.Name)
	}
	if r.Stream != nil {
		e.emitKnown(watchVersions, r.VersionsBehind, r.Name)
		e.emitKnown(watchProducerIdle, r.ProducerIdle, r.Name)
		if r.ConsumerIdleSeconds != nil {
			e.emit(watchConsumerIdle, *r.ConsumerIdleSeconds, r.Name)
		}
	}
	for _, gap := range r.Gaps {
		e.emit(watchUnknown, 1, r.Name, gap.Figure, string(gap.Reason))
	}
	for _, p := range r.Partitions {
		labels := []string{r.Name, p.Topic, strconv.Itoa(int(p.Partition))}
		e.emitKnown(watchPartitionRecords, p.LagRecords, labels...)
		e.emitKnown(watchPartitionSeconds, p.LagSeconds, labels...)
		e.emitKnown(watchPartitionHeadroom, p.Headroom, labels...)
	}
}
