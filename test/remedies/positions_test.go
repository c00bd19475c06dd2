package remedies

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

// anotherTopic is a commit's metadata that has the id of another topic, and names no cluster.
const anotherTopic = "weir1 topic=AQAAAAAAAAAAAAAAAAAAAA"

// positionStories are about a pipeline that does not know where to read.
var positionStories = []story{
	{fault.NoOffset, "set the offsets", func(w *world) {
		w.pipeline["start"] = "committed"
		w.send(`{"id":1}`, `{"id":2}`)
		w.hold()
		w.stopAndRun("")
		w.resumesWith("id", "[[1] [2]]")
	}},
	{fault.NoOffset, "set the offsets of a mirror", func(w *world) {
		w.mirror()
		w.pipeline["start"] = "committed"
		w.send(`{"id":1}`, `{"id":2}`)
		w.hold()
		w.stopAndRun("", "TIME", "1h")
		w.resumesWith("id", "[[1] [2]]")
	}},
	{fault.NoOffset, "choose another start", func(w *world) {
		w.pipeline["start"] = "committed"
		w.send(`{"id":1}`)
		w.hold()
		w.set(w.pipeline, "start")
		w.restart()
		w.resumesWith("id", "[[1]]")
	}},
	{fault.OffsetsLost, "go on from the table", func(w *world) {
		w.send(`{"id":1}`)
		w.drain()
		w.deleteGroup()
		w.send(`{"id":2}`)
		w.hold()
		w.stopAndRun("")
		w.resumesWith("id", "[[1] [2]]")
	}},
	{fault.OffsetsLost, "go on from a time beside a mirror", func(w *world) {
		w.pipeline["outputs"] = []keys{w.output, {"table": "mirror", "mode": "upsert", "primary_key": []string{"id"}}}
		w.topic.Produce(&kgo.Record{Value: []byte(`{"id":1}`), Timestamp: time.Now().Add(-2 * time.Hour)})
		w.drain()
		w.deleteGroup()
		w.send(`{"id":2}`)
		w.hold()
		w.stopAndRun("", "TIME", "1h")
		w.resumesWith("id", "[[1] [2]]")
		w.expectRows("mirror", "id", "[[1] [2]]")
	}},
	{fault.StagingLost, "go on from the table", func(w *world) {
		const staging = "gs://acme-weir"
		w.pipeline["load"] = keys{"staging": staging, "every": "1s"}
		w.send(`{"id":1}`)
		w.drain()
		// The job succeeds, and the chain is deleted before weir has heard so.
		w.BigQuery.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallGetJob, Skip: 1, Code: codes.Unavailable}}})
		w.send(`{"id":2}`)
		w.start()
		w.Await(func() error { return rig.Want(w.Count(rig.Table) == 2, "the job has not ended") })
		for _, name := range w.BigQuery.Objects(staging) {
			if strings.HasSuffix(name, "chain.json") {
				w.must(w.BigQuery.DeleteObject(name))
			}
		}
		w.BigQuery.SetFaults(fakebq.Faults{})
		w.send(`{"id":3}`)
		w.awaitHold(w.id)
		w.told("stop weir")
		w.weir.Signal(syscall.SIGTERM)
		w.weir.ExpectExit(1) // it says that it leaves rows unpublished
		w.run("")
		w.start()
		w.resumesWith("id", "[[1] [2] [3]]")
	}},
	{fault.NewerFormat, "set the offsets", func(w *world) {
		w.send(`{"id":1}`)
		w.drain()
		w.commit(1, "weir99")
		w.send(`{"id":2}`)
		w.hold()
		w.stopAndRun("")
		w.resumesWith("id", "[[1] [2]]")
	}},
	{fault.NewerFormat, "set the offsets of a mirror", func(w *world) {
		w.mirror()
		w.send(`{"id":1,"version":1}`)
		w.drain()
		w.commit(1, "weir99")
		w.send(`{"id":1,"version":2}`)
		w.hold()
		w.stopAndRun("", "TIME", "1h")
		w.resumesWith("id, version", "[[1 2]]")
	}},
	{fault.Recreated, "trust an offset from another cluster", func(w *world) {
		w.send(`{"id":1}`, `{"id":2}`, `{"id":3}`)
		w.commit(2, anotherTopic)
		w.hold()
		w.stopAndRun("copied from another cluster")
		w.resumesWith("id", "[[3]]")
	}},
	{fault.Recreated, "read a topic that was made again", func(w *world) {
		w.send(`{"id":1}`, `{"id":2}`)
		w.drain()
		w.recreateTopic()
		w.send(`{"id":3}`, `{"id":4}`, `{"id":5}`)
		w.commit(2, anotherTopic)
		w.hold()
		w.stopAndRun("made again")
		w.resumesWith("id", "[[1] [2] [3] [4] [5]]")
	}},
	{fault.Recreated, "mirror a topic that was made again", func(w *world) {
		w.mirror()
		w.send(`{"id":2,"version":1}`, `{"id":1,"version":1}`)
		w.drain()
		w.recreateTopic()
		w.send(`{"id":1,"version":2}`, `{"id":3,"version":1}`)
		w.commit(2, anotherTopic)
		w.hold()
		w.stopAndRun("made again")
		w.resumesWith("id, version", "[[1 2] [2 1] [3 1]]")
	}},
	{fault.Recreated, "trust the offset of each partition", func(w *world) {
		w.topic = w.Topic(3)
		w.pipeline["topics"] = []string{w.topic.Name}
		for id := range int32(6) {
			w.topic.Produce(&kgo.Record{Partition: id % 3, Value: fmt.Appendf(nil, `{"id":%d}`, id)})
		}
		w.commit(1, anotherTopic)
		w.hold()
		status := w.weir.AwaitStatus("a remedy for each partition", func(s rig.Status) bool { return len(s.Troubles) == 3 })
		w.weir.Stop()
		for _, trouble := range status.Troubles {
			w.remedy = trouble.Remedy
			w.run("copied from another cluster")
		}
		w.start()
		w.resumesWith("id", "[[3] [4] [5]]")
	}},
	{fault.Gap, "go on without the records", func(w *world) {
		w.pipeline["on_gap"] = "hold"
		w.send(`{"id":1}`)
		w.drain()
		w.send(`{"id":2}`, `{"id":3}`)
		w.topic.DeleteBefore(0, 2)
		w.hold()
		w.set(w.pipeline, "on_gap")
		w.restart()
		w.resumesWith("id", "[[1] [3]]")
	}},
	{fault.NotFound, "create the topic", func(w *world) {
		w.deleteTopic()
		w.hold()
		w.told("create it")
		w.createTopic()
		w.send(`{"id":1}`)
		w.resumesWith("id", "[[1]]")
	}},
	{fault.RequestRefused, "commit again over a damaged intent", func(w *world) {
		w.send(`{"id":1}`, `{"id":2}`)
		w.commit(1, "weir1 intent=1,2,-1,nonsense:1")
		w.hold()
		w.told("commit the same offset again")
		w.weir.Signal(syscall.SIGTERM)
		w.weir.ExpectExit(1) // since it leaves the intent unkept
		w.commit(1, "")
		w.start()
		w.resumesWith("id", "[[2]]")
	}},
	{fault.RequestRefused, "stop a second process with the same instance id", func(w *world) {
		w.top["kafka"] = keys{"brokers": []string{w.Broker}, "instance_id": "pod-0", "session_timeout": "6s"}
		w.send(`{"id":1}`)
		w.start()
		w.resumes()
		second := w.Start("run", "-c", w.config())
		w.awaitHold(w.id)
		w.told("stop one of the two")
		second.Stop()
		w.send(`{"id":2}`)
		w.resumesWith("id", "[[1] [2]]")
	}},
	{fault.RequestRefused, "set a session timeout that the broker allows", func(w *world) {
		kafka := keys{"brokers": []string{w.Broker}, "session_timeout": "2h"}
		w.top["kafka"] = kafka
		w.send(`{"id":1}`)
		w.hold()
		w.told("set kafka.session_timeout")
		kafka["session_timeout"] = "30s"
		w.restart()
		w.resumesWith("id", "[[1]]")
	}},
}

// commit gives the group an offset in each partition, as another program would.
func (w *world) commit(offset int64, metadata string) {
	var offsets kadm.Offsets
	for partition := range int32(w.topic.Partitions) {
		offsets.Add(kadm.Offset{Topic: w.topic.Name, Partition: partition, At: offset, LeaderEpoch: -1, Metadata: metadata})
	}
	w.Await(func() error { return w.Admin.CommitAllOffsets(w.t.Context(), w.Group, offsets) })
}

func (w *world) deleteGroup() {
	deleted, err := w.Admin.DeleteGroup(w.t.Context(), w.Group)
	w.must(errors.Join(err, deleted.Err))
}

func (w *world) deleteTopic() {
	_, err := w.Admin.DeleteTopic(w.t.Context(), w.topic.Name)
	w.must(err)
}

func (w *world) createTopic() {
	w.Await(func() error {
		_, err := w.Admin.CreateTopic(w.t.Context(), 1, 1, nil, w.topic.Name)
		return err
	})
	w.topic = w.topic.Through(w.Producer()) // one that does not know the topic's old id
}

func (w *world) recreateTopic() {
	w.deleteTopic()
	w.createTopic()
}
