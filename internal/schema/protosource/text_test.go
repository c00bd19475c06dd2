package protosource

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const proto3 = "syntax = \"proto3\";\n"

func mustCompile(t *testing.T, sources map[string]string) *Set {
	t.Helper()
	set, err := Compile(t.Context(), "main.proto", sources)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func mustFind(t *testing.T, set *Set, name string) protoreflect.MessageDescriptor {
	t.Helper()
	message, err := set.Message(name)
	if err != nil {
		t.Fatal(err)
	}
	return message
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
}

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestEachSyntaxKeepsItsPresenceAsTextAndAsASet(t *testing.T) {
	for text, want := range map[string]bool{
		`message M { optional int32 a = 1; }`:                                                     true,
		`syntax = "proto2"; message M { required int32 a = 1; }`:                                  true,
		proto3 + `message M { int32 a = 1; }`:                                                     false,
		proto3 + `message M { optional int32 a = 1; }`:                                            true,
		`edition = "2023"; message M { int32 a = 1; }`:                                            true,
		`edition = "2023"; option features.field_presence = IMPLICIT; message M { int32 a = 1; }`: false,
	} {
		set := mustCompile(t, map[string]string{"main.proto": text})
		for _, set := range []*Set{set, mustLink(t, filesOf(set.Main())...)} {
			if got := mustFind(t, set, "").Fields().Get(0).HasPresence(); got != want {
				t.Errorf("%s: presence is %v", text, got)
			}
		}
	}
}

func TestEveryImportThatARegistryOmitsIsBuiltIn(t *testing.T) {
	var text strings.Builder
	for folder, names := range map[string]string{
		"google/protobuf": "any api descriptor duration empty field_mask source_context struct timestamp type wrappers",
		"google/type":     "calendar_period color date datetime dayofweek decimal expr fraction interval latlng money month phone_number postal_address quaternion timeofday",
		"confluent":       "meta type/decimal type/variant",
	} {
		for name := range strings.FieldsSeq(names) {
			fmt.Fprintf(&text, "import \"%s/%s.proto\";\n", folder, name)
		}
	}
	set := mustCompile(t, map[string]string{
		"main.proto":             proto3 + text.String() + `message M { google.type.Date d = 1 [(confluent.field_meta) = {tags: "PII"}]; }`,
		"google/type/date.proto": "a vendored copy, which is not read",
	})
	for _, set := range []*Set{set, mustLink(t, filesOf(set.Main())[0])} {
		if got := mustFind(t, set, "").Fields().Get(0).Message().Fields().Len(); got != 3 {
			t.Errorf("google.type.Date has %d fields", got)
		}
	}
}

func TestImportsAreSoughtInImportPathsThenBesideTheFileThenAbove(t *testing.T) {
	root := writeFiles(t, map[string]string{
		"protos/shop/order.proto": proto3 + `import "a.proto"; import "b.proto"; import "common/c.proto"; message Order { A a = 1; B b = 2; C c = 3; }`,
		"vendor/a.proto":          proto3 + `message A {}`,
		"protos/shop/a.proto":     "shadowed",
		"protos/shop/b.proto":     proto3 + `message B {}`,
		"protos/b.proto":          "shadowed",
		"protos/shop/common":      "a file with the name of the folder",
		"protos/common/c.proto":   proto3 + `message C {}`,
	})
	t.Chdir(filepath.Join(root, "protos", "shop"))
	set, err := Load(t.Context(), "order.proto", []string{filepath.Join(root, "vendor")})
	if err != nil {
		t.Fatal(err)
	}
	if got := mustFind(t, set, "").Name(); got != "Order" {
		t.Errorf("got %s", got)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	crlf := strings.NewReplacer("\n", "\r\n")
	for name, save := range map[string]func(string) string{
		"BOM":                  func(text string) string { return "\uFEFF" + text },
		"CRLF":                 crlf.Replace,
		"a comment in Latin-1": func(text string) string { return text + "\n// caf\xe9\n" },
		"UTF-16": func(text string) string {
			saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf.Replace(text))
			return saved
		},
	} {
		root := writeFiles(t, map[string]string{
			"é/M.PROTO": save(proto3 + "import \"n.proto\";\n\n// Größe\nmessage M { N n = 1; }\n"), "é/n.proto": save(proto3 + "message N {}"),
		})
		set, err := Load(t.Context(), filepath.Join(root, "é", "M.PROTO"), nil)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := set.Main().SourceLocations().ByDescriptor(mustFind(t, set, "M")).LeadingComments; strings.TrimSpace(got) != "Größe" {
			t.Errorf("%s: the comment is %q", name, got)
		}
	}
}

func TestMistakesInTextAreLocated(t *testing.T) {
	for text, want := range map[string][]string{
		proto3 + "message M {\n  int32 a = ;\n}":               {"main.proto:3:13", "syntax error"},
		proto3 + "message M {\n  X a = 1;\n  Y b = 2;\n}":      {"main.proto:3:3", "unknown type X", "main.proto:4:3", "unknown type Y"},
		proto3 + `import "gone.proto";`:                        {"main.proto:2:8", `import "gone.proto" is neither referenced nor built in`},
		proto3 + `import "back.proto";`:                        {"cycle"},
		proto3 + `import "broken.proto";`:                      {"broken.proto:1:"},
		`edition = "1999"; message M {}`:                       {"main.proto:1:11", "1999"},
		proto3 + `message M { int32 a = 1; string b = 1; }   `: {"main.proto:2:", "same tag 1"},
	} {
		_, err := Compile(t.Context(), "main.proto", map[string]string{"main.proto": text, "back.proto": `import "main.proto";`, "broken.proto": "}"})
		wantError(t, err, want...)
	}

	_, err := Compile(t.Context(), "main.proto", map[string]string{"main.proto": proto3 + strings.Repeat("message M { int32 a = ; }\n", 500)})
	if err == nil || strings.Count(err.Error(), "\n") >= maxErrorsListed {
		t.Errorf("got %.2000v", err)
	}

	root := writeFiles(t, map[string]string{"m.proto": proto3 + `import "weir-test-gone.proto";`, "m.txt": proto3})
	for name, want := range map[string]string{"m.proto": "give its root folder in schema.import_paths or with --import-path", "m.txt": "m.txt: not a descriptor set", "none.proto": "none.proto"} {
		_, err := Load(t.Context(), filepath.Join(root, name), nil)
		wantError(t, err, want)
	}
}
