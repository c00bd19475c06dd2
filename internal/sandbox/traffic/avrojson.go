package traffic

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"time"

	"github.com/google/uuid"
)

// AvroJSON spells a decoded Avro value for a person, and may change it. Avro's own JSON has decimals as bytes.
func AvroJSON(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(readable(value))
	return text.Bytes(), err
}

func readable(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key := range v {
			v[key] = readable(v[key])
		}
	case []any:
		for i := range v {
			v[i] = readable(v[i])
		}
	case []byte:
		characters := make([]rune, len(v))
		for i, b := range v {
			characters[i] = rune(b)
		}
		return string(characters)
	case *big.Rat:
		digits, _ := v.FloatPrec()
		return json.Number(v.FloatString(digits))
	case [16]byte:
		return uuid.UUID(v).String()
	case time.Time:
		return v.Format(time.RFC3339Nano)
	case time.Duration:
		return time.Time{}.Add(v).Format("15:04:05.999999")
	case float32:
		return textUnlessFinite(value, float64(v))
	case float64:
		return textUnlessFinite(value, v)
	}
	return value
}

func textUnlessFinite(value any, number float64) any {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return fmt.Sprint(number)
	}
	return value
}
