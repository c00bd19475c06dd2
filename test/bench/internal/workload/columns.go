package workload

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// Kind is a column's type in the record.
type Kind int

// The kinds. In an Object the integers are int64, the floats float64, and an enum is its name.
const (
	String Kind = iota
	Enum
	Int32
	Int64
	Float
	Double
	Bool
	Time
	Record
)

// Object is a record or a row, by column name. It leaves out what is null, and empty lists.
type Object = map[string]any

// Column is a field of the records, and the column that it becomes.
type Column struct {
	Name    string
	Kind    Kind
	Fields  []Column
	Symbols []string
	// An optional column is null in a third of the records. A repeated one has one to three values.
	Optional, Repeated bool

	draw func(*rand.Rand) any
}

func drawObject(r *rand.Rand, columns []Column) Object {
	object := make(Object, len(columns))
	for _, c := range columns {
		switch {
		case c.Optional && r.IntN(3) == 0:
		case c.Repeated:
			list := make([]any, 1+r.IntN(3))
			for i := range list {
				list[i] = c.draw(r)
			}
			object[c.Name] = list
		default:
			object[c.Name] = c.draw(r)
		}
	}
	return object
}

func text(name, format string, below uint64) Column {
	return Column{Name: name, Kind: String, draw: func(r *rand.Rand) any { return fmt.Sprintf(format, r.Uint64N(below)) }}
}

func oneOf(name string, values ...string) Column {
	return Column{Name: name, Kind: String, draw: func(r *rand.Rand) any { return values[r.IntN(len(values))] }}
}

func enum(name string, symbols ...string) Column {
	c := oneOf(name, symbols...)
	c.Kind = Enum
	c.Symbols = symbols
	return c
}

func integer(name string, kind Kind, below int64) Column {
	return Column{Name: name, Kind: kind, draw: func(r *rand.Rand) any { return r.Int64N(below) }}
}

// anyLength has numbers of every length up to bits, so that no branch predictor learns them.
func anyLength(kind Kind, bits int) Column {
	return Column{Kind: kind, draw: func(r *rand.Rand) any { return r.Int64N(1 << r.IntN(bits)) }}
}

// fraction has whole numbers of 1/steps.
func fraction(name string, kind Kind, below, steps int) Column {
	return Column{Name: name, Kind: kind, draw: func(r *rand.Rand) any { return float64(r.IntN(below*steps)) / float64(steps) }}
}

func flag(name string, oneIn int) Column {
	return Column{Name: name, Kind: Bool, draw: func(r *rand.Rand) any { return r.IntN(oneIn) == 0 }}
}

func moment(name string, unit time.Duration) Column {
	day := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	return Column{Name: name, Kind: Time, draw: func(r *rand.Rand) any {
		return day.Add(time.Duration(r.Int64N(int64(24 * time.Hour))).Truncate(unit))
	}}
}

func record(name string, fields ...Column) Column {
	return Column{Name: name, Kind: Record, Fields: fields, draw: func(r *rand.Rand) any { return drawObject(r, fields) }}
}

func repeated(c Column) Column {
	c.Repeated = true
	return c
}

// order has forty leaf columns, in the mix that an order event tends to have.
func order() []Column {
	const anything = math.MaxUint64
	return []Column{
		text("order_id", "ord-%016x", anything), text("session_id", "5e551011-0000-4000-%016x", anything),
		integer("customer_id", Int64, 1e8), integer("merchant_id", Int64, 5000),
		enum("status", "PLACED", "PAID", "SHIPPED", "RETURNED"), enum("channel", "WEB", "APP", "STORE"),
		moment("created_at", time.Microsecond), moment("updated_at", time.Millisecond),
		oneOf("currency", "EUR", "EUR", "CHF", "USD"),
		fraction("total", Double, 200, 100), fraction("tax", Double, 30, 100), fraction("discount", Double, 10, 100),
		integer("item_count", Int32, 9), integer("attempt", Int32, 3), flag("is_gift", 9), flag("is_first_order", 4),
		oneOf("coupon", "", "WELCOME10", "FREE-SHIPPING"), text("email", "customer%d@example.com", 1e6), text("phone", "+4930%07d", 1e7),
		oneOf("user_agent", "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0", "shop/7.2 (iPhone; iOS 19.1)", "shop/7.1 (Pixel 9; Android 16)"),
		text("app_version", "7.%d.1", 30), oneOf("locale", "de-DE", "de-CH", "en-US"), integer("device_id", Int64, 1e15),
		fraction("risk_score", Float, 1, 64), integer("loyalty_points", Int32, 20000),
		repeated(oneOf("tags", "spring-sale", "returning", "newsletter")),
		record("shipping",
			text("street", "%d Harbour Street", 200), oneOf("city", "Berlin", "München", "Hamburg", "Zürich"), text("postcode", "%05d", 1e5),
			oneOf("country", "DE", "CH"), fraction("latitude", Double, 55, 1e6), fraction("longitude", Double, 15, 1e6)),
		record("payment",
			oneOf("method", "card", "invoice", "wallet"), text("reference", "pay_%016x", anything), integer("amount_cents", Int64, 20000), flag("captured", 2)),
		repeated(record("items",
			text("sku", "SKU-%d", 1e6), oneOf("name", "Steel water bottle", "Notebook", "Wool socks, pair", `Desk lamp, 12"`),
			integer("quantity", Int32, 5), fraction("price", Double, 80, 100))),
	}
}

// event has 700 fields, as an event log does: most are optional.
func event() []Column {
	r := rand.New(rand.NewPCG(7, 700))
	kinds := []Column{
		oneOf("", "DE", "mobile", "München", "organic"), oneOf("", "banner", "video", "native"), text("", "%08x", 1<<32), text("", "campaign-%d", 1e6),
		anyLength(Int32, 16), anyLength(Int32, 16), anyLength(Int64, 50), anyLength(Int64, 50),
		fraction("", Double, 100, 1e6), flag("", 2), moment("", time.Millisecond),
	}
	columns := make([]Column, 700)
	for i := range columns {
		columns[i] = kinds[r.IntN(len(kinds))]
		columns[i].Optional = r.IntN(5) > 0
		if i%100 == 99 {
			columns[i] = repeated(text("", "segment-%d", 1e4))
		}
		columns[i].Name = fmt.Sprint("field_", i)
	}
	return columns
}

// widen repeats the columns under new names.
func widen(columns []Column, times int) []Column {
	once := len(columns)
	for i := once; i < once*times; i++ {
		c := columns[i%once]
		c.Name = fmt.Sprint(c.Name, "_", i/once)
		columns = append(columns, c)
	}
	return columns
}
