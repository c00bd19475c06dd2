package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/support/suggest"
)

// setScalar parses text as v's type. Its errors read on from the key's name.
func setScalar(v reflect.Value, text string, k Key) (err error) {
	switch target := v.Addr().Interface().(type) {
	case *string:
		*target = text
		if choices := k.Field.Tag.Get("oneof"); choices != "" {
			err = oneOf(text, strings.Fields(choices))
		}
	case *bool:
		*target, err = parseBool(text)
	case *int:
		if *target, err = strconv.Atoi(text); err != nil {
			err = fmt.Errorf("must be a whole number, not %q", text)
		}
	case *float64:
		if *target, err = strconv.ParseFloat(text, 64); err != nil {
			err = fmt.Errorf("must be a number such as 0.99, not %q", text)
		}
	case *Bytes:
		*target, err = parseBytes(text)
	case *Duration:
		*target, err = ParseDuration(text)
	case *Start:
		*target, err = parseStart(text)
	case *Secret:
		if *target != (Secret{}) && text != "" {
			name := strings.TrimSuffix(k.Name, twinSuffix)
			return fmt.Errorf("sets a secret twice; keep either %s or %s", name, name+twinSuffix)
		}
		if k.Twin {
			target.file = text
		} else {
			target.inline = text
		}
	case **TLS:
		on, notBool := parseBool(text)
		if notBool != nil {
			return fmt.Errorf("must be true, false or a mapping, not %q", text)
		}
		if on {
			*target = &TLS{}
		}
	case *ColumnType:
		target.Type = text
	case **Flatten:
		on, notBool := parseBool(text)
		if notBool != nil {
			return fmt.Errorf("must be true, false or a mapping such as {separator: __}, not %q", text)
		}
		if on {
			*target = &Flatten{Separator: "_"}
		}
	case *Added:
		target.Expr = text
	case *PartitionBy:
		if text != "none" {
			return fmt.Errorf("must be none or a mapping, such as {column: %s}", strconv.Quote(text))
		}
		*target = PartitionBy{None: true}
	default:
		panic(fmt.Sprintf("config: no parser for %s", v.Type()))
	}
	return err
}

func oneOf(text string, choices []string) error {
	if slices.Contains(choices, text) {
		return nil
	}
	return fmt.Errorf("must be %s, not %q%s", either(choices), text, suggest.Hint(text, choices))
}

func parseBool(text string) (bool, error) {
	word := strings.ToLower(text)
	if word != "true" && word != "false" {
		return false, fmt.Errorf("must be true or false, not %q", text)
	}
	return word == "true", nil
}

var (
	sizeForm  = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([A-Za-z]+)$`)
	sizeUnits = map[string]float64{
		"B": 1, "kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9,
		"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30,
		"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, // as Kubernetes spells them
	}
	daysForm = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(\d.*)?$`)
)

// SizeUnits returns the units that Bytes can be written in.
func SizeUnits() []string { return slices.Sorted(maps.Keys(sizeUnits)) }

func parseBytes(text string) (Bytes, error) {
	if parts := sizeForm.FindStringSubmatch(text); parts != nil {
		number, err := strconv.ParseFloat(parts[1], 64)
		if unit, known := sizeUnits[parts[2]]; known && err == nil && number*unit < math.MaxInt64 {
			return Bytes(number * unit), nil
		}
	}
	return 0, fmt.Errorf("must be a size with a unit, such as 128MiB or 1GiB, not %q", text)
}

// ParseDuration reads a positive span in Go's units, which may follow a number
// of days: 90s, 30d, 1d12h. Its error reads on from the name of a key or flag.
func ParseDuration(text string) (Duration, error) {
	var days float64
	rest := text
	if parts := daysForm.FindStringSubmatch(text); parts != nil {
		days, _ = strconv.ParseFloat(parts[1], 64) // too many digits give +Inf, refused below
		rest = cmp.Or(parts[2], "0")
	}
	span, err := time.ParseDuration(rest)
	daySpan := days * float64(24*time.Hour)
	if total := daySpan + float64(span); err != nil || total <= 0 || total >= math.MaxInt64 {
		return 0, fmt.Errorf("must be a positive duration with a unit, such as 90s, 5m, 12h or 30d, not %q", text)
	}
	return Duration(daySpan) + span, nil
}

// ParseTime reads a time as a person gives it on a command line or in a query.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if text == "now" || text == "0s" {
		return now, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	// A shorter number is a duration without its unit, a date without its dashes, or epoch seconds.
	const shortestMillis = 12
	if millis, err := strconv.ParseInt(text, 10, 53); err == nil && (len(text) >= shortestMillis || millis == 0) {
		return time.UnixMilli(millis), nil
	}
	if ago, err := ParseDuration(text); err == nil {
		return now.Add(-ago), nil
	}
	return time.Time{}, errors.New("must be a time such as 2026-03-01T10:00:00Z, a date in UTC, epoch milliseconds, a duration ago such as 90m or 2d, or now")
}

// StartModes are the words that a Start can be, besides a time.
var StartModes = []string{"earliest", "latest", "committed"}

func parseStart(text string) (Start, error) {
	if slices.Contains(StartModes, text) {
		return Start{Mode: text}, nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return Start{}, fmt.Errorf("must be earliest, latest, committed or a time such as 2026-01-31T00:00:00Z, not %q%s", text, suggest.Hint(text, StartModes))
	}
	return Start{Mode: "time", Time: at}, nil
}
