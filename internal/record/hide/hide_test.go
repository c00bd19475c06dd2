package hide_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	_ "github.com/weir/weir/internal/testkit/seeded"
	"github.com/weir/weir/internal/tool/lock"
)

var key = hide.NewKey("pepper")

func hashOf(text string) string {
	mac := hmac.New(sha256.New, []byte("pepper"))
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func text(name string, tags ...string) *model.Field {
	return &model.Field{Name: name, Type: model.Scalar(model.String), Tags: tags}
}

func record(name string, fields ...*model.Field) *model.Field {
	return &model.Field{Name: name, Type: &model.Type{Kind: model.Record, Fields: fields}}
}

// fill gives each string its own path as its value, each list two elements, and a recursive type two levels.
func fill(t *tape.Tape, typ *model.Type, parent string, ancestors []*model.Type) tape.Cell {
	frame := t.NewFrame(make([]tape.Cell, len(typ.Fields)))
	ancestors = append(ancestors, typ)
	for i, f := range typ.Fields {
		path := model.Path(parent, f.Name)
		value := func() tape.Cell {
			switch first := slices.Index(ancestors, f.Type); {
			case f.Type.Kind == model.JSON:
				return t.Keep(model.JSON, append(t.Scratch(), f.Doc...))
			case f.Type.Kind != model.Record:
				return t.Keep(model.String, append(t.Scratch(), path...))
			case first >= 0 && slices.Contains(ancestors[first+1:], f.Type):
				return tape.Cell{}
			default:
				return fill(t, f.Type, path, ancestors)
			}
		}
		cell := value()
		if f.Repeated {
			t.Push(frame+i, cell)
			t.Push(frame+i, value())
		} else {
			t.Cells[frame+i] = cell
		}
	}
	return tape.Signed(model.Record, int64(frame))
}

func seen(rules hide.Rules, typ *model.Type) (json string, view *hide.View) {
	rules.Key = key
	var t tape.Tape
	fill(&t, typ, "", nil)
	view = rules.Compile(typ)
	frame, _ := view.Apply(&t, 0)
	return string(t.AppendJSON(nil, tape.Signed(model.Record, int64(frame)), view.Type(typ), math.MaxInt)), view
}

func TestWhatAViewLeaves(t *testing.T) {
	flat := record("", text("id"), text("ip"), record("user", text("name"), text("mail", "PII"))).Type
	tree := record("", text("id"), text("secret"), text("tagged", "PII")).Type
	tree.Fields = append(tree.Fields, &model.Field{Name: "next", Type: tree})
	union := record("pay", record("Card", text("number"), text("brand")), text("string"))
	union.Type.Wrapper = true
	renamed := text("address")
	renamed.Aliases = []string{"ip"}
	blob := record("", &model.Field{Name: "blob", Type: model.Scalar(model.JSON), Doc: `{"a": 1, "MAIL": "x", "list": [{"mail": "y", "n": 12}, 3], "mail": null}`}).Type

	quoted := record("", &model.Field{Name: "blob", Type: model.Scalar(model.JSON), Doc: `{"a":"{\"mail\":1,\"n\":2}","b":"{} {\"mail\":1}","c":"text"}`}).Type

	type paths = []string
	for name, c := range map[string]struct {
		typ   *model.Type
		rules hide.Rules
		want  string
	}{
		"keep":                        {flat, hide.Rules{Keep: paths{"id", "user.name"}}, `{"id":"id","user":{"name":"user.name"}}`},
		"hash keeps too":              {flat, hide.Rules{Keep: paths{"id"}, Hash: paths{"ip"}}, `{"id":"id","ip":"` + hashOf("ip") + `"}`},
		"drop within keep":            {flat, hide.Rules{Keep: paths{"user"}, Drop: paths{"USER.Mail"}}, `{"user":{"name":"user.name"}}`},
		"an emptied record goes":      {flat, hide.Rules{Drop: paths{"user.name", "user.mail", "ip"}}, `{"id":"id"}`},
		"keep does not allow":         {flat, hide.Rules{Keep: paths{"id", "ip"}, Sensitive: paths{"ip"}}, `{"id":"id"}`},
		"allow does not keep":         {flat, hide.Rules{Keep: paths{"id"}, Sensitive: paths{"ip"}, Allow: paths{"ip"}}, `{"id":"id"}`},
		"allow stops at a tag":        {flat, hide.Rules{Sensitive: paths{"user", "ip"}, Tags: paths{"pii"}, Allow: paths{"user"}}, `{"id":"id","user":{"name":"user.name"}}`},
		"allow reaches into a record": {flat, hide.Rules{Sensitive: paths{"user", "ip"}, Allow: paths{"user.mail"}}, `{"id":"id","user":{"mail":"user.mail"}}`},
		"a hashed record": {
			flat, hide.Rules{Keep: paths{"id"}, Hash: paths{"user"}, Tags: paths{"PII"}},
			`{"id":"id","user":{"name":"` + hashOf("user.name") + `","mail":"` + hashOf("user.mail") + `"}}`,
		},
		"recursion hides at each level": {tree, hide.Rules{Drop: paths{"secret"}, Tags: paths{"PII"}}, `{"id":"id","next":{"id":"next.id"}}`},
		"and allows at one":             {tree, hide.Rules{Sensitive: paths{"secret", "tagged"}, Allow: paths{"secret"}}, `{"id":"id","secret":"secret","next":{"id":"next.id"}}`},
		"through a union":               {record("", union).Type, hide.Rules{Drop: paths{"pay.number"}}, `{"pay":{"Card":{"brand":"pay.Card.brand"}}}`},
		"through one branch":            {record("", union).Type, hide.Rules{Drop: paths{"pay.Card.number"}}, `{"pay":{"Card":{"brand":"pay.Card.brand"},"string":"pay.string"}}`},
		"by an alias":                   {record("", text("id"), renamed).Type, hide.Rules{Sensitive: paths{"ip"}}, `{"id":"id"}`},
		"a key with a dot":              {record("", text("id"), text("user.mail")).Type, hide.Rules{Drop: paths{"user.mail"}}, `{"id":"id"}`},
		"in JSON":                       {blob, hide.Rules{Drop: paths{"blob.mail", "blob.list.mail"}, Hash: paths{"blob.list.n"}}, `{"blob":{"a":1,"list":[{"n":"` + hashOf("12") + `"},3]}}`},
		"in a string in JSON":           {quoted, hide.Rules{Drop: paths{"blob.a.mail", "blob.b.mail", "blob.c.mail"}}, `{"blob":{"a":"{\"n\":2}","b":null,"c":null}}`},
		"JSON that is not kept":         {blob, hide.Rules{Keep: paths{"blob.a"}, Sensitive: paths{"blob.list.n"}}, `{"blob":{"a":1}}`},
		"keep in JSON":                  {blob, hide.Rules{Keep: paths{"blob.list.n"}}, `{"blob":{"list":[{"n":12},null]}}`},
	} {
		t.Run(name, func(t *testing.T) {
			if got, _ := seen(c.rules, c.typ); got != c.want {
				t.Errorf("\n got %s\nwant %s", got, c.want)
			}
			for _, path := range slices.Concat(c.rules.Keep, c.rules.Drop, c.rules.Hash, c.rules.Sensitive) {
				if !hide.Resolves(c.typ, path) || hide.Resolves(c.typ, "x"+path) {
					t.Errorf("%s must resolve, and x%[1]s must not", path)
				}
			}
		})
	}
}

func TestARuleThatNamesAMapsKeyHidesTheMap(t *testing.T) {
	attrs := record("attrs", text("key"), text("value"))
	attrs.Repeated = true
	attrs.Type.MapEntry = true
	typ := record("", text("id"), attrs).Type
	for path, isHidden := range map[string]bool{"attrs.mail": true, "attrs.value.mail": true, "id.mail": false} {
		if got, _ := seen(hide.Rules{Drop: []string{path}}, typ); strings.Contains(got, "attrs.value") == isHidden {
			t.Errorf("without %s there is %s", path, got)
		}
	}
}

func TestALockNoticesWhatIsGainedInsideJSON(t *testing.T) {
	typ := record("", text("id"), &model.Field{Name: "blob", Type: model.Scalar(model.JSON)}).Type
	type paths = []string
	widening := []hide.Rules{
		{Keep: paths{"blob.a"}, Hash: paths{"blob.a"}},
		{Keep: paths{"blob.a"}},
		{Keep: paths{"blob.a", "blob.b"}},
		{Drop: paths{"id", "blob.c", "blob.d"}},
		{Drop: paths{"id"}, Sensitive: paths{"blob.c", "blob.d"}, Allow: paths{"blob.c"}},
		{Drop: paths{"id"}},
	}
	var reviewed lock.File
	var grants []lock.Grant
	for _, rules := range widening {
		var grant lock.Grant
		rules.Compile(typ).Leaves(typ, grant.Add)
		if len(reviewed.Gain(grant).Fields) != 1 {
			t.Errorf("%+v gains nothing over %v", rules, reviewed)
		}
		grants = append(grants, grant)
		reviewed.Replace([]lock.Grant{grant})
	}
	for _, grant := range grants {
		if gain := reviewed.Gain(grant); len(gain.Fields) > 0 {
			t.Errorf("%v is a gain over all of the field", gain)
		}
	}
	if got := grants[2].Fields[0]; got != "blob (in part: a, b, not the rest)" {
		t.Errorf("got %s", got)
	}
}

func TestAValueOfAnotherShapeIsWithheld(t *testing.T) {
	typ := record("", record("user", text("name"), text("mail"))).Type
	var tp tape.Tape
	tp.NewFrame([]tape.Cell{tp.Keep(model.JSON, []byte(`[{"mail":"x"}]`))})
	frame, withheld := (&hide.Rules{Drop: []string{"user.mail"}}).Compile(typ).Apply(&tp, 0)
	if !withheld || tp.Cells[frame].Kind != model.Null {
		t.Errorf("got %v, and withheld is %t", tp.Cells[frame], withheld)
	}
}

func TestAHashIsOfAValuesText(t *testing.T) {
	var tp tape.Tape
	for want, cell := range map[string]tape.Cell{
		"12": tape.Signed(model.Int, 12), "true": tape.Signed(model.Bool, 1), "1970-01-02": tape.Signed(model.Date, 1),
		"\xff": tp.Keep(model.Bytes, []byte{0xff}),
	} {
		if got := string(key.AppendHash(nil, &tp, cell)); got != hashOf(want) {
			t.Errorf("%q gives %s", want, got)
		}
	}
}

func TestAViewOfAnyTreeAgreesWithTheRulesReadOneByOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var paths, leaves, tagged []string
		var grow func(parent string, depth int) *model.Type
		grow = func(parent string, depth int) *model.Type {
			typ := &model.Type{Kind: model.Record}
			for i := range rapid.IntRange(1, 3).Draw(t, "fields") {
				f := text(string(rune('a' + i)))
				path := model.Path(parent, f.Name)
				paths = append(paths, path)
				if rapid.IntRange(0, 5).Draw(t, "tag") == 5 {
					f.Tags = []string{"PII"}
					tagged = append(tagged, path)
				}
				f.Repeated = rapid.Bool().Draw(t, "list")
				if depth < 3 && rapid.Bool().Draw(t, "record") {
					f.Type = grow(path, depth+1)
				} else {
					leaves = append(leaves, path)
				}
				typ.Fields = append(typ.Fields, f)
			}
			return typ
		}
		typ := grow("", 0)
		some := func(name string) []string { return rapid.SliceOfN(rapid.SampledFrom(paths), 0, 2).Draw(t, name) }
		rules := hide.Rules{Keep: some("keep"), Drop: some("drop"), Hash: some("hash"), Sensitive: some("sensitive"), Allow: some("allow"), Tags: []string{"PII"}}
		json, view := seen(rules, typ)
		listed := map[string]bool{}
		view.Leaves(typ, func(path string, hashed bool) { listed[path] = hashed })

		for _, leaf := range leaves {
			// depth is the length of the longest of some paths that covers the leaf.
			depth := func(paths []string) (longest int) {
				for _, path := range paths {
					if strings.HasPrefix(leaf+".", path+".") {
						longest = max(longest, len(path))
					}
				}
				return longest
			}
			hashed := depth(rules.Hash) > 0 && depth(rules.Drop) == 0
			shown := depth(rules.Drop)+depth(rules.Hash) == 0 && (len(rules.Keep) == 0 || depth(rules.Keep) > 0) &&
				depth(rules.Allow) >= depth(slices.Concat(rules.Sensitive, tagged))
			asHash, isListed := listed[leaf]
			hasValue := strings.Contains(json, `:"`+leaf+`"`) || strings.Contains(json, `["`+leaf+`"`)
			if hasValue != shown || strings.Contains(json, hashOf(leaf)) != hashed || isListed != (shown || hashed) || asHash != hashed || view.Conceals(leaf) == shown {
				t.Fatalf("%s should be shown: %t, hashed: %t\n%s\n%v", leaf, shown, hashed, json, listed)
			}
		}
	})
}
