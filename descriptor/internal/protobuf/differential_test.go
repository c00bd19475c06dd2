package protobuf

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"pgregory.net/rapid"

	"github.com/weir/weir/descriptor/internal/rowtest"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/schema/protosource"
	_ "github.com/weir/weir/internal/testkit/seeded"
)

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

// subject is a message with both of its decoders.
type subject struct {
	conventional
	decoder *Decoder
	tape    tape.Tape
}

func compileText(t fataler, text, message string) *subject {
	t.Helper()
	set, err := protosource.Compile(context.Background(), "test.proto", map[string]string{"test.proto": text})
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	source, err := set.Message(message)
	if err != nil {
		t.Fatalf("%v", err)
	}
	decoder := Compile(source)
	table, err := rowtest.Bind(decoder.Type(), nil, layout.Policy{}, false)
	if err != nil {
		t.Fatalf("%v", err)
	}

	// The oracle gets the Protobuf library's own descriptors rather than the compiler's.
	serialized, _ := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(set.Main())}})
	if set, err = protosource.FromDescriptorSet(context.Background(), serialized); err == nil {
		source, err = set.Message(message)
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
	return &subject{conventional: conventional{source, table}, decoder: decoder}
}

func (s *subject) planned(dst, record []byte) ([]byte, error) {
	if err := s.decoder.Decode(&s.tape, record); err != nil {
		return nil, err
	}
	return s.table.Append(dst, &s.tape)
}

// agree fails unless both decoders give the same row, or both refuse the record.
func (s *subject) agree(t fataler, record []byte) (accepted bool) {
	t.Helper()
	got, err := s.planned(nil, record)
	if err != nil && fault.Of(err).Class != fault.BadRecord {
		t.Fatalf("%.100x: %v is not blamed on the record", record, err)
	}
	// The hot loops read and write spare capacity, which must make no difference.
	for _, filler := range []byte{0x01, 0xff} {
		roomy := slices.Concat(record, bytes.Repeat([]byte{filler}, 64))[:len(record)]
		if again, againErr := s.planned(make([]byte, 0, len(got)+64), roomy); !bytes.Equal(again, got) || (againErr == nil) != (err == nil) {
			t.Fatalf("%.100x before bytes of %#x gives %x, %v; alone it gives %x, %v", record, filler, again, againErr, got, err)
		}
	}
	want, wantErr := s.rowOrPanic(record)
	if wantErr == errLibraryPanicked || (err != nil && fault.Of(err).ID == fault.OverLimit) { //nolint:errorlint // never wrapped
		return false
	}
	if errors.Is(wantErr, errOutOfRange) && (err == nil || fault.Of(err).ID == fault.Undecodable) {
		return err == nil
	}
	if (err == nil) != (wantErr == nil) {
		t.Fatalf("%.100x: the plan says %v, the oracle %v", record, err, wantErr)
	}
	if err != nil {
		return false
	}
	gotValues, err := s.table.Values(got)
	if err != nil {
		t.Fatalf("%.100x: unreadable row: %v", record, err)
	}
	wantValues, _ := s.table.Values(want)
	if rescued, ok := gotValues[layout.RescuedColumn].(string); ok && rescued[0] != '{' {
		t.Fatalf("%.100x: rescued %s", record, rescued)
	}
	delete(gotValues, layout.RescuedColumn) // the library forgets unknown fields in maps; examples cover it
	if !cmp.Equal(wantValues, gotValues, cmpopts.EquateNaNs(), cmpopts.EquateEmpty()) {
		t.Fatalf("%.100x: rows differ (-oracle +plan):\n%s", record, cmp.Diff(wantValues, gotValues, cmpopts.EquateNaNs(), cmpopts.EquateEmpty()))
	}
	return true
}

var errLibraryPanicked = fault.Record(fault.Undecodable, "the library panicked")

// rowOrPanic shields the test from the library, which panics on a map key that comes again with another wire type.
func (s *subject) rowOrPanic(record []byte) (row []byte, err error) {
	defer func() {
		if recover() != nil {
			err = errLibraryPanicked
		}
	}()
	return s.row(record)
}

func TestPlansAgreeWithTheOracleOnRandomSchemasAndEncodings(t *testing.T) {
	var legal, accepted, damaged, refused int
	rapid.Check(t, func(t *rapid.T) {
		r := random{rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))}
		schema := r.schema()
		t.Log(schema)
		s := compileText(t, schema, "M0")
		for i := range 12 {
			s.tape.Eager = i%2 == 1
			record := r.message(s.source, 0)
			if r.IntN(3) == 0 {
				record = append(record, r.message(s.source, 0)...)
			}
			legal++
			if s.agree(t, record) {
				accepted++
			}
			for range 3 {
				damaged++
				if !s.agree(t, r.damage(record)) {
					refused++
				}
			}
		}
	})
	// Agreement would be empty if nearly everything were refused, or nothing.
	if accepted < legal*2/3 || refused < damaged/5 {
		t.Errorf("%d of %d legal records were accepted, and %d of %d damaged ones refused", accepted, legal, refused, damaged)
	}
}

func FuzzDecode(f *testing.F) {
	var subjects []*subject
	for seed := range uint64(24) {
		r := random{rand.New(rand.NewPCG(seed, 1))}
		s := compileText(f, r.schema(), "M0")
		subjects = append(subjects, s)
		f.Add(uint8(seed), r.message(s.source, 2))
	}
	f.Fuzz(func(t *testing.T, schema uint8, record []byte) {
		subjects[int(schema)%len(subjects)].agree(t, record)
	})
}
