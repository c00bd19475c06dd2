package traffic

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/twmb/avro"
)

// NewAvro returns a generator of values whose times are just before now.
func NewAvro(schemaText string, seed uint64, now time.Time) (*Generator, error) {
	enc, err := newAvroEncoder(schemaText)
	if err != nil {
		return nil, err
	}
	types := reachable(enc.root, nil)
	g := avroGenerator{newFaker(seed, now), heights(types), map[*avroType]int{}}
	if g.heights[enc.root] == endless {
		return nil, errors.New("the schema has no finite value: a record holds itself with no union, array or map between")
	}
	// Trying each leaf now is what lets Next have no error.
	g.beginRecord()
	for _, t := range types {
		if t.leaf == nil || g.heights[t] == endless {
			continue
		}
		if _, err := t.leaf.Encode(g.leaf(t, "")); err != nil {
			return nil, fmt.Errorf("cannot make up a %s: %w", describe(t), err)
		}
	}
	g.sequence = 0
	return &Generator{g.faker, func() []byte { return g.appendValue(nil, enc.root, "", 0) }}, nil
}

type avroGenerator struct {
	*faker
	heights map[*avroType]int
	open    map[*avroType]int // the records being written
}

func reachable(t *avroType, found []*avroType) []*avroType {
	if t.isRecord() && slices.Contains(found, t) {
		return found
	}
	found = append(found, t)
	for _, child := range t.children {
		found = reachable(child, found)
	}
	return found
}

const endless = math.MaxInt32

// heights gives the fewest records that a value of each type must nest.
// Taking a union's lowest branch is what ends a recursion.
func heights(types []*avroType) map[*avroType]int {
	heights := map[*avroType]int{}
	for _, t := range types {
		heights[t] = endless
	}
	for changed := true; changed; {
		changed = false
		for _, t := range slices.Backward(types) {
			lowest := endless
			highest := 0
			for _, child := range t.children {
				lowest = min(lowest, heights[child])
				highest = max(highest, heights[child])
			}
			height := 0
			switch {
			case t.isRecord():
				height = min(highest, endless-1) + 1
			case t.Type == "union":
				height = lowest
			case t.Type == "enum" && len(t.Symbols) == 0:
				height = endless
			}
			if height < heights[t] {
				heights[t] = height
				changed = true
			}
		}
	}
	return heights
}

func (g avroGenerator) hasRoom(t *avroType, depth int) bool {
	return g.heights[t] != endless && (t.leaf != nil || g.mayNest(depth, g.open[t]))
}

func (g avroGenerator) appendValue(dst []byte, t *avroType, name string, depth int) []byte {
	switch {
	case t.leaf != nil:
		dst, err := t.leaf.AppendEncode(dst, g.leaf(t, name))
		if err != nil {
			panic(fmt.Sprintf("traffic: made up an invalid %s: %v", describe(t), err))
		}
		return dst
	case t.isRecord():
		g.nested++
		g.open[t]++
		for i, field := range t.Fields {
			dst = g.appendValue(dst, t.children[i], field.Name, depth+1)
		}
		g.open[t]--
		return dst
	case t.Type == "union":
		branch := g.branch(t, depth)
		return g.appendValue(binary.AppendVarint(dst, int64(branch)), t.children[branch], name, depth)
	}
	var keys []string
	if g.hasRoom(t.children[0], depth) {
		keys = g.mapKeys(g.length())
	}
	dst = appendBlockStart(dst, len(keys))
	for _, key := range keys {
		if t.Type == "map" {
			dst = appendString(dst, key)
		}
		dst = g.appendValue(dst, t.children[0], name, depth+1)
	}
	return append(dst, 0)
}

func (g avroGenerator) branch(union *avroType, depth int) int {
	var choices []int
	for i, t := range union.children {
		if t.Type == "null" && !g.present() {
			return i
		}
		if t.Type != "null" && g.hasRoom(t, depth) {
			choices = append(choices, i)
		}
	}
	if len(choices) > 0 {
		return pick(g.faker, choices)
	}
	return slices.IndexFunc(union.children, func(t *avroType) bool { return g.heights[t] == g.heights[union] })
}

func (g avroGenerator) leaf(t *avroType, name string) any {
	if v := g.logicalValue(t, name); v != nil {
		return v
	}
	switch t.Type {
	case "boolean":
		return g.IntN(2) == 0
	case "int", "long":
		if connectType, _ := t.Props["connect.type"].(string); connectType == "int8" || connectType == "int16" {
			return g.IntN(100)
		}
		return g.integer(name, t.Type == "long")
	case "float", "double":
		return g.float(name)
	case "string":
		return g.text(name)
	case "enum":
		return pick(g.faker, t.Symbols)
	case "bytes":
		return g.bytes(8)
	case "fixed":
		return g.bytes(t.Size)
	}
	return nil
}

// logicalValue knows Avro's logical types, and Kafka Connect's and Debezium's by their last name.
func (g avroGenerator) logicalValue(t *avroType, name string) any {
	connectName, _ := t.Props["connect.name"].(string)
	logical := cmp.Or(t.LogicalType, connectName[strings.LastIndex(connectName, ".")+1:])
	sinceMidnight := func() time.Duration { return time.Duration(g.IntN(86_400)) * time.Second }
	switch t.Type + " " + strings.TrimPrefix(logical, "local-") {
	case "int date", "int Date":
		return g.instant(name).Unix() / 86_400
	case "long timestamp-millis", "long Timestamp":
		return g.instant(name).UnixMilli()
	case "long timestamp-micros", "long MicroTimestamp":
		return g.instant(name).UnixMicro()
	case "long timestamp-nanos", "long NanoTimestamp":
		return g.instant(name).UnixNano()
	case "int time-millis", "int Time":
		return sinceMidnight().Milliseconds()
	case "long time-micros", "long MicroTime":
		return sinceMidnight().Microseconds()
	case "long NanoTime":
		return sinceMidnight().Nanoseconds()
	case "string ZonedTimestamp", "string IsoTimestamp":
		return g.instant(name).Format(time.RFC3339Nano)
	case "string ZonedTime", "string IsoTime":
		return g.instant(name).Format("15:04:05Z")
	case "string IsoDate":
		return g.instant(name).Format("2006-01-02Z")
	case "string Json":
		return fmt.Sprintf(`{"channel":%q}`, g.text("channel"))
	case "string uuid", "string Uuid":
		return g.uuid()
	case "bytes Decimal":
		return []byte{byte(g.IntN(128)), byte(g.IntN(256))}
	case "bytes big-decimal":
		return big.NewRat(g.cents(), 100)
	case "bytes decimal", "fixed decimal":
		unscaled := g.cents() % int64(math.Pow10(min(t.Precision, 6)))
		// Beyond cents the digits are zeros, as far as the precision has room.
		scale := t.Scale - max(0, min(t.Scale-2, t.Precision-6))
		return new(big.Rat).SetFrac(big.NewInt(unscaled), new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))
	case "fixed duration":
		if t.Size == 12 {
			return avro.Duration{Days: uint32(g.IntN(30)), Milliseconds: uint32(sinceMidnight().Milliseconds())}
		}
	}
	return nil
}
