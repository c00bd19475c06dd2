// Package pattern matches regular expressions as package regexp does, but several times faster on ASCII text.
//
// It works out in advance which set of the expression's instructions each byte leads to, so that a match
// is one look-up for each byte. Other text, and expressions that need too many sets, go to package regexp.
package pattern

import (
	"encoding/binary"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// These bound the table's memory, and the work of making it.
const (
	maxEntries      = 16 << 10
	maxInstructions = 1000
	maxWork         = 2 << 20
)

// Pattern is a compiled regular expression. It is immutable.
type Pattern struct {
	general *regexp.Regexp
	// classes groups the bytes that the expression cannot tell apart. Class 0 stands for the end of the text.
	classes [utf8.RuneSelf]uint8
	// table has a row for each state. It gives where the next state's row starts, and for class 0 whether the text matches.
	table []uint16
}

// Compile takes the syntax of package regexp.
func Compile(source string) (*Pattern, error) {
	general, err := regexp.Compile(source)
	if err != nil {
		return nil, err
	}
	p := &Pattern{general: general}
	tree, _ := syntax.Parse(source, syntax.Perl) // regexp has parsed it
	program, _ := syntax.Compile(tree.Simplify())
	if len(program.Inst) <= maxInstructions && !slices.ContainsFunc(program.Inst, looksAround) {
		p.table = (&builder{program: program}).build(&p.classes)
	}
	return p, nil
}

// Must is Compile for an expression that is known to be valid.
func Must(source string) *Pattern {
	p, err := Compile(source)
	if err != nil {
		panic(err)
	}
	return p
}

// Bytes estimates the pattern's memory.
func (p *Pattern) Bytes() int { return 2<<10 + 64*len(p.general.String()) + 2*cap(p.table) }

// Matches reports whether the text contains a match.
func (p *Pattern) Matches(text string) bool {
	table := p.table
	if table == nil {
		return p.general.MatchString(text)
	}
	row := 0
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return p.general.MatchString(text)
		}
		row = int(table[row+int(p.classes[text[i]])])
	}
	return table[row] != 0
}

// looksAround is true of word boundaries and of the starts and ends of lines.
func looksAround(inst syntax.Inst) bool {
	return inst.Op == syntax.InstEmptyWidth && syntax.EmptyOp(inst.Arg)&^(syntax.EmptyBeginText|syntax.EmptyEndText) != 0
}

func takes(inst *syntax.Inst, r rune) bool { return len(inst.Rune) > 0 && inst.MatchRune(r) }

type builder struct {
	program *syntax.Prog
	work    int
}

// build returns nil if the table would be too large.
func (b *builder) build(classes *[utf8.RuneSelf]uint8) (table []uint16) {
	examples := b.classify(classes)
	start := uint32(b.program.Start)
	// A state lists the instructions that the last byte led to. The first is apart, since only it is at the text's start.
	states := [][]uint32{{start}}
	rows := map[string]int{}
	for i := 0; i < len(states); i++ {
		var place syntax.EmptyOp
		if i == 0 {
			place = syntax.EmptyBeginText
		}
		table = append(table, 0)
		if _, matches := b.follow(states[i], place|syntax.EmptyEndText); matches {
			table[len(table)-1] = 1
		}
		waiting, matched := b.follow(states[i], place)
		for _, r := range examples {
			next := []uint32{start}
			for _, at := range waiting {
				if inst := &b.program.Inst[at]; inst.Op == syntax.InstMatch || !matched && takes(inst, r) {
					next = append(next, b.after(at))
				}
			}
			b.work += len(waiting)
			slices.Sort(next)
			next = slices.Compact(next)
			key, _ := binary.Append(nil, binary.LittleEndian, next)
			if rows[string(key)] == 0 {
				rows[string(key)] = len(states) * (len(examples) + 1)
				states = append(states, next)
			}
			table = append(table, uint16(rows[string(key)]))
		}
		if len(states)*(len(examples)+1) > maxEntries || b.work > maxWork {
			return nil
		}
	}
	return table
}

// after returns the instruction that follows a byte. A match stays one, whatever follows.
func (b *builder) after(at uint32) uint32 {
	if b.program.Inst[at].Op == syntax.InstMatch {
		return at
	}
	return b.program.Inst[at].Out
}

// classify fills in the classes, and returns a byte of each.
func (b *builder) classify(classes *[utf8.RuneSelf]uint8) (examples []rune) {
	known := map[string]uint8{}
	for r := range rune(utf8.RuneSelf) {
		takers := make([]byte, len(b.program.Inst))
		for at := range takers {
			if takes(&b.program.Inst[at], r) {
				takers[at] = 1
			}
		}
		if known[string(takers)] == 0 {
			examples = append(examples, r)
			known[string(takers)] = uint8(len(examples))
		}
		classes[r] = known[string(takers)]
	}
	return examples
}

// follow returns the instructions that some others lead to without a byte, at a place in the text.
func (b *builder) follow(from []uint32, place syntax.EmptyOp) (waiting []uint32, matches bool) {
	seen := make([]bool, len(b.program.Inst))
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if seen[at] {
			continue
		}
		seen[at] = true
		b.work++
		switch inst := &b.program.Inst[at]; inst.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			queue = append(queue, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			queue = append(queue, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^place == 0 {
				queue = append(queue, inst.Out)
			}
		default:
			waiting = append(waiting, at)
			matches = matches || inst.Op == syntax.InstMatch
		}
	}
	return waiting, matches
}
