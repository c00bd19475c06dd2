package json

import (
	"cmp"
	stdjson "encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir/weir/descriptor/internal/rowtest"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/timetext"
)

// audit checks that a schemaless row holds each value that encoding/json finds
// in the record, in its column or rescued, and nothing else.
func (s *subject) audit(t testing.TB, record string) {
	t.Helper()
	encoded, err := s.planned(nil, []byte(record))
	if err != nil {
		t.Fatalf("%s\n%v", record, err)
	}
	row := dynamicpb.NewMessage(s.Row)
	if err := proto.Unmarshal(encoded, row); err != nil {
		t.Fatal(err)
	}
	a := auditor{}
	if text := row.Get(s.Row.Fields().ByName(layout.RescuedColumn)).String(); text != "" {
		if !jsontext.Value(text).IsValid() {
			t.Fatalf("%s\nBigQuery would not keep %s", record, text)
		}
		rescued, _ := parse(text)
		a = rescued.(map[string]any)
	}
	if original, isMended := a[originalPath]; isMended == jsontext.Value(record).IsValid() || isMended && original != record {
		t.Fatalf("%s\nhas the original %v", record, original)
	}
	delete(a, originalPath)

	want, _ := parse(record)
	if _, isObject := want.(map[string]any); !isObject {
		want = map[string]any{"value": want}
	}
	values, _ := s.Values(encoded)
	if err := a.members(want.(map[string]any), byKey(values, s.Binding.Record, want), ""); err != nil || len(a) > 0 {
		t.Fatalf("%s\n%v, left over %v\nin %s", record, err, a, s.show(t, record))
	}
}

// byKey renames a row's values from columns to keys, and parses its JSON. What was sent tells which spelling of a key has their column.
func byKey(values map[string]any, slots []*layout.Slot, sent any) map[string]any {
	object := map[string]any{}
	members, _ := sent.(map[string]any)
	for _, slot := range slots {
		first := slices.IndexFunc(slot.Spellings, func(cell int) bool {
			value := members[slots[cell].Field.Name]
			list, isList := value.([]any)
			return value != nil && (!isList || len(list) > 0 || !slots[cell].Field.Repeated)
		})
		if first >= 0 && slot.Spellings[first] != slot.Cell {
			slot = cmp.Or(slot.Spare, &layout.Slot{})
		}
		var read func(value, sent any) any
		read = func(value, sent any) any {
			switch v := value.(type) {
			case map[string]any:
				return byKey(v, slot.Slots, sent)
			case []any:
				elements, _ := sent.([]any)
				elements = append(slices.DeleteFunc(slices.Clone(elements), func(e any) bool { return e == nil }), make([]any, len(v))...)
				for i := range v {
					v[i] = read(v[i], elements[i])
				}
			case string:
				switch slot.Column.Type {
				case layout.JSON:
					value, _ = parse(v)
				case layout.Numeric, layout.BigNumeric:
					value = stdjson.Number(v)
				case layout.Timestamp, layout.DateTime, layout.Date:
					micros, _ := timetext.Parse([]byte(v))
					value = time.UnixMicro(micros)
				}
			}
			return value
		}
		if slot.Column != nil && values[slot.Column.Name] != nil {
			object[slot.Field.Name] = read(values[slot.Column.Name], members[slot.Field.Name])
		}
	}
	return object
}

// auditor holds the rescued values that are not yet accounted for.
type auditor map[string]any

var pathEscaper = strings.NewReplacer(`.`, `\.`, `[`, `\[`, `#`, `\#`, `\`, `\\`)

func (a auditor) members(want, got map[string]any, prefix string) error {
	for key, value := range want {
		if err := a.value(value, got[key], prefix+pathEscaper.Replace(key)); err != nil {
			return err
		}
	}
	for key := range got {
		if _, ok := want[key]; !ok {
			return fmt.Errorf("%s%s is made up", prefix, key)
		}
	}
	return nil
}

func (a auditor) value(want, got any, path string) error {
	if rescued, ok := a[path]; ok {
		got = rescued
		delete(a, path)
	}
	switch w := want.(type) {
	case map[string]any:
		if object, ok := got.(map[string]any); ok {
			return a.members(w, object, path+".")
		}
	case []any:
		if list, ok := got.([]any); len(list) == len(w) && (ok || got == nil) {
			for i := range w {
				if err := a.value(w[i], list[i], fmt.Sprintf("%s[%d]", path, i)); err != nil {
					return err
				}
			}
			return nil
		}
	default:
		if want == nil && got == nil || want != nil && got != nil && sameScalar(fmt.Sprint(want), got) {
			return nil
		}
	}
	return fmt.Errorf("%s is %v, not %v", path, got, want)
}

func sameScalar(want string, got any) bool {
	switch g := got.(type) {
	case bool:
		return strings.EqualFold(want, strconv.FormatBool(g))
	case time.Time:
		micros, _ := timetext.Parse([]byte(want))
		return micros == g.UnixMicro()
	case float64:
		f, err := strconv.ParseFloat(want, 64)
		if exact, isWhole := new(big.Int).SetString(want, 10); isWhole {
			return exact.String() == strconv.FormatFloat(g, 'f', -1, 64) || !math.IsInf(g, 0) && new(big.Float).SetInt(exact).Cmp(big.NewFloat(g)) == 0
		}
		return err == nil && (f == g || math.IsNaN(f) && math.IsNaN(g))
	case int64, stdjson.Number:
		if text := fmt.Sprint(g); text == want || text == rowtest.CanonicalJSON(want) {
			return true
		}
		exact, ok := new(big.Rat).SetString(strings.TrimLeft(want, "+"))
		stored, _ := new(big.Rat).SetString(fmt.Sprint(g))
		return ok && stored != nil && exact.Cmp(stored) == 0
	default:
		return got == want
	}
}
