//go:build debezium && linux

package debezium

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/testkit/debezium"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// capture runs the scripts under Debezium. It leaves the events in the sandbox's topics.
func (w *world) capture() *debezium.Sample {
	libs := os.Getenv(libsVariable)
	if libs == "" {
		w.Fatalf("%s is not set; see docs/real-debezium.md", libsVariable)
	}
	db := w.startPostgres()
	db.psql("--file", "testdata/before.sql")
	connect := w.startConnect(libs, db)
	await := func(what string, holds func() bool) {
		w.await(what, func() bool {
			if strings.Contains(connect.output(), "unrecoverable exception") {
				w.Fatalf("a connector failed before %s", what)
			}
			return holds()
		})
	}
	await("the snapshots are taken", func() bool {
		return db.psql("--command", "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'") == strconv.Itoa(len(debezium.Formats))
	})
	db.psql("--file", "testdata/after.sql")
	for _, format := range debezium.Formats {
		await("the last message is in "+format.Topic(debezium.Messages), func() bool {
			return slices.ContainsFunc(w.events(format.Topic(debezium.Messages)), func(e debezium.Event) bool { return bytes.Contains(e.Value, []byte("the-end")) })
		})
	}
	connect.stop() // which flushes the other topics

	sample := &debezium.Sample{Events: map[debezium.Format]map[string][]debezium.Event{}, Schemas: w.schemas()}
	w.must(json.Unmarshal([]byte(db.psql("--file", "testdata/tables.sql")), &sample.Tables))
	for _, format := range debezium.Formats {
		sample.Events[format] = map[string][]debezium.Event{}
		for _, table := range append(slices.Collect(maps.Keys(sample.Tables)), debezium.Messages) {
			sample.Events[format][table] = w.events(format.Topic(table))
			if sample.Events[format][table] == nil {
				w.Fatalf("%s has no events", format.Topic(table))
			}
		}
	}
	return sample
}

// events reads all that a topic holds now.
func (w *world) events(topic string) (events []debezium.Event) {
	if w.box.Kafka().TopicInfo(topic) == nil {
		return nil
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(w.box.Endpoints().Kafka), kgo.ConsumeTopics(topic))
	w.must(err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	w.must(cmp.Or(err, ends.Error()))
	total := 0
	ends.Each(func(end kadm.ListedOffset) { total += int(end.Offset) })
	for len(events) < total {
		fetches := client.PollFetches(ctx)
		w.must(fetches.Err())
		for record := range fetches.RecordsAll() {
			event := debezium.Event{Partition: record.Partition, Timestamp: record.Timestamp.UTC(), Key: record.Key, Value: record.Value}
			for _, header := range record.Headers {
				event.Headers = append(event.Headers, debezium.Header{Key: header.Key, Value: string(header.Value)})
			}
			events = append(events, event)
		}
	}
	slices.SortStableFunc(events, func(a, b debezium.Event) int { return cmp.Compare(a.Partition, b.Partition) })
	return events
}

func (w *world) schemas() (schemas []debezium.Schema) {
	subjects, err := w.registry.Subjects(w.Context())
	w.must(err)
	for _, subject := range slices.Sorted(slices.Values(subjects)) {
		versions, err := w.registry.Schemas(w.Context(), subject)
		w.must(err)
		for _, version := range versions {
			schemas = append(schemas, debezium.Schema{Subject: subject, ID: version.ID, Schema: json.RawMessage(version.Schema.Schema)})
		}
	}
	slices.SortStableFunc(schemas, func(a, b debezium.Schema) int { return cmp.Compare(a.ID, b.ID) })
	return schemas
}
