package layout

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"unicode"

	"github.com/weir/weir/internal/record/model"
)

const (
	maxNameLength = 300
	suffixLength  = len("_0a1b2c3d")
)

var reservedPrefixes = []string{
	"_TABLE_", "_FILE_", "_PARTITION", "_ROW_TIMESTAMP", "__ROOT__", "_COLIDENTIFIER",
	"_CHANGE_SEQUENCE_NUMBER", "_CHANGE_TYPE", "_CHANGE_TIMESTAMP",
}

// MendName is the one rule that makes a name legal for a column. Whatever is not
// a letter, digit or accent becomes an underscore; a leading digit gets an
// underscore before it, and a prefix that BigQuery reserves gets an f.
func MendName(name string) string {
	mended := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) {
			return r
		}
		return '_'
	}, name)
	if mended == "" || (mended[0] >= '0' && mended[0] <= '9') {
		mended = "_" + mended
	}
	if isReserved(mended) {
		mended = "f" + mended
	}
	if len([]rune(mended)) > maxNameLength {
		return withSuffix(mended, name)
	}
	return mended
}

func isReserved(name string) bool {
	upper := strings.ToUpper(name)
	return slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(upper, prefix) })
}

// withSuffix depends on the original name alone, so that every pod and every
// schema version picks the same one.
func withSuffix(mended, original string) string {
	if isReserved(mended + "_") { // the suffix would complete the prefix
		mended = "f" + mended
	}
	return fmt.Sprintf("%s_%08x", truncate(mended, maxNameLength-suffixLength), crc32.ChecksumIEEE([]byte(original)))
}

func truncate(text string, characters int) string {
	if runes := []rune(text); len(runes) > characters {
		return string(runes[:characters])
	}
	return text
}

// assignNames gives each of a record's fields a column name that no sibling and nothing in reserved has,
// ignoring case. It tries the ways of naming in order, so an existing column or an exact name wins a collision.
func assignNames(fields []string, existing []*Column, reserved []string) []string {
	spelling := map[string]string{}
	for _, column := range existing {
		spelling[strings.ToLower(column.Name)] = column.Name
	}
	inTable := func(name string) string { return spelling[strings.ToLower(name)] }
	suffixed := func(name string) string { return withSuffix(MendName(name), name) }
	claims := []func(name string) string{
		// A field that once lost a collision keeps its suffixed column.
		func(name string) string { return inTable(suffixed(name)) },
		func(name string) string { return ifSame(name, inTable(name)) },
		inTable,
		func(name string) string { return ifSame(name, MendName(name)) },
		MendName,
		suffixed,
		func(name string) string { return suffixed(suffixed(name)) },
	}

	taken := map[string]bool{}
	for _, name := range reserved {
		taken[strings.ToLower(name)] = true
	}
	names := make([]string, len(fields))
	for _, claim := range claims {
		for i, field := range fields {
			if names[i] != "" {
				continue
			}
			if name := claim(field); name != "" && !taken[strings.ToLower(name)] {
				names[i] = name
				taken[strings.ToLower(name)] = true
			}
		}
	}
	return names
}

func ifSame(a, b string) string {
	if a == b {
		return a
	}
	return ""
}

// refuseFlatCollisions finds the declared fields that flattening gives one name. Neither has the better claim to
// that column, and a suffix would let a new version of the schema take it from the field that has filled it so far.
func (b *binder) refuseFlatCollisions(record *model.Type, wanted []string) {
	if b.policy.Schemaless || !slices.ContainsFunc(record.Fields, func(f *model.Field) bool { return f.Column != "" }) {
		return
	}
	owners := map[string]*model.Field{}
	for i, field := range record.Fields {
		name := strings.ToLower(wanted[i])
		if owner := owners[name]; owner != nil && owner.Column+field.Column != "" && !owner.Stray && !field.Stray {
			b.conflict(fmt.Sprintf("the fields %s and %s would both be the column %s", owner.Name, field.Name, wanted[i]),
				"give one of them another name under columns.rename, or set columns.flatten: {separator: __}")
		}
		owners[name] = field
	}
}
