package beast

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/tool/draft"
)

func (p *process) schema() block {
	var refresh string
	if p.flag("REFRESH_CACHE", false) {
		refresh = p.duration("TIL_IN_MINUTES", 60_000)
	}
	return draft.Mapping("schema", p.stencil(), p.key("message", draft.Scalar(p.required("PROTO_SCHEMA")), "PROTO_SCHEMA"), p.key("refresh", refresh, "TIL_IN_MINUTES"))
}

// stencil copies no part of the URL that could be a secret.
func (p *process) stencil() block {
	const variable = "STENCIL_URL"
	text := p.required(variable)
	address, err := url.Parse(text)
	switch {
	case text == "":
		return nil
	case err != nil || address.Host == "":
		p.refuse(variable, "is not a URL; it starts with http:// or https://")
		return nil
	}
	var headers block
	if address.User != nil {
		file := p.name + ".stencil-authorization"
		headers = draft.Mapping("headers_file", p.key("Authorization", draft.Scalar(file), variable))
		address.User = nil
		p.note(draft.ToDo, variable, "its credentials go in a header; save `Basic <user:password in base64>` as %s, beside the config", file)
	}
	// An @ further on is what remains of credentials with a / or # in them.
	if address.RawQuery == "" && address.Fragment == "" && !strings.Contains(address.Path, "@") {
		return append(p.key("url", draft.Scalar(address.String()), variable), headers...)
	}
	reference := variable
	if len(p.processes) > 1 {
		reference += "_" + strconv.Itoa(slices.Index(p.processes, p)+1)
	}
	p.note(draft.ToDo, variable, "it may hold a token, so the config only refers to it; set %s for weir", reference)
	return append(p.key("url", "${"+reference+"}", variable), headers...)
}

const mappingVariable = "PROTO_COLUMN_MAPPING"

// columnMapping is PROTO_COLUMN_MAPPING by path.
type columnMapping struct {
	*process
	keep   []string
	rename block
	// selects is set once a field is found that the mapping leaves out.
	selects bool
}

// columns reports whether it hides fields, too.
func (p *process) columns() (_ block, hides bool) {
	if p.MappingSchema == nil || p.secret(mappingVariable) == "" {
		return nil, false
	}
	var numbered map[string]any
	if json.Unmarshal([]byte(p.secret(mappingVariable)), &numbered) != nil {
		p.refuse(mappingVariable, `is not a JSON object, such as {"1":"id"}`)
		return nil, false
	}
	message, err := p.MappingSchema.Message(p.secret("PROTO_SCHEMA"))
	if err != nil {
		p.refuse("PROTO_SCHEMA", "is not in the schema of --column-mapping: %v", err)
		return nil, false
	}
	m := columnMapping{process: p}
	m.add(message, numbered, "")
	if len(m.keep) == 0 {
		p.refuse(mappingVariable, "names no field of %s", message.FullName())
	}
	if !m.selects {
		m.keep = nil
	}
	return draft.Mapping("columns", p.key("keep", draft.List(m.keep), mappingVariable), draft.Mapping("rename", m.rename)), m.selects
}

func (m *columnMapping) add(message protoreflect.MessageDescriptor, numbered map[string]any, parent string) {
	const recordName = "record_name"
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		number := strconv.Itoa(int(field.Number()))
		path := model.Path(parent, string(field.Name()))
		target, mapped := numbered[number]
		delete(numbered, number)
		if !mapped {
			m.selects = true
			continue
		}
		inner, isNested := target.(map[string]any)
		if isNested {
			target = inner[recordName]
			delete(inner, recordName)
		}
		name, isText := target.(string)
		switch {
		case !isText || name == "" || isNested && field.Message() == nil:
			m.refuse(mappingVariable, "must give %s a column's name or, if it is a message, an object with a %s", path, recordName)
			continue
		case name != string(field.Name()):
			m.rename = append(m.rename, m.key(draft.Scalar(path), draft.Scalar(name), mappingVariable)...)
		}
		if isNested {
			m.add(field.Message(), inner, path)
		} else {
			m.keep = append(m.keep, path)
		}
	}
	if len(numbered) > 0 {
		m.note(draft.Differs, mappingVariable, "%s has no field numbered %q", message.FullName(), slices.Sorted(maps.Keys(numbered)))
	}
}
