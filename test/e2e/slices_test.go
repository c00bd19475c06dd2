package e2e

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/sandbox/fakesr"
	"github.com/weir/weir/internal/testkit/rig"
)

type registry struct {
	*testing.T
	url    string
	client *sr.Client
}

func newRegistry(t *testing.T) *registry {
	server, err := fakesr.Start(fakesr.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	client, err := sr.NewClient(sr.URLs(server.URL()))
	must(t, err)
	return &registry{t, server.URL(), client}
}

// add registers an Avro record of some fields, and returns its serializer.
func (r *registry) add(subject, fields string) func(map[string]any) []byte {
	text := `{"type":"record","name":"Event","fields":[` + fields + `]}`
	registered, err := r.client.CreateSchema(r.Context(), subject, sr.Schema{Schema: text})
	must(r, err)
	schema, err := avro.Parse(text)
	must(r, err)
	return func(value map[string]any) []byte {
		framed, err := schema.AppendEncode(binary.BigEndian.AppendUint32([]byte{0}, uint32(registered.ID)), value)
		must(r, err)
		return framed
	}
}

// readAll returns what a topic holds, each partition in order.
func readAll(t *testing.T, r *rig.Rig, topic string) (all []*kgo.Record) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), r.Patience)
	defer cancel()
	ends, err := r.Admin.ListEndOffsets(ctx, topic)
	must(t, err)
	total := 0
	for _, end := range ends[topic] {
		total += int(end.Offset)
	}
	client := r.Producer(kgo.ConsumeTopics(topic))
	for len(all) < total {
		fetches := client.PollFetches(ctx)
		must(t, fetches.Err())
		all = append(all, fetches.Records()...)
	}
	return all
}

func TestNoTargetMissesARecordAfterKills(t *testing.T) {
	r := begin(t)
	const partitions, wave, idField = 4, 10_000, `{"name":"id","type":"long"}`
	schemas := newRegistry(t)
	topic := r.Topic(partitions)
	encode := schemas.add(topic.Name+"-value", `{"name":"name","type":"string"},`+idField)
	schemas.add("ids", idField)
	all := r.Name + "_all"
	even := r.Name + "_even"
	config := r.Config(topic, rig.Config{
		Top: rig.Keys{"registry": rig.Keys{"url": schemas.url}}, Kafka: rig.Keys{"session_timeout": "6s"},
		Pipeline: rig.Keys{"format": "avro", "schema": nil, "outputs": []rig.Keys{
			{"topic": all, "subject": "ids"}, {"topic": even, "subject": "ids", "filter": "record.id % 2 == 0"}, {"table": rig.Table},
		}},
	})
	var sent []rig.Sent
	send := func() {
		sent = append(sent, topic.SendEach(wave, func(id int64) *kgo.Record {
			return &kgo.Record{Value: encode(map[string]any{"id": id, "name": "an event"})}
		})...)
	}

	send()
	first := r.Start("run", "-c", config)
	topic.AwaitCommitted()
	// The topics run ahead of the table, which must keep the offsets back.
	r.BigQuery.SetFaults(fakebq.Faults{Stall: true})
	send()
	outlastCommits(first)
	send()
	first.Kill()
	r.ExpectCommittedStored(topic, rig.Table, sent)
	r.BigQuery.SetFaults(fakebq.Faults{})
	r.Drain(config)

	r.ExpectAtLeastOnce(rig.Table, sent)
	for name, step := range map[string]int64{all: 1, even: 2} {
		seen := map[int64]bool{}
		highest := map[int32]int64{}
		for _, message := range readAll(t, r, name) {
			id, _ := binary.Varint(message.Value[5:])
			if id%step != 0 || int64(message.Partition) != id%partitions || !seen[id] && id < highest[message.Partition] {
				t.Fatalf("%s has id %d in partition %d, after id %d", name, id, message.Partition, highest[message.Partition])
			}
			seen[id] = true
			highest[message.Partition] = max(highest[message.Partition], id)
		}
		expectEqual(t, "the ids in "+name, len(seen), len(sent)/int(step))
	}
}

func TestAHiddenValueTurnsUpOnlyInTheDeadLetters(t *testing.T) {
	r := begin(t)
	const word, number = "MARKERWORD", 7391846205
	schemas := newRegistry(t)
	topics := r.Topics(2, 1)
	wide := topics[0]
	loose := topics[1]
	team := r.Name + "_team"
	found := r.Name + "_results"
	encode := schemas.add(wide.Name+"-value", `{"name":"id","type":"long"}, {"name":"code","type":"string"},
		{"name":"ip","type":"string"}, {"name":"pin","type":"long","confluent:tags":["PII"]}, {"name":"notes","type":{"type":"map","values":"string"}},
		{"name":"user","type":{"type":"record","name":"User","fields":[{"name":"city","type":"string"},{"name":"mail","type":"string"},
			{"name":"friend","type":["null","User"]}]}}`)
	schemas.add(team+"-value", `{"name":"id","type":"long"}`)
	schemas.add(team+"-value", `{"name":"id","type":"long"}, {"name":"host","aliases":["ip"],"type":"string","default":""}`)
	event := func(id int, code string) []byte {
		friend := map[string]any{"city": "Oslo", "mail": word, "friend": nil}
		return encode(map[string]any{"id": id, "code": code, "ip": word, "pin": number, "notes": map[string]any{word: word},
			"user": map[string]any{"city": "Oslo", "mail": word, "friend": friend}})
	}
	produce := func(topic *rig.Topic, values ...[]byte) {
		for _, value := range values {
			topic.Produce(&kgo.Record{Key: []byte(word), Headers: []kgo.RecordHeader{{Key: "user", Value: []byte(word)}}, Value: value})
		}
	}
	produce(wide, event(1, "1"), event(2, "no number"), event(3, "3"), event(4, "4")[:40], []byte("\x01"+word+word))
	for _, line := range []string{
		`{"id":1,"ip":"%[1]s","pin":%[2]d,"user":{"city":"Oslo","mail":"%[1]s"},"extra":{"mail":"%[1]s","kept":1}}`,
		`{"id":"two","IP":{"v4":"%[1]s"},"pin":[%[2]d],"user":[{"mail":"%[1]s"}],"user.mail":"%[1]s"}`,
		`{"id":3,"a":1,"b":2,"c":3,"d":4,"e":5,"f":6,"late":{"ip":"%[1]s"},"pin":%[2]d}`,
		`{"id":4,"pin":%[2]d,"ip":"%[1]s`,
	} {
		produce(loose, fmt.Appendf(nil, line, word, number))
	}

	hashing := rig.Keys{"hash": []string{"ip", "pin"}, "hash_key": "pepper"}
	quality := rig.Keys{"window": "1s", "profile": rig.Keys{"distinct": []string{"ip"}, "top": []string{"ip", "pin"}, "group_by": []string{"ip"}},
		"rules": []rig.Keys{{"name": "numeric", "expect": "int(record.ip) > 0"}}}
	config := r.Config(nil, rig.Config{Top: rig.Keys{
		"registry": rig.Keys{"url": schemas.url}, "log": rig.Keys{"level": "debug"}, "results": []rig.Keys{{"log": true}, {"topic": found}},
		"pipelines": []rig.Keys{{
			"name": r.Name, "topics": []string{wide.Name}, "format": "avro", "dead_letters": rig.Keys{"table": "closed"}, "quality": quality,
			"sensitive": rig.Keys{"fields": []string{"ip", "user.mail", "notes"}, "tags": []string{"PII"}},
			"outputs": []rig.Keys{
				{"topic": team}, {"table": "typed", "columns": rig.Keys{"types": rig.Keys{"code": "INT64", "user": "JSON"}}},
				{"table": "hashed", "columns": hashing}, {"table": "filtered", "filter": "record.id < 3 || int(record.ip) > 0"},
			},
		}, {
			"name": r.Name + "_loose", "topics": []string{loose.Name}, "format": "json", "dead_letters": rig.Keys{"table": "closed"}, "quality": quality,
			"json":    rig.Keys{"max_columns": 10, "as_json": []string{"extra"}},
			"outputs": []rig.Keys{{"table": "loose", "columns": rig.Keys{"drop": []string{"ip", "pin", "user.mail", "extra.mail", "late"}}}},
		}},
	}})

	w := r.Start("run", "-c", config)
	commands := map[string]*rig.Weir{"preview": r.Start("preview", "-c", config), "plan": r.Start("plan", "--fields", "-c", config)}
	w.AwaitMetric(1, "weir_output_schema_refused", "error=forbidden-field").Expect(1, "weir_output_schema_version")
	w.AwaitMetric(3+2+3+2+3, "weir_rows_written_total")
	w.AwaitMetric(4*2+1+1+1, "weir_dead_letters_total")
	places := map[string]string{}
	for _, path := range []string{"/metrics", "/api/v1/status", "/api/v1/pipelines/" + r.Name + "/profiles", "/api/v1/pipelines/" + r.Name + "_loose/profiles"} {
		code, body := w.Get(path)
		expectEqual(t, path, code, 200)
		places[path] = body
	}
	w.Stop()
	places["the log"] = w.Stdout() + w.Stderr()
	for name, command := range commands {
		command.Wait()
		places[name] = command.Stdout() + command.Stderr()
		expectText(t, name, places[name], "typed")
	}
	for _, table := range []string{"typed", "hashed", "filtered", "loose"} {
		places[table] = fmt.Sprintf("%s", r.Query("select * from `%s`", table))
	}
	for _, topic := range []string{team, found} {
		for _, message := range readAll(t, r, topic) {
			places[topic] += fmt.Sprintf("%s %s %s", message.Key, message.Value, message.Headers)
		}
		expectEqual(t, "whether "+topic+" is empty", places[topic] == "", false)
	}

	for place, text := range places {
		for _, marker := range []string{word[:6], fmt.Sprintf("%x", word[:6]), "TUFSS0VS", "7391846", "7.391846"} {
			if at := strings.Index(text, marker); at >= 0 {
				t.Errorf("%s has %s: %s", place, marker, text[max(at-200, 0):min(at+100, len(text))])
			}
		}
	}
	expectText(t, "the dead letters", fmt.Sprintf("%s", r.Query("select * from closed")), word)
}
