package verify

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/timetext"
)

func decodeExactly(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// differences returns the paths of the columns in which a stored row is not the one that was made, each once.
// A made row is as layout renders it in JSON, and a stored one as a query gives it.
func (s queriedTable) differences(made map[string]any, columns []*layout.Column, stored []any) []string {
	found := recordDifferences("", made, columns, stored)
	found = slices.DeleteFunc(found, func(path string) bool {
		column := layout.Find(s.Columns, path)
		return strings.EqualFold(path, model.Path(s.namespace, layout.LoadTimeColumn)) || column != nil && column.IsTagged()
	})
	slices.Sort(found)
	return slices.Compact(found)
}

// recordDifferences passes over a column that was not made, since BigQuery fills it with its default.
func recordDifferences(parent string, made map[string]any, columns []*layout.Column, stored []any) (found []string) {
	matched := 0
	for i, column := range columns {
		value, isMade := made[column.Name]
		if !isMade {
			continue
		}
		matched++
		path := model.Path(parent, column.Name)
		if !column.Repeated {
			found = append(found, valueDifferences(path, value, column, stored[i])...)
			continue
		}
		madeElements, _ := value.([]any)
		storedElements, _ := stored[i].([]any)
		if len(madeElements) != len(storedElements) {
			found = append(found, path)
			continue
		}
		for j, element := range madeElements {
			found = append(found, valueDifferences(path, element, column, storedElements[j])...)
		}
	}
	if matched == len(made) {
		return found
	}
	for name, value := range made {
		list, isList := value.([]any)
		if value != nil && (!isList || len(list) > 0) && layout.Find(columns, name) == nil {
			found = append(found, model.Path(parent, name))
		}
	}
	return found
}

func valueDifferences(path string, made any, column *layout.Column, stored any) []string {
	fields, isRecord := made.(map[string]any)
	if values, isStored := stored.([]any); isRecord && isStored {
		return recordDifferences(path, fields, column.Fields, values)
	}
	if !isSame(column.Type, made, stored) {
		return []string{path}
	}
	return nil
}

func isSame(typ layout.Type, made, stored any) bool {
	if text, isText := stored.(string); isText && typ == layout.JSON {
		var value any
		return decodeExactly([]byte(text), &value) == nil && isSameJSON(made, value)
	}
	// BigQuery spells a shape or an interval anew, so only its presence is compared.
	if made == nil || stored == nil || typ == layout.Geography || typ == layout.Interval {
		return (made == nil) == (stored == nil)
	}
	text := fmt.Sprint(made)
	switch stored := stored.(type) {
	case float64:
		number, err := strconv.ParseFloat(text, 64)
		return err == nil && (number == stored || math.IsNaN(number) && math.IsNaN(stored))
	case []byte:
		return text == base64.StdEncoding.EncodeToString(stored)
	case time.Time:
		return text == stored.Format(time.RFC3339Nano)
	}
	storedText := fmt.Sprint(stored)
	switch typ {
	case layout.Numeric, layout.BigNumeric:
		return isSameNumber(text, storedText)
	case layout.DateTime, layout.Time:
		madeMicros, _ := timetext.Parse([]byte(text))
		storedMicros, kind := timetext.Parse([]byte(storedText))
		return kind != model.Null && madeMicros == storedMicros
	default:
		return text == storedText
	}
}

func isSameNumber(a, b string) bool {
	x, _, errA := apd.NewFromString(a)
	y, _, errB := apd.NewFromString(b)
	return a == b || errA == nil && errB == nil && x.Cmp(y) == 0
}

// isSameJSON allows for BigQuery, which sorts an object's keys, and keeps a number as a double unless it is a whole one of 64 bits.
func isSameJSON(made, stored any) bool {
	switch made := made.(type) {
	case map[string]any:
		members, isObject := stored.(map[string]any)
		return isObject && maps.EqualFunc(made, members, isSameJSON)
	case []any:
		elements, isArray := stored.([]any)
		return isArray && slices.EqualFunc(made, elements, isSameJSON)
	case json.Number:
		number, isNumber := stored.(json.Number)
		_, signedErr := made.Int64()
		_, unsignedErr := strconv.ParseUint(string(made), 10, 64)
		if signedErr == nil || unsignedErr == nil {
			return isNumber && isSameNumber(string(made), string(number))
		}
		x, _ := made.Float64()
		y, _ := number.Float64()
		return isNumber && x == y
	default:
		return made == stored
	}
}
