package fakebq

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/value"
)

const (
	maxPageRows  = 100_000
	maxPageBytes = 10 << 20
)

// A row of tabledata.list is {"f": [{"v": ...}, ...]}, and so is a RECORD.
type (
	restRow struct {
		F []restCell `json:"f"`
	}
	restCell struct {
		V any `json:"v"`
	}
)

func (s *Server) listRows(r restRequest) (any, error) {
	t, err := s.table(r.ref)
	if err != nil {
		return nil, err
	}
	after, afterErr := r.number("pageToken", 0)
	skip, skipErr := r.number("startIndex", 0)
	limit, limitErr := r.number("maxResults", maxPageRows)
	fields := t.Resource.Schema.Fields
	format, formatErr := parseRowFormat(r, fields)
	if err := cmp.Or(afterErr, skipErr, limitErr, formatErr); err != nil {
		return nil, err
	}
	if after > 0 {
		skip = 0 // the token already lies past startIndex
	}
	page, err := s.store.Read(t.Table, after, skip, int(min(limit, maxPageRows)), maxPageBytes)
	if err != nil {
		return nil, err
	}
	response := object{"kind": "bigquery#tableDataList", "etag": t.Resource.ETag, "totalRows": schema.Int64(t.Rows)}
	rows := make([]restRow, len(page.Rows))
	for i, values := range page.Rows {
		if rows[i], err = format.row(fields, values); err != nil {
			return nil, err
		}
	}
	if len(rows) > 0 {
		response["rows"] = rows
	}
	if page.More {
		response["pageToken"] = strconv.FormatInt(page.Last, 10)
	}
	return response, nil
}

// rowFormat turns stored values into the REST API's.
type rowFormat struct {
	int64Timestamps, isoTimestamps bool
	// selected is nil when every field is.
	selected map[*schema.Field]bool
}

func parseRowFormat(r restRequest, fields []*schema.Field) (rowFormat, error) {
	output := r.URL.Query().Get("formatOptions.timestampOutputFormat")
	format := rowFormat{
		int64Timestamps: r.flag("formatOptions.useInt64Timestamp") || output == "INT64",
		isoTimestamps:   output == "ISO8601_STRING",
	}
	list := r.URL.Query().Get("selectedFields")
	if list == "" {
		return format, nil
	}
	format.selected = map[*schema.Field]bool{}
	for path := range strings.SplitSeq(list, ",") {
		level := fields
		for name := range strings.SplitSeq(strings.TrimSpace(path), ".") {
			i := schema.Find(level, name)
			if i < 0 {
				return format, invalid("Selected field %s is not in the table's schema", path)
			}
			format.selected[level[i]] = true
			level = level[i].Fields
		}
		schema.Walk(level, func(_ string, f *schema.Field) { format.selected[f] = true })
	}
	return format, nil
}

// row keeps the table's order, whatever the order of selectedFields.
func (rf rowFormat) row(fields []*schema.Field, values []any) (restRow, error) {
	out := restRow{F: make([]restCell, 0, len(fields))}
	for i, f := range fields {
		if rf.selected != nil && !rf.selected[f] {
			continue
		}
		convert := rf.single
		if f.Mode == schema.Repeated {
			convert = rf.array
		}
		v, err := convert(f, values[i])
		if err != nil {
			return out, err
		}
		out.F = append(out.F, restCell{v})
	}
	return out, nil
}

func (rf rowFormat) array(f *schema.Field, stored any) (any, error) {
	text, _ := stored.(string)
	var elements []json.RawMessage
	if err := json.Unmarshal([]byte(cmp.Or(text, "[]")), &elements); err != nil {
		return nil, err
	}
	cells := make([]restCell, len(elements))
	for i, element := range elements {
		v, err := value.FromJSON(element, f.Type)
		if err == nil {
			cells[i].V, err = rf.single(f, v)
		}
		if err != nil {
			return nil, err
		}
	}
	return cells, nil
}

func (rf rowFormat) single(f *schema.Field, stored any) (any, error) {
	switch v := stored.(type) {
	case nil:
		return nil, nil
	case []byte:
		return base64.StdEncoding.EncodeToString(v), nil
	case float64:
		return cmp.Or(value.NonFinite(v), strconv.FormatFloat(v, 'g', -1, 64)), nil
	case string:
		return rf.text(f, v)
	}
	return fmt.Sprint(stored), nil
}

func (rf rowFormat) text(f *schema.Field, stored string) (any, error) {
	switch f.Type {
	case schema.Record:
		values, err := members(f.Fields, stored)
		if err != nil {
			return nil, err
		}
		return rf.row(f.Fields, values)
	case schema.Range:
		bounds := f.Members()
		values, err := members(bounds, stored)
		if err != nil {
			return nil, err
		}
		start, startErr := rf.single(bounds[0], values[0])
		end, endErr := rf.single(bounds[1], values[1])
		return fmt.Sprintf("[%v, %v)", cmp.Or[any](start, "UNBOUNDED"), cmp.Or[any](end, "UNBOUNDED")), errors.Join(startErr, endErr)
	case schema.Time, schema.DateTime:
		return strings.TrimSuffix(stored, ".000000"), nil
	case schema.Timestamp:
		return rf.timestamp(stored)
	}
	return stored, nil
}

func (rf rowFormat) timestamp(stored string) (any, error) {
	t, err := time.Parse(time.RFC3339Nano, stored)
	switch {
	case rf.isoTimestamps:
		return stored, err
	case rf.int64Timestamps:
		return strconv.FormatInt(t.UnixMicro(), 10), err
	}
	return strconv.FormatFloat(float64(t.UnixMicro())/1e6, 'E', -1, 64), err
}

// members reads a stored record. Fields added since it was stored are NULL.
func members(fields []*schema.Field, stored string) ([]any, error) {
	var byName map[string]json.RawMessage
	err := json.Unmarshal([]byte(stored), &byName)
	values := make([]any, len(fields))
	for i := 0; i < len(fields) && err == nil; i++ {
		if f := fields[i]; f.Mode == schema.Repeated {
			values[i] = string(byName[f.Name])
		} else {
			values[i], err = value.FromJSON(byName[f.Name], f.Type)
		}
	}
	return values, err
}
