package protobuf

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	pr "google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir/weir/descriptor/internal/flow"
	"github.com/weir/weir/descriptor/internal/rowtest"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/hide"
)

var (
	fieldNumber = regexp.MustCompile(`= \d+`)
	scalarType  = regexp.MustCompile(`\b(int32|sint32|sfixed32|uint32|fixed32|int64|fixed64|float|bytes) (f\d)`)
	widened     = map[string]string{
		"int32": "sint64", "sint32": "sfixed32", "sfixed32": "int64", "uint32": "sint64", "fixed32": "uint64",
		"int64": "sfixed64", "fixed64": "uint64", "float": "double", "bytes": "string",
	}
)

// target changes a schema: fields go, come, move, widen and change their packing, and all is numbered anew.
func (r random) target(source string) string {
	var lines []string
	number := 0
	for line := range strings.Lines(source) {
		switch {
		case strings.HasPrefix(line, "enum "):
			line = "enum Color { option allow_alias = true; OTHER = 0; RED = 9; CRIMSON = 9; NONE = 1; FAR = -1; COLD = 70000; }\n"
		case line == "}\n" && r.IntN(2) == 0:
			line = "  repeated string added = 900; }\n"
		case !strings.HasPrefix(line, "  "):
		case r.IntN(5) == 0:
			continue
		default:
			line = fieldNumber.ReplaceAllStringFunc(line, func(string) string {
				number++
				return "= " + strconv.Itoa(number+pick(r, 0, 1000, 100_000))
			})
			line = scalarType.ReplaceAllStringFunc(line, func(match string) string {
				typ, name, _ := strings.Cut(match, " ")
				return pick(r, typ, widened[typ]) + " " + name
			})
			if strings.HasPrefix(source, `syntax`) && strings.HasPrefix(line, "  repeated") && strings.Contains(line, "64 f") {
				line = strings.Replace(line, ";", fmt.Sprintf(" [packed = %v];", r.IntN(2) == 0), 1)
			}
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "")
}

// copyByName is the plain way to project. It reports false for an enum's number that has no name.
func copyByName(from, to pr.Message) (ok bool) {
	ok = true
	for i := range to.Descriptor().Fields().Len() {
		td := to.Descriptor().Fields().Get(i)
		fd := from.Descriptor().Fields().ByName(td.Name())
		convert := func(fd, td pr.FieldDescriptor, v pr.Value, empty func() pr.Value) pr.Value {
			switch {
			case td.Message() != nil:
				made := empty()
				ok = copyByName(v.Message(), made.Message()) && ok
				return made
			case td.Enum() == nil:
				return convertScalar(v, td.Kind())
			case fd.Enum().Name() == "NullValue":
				return v
			}
			if named := fd.Enum().Values().ByNumber(v.Enum()); named != nil {
				return pr.ValueOfEnum(td.Enum().Values().ByName(named.Name()).Number())
			}
			ok = false
			return v
		}
		switch {
		case fd == nil || !from.Has(fd) && (fd.HasPresence() || fd.Cardinality() == pr.Repeated):
		case fd.IsMap():
			entries := to.Mutable(td).Map()
			from.Get(fd).Map().Range(func(key pr.MapKey, v pr.Value) bool {
				entries.Set(key, convert(fd.MapValue(), td.MapValue(), v, entries.NewValue))
				return true
			})
		case fd.IsList():
			list := to.Mutable(td).List()
			for i := range from.Get(fd).List().Len() {
				list.Append(convert(fd, td, from.Get(fd).List().Get(i), list.NewElement))
			}
		default:
			to.Set(td, convert(fd, td, from.Get(fd), func() pr.Value { return to.NewField(td) }))
		}
	}
	return ok
}

func convertScalar(v pr.Value, kind pr.Kind) pr.Value {
	isSigned64 := kind == pr.Int64Kind || kind == pr.Sint64Kind || kind == pr.Sfixed64Kind
	switch x := v.Interface().(type) {
	case int32:
		if isSigned64 {
			return pr.ValueOf(int64(x))
		}
	case uint32:
		if isSigned64 {
			return pr.ValueOf(int64(x))
		} else if kind == pr.Uint64Kind {
			return pr.ValueOf(uint64(x))
		}
	case float32:
		if kind == pr.DoubleKind {
			return pr.ValueOf(float64(x))
		}
	case []byte:
		if kind == pr.StringKind {
			return pr.ValueOf(string(x))
		}
	}
	return v
}

func (s *subject) projecting(p *Projection) rowtest.Planned {
	return func(dst, record []byte) ([]byte, error) {
		if err := s.decoder.Decode(&s.tape, record); err != nil {
			return dst, err
		}
		return p.Append(dst, &s.tape, nil)
	}
}

func TestProjectionsAreWhatCopyingByNameGives(t *testing.T) {
	compared := 0
	for seed := range uint64(60) {
		r := random{rand.New(rand.NewPCG(seed, 5))}
		sourceText := r.schema()
		targetText := r.target(sourceText)
		source := compileText(t, sourceText, "M0")
		source.tape.Eager = seed%2 == 1
		target := compileText(t, targetText, "M0")
		plan, _, err := source.decoder.Project(target.decoder, nil)
		if err != nil {
			t.Fatalf("seed %d: %v\n%s\n%s", seed, err, sourceText, targetText)
		}
		var accepted [][]byte
		for range 20 {
			record := r.message(source.source, 1)
			if r.IntN(3) == 0 {
				record = append(record, r.message(source.source, 1)...)
			}
			decoded := dynamicpb.NewMessage(source.source)
			want := dynamicpb.NewMessage(target.source)
			got := dynamicpb.NewMessage(target.source)
			if source.decoder.Decode(&source.tape, record) != nil || proto.Unmarshal(record, decoded) != nil {
				continue
			}
			body, err := source.projecting(plan)(nil, record)
			if fits := copyByName(decoded, want); fits != (err == nil) || err != nil && fault.Of(err).Class != fault.BadRecord {
				t.Fatalf("seed %d: %v, and the oracle says %v", seed, err, fits)
			} else if !fits {
				continue
			}
			// Equal also compares unknown fields, of which the oracle has none.
			if err := proto.Unmarshal(body, got); err != nil || !proto.Equal(got, want) {
				t.Fatalf("seed %d: %v\n got %v\nwant %v\n%s\n%s", seed, err, got, want, sourceText, targetText)
			}
			accepted = append(accepted, record)
		}
		if allocations := rowtest.Allocations(accepted, source.projecting(plan)); allocations != 0 {
			t.Errorf("seed %d: %v allocations", seed, allocations)
		}
		compared += len(accepted)
	}
	if compared < 600 {
		t.Errorf("only %d records were compared", compared)
	}
}

// plant marks each string and each bytes under a secret path.
func plant(m pr.Message, path string, secret map[string]bool, isSecret bool, marker string) {
	m.Range(func(fd pr.FieldDescriptor, v pr.Value) bool {
		path := path + string(fd.Name())
		isSecret := isSecret || secret[path]
		mark := func(fd pr.FieldDescriptor, path string, v pr.Value) pr.Value {
			switch {
			case fd.Message() != nil:
				plant(v.Message(), path+".", secret, isSecret, marker)
			case !isSecret || strings.Contains(string(fd.FullName()), "Decimal"):
			case fd.Kind() == pr.StringKind:
				return pr.ValueOf(marker)
			case fd.Kind() == pr.BytesKind:
				return pr.ValueOf([]byte(marker))
			}
			return v
		}
		switch {
		case fd.IsMap():
			v.Map().Range(func(key pr.MapKey, value pr.Value) bool {
				v.Map().Set(key, mark(fd.MapValue(), path+".value", value))
				return true
			})
		case fd.IsList():
			for i := range v.List().Len() {
				v.List().Set(i, mark(fd, path, v.List().Get(i)))
			}
		default:
			m.Set(fd, mark(fd, path, v))
		}
		return true
	})
}

func TestNoProjectionHoldsWhatIsHidden(t *testing.T) {
	t.Parallel()
	const marker = "s3cr3t"
	key := hide.NewKey("k")
	planted := 0
	for seed := range uint64(40) {
		r := random{rand.New(rand.NewPCG(seed, 6))}
		s := compileText(t, r.schema(), "M0")
		_, edges, _ := s.decoder.Project(s.decoder, nil)
		all, _ := flow.List(edges)
		for range min(len(all.Edges), 20) {
			names := strings.Split(pick(r, all.Edges...).Source, ".")
			path := []string{strings.Join(names[:1+r.IntN(len(names))], ".")}
			rules := pick(r, &hide.Rules{Drop: path}, &hide.Rules{Sensitive: path}, &hide.Rules{Hash: path, Key: key})
			plan, _, err := s.decoder.Project(s.decoder, rules.Compile(s.decoder.Type()))
			if err != nil {
				if !errors.Is(err, flow.ErrForbidden) && !strings.Contains(err.Error(), "its hash") {
					t.Fatalf("seed %d: %v", seed, err)
				}
				continue
			}
			for range 3 {
				message := dynamicpb.NewMessage(s.source)
				if proto.Unmarshal(r.message(s.source, 1), message) != nil {
					continue
				}
				plant(message, "", map[string]bool{path[0]: true}, false, marker)
				record, _ := proto.Marshal(message)
				body, err := s.projecting(plan)(nil, record)
				if bytes.Contains(body, []byte(marker)) {
					t.Fatalf("seed %d: %+v lets %q out", seed, rules, body)
				}
				if err == nil && bytes.Contains(record, []byte(marker)) {
					planted++
				}
			}
		}
	}
	if planted < 50 {
		t.Errorf("only %d records had anything to hide", planted)
	}
}

func FuzzProject(f *testing.F) {
	type pair struct {
		project rowtest.Planned
		target  pr.MessageDescriptor
	}
	var pairs []pair
	for seed := range uint64(8) {
		r := random{rand.New(rand.NewPCG(seed, 5))}
		text := r.schema()
		source := compileText(f, text, "M0")
		target := compileText(f, r.target(text), "M0")
		plan, _, err := source.decoder.Project(target.decoder, nil)
		if err != nil {
			f.Fatal(err)
		}
		pairs = append(pairs, pair{source.projecting(plan), target.source})
		f.Add(uint8(seed), r.message(source.source, 1))
	}
	f.Fuzz(func(t *testing.T, which uint8, record []byte) {
		p := pairs[int(which)%len(pairs)]
		if body, err := p.project(nil, record); err != nil && fault.Of(err).Class != fault.BadRecord {
			t.Fatalf("%v is not the record's fault", err)
		} else if err == nil {
			if err := proto.Unmarshal(body, dynamicpb.NewMessage(p.target)); err != nil {
				t.Fatalf("%x is not the target's: %v", body, err)
			}
		}
	})
}
