package json

import (
	"testing"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

func TestAWrapperIsOneValueOnlyIfItIsWholeAndRight(t *testing.T) {
	d := Schemaless(Options{Extended: true}).Learn([][]byte{[]byte(`{"v":1}`)})
	for value, want := range map[string]model.Kind{
		`{ "$numberLong" : "-9223372036854775808" }`: model.Int,
		`{"$numberDecimal":"1.5E+6000"}`:             model.Decimal,
		`{"$numberDecimal":"NaN"}`:                   model.Float,
		`{"$numberDouble":"-Infinity"}`:              model.Float,
		`{"$date":253402300800000}`:                  model.String,
		`{"$binary":"","$type":"04"}`:                model.Bytes,
		`{"$numberLong":"1.5"}`:                      model.JSON,
		`{"$numberLong":"1","more":2}`:               model.JSON,
		`{"$numberLong":""}`:                         model.JSON,
		`{"$oid":7}`:                                 model.JSON,
		`{"$date":"soon"}`:                           model.JSON,
		`{"$date":{}}`:                               model.JSON,
		`{"$binary":"?","$type":"00"}`:               model.JSON,
		`{"$code":"x","$scope":{}}`:                  model.JSON,
		`{"$timestamp":{"t":1,"i":-1}}`:              model.JSON,
		`{"$minKey":1}`:                              model.JSON,
	} {
		var decoded tape.Tape
		record := []byte(`{"v":` + value + `}`)
		if err := d.Decode(&decoded, record); err != nil || decoded.Cells[0].Kind != want {
			t.Errorf("%s gives a %s, %v; want a %s", value, decoded.Cells[0].Kind, err, want)
		}
		if n := testing.AllocsPerRun(5, func() { _ = d.Decode(&decoded, record) }); n > 0 && want != model.JSON {
			t.Errorf("%s allocates %v times", value, n)
		}
		for length := range record {
			if d.Decode(&decoded, record[:length]) == nil {
				t.Errorf("%s is taken for a record", record[:length])
			}
		}
	}
}
