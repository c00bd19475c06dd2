package schemas

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// This file encodes records of a garden's schemas, with the marker in each hidden field.

// marker repeats three letters, so that its base64 has one of three spellings wherever it starts.
const marker = "zq7zq7zq7zq7zq7zq7"

func hasMarker(text string) bool {
	for start := range 3 {
		if strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(marker[start:start+9]))) {
			return true
		}
	}
	return strings.Contains(text, marker[:9]) || strings.Contains(text, fmt.Sprintf("%x", marker[:9]))
}

// body encodes a record of a version. A recursive one has two levels.
func (g *garden) body(id int, root []planted) []byte {
	switch g.format {
	case protobuf:
		return append(protowire.AppendVarint([]byte{3 << 3}, uint64(id)), g.message(root, root)...)
	case avro:
		return append(binary.AppendVarint(nil, int64(id)), g.avroFields(root, root)...)
	}
	object := fmt.Sprintf(`{"id":%d,%s`, id, g.object(root, root, g.format != connect)[1:])
	if g.format == schemaless && id%3 == 2 {
		shapes := []string{"[" + object + "," + object + "]", "[[" + object + "]]", strconv.Quote(object), "[" + strconv.Quote(object) + "]"}
		object = shapes[g.random.IntN(len(shapes))]
	}
	return []byte(object)
}

func (g *garden) text(p planted) string {
	switch {
	case p.secret:
		return marker
	case p.holds == holdsDocument:
		return g.object(p.fields, nil, false)
	case p.holds == holdsBase64:
		return base64.StdEncoding.EncodeToString([]byte(g.object(p.fields, nil, false)))
	}
	return "open"
}

// object writes JSON. If it strays, a record may come in another shape than its schema's or its neighbours'.
func (g *garden) object(fields, next []planted, strays bool) string {
	var members []string
	for _, p := range fields {
		value := strconv.Quote(g.text(p))
		if p.holds == holdsEvent && next == nil {
			continue
		} else if p.holds == holdsEvent {
			value = g.object(next, nil, strays)
		} else if !p.isText() {
			around := map[holding]string{holdsRecord: "%s", holdsUnion: "%s", holdsList: "[%[1]s,%[1]s]", holdsMap: `{"k":%s}`}
			value = fmt.Sprintf(around[p.holds], g.object(p.fields, nil, strays))
		}
		if strays && p.fields != nil && g.oneIn(8) {
			shapes := []string{"[" + value + "]", strconv.Quote(value), strconv.Quote(base64.StdEncoding.EncodeToString([]byte(value)))}
			value = shapes[g.random.IntN(len(shapes))]
		}
		members = append(members, fmt.Sprintf("%q:%s", p.name, value))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (g *garden) message(fields, next []planted) []byte {
	const undeclared = 9
	wire := lengthField(undeclared, []byte(marker))
	for _, p := range fields {
		number := protowire.Number(p.number)
		switch {
		case p.isText():
			wire = append(wire, lengthField(number, []byte(g.text(p)))...)
		case p.holds == holdsEvent:
			wire = append(wire, lengthField(number, g.message(next, nil))...)
		case p.holds == holdsMap:
			wire = append(wire, lengthField(number, lengthField(1, []byte("k")), lengthField(2, g.message(p.fields, nil)))...)
		case p.holds == holdsAny:
			wire = append(wire, anyField(number, "shop."+p.typeName(), g.message(p.fields, nil))...)
		case p.holds == holdsAlien:
			wire = append(wire, anyField(number, "other.Alien", lengthField(1, []byte(marker)))...)
		default:
			wire = append(wire, lengthField(number, g.message(p.fields, nil))...)
		}
	}
	return wire
}

func (g *garden) avroFields(fields, next []planted) (wire []byte) {
	// Avro writes counts and branches in zigzag, so 1 is the byte 2.
	const one, end, firstBranch = 2, 0, 0
	for _, p := range fields {
		switch {
		case p.isText():
			text := g.text(p)
			wire = append(binary.AppendVarint(wire, int64(len(text))), text...)
		case p.holds == holdsEvent && next == nil:
			wire = append(wire, firstBranch)
		case p.holds == holdsEvent:
			wire = slices.Concat(wire, []byte{one, one}, g.avroFields(next, nil))
		case p.holds == holdsList:
			wire = slices.Concat(wire, []byte{one}, g.avroFields(p.fields, nil), []byte{end})
		case p.holds == holdsMap:
			wire = slices.Concat(wire, []byte{one, one, 'k'}, g.avroFields(p.fields, nil), []byte{end})
		case p.holds == holdsUnion:
			wire = slices.Concat(wire, []byte{firstBranch}, g.avroFields(p.fields, nil))
		default:
			wire = append(wire, g.avroFields(p.fields, nil)...)
		}
	}
	return wire
}
