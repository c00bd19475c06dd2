package protosource

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

var shop = map[string]string{
	"main.proto": proto3 + `package shop; option java_package = "com.acme.shop"; import "item.proto"; import "money.proto";
		message Order { message Line { stock.Item item = 1; } repeated Line lines = 1; map<string, money.Price> prices = 2; }
		message Item {}`,
	"item.proto":  proto3 + `package stock; import "money.proto"; message Item { money.Price price = 1; }`,
	"money.proto": proto3 + `package money; import "google/protobuf/timestamp.proto"; message Price { google.protobuf.Timestamp at = 1; }`,
}

// filesOf lists a file and then its imports, each as often as it is imported.
func filesOf(file protoreflect.FileDescriptor) []*descriptorpb.FileDescriptorProto {
	files := []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(file)}
	for i := range file.Imports().Len() {
		files = append(files, filesOf(file.Imports().Get(i).FileDescriptor)...)
	}
	return files
}

func serialize(t *testing.T, files ...*descriptorpb.FileDescriptorProto) []byte {
	t.Helper()
	serialized, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: files})
	if err != nil {
		t.Fatal(err)
	}
	return serialized
}

func mustLink(t *testing.T, files ...*descriptorpb.FileDescriptorProto) *Set {
	t.Helper()
	set, err := FromDescriptorSet(t.Context(), serialize(t, files...))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestDescriptorSetsLinkInAnyOrderWithRepeatsAndWithoutBuiltIns(t *testing.T) {
	all := filesOf(mustCompile(t, shop).Main())
	r := rand.New(rand.NewPCG(1, 1))
	for round := range 40 {
		files := slices.DeleteFunc(slices.Clone(all), func(f *descriptorpb.FileDescriptorProto) bool { return round%2 == 0 && IsBuiltIn(f.GetName()) })
		r.Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })
		set := mustLink(t, files...)
		message := mustFind(t, set, "shop.Order")
		for _, name := range []protoreflect.Name{"lines", "item", "price", "at"} {
			message = message.Fields().ByName(name).Message()
		}
		if message.Fields().ByName("seconds") == nil || set.Main().Path() != "main.proto" {
			t.Fatalf("round %d: reached %s, and the main file is %s", round, message.FullName(), set.Main().Path())
		}
	}
}

func TestLoadReadsADescriptorSetUnderAnyOtherName(t *testing.T) {
	root := writeFiles(t, map[string]string{"shop.desc": string(serialize(t, filesOf(mustCompile(t, shop).Main())...))})
	set, err := Load(t.Context(), filepath.Join(root, "shop.desc"), nil)
	if err != nil {
		t.Fatal(err)
	}
	mustFind(t, set, "com.acme.shop.Order")
}

func TestBadDescriptorSetsSayWhatIsWrong(t *testing.T) {
	files := filesOf(mustCompile(t, shop).Main())
	whole := serialize(t, files...)
	importing := func(name, other string) *descriptorpb.FileDescriptorProto {
		return &descriptorpb.FileDescriptorProto{Name: &name, Dependency: []string{other}}
	}
	unlinked := proto.CloneOf(files[0])
	unlinked.Dependency = nil
	for _, c := range []struct {
		serialized []byte
		want       string
	}{
		{nil, "not a descriptor set"},
		{[]byte("<html>Sign in</html>"), "not a descriptor set"},
		{whole[:len(whole)-1], "not a descriptor set"},
		{serialize(t, files[0]), "lacks item.proto, which main.proto imports; build it with --include_imports"},
		{serialize(t, files[len(files)-1]), "only built-in files"},
		{serialize(t, unlinked), "link main.proto"},
		{serialize(t, importing("a.proto", "b.proto"), importing("b.proto", "a.proto")), ".proto"},
	} {
		_, err := FromDescriptorSet(t.Context(), c.serialized)
		wantError(t, err, c.want)
	}
}

func TestMessagesAreFoundByFullJavaOrBareName(t *testing.T) {
	text := mustCompile(t, shop)
	for _, set := range []*Set{text, mustLink(t, filesOf(text.Main())...)} {
		for name, want := range map[string]protoreflect.FullName{
			"shop.Order": "shop.Order", ".shop.Order": "shop.Order", "com.acme.shop.Order": "shop.Order", "Order": "shop.Order",
			"com.acme.shop.Order.Line": "shop.Order.Line", "Order.Line": "shop.Order.Line", "Price": "money.Price", "stock.Item": "stock.Item",
		} {
			if got := mustFind(t, set, name).FullName(); got != want {
				t.Errorf("%s gave %s", name, got)
			}
		}
		for name, want := range map[string]string{
			"":                       "name the message to read, in schema.message or with --message; the schema has ",
			"Item":                   `message "Item" is ambiguous; use one of `,
			"shop.Ordre":             `no message is named "shop.Ordre"; the schema has `,
			"shop.Order.PricesEntry": "no message is named",
		} {
			_, err := set.Message(name)
			wantError(t, err, want, "shop.Item")
		}
	}
	_, err := mustCompile(t, map[string]string{"main.proto": proto3}).Message("")
	wantError(t, err, "the schema has no message")
}
