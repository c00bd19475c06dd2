package expr

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
)

func TestCompileSaysWhatIsWrongAndWhereInOneLine(t *testing.T) {
	for source, want := range map[string]string{
		` `:                                     `the expression is empty`,
		`record.region ==`:                      `column 17: Syntax error`,
		`record.region = "EU"`:                  `column 15: = is no operator; compare with ==`,
		"true &&\n  recorx.a":                   `line 2, column 3: unknown name "recorx"; did you mean "record"?`,
		`region == "EU"`:                        `column 1: unknown name "region"; the variables are change, headers, key, offset, partition, record, timestamp, topic; a field is record.region`,
		`record.a.startswith("x")`:              `unknown name "startswith"; did you mean "startsWith"?`,
		`offset + 1`:                            `column 8: the result is int, but a condition must be true or false`,
		`topic > 1`:                             `column 7: found no matching overload`,
		`record.a.matches("(")`:                 `column 18: error parsing regexp`,
		`timestamp > timestamp("today")`:        `column 22: timestamp() cannot take this value`,
		`offset > 1 / 0`:                        `column 12: division by zero`,
		`record == google.protobuf.Empty{}`:     `an expression cannot build a message`,
		strings.Repeat("(", 500) + "true":       `recursion`,
		strings.Repeat("true && ", 9000) + "!1": `exceeds limit`,
	} {
		if _, err := Compile(source); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.60s: got %v, want %s", source, err, want)
		}
	}
}

func TestAFailureIsTheRecordsFaultAndQuotesNoValue(t *testing.T) {
	in := inputOf(fields{"s", "SECRET(", "n", 31337, "zero", 0, "none", nil, "l", list{"SECRET"}})
	const guard = "; test for a value first, as in has(record.a) && record.a > 0"
	for source, want := range map[string]string{
		`record.none > 0`:                     `field none: the expression fails at column 13: null cannot be compared with an int` + guard,
		`record.n + record.a.b > 0`:           `field a.b: the expression fails at column 10: + cannot take an int and null` + guard,
		`record.none.startsWith("a")`:         `startsWith() cannot take null and a string` + guard,
		`record.s > 0 || false`:               `field s: the expression fails at column 10: a string cannot be compared with an int`,
		`record.s`:                            `a string is neither true nor false`,
		`record.n.exists(x, true)`:            `an int has no elements`,
		`1 in record.n`:                       `in cannot take an int and an int`,
		`size(record.n) > 0`:                  `size() cannot take an int`,
		`record.n.matches("a")`:               `matches() cannot take an int and a string`,
		`record.l.all(x, x > 1)`:              `a string cannot be compared with an int`,
		`record.l.map(x, -x) == []`:           `- cannot take a string`,
		`record.n / record.zero > 0`:          `division by zero`,
		`record.n * 9223372036854775807 > 0`:  `integer overflow`,
		`int(record.s) > 0`:                   `int() cannot take this value`,
		`timestamp(record.s) > timestamp`:     `timestamp() cannot take this value`,
		`duration(record.s) > duration("1s")`: `duration() cannot take this value`,
		`timestamp.getHours(record.s) > 0`:    `getHours() cannot take this value`,
		`topic.matches(record.s)`:             `matches() cannot take this value`,
		`topic.substring(record.n) == topic`:  `substring() cannot take this value`,
	} {
		got, err := new(Evaluator).Bool(mustCompile(t, source), in)
		if got || err == nil {
			t.Errorf("%s gave %v, %v", source, got, err)
			continue
		}
		text := err.Error()
		classed := fault.Of(err)
		if !strings.HasSuffix(text, want) || classed.Class != fault.BadRecord || classed.ID != fault.FilterFailed {
			t.Errorf("%s: got %s %s %q, want %q", source, classed.Class, classed.ID, text, want)
		}
		if strings.Contains(text, "SECRET") || strings.Contains(text, "31337") {
			t.Errorf("%s: %q quotes a value", source, text)
		}
	}
}

func TestTheCostIsCapped(t *testing.T) {
	in := inputOf(fields{
		"l", slices.Repeat(list{1}, 20_000), "s", strings.Repeat("a", 1<<20), "j", rawJSON("[" + strings.Repeat("1,", 20_000) + "1]"),
	})
	var ev Evaluator
	for _, source := range []string{
		`record.l.all(a, record.l.all(b, a == b))`, `record.l.exists(a, 2 in record.l) || true`, `record.l.all(a, size(record.j) > 0)`,
		`record.l.exists(a, record.s.contains("b"))`, `record.l.exists(a, record.s.matches("b"))`, `record.s.replace("a", record.s) == ""`,
		`record.l.map(a, record.l + record.l) == []`, `record.s.split("") == []`,
		`[record.s]` + strings.Repeat(`.map(s, s + s)`, 30) + ` == []`,
	} {
		if got, err := ev.Bool(mustCompile(t, source), in); got || !errors.Is(err, errTooCostly) {
			t.Errorf("%.60s gave %v, %v", source, got, err)
		}
	}
	holds(t, in, `record.l.all(a, a > 0) && size(record.l.map(a, a)) == 20000 && !record.s.matches("b") && record.s.upperAscii().endsWith("A")`)
}

func TestCheckNamesThePathsThatATypeLacks(t *testing.T) {
	item := fields{"sku", "s"}
	record := inputOf(fields{
		"region", "EU", "customer", fields{"email", "e"}, "items", list{item}, "byName", entries{"k", item}, "extra", rawJSON("{}"),
	}).Type
	record.Fields = append(record.Fields, &model.Field{Name: "next", Type: record})
	for source, want := range map[string]string{
		`record.region == record.next.next.customer.email && record.extra.a[0].b && headers.x == key`:   ``,
		`record.items.exists(record, record.sku == "") && record.byName.any.sku == record.items[0].sku`: ``,
		`record.byName.exists(k, record.byName[k].sku == k)`:                                            ``,

		`record.regoin == "EU" || record.regoin == "UK"`: `the schema has no field record.regoin; did you mean "region"?`,
		`has(record.customer.emial) && record["zzz"]`:    `the schema has no field record.customer.emial; did you mean "email"?; the schema has no field record.zzz`,
		`record.items.exists(i, i.skuu == "")`:           `the schema has no field record.items[].skuu; did you mean "sku"?`,
		`[{"a": record.byName[topic].zzz}] == []`:        `the schema has no field record.byName[].zzz`,
		`record.region.code.size() > 0`:                  `record.region has the type string, so it has no field "code"`,
		`record.items.sku == ""`:                         `record.items is a list, so it has no field "sku"; use record.items.exists(x, x.sku ...)`,
	} {
		got := ""
		if err := mustCompile(t, source).Check(record); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", source, got, want)
		}
	}
}
