package schemas

import (
	"fmt"
	"strings"
	"testing"
)

// stock has so many elements of so wide a type that most of them are stored sparsely.
// Each has a number in one of its fields, and what more gives it.
func stock(more func(element int) string) string {
	var elements []string
	for i := range 600 {
		elements = append(elements, fmt.Sprintf(`{"sku%d":%d%s}`, i%skus, i+1, more(i)))
	}
	return `{"id":1,"stock":[` + strings.Join(elements, ",") + `]}`
}

const skus = 100

func stockType(more ...field) field {
	for i := range skus {
		more = append(more, integer.called(fmt.Sprint("sku", i)))
	}
	return event(id, list(record("stock", more...)))
}

func withOwner(mail, phone func(string) string) func(int) string {
	return func(element int) string {
		if element%7 != 0 {
			return ""
		}
		return mail(fmt.Sprint(element, "@x")) + phone(fmt.Sprint(element))
	}
}

func TestALongListOfWideElementsIsFilteredHiddenAndStored(t *testing.T) {
	mail := func(value string) string { return fmt.Sprintf(`,"mail":%q`, value) }
	phone := func(value string) string { return fmt.Sprintf(`,"phone":%q`, value) }
	sent := stock(withOwner(mail, phone))
	shown := stock(withOwner(func(value string) string { return mail(hashOf(value)) }, func(string) string { return "" }))
	const rules = `filter: 'record.stock.exists(s, has(s.sku99) && s.sku99 == 600)', columns: {drop: [stock.phone], hash: [stock.mail], hash_key: pepper}`
	in(t, everyFormat, func(w *world, f format) {
		w.produce(f, stockType(text.called("mail"), text.called("phone")), sent)
		outputs := "{table: whole}, {table: events, " + rules + "}"
		isProjected := f == protobuf || f == avro
		if isProjected {
			w.registerAs("team-value", f, stockType(text.called("mail")))
			outputs += ", {topic: team, " + rules + "}"
		}
		w.drain(`{name: events, topics: [events], format: ` + f.setting + `, ` + ownLetters + `, outputs: [` + outputs + `]}`)
		w.expectRows("whole", sent)
		w.expectRows("events", shown)
		if isProjected {
			w.expectMessages("team", shown)
		}
	})
}
