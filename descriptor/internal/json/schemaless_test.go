package json

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/record/layout"
)

func TestATableIsInferred(t *testing.T) {
	s := learned(t, `{"id":1,"name":"a"}`)
	s.expectSchema(t, "id INT64, name STRING")
	s.expect(t, `{"id":1,"name":"a"}`, `id=1 name="a"`)
}

func TestTypesComeFromTheWholeSample(t *testing.T) {
	for _, c := range []struct{ values, want string }{
		{`null | true`, "BOOL"},
		{`1 | -9223372036854775808 | 9223372036854775807`, "INT64"},
		{`1 | 2.5`, "FLOAT64"},
		{`2.0`, "FLOAT64"},
		{`1e3 | 0.30000000000000004 | NaN | 5e-324`, "FLOAT64"},
		{`1 | 9223372036854775808`, "NUMERIC"},
		{`9007199254740993 | 0.5`, "NUMERIC"},
		{`1234567890123456.7891`, "NUMERIC"},
		{`-123456789012345678901234567890`, "BIGNUMERIC"},
		{`0.1234567890123456789012`, "BIGNUMERIC"},
		{`1e999`, "JSON"},
		{`9007199254740993 | NaN`, "JSON"},
		{strings.Repeat("123456789", 9), "JSON"},
		{`"12" | "13"`, "STRING"},
		{`"2024-02-29T12:00:00+01:00" | "Thu, 29 Feb 2024 12:34:56 GMT"`, "TIMESTAMP"},
		{`"2024-02-29 12:00:00"`, "DATETIME"},
		{`"2024-02-29"`, "DATE"},
		{`"2024-02-29" | "2024-02-29T12:00:00Z" | "2024-02-29"`, "STRING"},
		{`"soon" | "2024-02-29"`, "STRING"},
		{`"01/02/2024"`, "STRING"},
		{`"12:30:00"`, "STRING"},
		{`1 | "a"`, "JSON"},
		{`1 | true`, "JSON"},
		{`{"x":1} | [1]`, "JSON"},
		{`[] | {"x":1}`, "JSON"},
		{`[] | [1] | [2.5]`, "ARRAY<FLOAT64>"},
		{`[1,null]`, "JSON"},
		{`[1,"a"]`, "JSON"},
		{`[[1,2],[3]]`, "JSON"},
		{`{} | {"x":1,"z":null} | {"y":"a"}`, "RECORD(x INT64, y STRING)"},
		{`[{"x":1},{"x":1.5,"y":[true]}]`, "ARRAY<RECORD>(x FLOAT64, y ARRAY<BOOL>)"},
	} {
		var records []string
		for value := range strings.SplitSeq(c.values, " | ") {
			records = append(records, `{"k":`+value+`}`)
		}
		s := learned(t, records...)
		s.expectSchema(t, "k "+c.want)
		for _, record := range records {
			if row := s.show(t, record); strings.Contains(row, layout.RescuedColumn) || strings.Contains(row, ": ") {
				t.Errorf("%s is in the sample, yet gives %s", record, row)
			}
		}
	}
}

func TestAValueThatDoesNotFitIsRescued(t *testing.T) {
	s := learned(t, `{"n":1,"f":0.5,"s":"a","at":"2024-02-29T12:00:00Z","o":{"x":1},"l":[1],"r":[{"x":1}]}`)
	for record, want := range map[string]string{
		`{"n":"12","f":3,"s":4.50}`:               `n=12 f=3 s="4.50"`,
		`{"n":0,"f":0,"s":"","o":{},"l":[]}`:      `n=0 f=0 s="" o=()`,
		`{"n":"01067","f":"+4930123"}`:            `weir_rescued={"f":"+4930123","n":"01067"}`,
		`{"n":"0","f":"0.5"}`:                     `n=0 f=0.5`,
		`{"n":2.0}`:                               `n=2`,
		`{"n":2.5,"s":{"a":1}}`:                   `weir_rescued={"n":2.5,"s":{"a":1}}`,
		`{"n":123456789012345678901234567890}`:    `weir_rescued={"n":"123456789012345678901234567890"}`,
		`{"f":9007199254740993}`:                  `weir_rescued={"f":9007199254740993}`,
		`{"at":"01/02/2024"}`:                     `weir_rescued={"at":"01/02/2024"}`,
		`{"o":7,"l":7,"r":{"x":1}}`:               `weir_rescued={"l":7,"o":7,"r":{"x":1}}`,
		`{"l":[1,null,2]}`:                        `l=[1 2] weir_rescued={"l":[1,null,2]}`,
		`{"l":[1,[2]]}`:                           `weir_rescued={"l":[1,[2]]}`,
		`{"r":[{"x":1},{"x":"a","new":[1e999]}]}`: `r=[(x=1) ()] weir_rescued={"r[1].new":["1e999"],"r[1].x":"a"}`,
	} {
		s.expect(t, record, want)
	}
}

func TestANumericTimeNeedsItsUnit(t *testing.T) {
	table := []*layout.Column{{Name: "at", Type: layout.Timestamp}}
	d := Schemaless(Options{}).Learn(asBytes(`{"at":1700000000123}`), table)
	bind(t, d, table, layout.Policy{TimeUnit: "ms"}).expect(t, `{"at":1700000000123}`, `at=2023-11-14T22:13:20.123Z`)
	bind(t, d, table, layout.Policy{TimeUnit: "s"}).expect(t, `{"at":1700000000.123456}`, `at=2023-11-14T22:13:20.123456Z`)
	bind(t, d, table, layout.Policy{TimeUnit: "s"}).expect(t, `{"at":1700000000123}`, `weir_rescued={"at":1700000000123}`)
	bind(t, d, table, layout.Policy{}).expect(t, `{"at":1700000000123}`, `weir_rescued={"at":1700000000123}`)
}

func TestPythonsInfinitiesAreStored(t *testing.T) {
	s := learned(t, `{"x":1.5,"j":[1,"a"]}`)
	s.expect(t, `{"x":Infinity}`, `x=+Inf`)
	s.expect(t, `{"x":"-Infinity"}`, `x=-Inf`)
	s.expect(t, `{"x":NaN,"j":[-Infinity,"NaN 1e999",NaN]}`, `x=NaN j=["-Infinity","NaN 1e999","NaN"]`)
}

func TestDeepDataBecomesJSON(t *testing.T) {
	record := strings.Repeat(`{"a":`, 18) + "1" + strings.Repeat("}", 18)
	s := learned(t, record)
	s.expectSchema(t, strings.Repeat("a RECORD(", 15)+"a JSON"+strings.Repeat(")", 15))
	s.expect(t, record, strings.Repeat("a=(", 15)+`a={"a":{"a":1}}`+strings.Repeat(")", 15))
}

func TestWhatGivesNoTypeIsNotAskedAbout(t *testing.T) {
	const record = `{"id":1,"a":null,"b":[ ],"c":{},"d":[null],"e":{"x":null,"y":[[]]}}`
	s := learned(t, record)
	s.expectSchema(t, "id INT64")
	s.expect(t, record, `id=1 weir_rescued={"c":{},"d":[null],"e":{"x":null,"y":[[]]}}`)
	if s.tape.Unknown || s.decoder.Learn(asBytes(record, `not JSON`, `{"z":1`)) != s.decoder {
		t.Error("there is nothing to learn")
	}
	if !asks(t, s.decoder, `{"e":{"y":[[0]]}}`) {
		t.Error("a value gives the key a type")
	}
}

func TestKeysThatMendToOneNameStayApart(t *testing.T) {
	const record = `{"unit-price":1,"ID":2,"id":3,"a b":4,"a_b":5,"":6,"load_time":7}`
	learned(t, record).expect(t, record, `unit_price=1 ID=2 a_b=5 _=6 load_time_1fa2c157=7 id_bf396750=3 a_b_806c5cd3=4`)
}

func TestRescuedPathsDoNotCollide(t *testing.T) {
	s := learned(t, `{"a":{"b":1,"c":1},"a.c":1}`)
	s.expect(t, `{"a":{"x":1,"c":"i"},"a.x":2,"a.c":"o","#original":3}`,
		`a=() weir_rescued={"\\#original":3,"a.c":"i","a.x":1,"a\\.c":"o","a\\.x":2}`)
}

func TestKeysAreAddedAtAnyDepthAndKeepTheirTypes(t *testing.T) {
	first := learned(t, `{"order":{"items":[{"sku":1}]}}`)
	const record = `{"order":{"items":[{"sku":"x"},{"sku":2,"state":"new"}]},"note":"n"}`
	if !asks(t, first.decoder, record) {
		t.Fatal("the record has new keys")
	}
	second := bind(t, first.decoder.Learn(asBytes(record), first.Binding.Columns), first.Binding.Columns, layout.Policy{})
	second.expectSchema(t, "order RECORD(items ARRAY<RECORD>(sku INT64, state STRING)), note STRING")
	second.expect(t, record, `order=(items=[() (sku=2 state="new")]) note="n" weir_rescued={"order.items[0].sku":"x"}`)
	bind(t, first.decoder, nil, layout.Policy{}).expectSchema(t, "order RECORD(items ARRAY<RECORD>(sku INT64))")
}

func TestAnExistingTableDecidesTheColumnTypes(t *testing.T) {
	table := []*layout.Column{
		{Name: "Unit_Price", Type: layout.Numeric},
		{Name: "when", Type: layout.String},
		{Name: "blob", Type: layout.Bytes},
		{Name: "extra", Type: layout.JSON},
		{Name: "tags", Type: layout.Int64, Repeated: true},
		{Name: "at", Type: layout.Record, Fields: []*layout.Column{{Name: "load_time", Type: layout.DateTime}}},
	}
	const record = `{"unit-price":0.1,"when":"2024-02-29T12:00:00+01:00","blob":"aGk=","extra":{"a":null},"tags":"x","at":{"load_time":"2024-02-29"}}`
	d := Schemaless(Options{}).Learn(asBytes(record), nil, table)
	bind(t, d, nil, layout.Policy{}).expectSchema(t, "unit_price NUMERIC, when STRING, blob BYTES, extra JSON, tags ARRAY<INT64>, at RECORD(load_time DATETIME)")
	s := bind(t, d, table, layout.Policy{})
	s.expect(t, record, `Unit_Price=0.1 when="2024-02-29T12:00:00+01:00" blob=0x6869 extra={"a":null} at=(load_time=2024-02-29T00:00:00.000000) weir_rescued={"tags":"x"}`)
	s.expect(t, `{"tags":[1,2],"extra":"{}"}`, `extra={} tags=[1 2]`)
}

func TestAFirstValueOfTheWrongShapeDoesNotCostARecordColumn(t *testing.T) {
	table := []*layout.Column{{Name: "o", Type: layout.Record, Fields: []*layout.Column{{Name: "a_b", Type: layout.Int64}}}}
	d := Schemaless(Options{}).Learn(asBytes(`{"o":5}`), table)
	s := bind(t, d, table, layout.Policy{})
	s.expect(t, `{"o":5}`, `weir_rescued={"o":5}`)
	s.expect(t, `{"o":{}}`, `o=()`)

	const record = `{"o":{"a-b":1}}`
	bind(t, d.Learn(asBytes(record), table), table, layout.Policy{}).expect(t, record, `o=(a_b=1)`)
}

func TestAsJSONKeepsAKeyWhole(t *testing.T) {
	d := Schemaless(Options{AsJSON: []string{"props", "items.extra", "a.b"}}).Learn(asBytes(`{"props":{},"items":[{"n":1,"extra":[1]}],"a":{"b":{}}}`))
	bind(t, d, nil, layout.Policy{}).expectSchema(t, "props JSON, items ARRAY<RECORD>(n INT64, extra JSON), a RECORD(b JSON)")
	if asks(t, d, `{"props":{"new":1}}`) {
		t.Error("what is inside a whole key is not learned")
	}
}

func TestARootThatIsNoObjectIsTheKeyValue(t *testing.T) {
	s := learned(t, `[{"a":1}]`, `{"b":2}`)
	s.expect(t, `[{"a":1}]`, `value=[(a=1)]`)
	s.expect(t, `{"b":2}`, `b=2`)
	s.expect(t, `"text"`, `weir_rescued={"value":"text"}`)
	learned(t).expect(t, `42`, `weir_rescued={"value":42}`)
}

func TestFrequentKeysWinAndAFullDecoderStopsAsking(t *testing.T) {
	var records []string
	for i := range 100 {
		records = append(records, fmt.Sprintf(`{"by":{"user%d":1},"id":%d}`, i%10, i))
	}
	d := Schemaless(Options{MaxColumns: 4}).Learn(asBytes(records...))
	s := bind(t, d, nil, layout.Policy{MaxColumns: 4})
	s.expectSchema(t, "by RECORD(user0 INT64, user1 INT64), id INT64")
	const record = `{"by":{"user7":1},"id":7,"late":true}`
	s.expect(t, record, `by=() id=7 weir_rescued={"by.user7":1,"late":true}`)
	if s.tape.Unknown || d.Learn(asBytes(record), s.Binding.Columns).Type() != d.Type() {
		t.Error("a full decoder has nothing to learn")
	}
}

func TestAKeyWithAColumnIsLearnedPastTheCap(t *testing.T) {
	const early = `{"unit-price":1,"id":2,"ID":3,"_TABLE_x":4,"1st":5,"o":{"x":6}}`
	first := learned(t, early)
	first.show(t, early) // which adds the column for the second spelling
	table := first.Binding.Columns
	d := Schemaless(Options{MaxColumns: 2}).Learn(asBytes(`{"junk1":1,"junk2":2,"junk3":3}`), table)
	for _, record := range []string{`{"unit-price":1}`, `{"ID":3}`, `{"id":2}`, `{"_TABLE_x":4}`, `{"1st":5}`, `{"o":{"junk":1}}`, `{"o":{"x":6}}`} {
		if !asks(t, d, record) {
			t.Errorf("%s has a column", record)
		}
		d = d.Learn(asBytes(record), table)
		if asks(t, d, record) {
			t.Errorf("%s was just learned", record)
		}
	}
	bind(t, d, table, layout.Policy{MaxColumns: 2}).expect(t, early, `unit_price=1 id=2 f_TABLE_x=4 _1st=5 o=(x=6) ID_11d3633a=3`)
	if asks(t, d, `{"junk4":4,"o":{"junk":1}}`) {
		t.Error("keys with no column are past the cap")
	}
}

func TestASurveyIsBoundedAndStillReachesEveryRecord(t *testing.T) {
	many := func(value string) string {
		var members []string
		for i := range maxCandidates + 10 {
			members = append(members, fmt.Sprintf(`"k%d":%s`, i, value))
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	for _, crowd := range []string{many("{}"), `{"mixed":` + many("1") + `}`} {
		samples := asBytes(crowd, `{"mixed":1}`, `{"last":1}`)
		if held := Schemaless(Options{}).survey(samples).candidates; held > maxCandidates {
			t.Errorf("the survey holds %d keys", held)
		}
		if got := bind(t, Schemaless(Options{}).Learn(samples), nil, layout.Policy{}).Schema(); !strings.HasSuffix(got, ", last INT64") {
			t.Errorf("columns %.80s", got)
		}
	}
}

func TestEarthquakesLandFullyTyped(t *testing.T) {
	folder := os.Getenv("WEIR_PUBLIC_DATA")
	if folder == "" {
		t.Skip("WEIR_PUBLIC_DATA is not set")
	}
	text, err := os.ReadFile(filepath.Join(folder, "json", "earthquakes.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	records := bytes.Split(bytes.TrimSpace(text), []byte("\n"))
	s := bind(t, Schemaless(Options{MaxColumns: 500}).Learn(records), nil, layout.Policy{OnUnmapped: layout.DeadLetter})
	s.expectSchema(t, "type STRING, properties RECORD(mag FLOAT64, place STRING, time INT64, updated INT64, tz INT64, url STRING, detail STRING, "+
		"status STRING, tsunami INT64, sig INT64, net STRING, code STRING, ids STRING, sources STRING, types STRING, nst INT64, dmin FLOAT64, "+
		"rms FLOAT64, gap FLOAT64, magType STRING, type STRING, title STRING, felt INT64, cdi FLOAT64, mmi FLOAT64, alert STRING), "+
		"geometry RECORD(type STRING, coordinates ARRAY<FLOAT64>), id STRING")
	for _, record := range records {
		s.agree(t, record)
	}
	t.Logf("%d records", len(records))
}
