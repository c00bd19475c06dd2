package e2e

import (
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/sandbox/fakesr"
	"github.com/weir/weir/internal/testkit/rig"
)

var searchSeeds = flag.Int("shapes", 20, "how many shapes BenchmarkBudgetSearch tries")

// shape is a backlog, and the pipelines that read it. Each has one topic and one table.
type shape struct {
	pipelines, partitions int
	// records counts those of each partition. Each is an id, text of textBytes, and a list of
	// elements, each of which sets one of its fields.
	records, textBytes, elements, fields int
	protobuf                             bool
	codec                                kgo.CompressionCodec
	batchBytes                           int32
	// apart is the time between two records of a partition.
	apart time.Duration
	// versions, if it is set, makes the records Avro, and has them take turns at so many registered schemas.
	versions int
	// hides leaves the text out of the rows.
	hides bool
}

// spareFields is how many null fields an Avro version has. Each lacks another two of their set.
const spareFields = 700

func (s shape) avroSchema(version int) string {
	nullable := func(name string, number int) string {
		return fmt.Sprintf(`{"name":"%s%d","type":["null","long"],"default":null}`, name, number)
	}
	var skus, spares []string
	for i := range max(s.fields, 1) {
		skus = append(skus, nullable("sku", i))
	}
	for i := range spareFields + 2 {
		if i != version%50 && i != 50+version/50 {
			spares = append(spares, nullable("spare", i))
		}
	}
	return fmt.Sprintf(`{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},{"name":"text","type":"string"},
		{"name":"stock","type":{"type":"array","items":{"type":"record","name":"Item","fields":[%s]}}},%s]}`, strings.Join(skus, ","), strings.Join(spares, ","))
}

func (s shape) avroValue(id int, text string) []byte {
	value := binary.AppendVarint(nil, int64(id))
	value = append(binary.AppendVarint(value, int64(len(text))), text...)
	if s.elements > 0 {
		value = binary.AppendVarint(value, int64(s.elements))
	}
	for i := range s.elements {
		value = append(value, make([]byte, i%s.fields)...)
		value = append(value, 2, 2)
		value = append(value, make([]byte, s.fields-1-i%s.fields)...)
	}
	return append(value, make([]byte, 1+spareFields)...) // the list's end, and the nulls
}

// register returns the frame of each version, and the registry's address.
func (s shape) register(b *testing.B) (frames [][]byte, url string) {
	b.Helper()
	server, err := fakesr.Start(fakesr.Options{})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = server.Close() })
	client, _ := sr.NewClient(sr.URLs(server.URL()))
	client.SetCompatibility(b.Context(), sr.SetCompatibility{Level: sr.CompatNone})
	for version := range s.versions {
		id, err := client.RegisterSchema(b.Context(), "Order", sr.Schema{Schema: s.avroSchema(version)}, -1, -1)
		if err != nil {
			b.Fatal(err)
		}
		frames = append(frames, binary.BigEndian.AppendUint32([]byte{0}, uint32(id)))
	}
	return frames, server.URL()
}

func (s shape) protoSchema() string {
	var fields strings.Builder
	for i := range max(s.fields, 1) {
		fmt.Fprintf(&fields, "optional int64 sku%d = %d; ", i, i+1)
	}
	return fmt.Sprintf(`syntax = "proto3"; message Order { int64 id = 1; string text = 2; repeated Item stock = 3; } message Item { %s}`, &fields)
}

func (s shape) value(id int) []byte {
	text := strings.Repeat("weir", s.textBytes/4)
	if s.versions > 0 {
		return s.avroValue(id, text)
	}
	if s.protobuf {
		value := protowire.AppendVarint([]byte{1 << 3}, uint64(id))
		value = protowire.AppendString(append(value, 2<<3|2), text)
		for i := range s.elements {
			item := protowire.AppendTag(nil, protowire.Number(i%s.fields+1), protowire.VarintType)
			value = protowire.AppendBytes(append(value, 3<<3|2), append(item, 1))
		}
		return value
	}
	value := fmt.Appendf(nil, `{"id":%d,"text":%q,"total":%d.5,"stock":[`, id, text, id%1000)
	for i := range s.elements {
		value = fmt.Appendf(value, `{"sku%d":1},`, i%s.fields)
	}
	return append(value, `{"sku0":1}]}`...)
}

// fill produces the backlog, and returns the config.
func (s shape) fill(b *testing.B, r *rig.Rig) string {
	b.Helper()
	producer := r.Producer(kgo.ProducerBatchCompression(s.codec), kgo.ProducerBatchMaxBytes(s.batchBytes), kgo.BrokerMaxWriteBytes(1<<30),
		kgo.MaxBufferedRecords(1<<22), kgo.ProducerLinger(time.Duration(s.batchBytes)*5)) // long enough to fill a batch
	values := make([][]byte, min(s.records, max(64*mebibyte/len(s.value(0)), 1)))
	for i := range values {
		values[i] = s.value(i)
	}
	r.WriteFile("order.proto", s.protoSchema())
	top := rig.Keys{"memory": "128MiB"}
	frames, url := s.register(b)
	if s.versions > 0 {
		top["registry"] = rig.Keys{"url": url}
	}
	var pipelines []rig.Keys
	for _, topic := range r.Topics(s.pipelines, s.partitions) {
		var records []*kgo.Record
		for i := range s.partitions * s.records {
			number := i / s.partitions
			at := time.Now().Add(-s.apart * time.Duration(s.records-number))
			value := values[number%len(values)]
			if s.versions > 0 {
				value = slices.Concat(frames[i%s.versions], value)
			}
			records = append(records, &kgo.Record{Partition: int32(i % s.partitions), Value: value, Timestamp: at})
		}
		topic.Through(producer).Produce(records...)
		output := rig.Keys{"table": topic.Name}
		if s.hides {
			output["columns"] = rig.Keys{"drop": []string{"text"}}
		}
		pipeline := rig.Keys{"name": topic.Name, "topics": []string{topic.Name}, "format": "json", "outputs": []rig.Keys{output}}
		if s.hides {
			pipeline["dead_letters"] = rig.Keys{"table": rig.DeadLetters}
		}
		if s.versions > 0 {
			pipeline["format"] = "avro"
		} else if s.protobuf {
			pipeline["format"] = "protobuf"
			pipeline["schema"] = rig.Keys{"file": "order.proto", "message": "Order"}
		}
		pipelines = append(pipelines, pipeline)
	}
	top["pipelines"] = pipelines
	return r.Config(nil, rig.Config{Top: top})
}

// run works the backlog off, and returns the peak of resident memory, and how many records were dead letters.
func (s shape) run(b *testing.B) (peak int64, letters int) {
	b.Helper()
	r := benchRig(b)
	w := r.Start("run", "-c", s.fill(b, r))
	total := s.pipelines * s.partitions * s.records
	r.Await(func() error {
		time.Sleep(time.Second) // a scrape of many pipelines is costly
		m := w.Metrics()
		letters = int(m.Sum("weir_dead_letters_total"))
		done := letters + int(m.Sum("weir_rows_written_total"))
		return rig.Want(done == total, "%d of %d records are done", done, total)
	})
	peak = w.PeakResident()
	b.ReportMetric(w.Metrics().Sum("process_cpu_seconds_total"), "CPU-s")
	w.Stop()
	if stored := r.BigQuery.Stats().Rows; int(stored) != total {
		b.Errorf("%d rows and letters are stored, of %d", stored, total)
	}
	return peak, letters
}

func BenchmarkBudget(b *testing.B) {
	needsLinux(b)
	const most = 300 * mebibyte
	const usualBatch, fortnight = 1_000_000, 14 * 24 * 60
	none := kgo.NoCompression()
	lz4 := kgo.Lz4Compression()
	zstd := kgo.ZstdCompression()
	for _, c := range []struct {
		name string
		shape
	}{
		{name: "sparse-protobuf", shape: shape{pipelines: 1, partitions: 24, records: 1, elements: 10_000, fields: 300, protobuf: true, codec: none, batchBytes: usualBatch}},
		{name: "sparse-protobuf-240-partitions", shape: shape{pipelines: 1, partitions: 240, records: 1, elements: 10_000, fields: 300, protobuf: true, codec: none, batchBytes: usualBatch}},
		// The stand-in spells out every null. With more fields it would not answer within 30 s, and weir would send each row again and again.
		{name: "sparse-protobuf-100000-elements", shape: shape{pipelines: 1, partitions: 1, records: 1, elements: 100_000, fields: 100, protobuf: true, codec: none, batchBytes: usualBatch}},
		{name: "sparse-json", shape: shape{pipelines: 1, partitions: 24, records: 1, elements: 10_000, fields: 300, codec: none, batchBytes: usualBatch}},
		{name: "sparse-json-100000-elements", shape: shape{pipelines: 1, partitions: 1, records: 1, elements: 100_000, fields: 100, codec: lz4, batchBytes: 2 * usualBatch}},
		{name: "sparse-avro", shape: shape{pipelines: 1, partitions: 4, records: 1, elements: 10_000, fields: 700, versions: 1, codec: zstd, batchBytes: 10 * usualBatch}},
		{name: "100-pipelines", shape: shape{pipelines: 100, partitions: 1, records: 12_000, textBytes: 200, codec: lz4, batchBytes: usualBatch}},
		{name: "100-pipelines-tenfold", shape: shape{pipelines: 100, partitions: 1, records: 120_000, textBytes: 200, codec: lz4, batchBytes: usualBatch}},
		{name: "500-pipelines-thin", shape: shape{pipelines: 500, partitions: 1, records: 20, textBytes: 200, codec: lz4, batchBytes: usualBatch}},
		{name: "batch-of-200MB", shape: shape{pipelines: 1, partitions: 1, records: 2000, textBytes: 100_000, codec: zstd, batchBytes: 250 * mebibyte}},
		{name: "batches-of-1GB", shape: shape{pipelines: 1, partitions: 1, records: 20_000, textBytes: 100_000, codec: zstd, batchBytes: 1000 * mebibyte}},
		{name: "12-slow-topics", shape: shape{pipelines: 12, partitions: 1, records: fortnight, textBytes: 20, codec: lz4, batchBytes: usualBatch, apart: time.Minute}},
		{name: "120-slow-topics", shape: shape{pipelines: 120, partitions: 1, records: fortnight, textBytes: 20, codec: lz4, batchBytes: usualBatch, apart: time.Minute}},
		{name: "250-versions", shape: shape{pipelines: 1, partitions: 1, records: 250, versions: 250, codec: lz4, batchBytes: usualBatch}},
		{name: "250-versions-hiding", shape: shape{pipelines: 1, partitions: 1, records: 250, versions: 250, hides: true, codec: lz4, batchBytes: usualBatch}},
		{name: "2500-versions", shape: shape{pipelines: 1, partitions: 1, records: 2500, versions: 2500, codec: lz4, batchBytes: usualBatch}},
	} {
		b.Run(c.name, func(b *testing.B) {
			for range b.N {
				peak, letters := c.run(b)
				b.ReportMetric(float64(peak)/mebibyte, "peak-MiB")
				if peak >= most || letters > 0 {
					b.Errorf("resident memory peaked at %d MiB, with %d dead letters", peak/mebibyte, letters)
				}
			}
		})
	}
}

// randomShape has at most about 300 MB of records, and 100 million values if unset fields are counted.
func randomShape(random *rand.Rand) shape {
	oneOf := func(choices ...int) int { return choices[random.IntN(len(choices))] }
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	for {
		codec := random.IntN(len(codecs))
		s := shape{
			pipelines: oneOf(1, 5, 40, 200), partitions: oneOf(1, 4, 50), textBytes: oneOf(0, 200, 20_000, 500_000),
			elements: oneOf(0, 10, 1000, 12_000), fields: oneOf(1, 30, 300), protobuf: random.IntN(2) == 0,
			codec: codecs[codec], batchBytes: 1_000_000, apart: time.Duration(oneOf(0, 1, 60)) * time.Second,
		}
		if s.codec == kgo.ZstdCompression() {
			s.batchBytes *= int32(oneOf(1, 20, 100))
		}
		s.versions = oneOf(0, 0, 0, 1, 20, 250)
		s.hides = random.IntN(3) == 0
		logs := s.pipelines * s.partitions
		s.records = min(300_000_000/len(s.value(0)), 100_000_000/(s.elements*s.fields+min(s.versions, 1)*spareFields+1), 200_000) / logs
		// Each pipeline compiles every version that it meets.
		if s.records > 0 && logs <= 2000 && s.pipelines*s.versions <= 1250 && len(s.value(0)) < int(s.batchBytes)-1000 {
			return s
		}
	}
}

func BenchmarkBudgetSearch(b *testing.B) {
	needsLinux(b)
	const most = 384 * mebibyte
	for seed := range uint64(*searchSeeds) {
		s := randomShape(rand.New(rand.NewPCG(seed, 0)))
		b.Run(fmt.Sprint(seed), func(b *testing.B) {
			for range b.N {
				peak, letters := s.run(b)
				b.ReportMetric(float64(peak)/mebibyte, "peak-MiB")
				if peak >= most || letters > 0 {
					b.Errorf("resident memory peaked at %d MiB, with %d dead letters, for %+v", peak/mebibyte, letters, s)
				}
			}
		})
	}
}
