package reference

import (
	"cmp"
	"reflect"
	"regexp"
	"strings"
)

var manualPage = regexp.MustCompile(`docs/([\w-]+\.md(?:#[\w-]+)?)`)

func configPage(blocks []*block) (string, error) {
	p := newPage("Config keys", "the structs of internal/config",
		"[Configuration](../configuration.md) says how sizes, durations, paths, secrets and variables are written.")
	for _, b := range blocks {
		p.paragraph("## " + b.name)
		if len(b.under) > 1 || len(b.under) == 1 && b.under[0] != b.name {
			p.paragraph("At " + code(b.under...) + ".")
		}
		p.table("Key", "Type", "Default", "Meaning")
		for _, k := range b.keys {
			p.require(k.meaning, "the key config."+k.id, "write a comment above the field")
			p.row(code(strings.Fields(k.Name+" "+k.twin)...), k.typeCell(), k.defaultCell(), manualPage.ReplaceAllString(k.meaning, "[$1](../$1)"))
		}
	}
	return p.finish()
}

func (k *key) typeCell() string {
	f := k.form()
	cell := strings.Replace(f.name, "word", code(f.choices...), 1)
	if k.inner != nil {
		cell = strings.Replace(cell, "block", "["+k.inner.name+"](#"+strings.ReplaceAll(k.inner.name, ".", "")+")", 1)
	}
	return cell
}

func (k *key) defaultCell() string {
	zero := ""
	if k.Field.Type.Kind() == reflect.Bool {
		zero = code("false")
	}
	return cmp.Or(code(k.Field.Tag.Get("default")), k.fallback, strings.Replace(k.required, "R", "r", 1), zero)
}
