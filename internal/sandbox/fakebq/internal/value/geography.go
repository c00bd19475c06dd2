package value

import (
	"encoding/json"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxCollectionDepth = 100

var (
	errGeography  = errors.New("invalid GEOGRAPHY: expected two-dimensional WKT or a GeoJSON geometry")
	geoJSONShapes = strings.Fields("Point LineString Polygon MultiPoint MultiLineString MultiPolygon")
	wktToken      = regexp.MustCompile(`[(),]|[^\s(),]+`)
)

// ParseGeography checks the grammar and coordinates of WKT or GeoJSON, and
// returns WKT. It does not look for edges that cross.
func ParseGeography(text string) (string, error) {
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		var g geoJSON
		if json.Unmarshal([]byte(text), &g) != nil {
			return "", errGeography
		}
		text = g.wkt()
	}
	p := wktParser{tokens: wktToken.FindAllString(strings.ToUpper(text), -1)}
	if !p.geometry(0) || len(p.tokens) > 0 {
		return "", errGeography
	}
	return text, nil
}

type geoJSON struct {
	Type        string    `json:"type"`
	Coordinates []any     `json:"coordinates"`
	Geometries  []geoJSON `json:"geometries"`
}

func (g geoJSON) wkt() string {
	kind := strings.ToUpper(g.Type)
	var members []string
	for _, member := range g.Geometries {
		members = append(members, member.wkt())
	}
	switch collection := g.Type == "GeometryCollection"; {
	case collection && g.Geometries == nil, !collection && (g.Coordinates == nil || !slices.Contains(geoJSONShapes, g.Type)):
		return "?"
	case len(members) > 0:
		return kind + "(" + strings.Join(members, ", ") + ")"
	case len(g.Coordinates) == 0:
		return kind + " EMPTY"
	case kind == "POINT":
		return kind + "(" + coordinatesWKT(g.Coordinates) + ")"
	}
	return kind + coordinatesWKT(g.Coordinates)
}

func coordinatesWKT(coordinates any) string {
	switch c := coordinates.(type) {
	case float64:
		return strconv.FormatFloat(c, 'f', -1, 64)
	case []any:
		parts := make([]string, len(c))
		position := false
		for i, inner := range c {
			_, position = inner.(float64)
			parts[i] = coordinatesWKT(inner)
		}
		if position {
			return strings.Join(parts, " ")
		}
		return "(" + strings.Join(parts, ", ") + ")"
	}
	return "?"
}

type wktParser struct {
	tokens []string
	points [][2]float64
}

func (p *wktParser) next() string {
	if len(p.tokens) == 0 {
		return ""
	}
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

func (p *wktParser) take(token string) bool {
	return len(p.tokens) > 0 && p.tokens[0] == token && p.next() == token
}

func (p *wktParser) geometry(depth int) bool {
	var member func() bool
	switch p.next() {
	case "POINT":
		return p.take("EMPTY") || p.take("(") && p.point() && p.take(")")
	case "LINESTRING":
		return p.take("EMPTY") || p.line()
	case "POLYGON":
		member = p.ring
	case "MULTIPOINT":
		member = func() bool {
			if p.take("(") {
				return p.point() && p.take(")")
			}
			return p.point()
		}
	case "MULTILINESTRING":
		member = p.line
	case "MULTIPOLYGON":
		member = func() bool { return p.list(p.ring) }
	case "GEOMETRYCOLLECTION":
		member = func() bool { return depth < maxCollectionDepth && p.geometry(depth+1) }
	default:
		return false
	}
	return p.take("EMPTY") || p.list(member)
}

func (p *wktParser) list(member func() bool) bool {
	for more := p.take("("); more && member(); more = p.take(",") {
		if p.take(")") {
			return true
		}
	}
	return false
}

func (p *wktParser) point() bool {
	longitude, err1 := strconv.ParseFloat(p.next(), 64)
	latitude, err2 := strconv.ParseFloat(p.next(), 64)
	p.points = append(p.points, [2]float64{longitude, latitude})
	return err1 == nil && err2 == nil && NonFinite(longitude) == "" && math.Abs(latitude) <= 90
}

func (p *wktParser) line() bool {
	p.points = p.points[:0]
	return p.list(p.point) && len(p.points) >= 2
}

func (p *wktParser) ring() bool {
	return p.line() && len(p.points) >= 4 && p.points[0] == p.points[len(p.points)-1]
}
