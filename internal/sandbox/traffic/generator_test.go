package traffic

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

var now = time.Date(2024, 2, 29, 12, 0, 0, 0, time.UTC)

func recent(t time.Time) bool { return !t.After(now) && now.Sub(t) <= time.Minute }

func messageIn(t *testing.T, path string) protoreflect.MessageDescriptor {
	return must(LoadSchema(t.Context(), Source{SchemaFile: path})).Message
}

func TestTheSeedDecidesTheRecords(t *testing.T) {
	message := messageIn(t, "testdata/every.proto")
	avroText := string(must(os.ReadFile("testdata/every.avsc")))
	for name, generator := range map[string]func(uint64) *Generator{
		"protobuf": func(seed uint64) *Generator { return NewProtobuf(message, seed, now) },
		"avro":     func(seed uint64) *Generator { return must(NewAvro(avroText, seed, now)) },
	} {
		a := generator(1)
		again := generator(1)
		other := generator(2)
		for i := range 20 {
			if value := a.Next(); !bytes.Equal(value, again.Next()) || bytes.Equal(value, other.Next()) {
				t.Fatalf("%s: record %d does not follow from the seed", name, i)
			}
		}
	}
}

func TestProtobufValuesAreValidAndPlausible(t *testing.T) {
	md := messageIn(t, "testdata/every.proto")
	g := NewProtobuf(md, 1, now)
	seen := map[string]bool{}
	for i := range 60 {
		message := dynamicpb.NewMessage(md)
		if err := proto.Unmarshal(g.Next(), message); err != nil {
			t.Fatal(err)
		}
		message.Range(func(f protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
			seen[string(f.Name())] = true
			return true
		})
		// protojson refuses any well-known value that breaks its type's rules.
		text := must(protojson.Marshal(message))
		var got struct {
			ID, CustomerEmail, Status string
			WorkEmail                 *string
			Price                     float64
			CreatedAt                 time.Time
			Day                       *struct{ Year, Month, Day int }
			Position                  *struct{ Latitude float64 }
			Rate                      *struct{ Value json.Number }
		}
		if err := json.Unmarshal(text, &got); err != nil {
			t.Fatal(err)
		}
		if got.ID != fmt.Sprint(i+1) || !strings.HasSuffix(got.CustomerEmail, "@example.com") || got.Status != "STATUS_PAID" ||
			got.WorkEmail != nil && *got.WorkEmail != got.CustomerEmail || got.Price <= 0 || !recent(got.CreatedAt) ||
			got.Day != nil && fmt.Sprint(*got.Day) != "{2024 2 29}" || got.Position != nil && got.Position.Latitude > 90 {
			t.Fatalf("implausible: %s", text)
		}
	}
	for i := range md.Fields().Len() {
		if name := md.Fields().Get(i).Name(); !seen[string(name)] {
			t.Errorf("%s was never set", name)
		}
	}
}

func TestProto2RequiredFieldsAreSetAtEveryDepth(t *testing.T) {
	for _, md := range []protoreflect.MessageDescriptor{
		new(descriptorpb.FileDescriptorSet).ProtoReflect().Descriptor(),
		messageIn(t, write(t, "s.proto", `syntax = "proto2";
			message M { required group G = 1 { required int32 n = 2; repeated M more = 3; } enum E { A = 5; } required E e = 4; }`)),
	} {
		g := NewProtobuf(md, 1, now)
		for range 30 {
			value := g.Next()
			if err := proto.Unmarshal(value, dynamicpb.NewMessage(md)); err != nil || len(value) > 100_000 {
				t.Fatalf("%s: %d bytes, error %v", md.FullName(), len(value), err)
			}
		}
	}
}

func TestAMessageThatRequiresItselfStillEnds(t *testing.T) {
	md := messageIn(t, write(t, "s.proto", `syntax = "proto2"; message M { required M a = 1; required M b = 2; required M c = 3; required M d = 4; }`))
	if size := len(NewProtobuf(md, 1, now).Next()); size > 1000 {
		t.Errorf("got %d bytes", size)
	}
}

func decodeAvro(t *testing.T, schema *avro.Schema, value []byte) (record map[string]any) {
	t.Helper()
	if rest, err := schema.Decode(value, &record); err != nil || len(rest) > 0 || len(value) > 100_000 {
		t.Fatalf("%d bytes, %d left over, error %v", len(value), len(rest), err)
	}
	return record
}

func TestAvroValuesAreValidAndPlausible(t *testing.T) {
	text := string(must(os.ReadFile("testdata/every.avsc")))
	g := must(NewAvro(text, 1, now))
	schema := avro.MustParse(text)
	branches := map[string]bool{}
	for i := range 60 {
		got := decodeAvro(t, schema, g.Next())
		branches[fmt.Sprintf("%T", got["either"])] = true
		price := got["price"].(*big.Rat)
		if got["id"] != int64(i+1) || !strings.HasSuffix(got["customerEmail"].(string), "@example.com") ||
			!recent(got["created_at"].(time.Time)) || !recent(got["local"].(time.Time)) ||
			price.Cmp(big.NewRat(1, 1)) < 0 || price.Cmp(big.NewRat(1000, 1)) > 0 {
			t.Fatalf("implausible: %v", got)
		}
	}
	if len(branches) != 4 {
		t.Errorf("branches taken: %v", branches)
	}
}

func TestAnAvroRecordThatHoldsItselfIsRefused(t *testing.T) {
	_, err := NewAvro(`{"type":"record","name":"R","fields":[{"name":"r","type":["R"]}]}`, 1, now)
	if err == nil || !strings.Contains(err.Error(), "no finite value") {
		t.Errorf("got %v", err)
	}
}

func TestApachesSchemasGetValues(t *testing.T) {
	data := os.Getenv("WEIR_PUBLIC_DATA")
	if data == "" {
		t.Skip("WEIR_PUBLIC_DATA is not set")
	}
	for _, name := range []string{"interop.avsc", "FooBarSpecificRecord.avsc", "weather.avsc", "withUnion/schema.json"} {
		text := string(must(os.ReadFile(filepath.Join(data, "avro", name))))
		g := must(NewAvro(text, 1, now))
		schema := avro.MustParse(text)
		for range 50 {
			decodeAvro(t, schema, g.Next())
		}
	}
}
