// Package contract reads files in the Open Data Contract Standard, version 3, as far as they are about records.
package contract

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Contract is one file.
type Contract struct {
	Kind       string     `yaml:"kind"`
	APIVersion string     `yaml:"apiVersion"`
	Objects    []*Element `yaml:"schema"`
	SLA        []struct {
		Property, Unit, Element string
		Value                   any
	} `yaml:"slaProperties"`
	DefaultElement string `yaml:"slaDefaultElement"`
}

// Element is an object of the contract's schema, one of its properties, or an array's items.
type Element struct {
	Name         string `yaml:"name"`
	PhysicalName string `yaml:"physicalName"`
	LogicalType  string `yaml:"logicalType"`
	// Options keep their spelling, so that a number stays exact.
	Options    map[string]yaml.Node `yaml:"logicalTypeOptions"`
	Required   bool                 `yaml:"required"`
	Unique     bool                 `yaml:"unique"`
	Properties []*Element           `yaml:"properties"`
	Items      *Element             `yaml:"items"`
	Quality    []*Check             `yaml:"quality"`

	// Latencies are set for an object.
	Latencies []Latency `yaml:"-"`
}

// Latency is how old the data may be. Field, if set, is the path of the time that it is counted from.
type Latency struct {
	Limit time.Duration
	Field string
}

// Rule names the latency.
func (l Latency) Rule() string { return strings.TrimSuffix("contract."+l.Field, ".") + ".latency" }

// Parse reads a contract, and refuses one that it could only misread.
func Parse(text []byte) (*Contract, error) {
	c := new(Contract)
	if err := yaml.Unmarshal(text, c); err != nil {
		return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	if c.Kind != "DataContract" || !strings.HasPrefix(strings.TrimPrefix(c.APIVersion, "v"), "3") {
		return nil, errors.New("it is not in version 3 of the Open Data Contract Standard, which has kind: DataContract and an apiVersion such as v3.1.0")
	}
	c.Objects = slices.DeleteFunc(c.Objects, isNil)
	if len(c.Objects) == 0 {
		c.Objects = []*Element{{}}
	}
	for _, object := range c.Objects {
		if err := object.prepare("contract"); err != nil {
			return nil, fmt.Errorf("%s: %w", object.Name, err)
		}
	}
	if err := c.readLatencies(); err != nil {
		return nil, err
	}
	return c, nil
}

func isNil[T any](p *T) bool { return p == nil }

// prepare names the checks in and below an element.
func (e *Element) prepare(name string) error {
	e.Quality = slices.DeleteFunc(e.Quality, isNil)
	e.Properties = slices.DeleteFunc(e.Properties, isNil)
	taken := map[string]int{}
	for _, check := range e.Quality {
		if err := check.prepare(name, taken); err != nil {
			return err
		}
	}
	for _, property := range e.Properties {
		if err := property.prepare(name + "." + property.Name); err != nil {
			return err
		}
	}
	if e.Items != nil {
		return e.Items.prepare(name + "[]")
	}
	return nil
}

const day = 24 * time.Hour

var units = map[string]time.Duration{
	"ms": time.Millisecond, "millisecond": time.Millisecond, "s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute, "h": time.Hour, "hr": time.Hour, "hour": time.Hour,
	"d": day, "day": day, "w": 7 * day, "week": 7 * day, "y": 365 * day, "yr": 365 * day, "year": 365 * day,
}

func (c *Contract) readLatencies() error {
	for _, promise := range c.SLA {
		if property := strings.ToLower(promise.Property); property != "latency" && property != "ly" && property != "freshness" {
			continue
		}
		value, _ := strconv.ParseFloat(fmt.Sprint(promise.Value), 64)
		unit := strings.ToLower(promise.Unit)
		limit := value * float64(cmp.Or(units[unit], units[strings.TrimSuffix(unit, "s")]))
		if !(limit >= 1 && limit < float64(200*units["y"])) {
			return errors.New("its latency needs a number above 0 as its value, and a unit of ms, s, m, h, d, w or y")
		}
		for element := range strings.SplitSeq(cmp.Or(promise.Element, c.DefaultElement), ",") {
			// An element is object.field, or a field alone. One that names no object of the contract holds for each.
			field := strings.TrimSpace(element)
			objects := c.Objects
			if owner, rest, isQualified := strings.Cut(field, "."); isQualified && c.named(owner) != nil {
				objects = []*Element{c.named(owner)}
				field = rest
			} else if isQualified && !slices.ContainsFunc(objects[0].Properties, func(p *Element) bool { return p.Name == owner }) {
				field = rest
			}
			for _, object := range objects {
				latency := (Latency{time.Duration(limit), field})
				if !slices.ContainsFunc(object.Latencies, func(l Latency) bool { return l.Field == field }) {
					object.Latencies = append(object.Latencies, latency)
				}
			}
		}
	}
	return nil
}

func (c *Contract) named(name string) *Element {
	for _, object := range c.Objects {
		if strings.EqualFold(object.Name, name) || strings.EqualFold(object.PhysicalName, name) {
			return object
		}
	}
	return nil
}

// For returns the object that describes a topic: the only one, or the one that is named like the topic, or else like
// its pipeline. It returns nil if there is none, and for a nil contract.
func (c *Contract) For(topic, pipeline string) *Element {
	switch {
	case c == nil:
		return nil
	case len(c.Objects) == 1:
		return c.Objects[0]
	}
	return cmp.Or(c.named(cmp.Or(topic, pipeline)), c.named(pipeline))
}
