package protosource

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// written is a file as its author has it.
const written = proto3 + `package shop;
	message Order {
		message Before {}
		map<string, Before> by_name = 1;
		message After { map<int32, string> notes = 1; message Deep {} }
		message Last {}
	}
	message Refund {}`

// spelled is what Confluent's registry serves once that file's descriptor is registered.
const spelled = proto3 + `package shop;
	message Order {
		// Its lines.
		repeated .shop.Order.ByNameEntry by_name = 1 [json_name = "byName"];

		message Before {}
		message ByNameEntry {
			option map_entry = true;

			string key = 1;
			.shop.Order.Before value = 2;
		}
		message After {
			repeated NotesEntry notes = 1;

			message NotesEntry { option map_entry = true; int32 key = 1; string value = 2; }
			message Deep {}
		}
		message Last {}
	}
	message Refund {}`

func only(text string) map[string]string { return map[string]string{"main.proto": text} }

func inBase64(t *testing.T, file *descriptorpb.FileDescriptorProto) string {
	t.Helper()
	serialized, err := proto.Marshal(file)
	if err != nil {
		t.Fatal(err)
	}
	return base64.StdEncoding.EncodeToString(serialized)
}

func descriptorOf(t *testing.T, prototype string) string {
	t.Helper()
	file := new(descriptorpb.FileDescriptorProto)
	if err := prototext.Unmarshal([]byte(prototype), file); err != nil {
		t.Fatal(err)
	}
	return inBase64(t, file)
}

// positions lists every path that leads to a message.
func positions(set *Set, path ...int) string {
	var found []string
	for index := -1; index < 6; index++ {
		next := append(slices.Clone(path), index)
		if message, ok := set.MessageAt(next); ok {
			found = append(found, strings.TrimSpace(fmt.Sprintf("%v=%s %s", next, message.Name(), positions(set, next...))))
		}
	}
	return strings.Join(found, " ")
}

func TestPositionsCountWhatEachFormDeclares(t *testing.T) {
	const withEntries = "[0]=Order [0 0]=Before [0 2]=After [0 2 1]=Deep [0 3]=Last [1]=Refund"
	serialized := inBase64(t, protodesc.ToFileDescriptorProto(mustCompile(t, only(written)).Main()))
	for name, c := range map[string]struct {
		sources map[string]string
		want    string
	}{
		"spelled out": {only(spelled), withEntries},
		"base64":      {only(serialized + "\n"), withEntries},
		"passed on":   {map[string]string{"main.proto": proto3 + `import public "o.proto";`, "o.proto": spelled}, withEntries},
		"map syntax":  {only(written), "[0]=Order [0 0]=Before [0 1]=After [0 1 0]=Deep [0 1 1]=Deep [0 2]=Last [0 3]=Last [1]=Refund"},
		"both": {
			only(proto3 + `message M { map<string, string> a = 1; repeated BEntry b = 2;
				message BEntry { option map_entry = true; string key = 1; string value = 2; } message N {} message O {} }`),
			"[0]=M [0 1]=N [0 2]=O [0 3]=O",
		},
		"2 could be N or O": {
			only(proto3 + `message M { map<bool, bool> a = 1; map<bool, bool> b = 2; message N {} message O {} }`),
			"[0]=M [0 0]=N [0 1]=O [0 3]=O",
		},
		"only entries": {only(proto3 + `message M { map<bool, bool> a = 1; }`), "[0]=M"},
	} {
		set := mustCompile(t, c.sources)
		if got := positions(set); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
		if _, ok := set.MessageAt(nil); ok {
			t.Errorf("%s: no indexes lead to a message", name)
		}
	}
}

func TestSpelledOutEntriesGiveTheAuthorsDescriptor(t *testing.T) {
	want := protodesc.ToFileDescriptorProto(mustCompile(t, only(written)).Main())
	saved, err := Load(t.Context(), filepath.Join(writeFiles(t, only(spelled)), "main.proto"), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, set := range []*Set{mustCompile(t, only(spelled)), saved} {
		got := protodesc.ToFileDescriptorProto(set.Main())
		got.SourceCodeInfo = nil
		want.SourceCodeInfo = nil
		if !proto.Equal(got, want) {
			t.Errorf("\n got %v\nwant %v", got, want)
		}
		field := mustFind(t, set, "Order").Fields().Get(0)
		if comment := set.Main().SourceLocations().ByDescriptor(field).LeadingComments; comment != " Its lines.\n" {
			t.Errorf("the comment is %q", comment)
		}
	}
}

func TestAnEntryThatNoMapCouldHaveIsAMessage(t *testing.T) {
	const pair, entry = "string key = 1; string value = 2; }", "message E { option map_entry = true; "
	for text, isMap := range map[string]bool{
		"message M { repeated E tags = 1; " + entry + pair + "}":                                true,
		"message M { repeated M.E _a_1b = 1; " + entry + pair + "}":                             true,
		"message M { repeated E tags = 1; message E { option map_entry = false; " + pair + "}":  false,
		"message M { repeated E tags = 1; }" + entry + pair:                                     false,
		"message M { E tags = 1; " + entry + pair + "}":                                         false,
		"message M { repeated E tags = 1; repeated E more = 2; " + entry + pair + "}":           false,
		"message M { repeated E tags = 1; message TagsEntry {} " + entry + pair + "}":           false,
		"message M { repeated E tags = 1; " + entry + "string key = 1; }}":                      false,
		"message M { repeated E tags = 1; " + entry + "M key = 1; string value = 2; }}":         false,
		"message M { repeated E tags = 1; " + entry + "double key = 1; string value = 2; }}":    false,
		"message M { repeated E tags = 1; " + entry + "bool key = 1; repeated M value = 2; }}":  false,
		"message M { repeated E tags = 1; " + entry + "string key = 2; string value = 1; }} //": false,
	} {
		if got := mustFind(t, mustCompile(t, only(proto3+text)), "M").Fields().Get(0).IsMap(); got != isMap {
			t.Errorf("%s: is a map: %v", text, got)
		}
	}
}

func TestSerializedFilesAndTextsImportEachOther(t *testing.T) {
	// As Confluent serializes a text: named "default", with its type names unresolved.
	set := mustCompile(t, map[string]string{
		"main.proto": descriptorOf(t, `name: "default" syntax: "proto3" package: "shop" dependency: "item.proto"
			message_type { name: "Order" field { name: "tags" number: 1 label: LABEL_REPEATED type_name: "tagsEntry" }
				nested_type { name: "tagsEntry" options { map_entry: true }
					field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type_name: "Item" } } }`),
		"item.proto": proto3 + `package shop; import "money.proto"; import "confluent/type/decimal.proto"; message Item { Money price = 1; }`,
		"money.proto": descriptorOf(t, `name: "default" syntax: "proto3" package: "shop" dependency: "confluent/types/decimal.proto"
			message_type { name: "Money" field { name: "amount" number: 1 type_name: ".confluent.type.Decimal" } }`),
	})
	field := mustFind(t, set, "").Fields().Get(0).MapValue()
	for _, name := range []protoreflect.Name{"price", "amount", "scale"} {
		field = field.Message().Fields().ByName(name)
	}
	if field.Kind() != protoreflect.Int32Kind {
		t.Errorf("reached %v", field)
	}
}

func TestConfluentsOptionsNeedNoImport(t *testing.T) {
	const message = `message M { int32 a = 1 [(confluent.field_meta) = { doc: "A \"b\"", params: [{ value: "2", key: "scale" }], tags: ["PII"] }]; }`
	options := func(text string) string {
		serialized, err := proto.MarshalOptions{Deterministic: true}.Marshal(mustFind(t, mustCompile(t, only(text)), "M").Fields().Get(0).Options())
		if err != nil {
			t.Fatal(err)
		}
		return string(serialized)
	}
	got := options(proto3 + message)
	want := options(proto3 + `import "confluent/meta.proto";` + message)
	if got != want || !strings.Contains(got, "PII") {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadSerializedFilesSayWhatIsWrong(t *testing.T) {
	const bool1 = `field { name: "a" number: 1 type: TYPE_BOOL `
	for text, want := range map[string]string{
		"garbage0":                              "neither .proto text nor a file descriptor",
		descriptorOf(t, `dependency: "gone"`):   `import "gone" is neither referenced nor built in`,
		descriptorOf(t, `message_type {}`):      "main.proto",
		descriptorOf(t, `public_dependency: 3`): "main.proto is malformed",
		descriptorOf(t, `message_type { name: "M" `+bool1+`oneof_index: 4 } }`):                                "main.proto is malformed",
		descriptorOf(t, `message_type { name: "M" `+bool1+`} field { name: "b" number: 1 type: TYPE_BOOL } }`): "conflicting fields",
		descriptorOf(t, `message_type { name: "M" field { name: "a" number: -1 type: TYPE_BOOL } }`):           "invalid number",
		descriptorOf(t, `message_type { name: "M" field { name: "a" number: 1 type_name: "X" } }`):             "unknown type X",
		descriptorOf(t, `message_type { name: "M" field { name: "a" number: 1 type: TYPE_MESSAGE } }`):         "cannot resolve type",
		descriptorOf(t, `enum_type { name: "E" }`):                                                             "main.proto is malformed",
	} {
		for _, sources := range []map[string]string{only(text), {"main.proto": `import "x/main.proto";`, "x/main.proto": text}} {
			_, err := Compile(t.Context(), "main.proto", sources)
			wantError(t, err, want)
		}
	}
}

func FuzzSerialized(f *testing.F) {
	set, err := Compile(f.Context(), "main.proto", only(written))
	if err != nil {
		f.Fatal(err)
	}
	file := protodesc.ToFileDescriptorProto(set.Main())
	file.SourceCodeInfo = nil
	seed, _ := proto.Marshal(file)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, serialized []byte) {
		set, err := Compile(t.Context(), "main.proto", only(base64.StdEncoding.EncodeToString(serialized)))
		if err != nil {
			return
		}
		for _, message := range set.messages() {
			for i := range message.Fields().Len() {
				field := message.Fields().Get(i)
				if !field.Kind().IsValid() || field.Kind() == protoreflect.MessageKind && field.Message() == nil || field.IsMap() && field.MapValue() == nil {
					t.Fatalf("%s is not linked", field.FullName())
				}
			}
		}
	})
}
