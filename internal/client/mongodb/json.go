package mongodb

import (
	"encoding/base64"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"go.mongodb.org/mongo-driver/v2/bson"
)

// sortableTime has one width, so that times compare as text.
const sortableTime = "2006-01-02T15:04:05.000000Z"

// appendObject writes plain JSON. The driver's own is Extended JSON, where an id or a date is an object that no key could equal.
func appendObject(dst []byte, document bson.Raw, wanted func(string) bool) []byte {
	dst = append(dst, '{')
	opened := len(dst)
	elements, _ := document.Elements() // the server stores only valid BSON
	for _, element := range elements {
		if wanted != nil && !wanted(element.Key()) {
			continue
		}
		if len(dst) > opened {
			dst = append(dst, ',')
		}
		dst = append(appendText(dst, element.Key()), ':')
		dst = appendValue(dst, element.Value())
	}
	return append(dst, '}')
}

func appendValue(dst []byte, v bson.RawValue) []byte {
	switch v.Type {
	case bson.TypeEmbeddedDocument:
		return appendObject(dst, v.Document(), nil)
	case bson.TypeArray:
		dst = append(dst, '[')
		elements, _ := v.Array().Values()
		for i, element := range elements {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendValue(dst, element)
		}
		return append(dst, ']')
	case bson.TypeNull, bson.TypeUndefined:
		return append(dst, "null"...)
	case bson.TypeBoolean:
		return strconv.AppendBool(dst, v.Boolean())
	case bson.TypeInt32, bson.TypeInt64:
		return strconv.AppendInt(dst, v.AsInt64(), 10)
	case bson.TypeDouble:
		return appendNumber(dst, strconv.FormatFloat(v.Double(), 'g', -1, 64), math.IsNaN(v.Double()) || math.IsInf(v.Double(), 0))
	case bson.TypeDecimal128:
		number := v.Decimal128()
		return appendNumber(dst, number.String(), number.IsNaN() || number.IsInf() != 0)
	case bson.TypeString:
		return appendText(dst, v.StringValue())
	case bson.TypeObjectID:
		return appendText(dst, v.ObjectID().Hex())
	case bson.TypeDateTime:
		return appendText(dst, v.Time().UTC().Format(sortableTime))
	case bson.TypeBinary:
		subtype, data := v.Binary()
		if id, err := uuid.FromBytes(data); err == nil && subtype == bson.TypeBinaryUUID {
			return appendText(dst, id.String())
		}
		return appendText(dst, base64.StdEncoding.EncodeToString(data))
	default:
		return appendText(dst, v.String())
	}
}

// appendNumber quotes NaN and the infinities, which JSON lacks.
func appendNumber(dst []byte, text string, isSpecial bool) []byte {
	if isSpecial {
		return appendText(dst, text)
	}
	return append(dst, text...)
}

func appendText(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // it mends what is not UTF-8, the only possible error
	return dst
}
