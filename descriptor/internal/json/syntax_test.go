package json

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/tape"
)

func TestTextAsProducersWriteIt(t *testing.T) {
	s := learned(t, `{"a":"x","n":1}`)
	for record, want := range map[string]string{
		"\uFEFF{ \"n\" :\t1 ,\r\n\"a\": \"é\" }\r\n":      `a="é" n=1`,
		`{"\u0061":"\"\\\/\b\f\n\r\t\u00E9\ud83d\ude00"}`: `a="\"\\/\b\f\n\r\té😀"`,
		`{"a":"\u0000\ufffd�"}`:                           `a="\x00��"`,
	} {
		s.expect(t, record, want)
	}
}

func TestWhatBigQueryCannotHoldIsMendedAndTheTextRescued(t *testing.T) {
	s := learned(t, `{"a":"x","o":{"n":1},"j":[1,"a"]}`)
	for record, want := range map[string]string{
		`{"a":"x","a":"y"}`:                      `a="y" weir_rescued={"#original":%q}`,
		`{"a":"x","\u0061":null}`:                `weir_rescued={"#original":%q}`,
		`{"o":{"n":1,"z":1},"a":"x","o":{}}`:     `a="x" o=() weir_rescued={"#original":%q}`,
		`{"z":1,"z":2,"y":0,"z":3}`:              `weir_rescued={"#original":%q,"y":0,"z":3}`,
		`{"j":[{"k":{"k":1,"k":2},"k":3}]}`:      `j=[{"k":3}] weir_rescued={"#original":%q}`,
		`{"a":"cut \ud83d"}`:                     `a="cut �" weir_rescued={"#original":%q}`,
		`{"j":{"\ude00":1,"\ud83d":"\ud83d\n"}}`: `j={"�":"�\n"} weir_rescued={"#original":%q}`,
	} {
		s.expect(t, record, fmt.Sprintf(want, record))
	}
}

func TestBadTextNamesItsCause(t *testing.T) {
	s := learned(t, `{"a":{"b":"x"}}`)
	const notJSON = "the record is not valid JSON: "
	for record, want := range map[string]string{
		" \n":                         notJSON + "it is empty",
		"\xff\xfe{\x00}\x00":          notJSON + "it is in UTF-16; have the producer write UTF-8",
		`{} {}`:                       notJSON + "at byte 4, expected the end of the record, which holds one value",
		"{}\x00":                      notJSON + "at byte 3, expected the end of the record, which holds one value",
		`{'a':1}`:                     notJSON + "at byte 2, expected a key in double quotes",
		`{"z":1,}`:                    notJSON + "at byte 8, expected a key in double quotes",
		`{"z":007}`:                   notJSON + "at byte 6, expected a number with no leading zero",
		`{"z":[1`:                     notJSON + "it ends after 7 bytes, before a comma or ]",
		"{\"a\":{\"b\":\"caf\xe9\"}}": "field a.b: " + notJSON + "at byte 15, expected text in UTF-8",
		"{\"a\":\"x\ny\"}":            "field a: " + notJSON + "at byte 8, expected an escape in place of a control character",
		`{"a":"\x"}`:                  "field a: " + notJSON + "at byte 7, expected an escape that JSON has",
	} {
		s.expect(t, record, "undecodable: "+want)
	}
}

func TestLimits(t *testing.T) {
	var wide []string
	for i := range 5000 {
		wide = append(wide, fmt.Sprintf(`"k%d":1`, i))
	}
	members := strings.Join(wide, ",")
	nested := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	maps := withSchema(t, `{"additionalProperties":{"properties":{"a":{}}}}`).decoder
	for name, c := range map[string]struct {
		decoder *Decoder
		record  string
		want    error
	}{
		"deepest":     {Schemaless(Options{}), nested(tape.MaxDepth), nil},
		"too deep":    {Schemaless(Options{}), nested(tape.MaxDepth + 1), tape.ErrTooDeep},
		"wide frames": {learned(t, `[{`+members+`},{`+members+`}]`).decoder, "[" + strings.Repeat("{},", 100_000) + "{}]", tape.ErrTooManyValues},
		"long paths":  {maps, `{"` + strings.Repeat("k", 100_000) + `":{` + members + `}}`, errMuchUnmapped},
	} {
		err := c.decoder.Decode(&tape.Tape{}, []byte(c.record))
		if (err == nil) != (c.want == nil) || err != nil && fault.Of(err).Cause.Error() != c.want.Error() {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
