package avro

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"github.com/weir/weir/internal/record/model"
)

// noCell stands for the null branch, which has no field.
const noCell = -1

func (c *compiler) compileUnion(branches []avro.SchemaNode, namespace string, field properties) step {
	null := slices.IndexFunc(branches, func(branch avro.SchemaNode) bool { return branch.Type == "null" })
	var nullTags []string
	if null >= 0 {
		nullTags = tagsOf(branches[null].Props)
	}
	if len(branches) == 1 || len(branches) == 2 && null >= 0 {
		index := 0
		if null == 0 {
			index = len(branches) - 1
		}
		s := c.compile(&branches[index], namespace, field)
		s.choices = uint8(len(branches))
		s.valueIndex = uint8(index)
		s.least = cost{bytes: 1}
		return s.tagged(nullTags)
	}

	var steps []step
	cells := make([]int, len(branches))
	taken := map[string]bool{}
	for i := range branches {
		cells[i] = len(steps)
		if i == null {
			cells[i] = noCell
			continue
		}
		branch := c.definitions.resolve(&branches[i], namespace)
		steps = append(steps, c.compile(&branches[i], namespace, nil).named(branchName(branch, taken)))
	}
	r := recordOf(&model.Type{Kind: model.Record, Wrapper: true}, steps...)
	for _, branch := range r.typ.Fields {
		branch.Nullable = true
	}
	return step{op: readUnion, record: r, cells: cells, typ: r.typ, least: cost{bytes: 1}}.tagged(nullTags)
}

// branchName depends on neither the branch's position nor its siblings, so that
// a union can grow. It has no dots, which part the names in a field's path. Only
// where that makes two names one, as with a.b_c and a_b.c, is the later one marked.
func branchName(branch *avro.SchemaNode, taken map[string]bool) string {
	fullName := nameOf(branch)
	name := strings.ReplaceAll(fullName, ".", "_")
	for taken[name] {
		name = fmt.Sprintf("%s_%08x", name, crc32.ChecksumIEEE([]byte(fullName)))
	}
	taken[name] = true
	return name
}
