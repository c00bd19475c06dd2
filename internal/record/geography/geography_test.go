package geography

import (
	"encoding/hex"
	"errors"
	"testing"
)

// The WKB here was written by GEOS.
const (
	plainPoint = "00000000013ff00000000000004000000000000000"
	nested     = "0107000000020000000104000000020000000101000000000000000000f03f0000000000000040010100000000000000000008400000000000001040010200000000000000"
)

func TestAShapeBecomesTextOnlyIfItIsInLongitudesAndLatitudes(t *testing.T) {
	const inDegrees = `{"type":"Point","coordinates":[1,2],"crs":{"type":"name","properties":{"name":"urn:ogc:def:crs:EPSG::4326"}}}`
	var c Converter
	for text, want := range map[string]any{
		" point(1 2)":          "point(1 2)",
		"SRID=4326;POINT(1 2)": "POINT(1 2)",
		inDegrees:              inDegrees,
		plainPoint:             "POINT(1 2)",
		nested:                 "GEOMETRYCOLLECTION(MULTIPOINT((1 2), (3 4)), LINESTRING EMPTY)",

		"AQEAACDmEAAAQmDl0CJbAkB2cRsN4G1IQA==":                                                       "POINT(2.2945 48.8584)",
		"0101000000000000000000f87f000000000000f87f":                                                 "POINT EMPTY",
		"0020000002000010e6000000023ff0000000000000400000000000000040080000000000004010000000000000": "LINESTRING(1 2, 3 4)",
		"0106000000010000000103000000010000000400000000000000000000000000000000000000000000000000f03f0000000000000000000000000000f03f" +
			"000000000000f03f00000000000000000000000000000000": "MULTIPOLYGON(((0 0, 1 0, 1 1, 0 0)))",

		"SRID=3857;POINT(1 2)":                                                                         ErrOtherSystem,
		"0101000020110f0000000000000000f03f0000000000000040":                                           ErrOtherSystem,
		"01010000a0e6100000000000000000f03f00000000000000400000000000000840":                           ErrOtherSystem,
		"0101000000000000000000f03f0000000000c05640":                                                   ErrOtherSystem,
		`{"wkb":"AAAAAAE/8AAAAAAAAEAAAAAAAAAA","srid":27700}`:                                          ErrOtherSystem,
		`{"type":"Point","coordinates":[1,2],"crs":{"type":"name","properties":{"name":"EPSG:3857"}}}`: ErrOtherSystem,

		plainPoint + "00":    ErrNoShape,
		"0102000000ffffffff": ErrNoShape,
		`{"lat":1,"lon":2}`:  ErrNoShape,
		`{"type":`:           ErrNoShape,
		"":                   ErrNoShape,
	} {
		got, err := c.AppendText(nil, []byte(text))
		if wantErr, isErr := want.(error); !errors.Is(err, wantErr) || !isErr && string(got) != want {
			t.Errorf("%s gives %s, %v; want %v", text, got, err, want)
		}
	}
}

func TestWKBThatIsCutShortIsRefused(t *testing.T) {
	wkb, _ := hex.DecodeString(nested)
	for length := range wkb {
		if text, err := new(Converter).AppendWKB(nil, wkb[:length]); err == nil {
			t.Errorf("%d bytes give %s", length, text)
		}
	}
}

func TestConvertingAllocatesNothing(t *testing.T) {
	c := Converter{NeedsSRID: true}
	dst := make([]byte, 0, 100)
	object := []byte(`{"x":1,"y":2,"wkb":"AAAAAAE/8AAAAAAAAEAAAAAAAAAA","srid":4326}`)
	if n := testing.AllocsPerRun(10, func() { dst, _ = c.AppendText(dst[:0], object) }); n > 0 || string(dst) != "POINT(1 2)" {
		t.Errorf("got %s with %v allocations", dst, n)
	}
}
