package table

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	rest "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/internal/fault"
)

func parametersOf(params map[string]any) (parameters []*rest.QueryParameter, err error) {
	for _, name := range slices.Sorted(maps.Keys(params)) {
		v := reflect.ValueOf(params[name])
		if !v.IsValid() {
			return nil, fmt.Errorf("the query parameter %s is nil, which has no type", name)
		}
		typ, err := parameterType(v.Type())
		if err != nil {
			return nil, fmt.Errorf("the query parameter %s: %w", name, err)
		}
		parameters = append(parameters, &rest.QueryParameter{Name: name, ParameterType: typ, ParameterValue: parameterValue(v, typ)})
	}
	return parameters, nil
}

var scalarKinds = map[reflect.Kind]string{
	reflect.String: "STRING", reflect.Bool: "BOOL", reflect.Int: "INT64", reflect.Int32: "INT64", reflect.Int64: "INT64",
}

func parameterType(t reflect.Type) (*rest.QueryParameterType, error) {
	switch {
	case t == reflect.TypeFor[time.Time]():
		return &rest.QueryParameterType{Type: "TIMESTAMP"}, nil
	case t == reflect.TypeFor[[]byte]():
		return &rest.QueryParameterType{Type: "BYTES"}, nil
	case scalarKinds[t.Kind()] != "":
		return &rest.QueryParameterType{Type: scalarKinds[t.Kind()]}, nil
	case t.Kind() == reflect.Slice:
		element, err := parameterType(t.Elem())
		return &rest.QueryParameterType{Type: "ARRAY", ArrayType: element}, err
	case t.Kind() == reflect.Struct:
		record := &rest.QueryParameterType{Type: "STRUCT"}
		for field := range t.Fields() {
			member, err := parameterType(field.Type)
			if err != nil {
				return nil, err
			}
			record.StructTypes = append(record.StructTypes, &rest.QueryParameterTypeStructTypes{Name: field.Name, Type: member})
		}
		return record, nil
	}
	return nil, fmt.Errorf("%s has no type in BigQuery", t)
}

func parameterValue(v reflect.Value, typ *rest.QueryParameterType) *rest.QueryParameterValue {
	// If the empty string were left out of the request, BigQuery would read it as NULL.
	out := &rest.QueryParameterValue{ForceSendFields: []string{"Value"}}
	switch typ.Type {
	case "ARRAY":
		out.ForceSendFields = []string{"ArrayValues"}
		for i := range v.Len() {
			out.ArrayValues = append(out.ArrayValues, parameterValue(v.Index(i), typ.ArrayType))
		}
	case "STRUCT":
		out.ForceSendFields = nil
		out.StructValues = map[string]rest.QueryParameterValue{}
		for i, member := range typ.StructTypes {
			out.StructValues[member.Name] = *parameterValue(v.Field(i), member.Type)
		}
	case "TIMESTAMP":
		out.Value = v.Interface().(time.Time).UTC().Format("2006-01-02 15:04:05.999999-07:00")
	case "BYTES":
		out.Value = base64.StdEncoding.EncodeToString(v.Bytes())
	case "BOOL":
		out.Value = strconv.FormatBool(v.Bool())
	case "INT64":
		out.Value = strconv.FormatInt(v.Int(), 10)
	default:
		out.Value = v.String()
	}
	return out
}

var errShape = errors.New("the answer does not match its own schema")

func emitRows(page *rest.GetQueryResultsResponse, each func(row []any) error) error {
	for _, row := range page.Rows {
		values, err := rowOf(page.Schema, row)
		if err != nil {
			// err is not passed on, because it may quote a value.
			return fault.Wait(fault.Unavailable, fmt.Errorf("read a query's rows: %w", errShape))
		}
		if err := each(values); err != nil {
			return err
		}
	}
	return nil
}

func rowOf(schema *rest.TableSchema, row *rest.TableRow) (values []any, err error) {
	if schema == nil || len(row.F) != len(schema.Fields) {
		return nil, errShape
	}
	values = make([]any, len(row.F))
	for i, field := range schema.Fields {
		if values[i], err = valueOf(field, field.Mode == "REPEATED", row.F[i].V); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// valueOf reads a cell. An array is [{"v": …}, …], and a RECORD is {"f": [{"v": …}, …]}.
func valueOf(field *rest.TableFieldSchema, repeated bool, cell any) (any, error) {
	switch cell := cell.(type) {
	case nil:
		return nil, nil
	case string:
		return scalarOf(field.Type, cell)
	case []any:
		if repeated {
			return cellsOf(cell, func(_ int, v any) (any, error) { return valueOf(field, false, v) })
		}
	case map[string]any:
		if members, _ := cell["f"].([]any); len(members) == len(field.Fields) {
			return cellsOf(members, func(i int, v any) (any, error) {
				return valueOf(field.Fields[i], field.Fields[i].Mode == "REPEATED", v)
			})
		}
	}
	return nil, errShape
}

func cellsOf(cells []any, read func(i int, v any) (any, error)) (values []any, err error) {
	values = make([]any, len(cells))
	for i, cell := range cells {
		wrapper, ok := cell.(map[string]any)
		if !ok {
			return nil, errShape
		}
		if values[i], err = read(i, wrapper["v"]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func scalarOf(typ, text string) (any, error) {
	switch typ {
	case "INTEGER", "INT64":
		return strconv.ParseInt(text, 10, 64)
	case "FLOAT", "FLOAT64":
		return strconv.ParseFloat(text, 64)
	case "BOOLEAN", "BOOL":
		return strconv.ParseBool(text)
	case "BYTES":
		return base64.StdEncoding.AppendDecode([]byte{}, []byte(text))
	case "TIMESTAMP":
		micros, err := strconv.ParseInt(text, 10, 64)
		return time.UnixMicro(micros).UTC(), err
	}
	return text, nil
}
