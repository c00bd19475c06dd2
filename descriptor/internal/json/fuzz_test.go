package json

import (
	"bytes"
	stdjson "encoding/json"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/descriptor/internal/rowtest"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
)

// beyondTheOracle finds what weir reads and encoding/json does not, and exponents too large for math/big.
var beyondTheOracle = regexp.MustCompile(`^\x{FEFF}|NaN|Infinity|[\d.][eE][-+]?\d{4}`)

func FuzzSchemaless(f *testing.F) {
	r := random{rand.New(rand.NewPCG(7, 8))}
	for range 20 {
		f.Add(r.anyObject(3), r.anyValue(3))
	}
	f.Add("\uFEFF[NaN]", `{"value":[-Infinity,1.5e300]}`)
	f.Fuzz(func(t *testing.T, sample, record string) {
		s := learned(t, sample)
		_, err := s.planned(nil, []byte(record))
		if err == nil && asks(t, s.decoder.Learn(asBytes(record), s.Binding.Columns), record) {
			t.Fatal("the record was not learned")
		}
		switch {
		case err != nil && fault.Of(err).Class != fault.BadRecord:
			t.Fatal(err)
		case beyondTheOracle.MatchString(record) || err != nil && fault.Of(err).ID == fault.OverLimit:
		case isValid([]byte(record)):
			s.audit(t, record)
		case err == nil:
			t.Fatal("invalid JSON was accepted")
		}
	})
}

func FuzzSchema(f *testing.F) {
	r := random{rand.New(rand.NewPCG(9, 10))}
	for range 10 {
		typ := r.recordType(2, 3)
		f.Add("{"+typ.schema+"}", typ.value())
	}
	f.Add(`{"$id":"a","$defs":{"n":{"$anchor":"n","items":[{"$ref":"a#n"}]}},"properties":{"f0":{"oneOf":[{"$ref":"#"},{"$ref":"#/$defs/n"}]}}}`, `{"f0":[[]]}`)
	f.Fuzz(func(t *testing.T, schema, record string) {
		_, listErr := ExternalRefs(schema)
		d, err := CompileSchema(schema, nil, Options{AsJSON: []string{"f1.f0"}})
		if err == nil && listErr != nil {
			t.Fatal(listErr)
		}
		if err == nil {
			checkRow(t, d, record)
		}
	})
}

func FuzzConnect(f *testing.F) {
	r := random{rand.New(rand.NewPCG(11, 12))}
	for range 10 {
		typ := r.recordType(2, 3)
		f.Add(`{"schema":{` + typ.connect + `},"payload":` + typ.value() + `}`)
	}
	for record := range envelopes {
		f.Add(record)
	}
	f.Add(`{"schema":{"type":"map","keys":{"type":"int8"},"values":{"type":"bytes"}},"payload":[[1,"AA=="],[null,null]]}`)
	f.Fuzz(func(t *testing.T, record string) {
		schema, payload, ok := SplitEnvelope([]byte(record))
		if !ok {
			return
		}
		var want map[string]stdjson.RawMessage
		if stdjson.Unmarshal([]byte(record), &want) == nil && (len(want) != 2 || !bytes.Equal(want["payload"], payload) || schema != nil && !bytes.Equal(want["schema"], schema)) {
			t.Fatalf("split into %s and %s", schema, payload)
		}
		if d, err := CompileConnect(schema, Options{}); err == nil {
			checkRow(t, d, string(payload))
		}
	})
}

// checkRow wants either a readable row with valid JSON in it, or the record blamed.
func checkRow(t *testing.T, d *Decoder, record string) {
	table, err := rowtest.Bind(d.Type(), nil, layout.Policy{}, true)
	if err != nil {
		return // more columns than a table can have
	}
	s := &subject{Table: table, decoder: d}
	if row := s.show(t, record); strings.Contains(row, "(invalid JSON) ") {
		t.Fatal(row)
	}
}
