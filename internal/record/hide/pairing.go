package hide

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
)

// pairFields walks a type beside other versions of it. It calls each for every field whose record is in any of them, with
// the fields of the versions that are the same one: by name, by an alias or, with byNumber, by Protobuf's number.
func pairFields(record *model.Type, versions []*model.Type, byNumber bool, each func(f *model.Field, path string, matches []*model.Field)) {
	p := pairing{byNumber: byNumber, each: each, done: map[[2]*model.Type]bool{}}
	p.types(record, versions, "")
}

type pairing struct {
	byNumber bool
	each     func(f *model.Field, path string, matches []*model.Field)
	done     map[[2]*model.Type]bool
}

func (p *pairing) types(record *model.Type, versions []*model.Type, parent string) {
	if record.Kind != model.Record {
		return
	}
	var records, branches []*model.Type
	for _, version := range versions {
		pair := [2]*model.Type{record, version}
		if version.Kind != model.Record || p.done[pair] {
			continue
		}
		p.done[pair] = true
		if version.Wrapper && !record.Wrapper {
			branches = append(branches, typesOf(version.Fields)...)
		} else {
			records = append(records, version)
		}
	}
	// A union's branches come and go, so each is paired with all of the other side.
	if len(branches) > 0 {
		p.types(record, branches, parent)
	}
	switch {
	case len(records) == 0:
	case record.Wrapper:
		for _, branch := range record.Fields {
			p.types(branch.Type, records, parent)
		}
	default:
		p.fields(record, distinctFields(records), parent)
	}
}

func (p *pairing) fields(record *model.Type, others []*model.Field, parent string) {
	byName := map[string][]*model.Field{}
	byNumber := map[int32][]*model.Field{}
	for _, f := range others {
		for _, name := range lowerCaseNames(f) {
			byName[name] = append(byName[name], f)
		}
		if p.byNumber && f.Number != 0 {
			byNumber[f.Number] = append(byNumber[f.Number], f)
		}
	}
	for _, f := range record.Fields {
		var matches []*model.Field
		for _, name := range lowerCaseNames(f) {
			matches = append(matches, byName[name]...)
		}
		for _, match := range byNumber[f.Number] {
			if !slices.Contains(matches, match) {
				matches = append(matches, match)
			}
		}
		path := model.Path(parent, f.Name)
		p.each(f, path, matches)
		p.types(f.Type, typesOf(matches), path)
	}
}

// distinctFields returns each field of some versions once. Versions share the fields that they have in common,
// mostly in the same order, so hundreds of them cost little more than one.
func distinctFields(versions []*model.Type) (distinct []*model.Field) {
	positions := map[*model.Field]int{}
	for _, version := range versions {
		likely := 0
		for _, f := range version.Fields {
			if likely < len(distinct) && distinct[likely] == f {
				likely++
			} else if position, known := positions[f]; known {
				likely = position + 1
			} else {
				positions[f] = len(distinct)
				distinct = append(distinct, f)
			}
		}
	}
	return distinct
}

func typesOf(fields []*model.Field) []*model.Type {
	types := make([]*model.Type, len(fields))
	for i, f := range fields {
		types[i] = f.Type
	}
	return types
}

func lowerCaseNames(f *model.Field) []string {
	all := append([]string{f.Name}, f.Aliases...)
	for i, name := range all {
		all[i] = strings.ToLower(name)
	}
	return all
}
