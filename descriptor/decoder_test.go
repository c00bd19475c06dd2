package descriptor

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/quality"
)

type framing struct {
	name          string
	config        setup
	header, value string
}

// framings are all the ways in which the one record can come.
func (s *subject) framings() []framing {
	framings := []framing{
		{"bare Protobuf", setup{format: Protobuf, schema: true}, "", protoBody},
		{"bare Avro", setup{format: Avro, schema: true}, "", avroBody},
		{"a single object", setup{format: Avro, schema: true}, "", s.singleObject()},
		{"JSON with a schema", setup{format: JSON, schema: true}, "", jsonBody},
		{"schemaless JSON", setup{format: JSON}, "", jsonBody},
		{"an envelope", setup{format: JSON}, "", `{"schema":` + connectText + `,"payload":` + jsonBody + `}`},
		{"an envelope, payload first", setup{format: JSON, schema: true}, "", `{"payload":` + jsonBody + `,"schema":` + connectText + `}`},
		{"an envelope without a schema", setup{format: JSON}, "", `{"schema":null,"payload":` + jsonBody + `}`},
		{"Avro in Glue's frame", setup{format: Avro, schema: true}, "", inGlue(avroBody)},
		{"Protobuf in Glue's frame", setup{format: Protobuf, schema: true}, "", inGlue(glueIndex + protoBody)},
		{"JSON in Glue's frame", setup{format: JSON}, "", inGlue(jsonBody)},
		{"Avro that Glue compressed", setup{format: Avro, schema: true}, "", inCompressedGlue(avroBody)},
		{"Protobuf that Glue compressed", setup{format: Protobuf, schema: true}, "", inCompressedGlue(glueIndex + protoBody)},
		{"JSON that Glue compressed", setup{format: JSON, schema: true}, "", inCompressedGlue(jsonBody)},
		{"indexes spelled out", setup{format: Protobuf}, "", byID(protoID) + "\x02\x00" + protoBody},
		{"a frame in another format", setup{format: JSON}, "", byID(avroID) + avroBody},
		{"a header and no registry to ask", setup{format: Avro, schema: true, noRegistry: true}, byID(jsonID), avroBody},
	}
	for id, f := range []struct {
		format        Format
		indexes, body string
	}{protoID: {Protobuf, "\x00", protoBody}, avroID: {Avro, "", avroBody}, jsonID: {JSON, "", jsonBody}} {
		for kind, frame := range map[string]string{" by id": byID(byte(id)) + f.indexes, " by GUID": byGUID(byte(id)) + f.indexes} {
			framings = append(framings,
				framing{string(f.format) + kind, setup{format: f.format}, "", frame + f.body},
				framing{string(f.format) + kind + " in a header", setup{format: f.format}, frame, f.body})
		}
	}
	return framings
}

func TestEveryFramingGivesTheSameRow(t *testing.T) {
	s := newSubject(t)
	d := new(Decoder)
	framings := s.framings()
	for _, format := range []Format{Protobuf, Avro, JSON} {
		framings = append(framings, framing{"a frame beside a schema file for " + string(format), setup{format: format, schema: true}, "", byID(avroID) + avroBody})
	}
	for _, f := range framings {
		if row, err := s.rowOf(t, d, f.config, recordOf(f.header, f.value)); row != jsonBody {
			t.Errorf("%s: got %s, %v", f.name, row, err)
		}
	}
}

// badFramings have, for a name, a part of their error.
func (s *subject) badFramings() []framing {
	return []framing{
		{"no registry frame", setup{format: Avro}, "", avroBody},
		{"no registry frame", setup{format: Protobuf}, "", byID(protoID)[:4]},
		{"set registry.url", setup{format: JSON, noRegistry: true}, "", byID(jsonID) + jsonBody},
		{"holds no schema id", setup{format: Avro}, "\x02abcd", avroBody},
		{"holds no schema id", setup{format: Avro}, byGUID(avroID)[:16], avroBody},
		{"cannot be used", setup{format: Avro}, "", byID(unusableID) + avroBody},
		{"indexes are malformed", setup{format: Protobuf}, "", byID(protoID)},
		{"indexes are malformed", setup{format: Protobuf}, "", byID(protoID) + "\x01"},
		{"indexes are malformed", setup{format: Protobuf}, "", byID(protoID) + "\x04\x00"},
		{"indexes are malformed", setup{format: Protobuf}, "", byID(protoID) + "\xfe\xff\xff\xff\x0f"},
		{"its schema does not have", setup{format: Protobuf}, "", byID(protoID) + "\x02\x04"},
		{"another schema", setup{format: Avro, schema: true}, "", strings.Replace(s.singleObject(), "\xc3\x01", "\xc3\x01\x00", 1)},
		{"has AWS Glue's frame: the record has no registry frame", setup{format: Avro}, "", inGlue(avroBody)},
		{"for the schema version b7b4a7f0-9c96-4e4a-a687-fb5de9ef0c63", setup{format: Avro, schema: true}, "", inGlue(avroBody + "\x00")},
		{"has AWS Glue's frame, for", setup{format: Avro, schema: true}, "", inGlue(byID(avroID) + avroBody)},
		{"names another message", setup{format: Protobuf, schema: true}, "", inGlue("\x09" + protoBody)},
		{"does not decompress", setup{format: JSON}, "", inCompressedGlue(jsonBody)[:30]},
		{"an Avro container file", setup{format: Avro, schema: true}, "", "Obj\x01\x04\x14avro.codec"},
		{"Apicurio's frame with an 8-byte id", setup{format: JSON, noRegistry: true}, "", "\x00\x00\x00\x00\x00\x00\x00\x00\x07" + jsonBody},
		{"compressed with gzip", setup{format: JSON}, "", "\x1f\x8b\x08\x00"},
		{"envelope cannot be used", setup{format: JSON}, "", `{"schema":{"type":"struct","fields":[{}]},"payload":{}}`},
	}
}

func TestASingleObjectOfAnotherSchemaDoesNotPassForBareAvro(t *testing.T) {
	const (
		schema = `{"type":"record","name":"R","fields":[{"name":"a","type":"long"},{"name":"b","type":"double"},{"name":"c","type":"long"}]}`
		bare   = "\x02" + "12345678" + "\x02"
		// This is also the bare record of a = -98.
		foreign = "\xc3\x01" + "12345678" + "\x02"
	)
	for _, before := range []string{"", "bare", "single", "bare single"} {
		source, err := Open(t.Context(), Config{Format: Avro, Location: &Location{Text: schema}})
		must(t, err)
		values := map[string]string{"bare": bare}
		for fingerprint := range source.configured.fingerprints {
			values["single"] = string(binary.LittleEndian.AppendUint64([]byte{0xc3, 0x01}, fingerprint)) + bare
		}
		var d Decoder
		d.Begin(source, Origin{})
		for kind := range strings.FieldsSeq(before) {
			_, err := d.Decode(t.Context(), recordOf("", values[kind]))
			must(t, err)
		}
		want := error(errOtherFingerprint)
		if before == "bare" {
			want = nil
		}
		if _, err := d.Decode(t.Context(), recordOf("", foreign)); !errors.Is(err, want) {
			t.Errorf("after %q: got %v, want %v", before, err, want)
		}
	}
}

func TestABadFrameIsTheRecordsFault(t *testing.T) {
	s := newSubject(t)
	for _, f := range s.badFramings() {
		_, err := s.rowOf(t, new(Decoder), f.config, recordOf(f.header, f.value))
		if err == nil || fault.Of(err).Class != fault.BadRecord || !strings.Contains(err.Error(), f.name) {
			t.Errorf("%q, %q: got %v, want %q", f.header, f.value, err, f.name)
		}
	}
}

func TestDecodingWritingAndProfilingAllocateNothing(t *testing.T) {
	s := newSubject(t)
	for _, f := range s.framings() {
		var d Decoder
		var tally quality.Tally
		record := recordOf(f.header, f.value)
		profiler := quality.NewProfiler(quality.Config{Now: func() time.Time { return time.Unix(2e9, 0) }})
		source := s.source(t, f.config, record)
		origin := Origin{Topic: "orders", Key: true, Headers: true}
		d.Begin(source, origin)
		schema, err := d.Decode(t.Context(), record)
		must(t, err)
		plan, _, err := planFor(schema, layout.Metadata{Key: true, Headers: true})
		must(t, err)
		profile := profiler.Plan(origin.Topic, schema.Type(), nil)

		const batches, records = 10, 10
		var rows []byte
		allocations := testing.AllocsPerRun(batches, func() {
			d.Begin(source, origin)
			rows = rows[:0]
			for range records {
				_, err := d.Decode(t.Context(), record)
				if err == nil {
					rows, _, err = d.AppendRow(rows, plan)
				}
				if err != nil {
					t.Fatal(err)
				}
				record.Offset++
				tally.Add(profile, d.Values(), origin.Partition, record, nil)
			}
			tally.Flush()
			d.End()
		})
		profiles, _ := profiler.Profiles(quality.Query{Total: true})
		if counted := profiles[0].Records; allocations > 0 || counted != (batches+1)*records {
			t.Errorf("%s: %v allocations a batch, %d records counted", f.name, allocations, counted)
		}
	}
}

var setups = func() (all []setup) {
	for _, format := range []Format{Protobuf, Avro, JSON} {
		all = append(all, setup{format, false, false}, setup{format, true, false}, setup{format, false, true}, setup{format, true, true})
	}
	return all
}()

// FuzzRecord holds that any record is a row, a tombstone or its own fault; that nothing
// lingers from one to the next; and that a frame means the same before a value as in a header.
func FuzzRecord(f *testing.F) {
	s := newSubject(f)
	for _, seed := range append(s.framings(), s.badFramings()...) {
		f.Add(uint8(slices.Index(setups, seed.config)), seed.header, seed.value)
	}
	f.Add(uint8(0), "", byID(protoID)+"\x04\x02\x02"+"\x08\x63")
	f.Add(uint8(8), "", `{"schema":null,"payload":null}`)
	f.Fuzz(func(t *testing.T, choice uint8, header, value string) {
		config := setups[int(choice)%len(setups)]
		used := new(Decoder)
		row, err := s.rowOf(t, new(Decoder), config, recordOf(header, value))
		if err != nil && fault.Of(err).Class != fault.BadRecord {
			t.Fatalf("the partition would wait for good: %v", err)
		}
		expectSame := func(how string, record *Record) {
			if again, againErr := s.rowOf(t, used, config, record); again != row || (err == nil) != (againErr == nil) {
				t.Fatalf("got %s, %v; but %s: %s, %v", row, err, how, again, againErr)
			}
		}
		_, _ = s.rowOf(t, used, setup{format: JSON, schema: true}, recordOf("", `{"id":1,"items":[{"sku":"\n","x":1}],"y":2}`))
		expectSame("after another record", recordOf(header, value))

		size := idSize([]byte(value))
		if header != "" || size == 0 || config.schema || config.noRegistry {
			return
		}
		if int(value[size-1])%len(s.entries) == protoID {
			// The library says where the indexes end.
			_, body, indexErr := new(sr.ConfluentHeader).DecodeIndex([]byte(value[size:]), maxIndexes)
			if indexErr != nil && err == nil {
				t.Fatalf("got %s, but the library refuses the indexes: %v", row, indexErr)
			} else if indexErr != nil {
				return
			}
			size = len(value) - len(body)
		}
		expectSame("with the frame in a header", recordOf(value[:size], value[size:]))
	})
}
