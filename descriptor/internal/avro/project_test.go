package avro

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/avro"

	"github.com/weir/weir/descriptor/internal/flow"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/testkit/avropair"
)

// projected is a pair of schemas, with the library's view of it too.
type projected struct {
	writer          *Decoder
	plan            *Projection
	flows           *flow.Record
	reader, resolve *avro.Schema
	tape, spare     tape.Tape
}

func project(t testing.TB, writer, reader string, rules *hide.Rules) (p *projected, err error) {
	t.Helper()
	p = &projected{}
	target, err := Compile(reader)
	if err == nil {
		p.writer, err = Compile(writer)
	}
	if err == nil {
		p.reader, err = avro.Parse(reader)
	}
	if err != nil {
		t.Fatalf("%v\n%s\n%s", err, writer, reader)
	}
	p.resolve, _ = avro.Resolve(avro.MustParse(writer), p.reader)
	var edges []flow.Edge
	if p.plan, edges, err = p.writer.Project(target, rules.Compile(p.writer.Type())); err == nil {
		p.flows, err = flow.List(edges)
	}
	return p, err
}

func (p *projected) append(record []byte) ([]byte, error) {
	if err := p.writer.Decode(&p.tape, record); err != nil {
		return nil, err
	}
	return p.plan.Append(nil, &p.tape, &p.spare)
}

func (p *projected) read(t testing.TB, body []byte) (value any) {
	t.Helper()
	if rest, err := p.reader.Decode(body, &value); err != nil || len(rest) > 0 {
		t.Fatalf("%x is not the reader's: %v, with %d bytes left", body, err, len(rest))
	}
	return value
}

func TestProjectionsAreWhatTheLibraryResolves(t *testing.T) {
	t.Parallel()
	const pairs = 300
	refused := 0
	for seed := range uint64(pairs) {
		pair := avropair.New(seed, avropair.Options{Breaking: true})
		p, err := project(t, pair.Writer, pair.Reader, nil)
		if (err == nil) != (p.resolve != nil) {
			t.Fatalf("seed %d: weir says %v, and the library %v\n%s\n%s", seed, err, avro.CheckCompatibility(avro.MustParse(pair.Writer), p.reader), pair.Writer, pair.Reader)
		}
		if err != nil {
			refused++
			if fault.Of(err).ID != fault.SchemaConflict || fault.Of(err).Field == "" {
				t.Fatalf("seed %d: %v names no field in conflict", seed, err)
			}
			continue
		}
		p.tape.Eager = seed%2 == 1
		for range 8 {
			record := pair.Record()
			var want any
			if _, err := p.resolve.Decode(record, &want); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			body, err := p.append(record)
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if got := p.read(t, body); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d: (-library +weir)\n%s\n%s\n%s", seed, cmp.Diff(want, got, cmp.Exporter(func(reflect.Type) bool { return true })), pair.Writer, pair.Reader)
			}
		}
	}
	if refused < pairs/20 || refused > pairs/2 {
		t.Errorf("%d of %d pairs were refused", refused, pairs)
	}
}

func TestNoProjectionHoldsWhatIsHidden(t *testing.T) {
	t.Parallel()
	key := hide.NewKey("k")
	leaky := 0
	for seed := range uint64(200) {
		pair := avropair.New(seed, avropair.Options{})
		paths := pair.Paths()
		secret := []string{paths[pair.IntN(len(paths))], paths[pair.IntN(len(paths))], paths[pair.IntN(len(paths))]}
		rules := &hide.Rules{Drop: secret[:1], Sensitive: secret[1:2], Hash: secret[2:], Tags: []string{avropair.Tag}, Key: key}
		p, err := project(t, pair.Writer, pair.Reader, rules)
		if err != nil {
			if !errors.Is(err, flow.ErrForbidden) && !strings.Contains(err.Error(), "its hash") {
				t.Fatalf("seed %d: %v", seed, err)
			}
			continue
		}
		for _, edge := range p.flows.Edges {
			if strings.HasPrefix(edge.Source+".", secret[0]+".") {
				t.Fatalf("seed %d: %s is listed", seed, edge.Source)
			}
		}
		open, _ := project(t, pair.Writer, pair.Reader, nil)
		for range 8 {
			record := pair.Record(secret...)
			body, err := p.append(record)
			if err != nil || bytes.Contains(body, []byte(avropair.Marker)) {
				t.Fatalf("seed %d, hiding %q: %q, %v\n%s\n%s", seed, secret, body, err, pair.Writer, pair.Reader)
			}
			p.read(t, body)
			body, _ = open.append(record)
			if bytes.Contains(body, []byte(avropair.Marker)) {
				leaky++
			}
		}
	}
	if leaky < 100 {
		t.Errorf("only %d records had anything to hide from their reader", leaky)
	}
}

func FuzzProject(f *testing.F) {
	var all []*projected
	for seed := range uint64(24) {
		pair := avropair.New(seed, avropair.Options{})
		p, err := project(f, pair.Writer, pair.Reader, nil)
		if err != nil {
			f.Fatal(err)
		}
		all = append(all, p)
		f.Add(uint8(seed), pair.Record())
	}
	f.Fuzz(func(t *testing.T, which uint8, record []byte) {
		p := all[int(which)%len(all)]
		body, err := p.append(record)
		if err != nil {
			if fault.Of(err).Class != fault.BadRecord {
				t.Fatalf("%v is not the record's fault", err)
			}
			return
		}
		reader, _ := Compile(p.reader.String())
		if err := reader.Decode(new(tape.Tape), body); err != nil && fault.Of(err).ID != fault.OverLimit {
			t.Fatalf("%x is not the reader's: %v", body, err)
		}
	})
}
