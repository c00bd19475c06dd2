package expr

import (
	"strings"
	"testing"
)

func TestCastGivesWhatJavaGives(t *testing.T) {
	holds(t, inputOf(fields{"big", number("1.5e10"), "price", dec("19.90"), "n", 300, "none", nil}),
		`cast(record.n, "int8") == 44 && cast(record.big, "int32") == 2147483647 && cast(record.big, "int16") == -1 && cast(-1.9, "int64") == -1`,
		`cast(record.big, "string") == "1.5E10" && cast(2.0, "string") == "2.0" && cast(record.price, "string") == "19.90" && cast(b"a", "string") == "YQ=="`,
		`cast(cast("0.1", "float32"), "string") == "0.1" && cast(true, "float64") == 1.0`,
		`cast("TRUE", "boolean") && !cast("1", "boolean") && !cast(0.5, "boolean") && cast(record.none, "int8") == null`)
}

func TestMaskKeepsAValuesType(t *testing.T) {
	holds(t, inputOf(fields{"s", "secret", "n", 7, "price", dec("19.90"), "none", nil}),
		`mask(record.s) == "" && mask(record.n) == 0 && mask(record.price) == 0 && mask(true) == false && mask(record.none) == null`,
		`mask(record.s, "42") == "42" && mask(record.n, "42") == 42 && mask(record.price, "4.2") == 4.2`)
}

func TestConvertTimeReadsAndWritesEachSpelling(t *testing.T) {
	holds(t, inputOf(fields{"s", 86_401, "text", "1970-01-02T01:00:00.250+01:00"}),
		`convert_time(record.s, "string", "s", "%F %T.%3f") == "1970-01-02 00:00:01.000" && convert_time(record.s, "time", "s") == duration("1s")`,
		`convert_time(record.text, "unix", "us", "%FT%T.%3f%z") == 86400250000 && convert_time(record.text, "unix") == 86400250`,
		`convert_time("1970-01-02T00:00:00Z", "unix", "s", "%FT%T%z") == 86400`,
		`convert_time(record.text, "timestamp", "ms", "%F") == "1970-01-02" && convert_time(-1, "date") == "1969-12-31"`)
}

func TestCaptureCoalesceAndNow(t *testing.T) {
	holds(t, inputOf(fields{"s", "orders-v2"}),
		`capture(record.s, "^(.*)-v(\\d)$", "${2}_$1") == "2_orders" && capture(record.s, "x", "$0") == null`,
		`coalesce(record.a, record.s, 1) == "orders-v2" && now() > timestamp("2020-01-01T00:00:00Z")`)
}

func TestAConversionThatCannotBeMadeFailsWithoutItsValue(t *testing.T) {
	in := inputOf(fields{"s", "secret", "wide", "300", "day", "2024-01-45"})
	for _, source := range []string{
		`cast(record.s, "int64")`, `cast(record.wide, "int8")`, `cast(record, "string")`, `mask(size(record.s), "x")`,
		`convert_time(record.s, "date")`, `convert_time(record.day, "date", "ms", "%F")`, `convert_time(offset + 9000000000000000000, "date", "s")`,
	} {
		if _, err := new(Evaluator).Bool(mustCompile(t, source+" != null"), in); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v", source, err)
		}
	}
	for _, source := range []string{
		`cast(record.s, "long")`, `mask(record.s, record.s)`, `convert_time(record.s, "string")`, `convert_time(record.s, "date", "h")`,
		`convert_time(record.s, "date", "s", "%d")`, `capture(record.s, "(", "")`,
	} {
		if _, err := CompileSelector(source); err == nil {
			t.Errorf("%s compiles", source)
		}
	}
}
