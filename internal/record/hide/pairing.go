package hide

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
)

// pairFields walks a type beside another version of it. It calls each for every field whose record is in both, with
// the fields of the version that are the same one: by name, by an alias or, with byNumber, by Protobuf's number.
func pairFields(record, version *model.Type, byNumber bool, each func(f *model.Field, path string, matches []*model.Field)) {
	p := pairing{byNumber: byNumber, each: each, done: map[[2]*model.Type]bool{}}
	p.types(record, version, "")
}

type pairing struct {
	byNumber bool
	each     func(f *model.Field, path string, matches []*model.Field)
	done     map[[2]*model.Type]bool
}

func (p *pairing) types(record, version *model.Type, parent string) {
	pair := [2]*model.Type{record, version}
	if record.Kind != model.Record || version.Kind != model.Record || p.done[pair] {
		return
	}
	p.done[pair] = true
	// A union's branches come and go, so each is paired with all of the other side.
	switch {
	case record.Wrapper:
		for _, branch := range record.Fields {
			p.types(branch.Type, version, parent)
		}
	case version.Wrapper:
		for _, branch := range version.Fields {
			p.types(record, branch.Type, parent)
		}
	default:
		p.fields(record, version, parent)
	}
}

func (p *pairing) fields(record, version *model.Type, parent string) {
	byName := map[string][]*model.Field{}
	byNumber := map[int32]*model.Field{}
	for _, f := range version.Fields {
		for _, name := range lowerCaseNames(f) {
			byName[name] = append(byName[name], f)
		}
		if p.byNumber && f.Number != 0 {
			byNumber[f.Number] = f
		}
	}
	for _, f := range record.Fields {
		var matches []*model.Field
		for _, name := range lowerCaseNames(f) {
			matches = append(matches, byName[name]...)
		}
		if match := byNumber[f.Number]; match != nil && !slices.Contains(matches, match) {
			matches = append(matches, match)
		}
		path := model.Path(parent, f.Name)
		p.each(f, path, matches)
		for _, match := range matches {
			p.types(f.Type, match.Type, path)
		}
	}
}

func lowerCaseNames(f *model.Field) []string {
	all := append([]string{f.Name}, f.Aliases...)
	for i, name := range all {
		all[i] = strings.ToLower(name)
	}
	return all
}
