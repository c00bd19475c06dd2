package schemas

import (
	"strings"
	"testing"
)

const (
	asGeography = "columns: {types: {v: GEOGRAPHY}}"
	// pointWKB is POINT(1 2).
	pointWKB = `"AAAAAAE/8AAAAAAAAEAAAAAAAAAA"`
)

var geometry = kind{
	avro: `{"type":"record","name":"Geometry","namespace":"io.debezium.data.geometry","connect.name":"io.debezium.data.geometry.Geometry",
		"fields":[{"name":"wkb","type":"bytes"},{"name":"srid","type":["null","int"],"default":null}]}`,
	connect: `"type":"struct","name":"io.debezium.data.geometry.Geometry","fields":[{"type":"bytes","field":"wkb"},{"type":"int32","optional":true,"field":"srid"}]`,
}

func TestShapesGoIntoAGeographyColumn(t *testing.T) {
	const stored = `"POINT(1 2)"`
	landings := []landing{
		{"WKB", protobuf, kind{protobuf: "bytes"}, pointWKB, "", asGeography, "GEOGRAPHY", stored},
		{"GeoJSON", schemaless, kind{}, `{"type":"Point","coordinates":[1,2]}`, "", asGeography, "GEOGRAPHY", stored},
		{"GeoJSON of rings", schemaless, kind{}, `{"type":"Polygon","coordinates":[[[0,0],[1,0],[1,1],[0,0]]]}`, "", asGeography, "GEOGRAPHY", `"POLYGON((0 0, 1 0, 1 1, 0 0))"`},
		{"Debezium", schemaless, kind{}, `{"wkb":` + pointWKB + `,"srid":4326}`, "", asGeography, "GEOGRAPHY", stored},
		{"no SRID, on request", connect, geometry, `{"wkb":` + pointWKB + `}`, "", asGeography, "GEOGRAPHY", stored},
	}
	for _, f := range everyFormat {
		landings = append(landings, landing{"WKT", f, text, `"SRID=4326;POINT(1 2)"`, "", asGeography, "GEOGRAPHY", stored})
	}
	checkLandings(t, landings)
}

func TestDebeziumsGeometryIsAGeographyWhereItIsInWGS84(t *testing.T) {
	in(t, []format{avro, connect}, func(w *world, f format) {
		w.createTable("earlier", "v RECORD", "v.wkb BYTES", "v.srid INTEGER")
		shape := func(srid string) string { return `{"v":{"wkb":` + pointWKB + srid + `}}` }
		zeros := func(n int) string { return strings.Repeat(`\u0000`, n) }
		shapes := []string{shape(`,"srid":4326`), shape(`,"srid":3857`), shape("")}
		for _, sent := range shapes {
			if f == avro { // whose JSON spells each byte as a character
				sent = strings.Replace(sent, pointWKB, `"\u0000\u0000\u0000\u0000\u0001?\u00f0`+zeros(6)+"@"+zeros(7)+`"`, 1)
			}
			w.produce(f, event(geometry.called("v")), sent)
		}
		w.drain(`{name: events, topics: [events], format: ` + f.setting + `, outputs: [{table: events}, {table: earlier}]}`)
		w.expectLetters()
		w.expectColumns("events", "v GEOGRAPHY")
		w.expectRows("events", `{"v":"POINT(1 2)"}`, `{"weir_rescued":`+shapes[1]+`}`, `{"weir_rescued":`+shapes[2]+`}`)
		w.expectRows("earlier", shapes...)
	})
}
