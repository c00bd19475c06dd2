package contract

import (
	"cmp"
	"fmt"
	"strconv"
)

// The metrics of the standard's library that weir measures.
const (
	NullValues    = "nullValues"
	MissingValues = "missingValues"
	InvalidValues = "invalidValues"
	RowCount      = "rowCount"
)

// Check is an entry under `quality`.
type Check struct {
	Type   string `yaml:"type"`
	Metric string `yaml:"metric"`
	// Legacy and ValidValues are how version 3.0 names the metric and its argument.
	Legacy      string `yaml:"rule"`
	ValidValues []any  `yaml:"validValues"`
	Unit        string `yaml:"unit"`
	Arguments   struct {
		ValidValues   []any  `yaml:"validValues"`
		MissingValues []any  `yaml:"missingValues"`
		Pattern       string `yaml:"pattern"`
	} `yaml:"arguments"`
	Rest map[string]any `yaml:",inline"`

	// Rule is its name in metrics. Keyword is the end of that.
	Rule, Keyword string `yaml:"-"`
	// limits has the operands of each operator that it has.
	limits map[string][2]float64
}

// operators take a measure, and one or two limits. As in the standard, "between" leaves out its ends.
var operators = map[string]func(measure, a, b float64) bool{
	"mustBe":                 func(m, a, _ float64) bool { return m == a },
	"mustNotBe":              func(m, a, _ float64) bool { return m != a },
	"mustBeGreaterThan":      func(m, a, _ float64) bool { return m > a },
	"mustBeGreaterOrEqualTo": func(m, a, _ float64) bool { return m >= a },
	"mustBeLessThan":         func(m, a, _ float64) bool { return m < a },
	"mustBeLessOrEqualTo":    func(m, a, _ float64) bool { return m <= a },
	"mustBeBetween":          func(m, a, b float64) bool { return m > a && m < b },
	"mustNotBeBetween":       func(m, a, b float64) bool { return m <= a || m >= b },
}

var legacyMetrics = map[string]string{"nullCheck": NullValues, "validValues": InvalidValues}

func (c *Check) prepare(element string, taken map[string]int) error {
	c.Type = cmp.Or(c.Type, "library")
	c.Metric = cmp.Or(c.Metric, legacyMetrics[c.Legacy], c.Legacy)
	c.Arguments.ValidValues = append(c.Arguments.ValidValues, c.ValidValues...)
	c.Keyword = cmp.Or(c.Metric, c.Type)
	taken[c.Keyword]++
	if n := taken[c.Keyword]; n > 1 {
		c.Keyword += "_" + strconv.Itoa(n)
	}
	c.Rule = element + "." + c.Keyword
	if c.Type != "library" {
		return nil
	}
	c.limits = map[string][2]float64{}
	for name, value := range c.Rest {
		if operators[name] == nil {
			continue
		}
		operands, _ := value.([]any)
		if name != "mustBeBetween" && name != "mustNotBeBetween" {
			operands = []any{value, value}
		} else if len(operands) != 2 {
			return fmt.Errorf("%s of %s must be a list of two numbers", name, c.Rule)
		}
		first, firstErr := strconv.ParseFloat(fmt.Sprint(operands[0]), 64)
		second, secondErr := strconv.ParseFloat(fmt.Sprint(operands[1]), 64)
		if firstErr != nil || secondErr != nil {
			return fmt.Errorf("%s of %s must be a number; for a share, add unit: percent", name, c.Rule)
		}
		c.limits[name] = [2]float64{first, second}
	}
	return nil
}

// IsMeasured is false for a metric that weir does not have.
func (c *Check) IsMeasured() bool {
	return c.Metric == NullValues || c.Metric == MissingValues || c.Metric == InvalidValues || c.Metric == RowCount
}

// Allows reports whether a window meets the check's thresholds, given how many of its records the metric counts.
func (c *Check) Allows(counted, records int64) bool {
	measure := float64(counted)
	if c.Metric == RowCount {
		measure = float64(records)
	} else if c.Unit == "percent" || c.Unit == "%" {
		measure = 100 * measure / float64(max(records, 1))
	}
	for name, limits := range c.limits {
		if !operators[name](measure, limits[0], limits[1]) {
			return false
		}
	}
	return true
}

// Thresholds returns the library's checks in and below an element that have one.
func (e *Element) Thresholds() (checks []*Check) {
	if e == nil {
		return nil
	}
	for _, check := range e.Quality {
		if len(check.limits) > 0 {
			checks = append(checks, check)
		}
	}
	for _, property := range e.Properties {
		checks = append(checks, property.Thresholds()...)
	}
	return append(checks, e.Items.Thresholds()...)
}
