// Package geography turns the shapes that producers send into the text that BigQuery's Storage Write API takes: WKT or
// GeoJSON. It refuses coordinates of any system but WGS84, which BigQuery would take for longitudes and latitudes.
package geography

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
)

// wgs84 is the SRID of longitudes and latitudes.
const wgs84 = 4326

// The errors. Only ErrNoShape says that the value itself is bad.
var (
	ErrNoShape     = errors.New("it is not WKT, GeoJSON or WKB")
	ErrOtherSystem = errors.New("GEOGRAPHY holds only two-dimensional longitudes and latitudes, with SRID 4326")
)

var namesWGS84 = regexp.MustCompile(`"[^"]*(CRS84|EPSG:[\d.]*:?4326)"`)

// Converter is working memory. The zero value is ready, for one goroutine.
type Converter struct {
	// NeedsSRID refuses WKB that does not say which system it is in.
	NeedsSRID bool

	wkb     []byte
	object  bytes.Buffer
	decoder jsontext.Decoder
}

// Size returns about how many bytes the converter keeps.
func (c *Converter) Size() int { return cap(c.wkb) + c.object.Cap() }

// AppendText converts WKT, which may start with an SRID; WKB in hex or base64; or an object: GeoJSON, or
// Debezium's wkb and srid. It leaves the grammar of WKT and GeoJSON to BigQuery.
func (c *Converter) AppendText(dst, text []byte) (_ []byte, err error) {
	text = bytes.TrimSpace(text)
	if srid, wkt, found := bytes.Cut(text, []byte(";")); found && len(srid) > 5 && bytes.EqualFold(srid[:5], []byte("SRID=")) {
		if string(srid[5:]) != "4326" {
			return dst, ErrOtherSystem
		}
		text = wkt
	}
	switch {
	case len(text) == 0:
		return dst, ErrNoShape
	case text[0] == '{':
		return c.appendObject(dst, text)
	case text[0] == '0': // WKB starts with the byte 0 or 1
		c.wkb, err = hex.AppendDecode(c.wkb[:0], text)
	case text[0] == 'A':
		c.wkb, err = base64.StdEncoding.AppendDecode(c.wkb[:0], text)
	case bytes.ContainsAny(text[:1], "PLMGplmg"):
		return append(dst, text...), nil
	default:
		return dst, ErrNoShape
	}
	if err != nil {
		return dst, ErrNoShape
	}
	return c.AppendWKB(dst, c.wkb)
}

// AppendWKB converts WKB, or PostGIS's extension of it, to WKT.
func (c *Converter) AppendWKB(dst, wkb []byte) ([]byte, error) {
	return appendWKT(dst, wkb, c.NeedsSRID)
}

func (c *Converter) appendObject(dst, object []byte) ([]byte, error) {
	var wkb, srid, crs, typ []byte
	c.object.Reset()
	c.object.Write(object)
	c.decoder.Reset(&c.object)
	_, err := c.decoder.ReadToken()
	for err == nil && c.decoder.PeekKind() != '}' {
		var name, value []byte
		name, _ = c.read(object)
		value, err = c.read(object)
		if string(value) == "null" {
			continue
		}
		switch string(name) {
		case `"wkb"`:
			wkb = value
		case `"srid"`:
			srid = value
		case `"crs"`:
			crs = value
		case `"type"`:
			typ = value
		}
	}
	isWGS84 := string(srid) == "4326"
	switch {
	case err != nil, wkb == nil && typ == nil:
		return dst, ErrNoShape
	case srid != nil && !isWGS84 && string(srid) != "0", crs != nil && !namesWGS84.Match(crs):
		return dst, ErrOtherSystem
	case wkb == nil:
		return append(dst, object...), nil
	}
	if c.wkb, err = base64.StdEncoding.AppendDecode(c.wkb[:0], bytes.Trim(wkb, `"`)); err != nil {
		return dst, ErrNoShape
	}
	return appendWKT(dst, c.wkb, c.NeedsSRID && !isWGS84)
}

// read returns the decoder's next name or value as a part of object, since the decoder's own copy lasts only until its next call.
func (c *Converter) read(object []byte) ([]byte, error) {
	value, err := c.decoder.ReadValue()
	end := int(c.decoder.InputOffset())
	return object[end-len(value) : end], err
}
