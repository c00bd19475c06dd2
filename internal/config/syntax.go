package config

import (
	"errors"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// maxNesting bounds brackets, on which the parser's time and memory are quadratic.
const maxNesting = 64

const quoteBraces = "put a value that holds { } in quotes"

// bareBraces matches a ${VARIABLE} or {placeholder}, which YAML can take for a mapping.
var bareBraces = regexp.MustCompile(`\$\{|\{\w+\}`)

// parseFile returns the file's top-level mapping, or nil when it has none.
func parseFile(name string, raw []byte, findings *Findings) *node {
	text, ok := cleanText(name, raw, findings)
	if !ok {
		return nil
	}
	b := builder{file: name, findings: findings, anchors: map[string]*node{}}
	tokens, second := firstDocument(lexer.Tokenize(maskColons(text)))
	if second != nil {
		findings.add(b.position(second), "a second YAML document starts here; remove the --- line, or split the file and point -c at the folder")
		return nil
	}
	if deep := tooDeep(tokens); deep != nil {
		findings.add(b.position(deep), "brackets are nested over %d deep", maxNesting)
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		b.explain(err, strings.Split(text, "\n"))
		return nil
	}

	var root *node
	if len(file.Docs) > 0 && file.Docs[0].Body != nil {
		root = b.build(file.Docs[0].Body)
	}
	switch {
	case root == nil || root.kind == nullNode:
		findings.add(position{file: name}, "the file is empty; a config needs kafka, bigquery and pipelines")
	case root.size > maxValues:
		findings.add(position{file: name}, "the aliases expand to over %d values", maxValues)
	case root.kind == mappingNode:
		return root
	case root.kind != invalidNode:
		findings.add(root.at, "the file must be a mapping with keys such as kafka and pipelines, not %s", root.kind)
	}
	return nil
}

// colonMask is a Unicode noncharacter, which no config has a use for.
const colonMask = "\ufdd0"

// maskColons hides the colons that YAML takes for plain text, because the lexer
// would split {brokers: [host:9092]} at the second one. Columns stay as they were.
func maskColons(text string) string {
	var masked strings.Builder
	for i := range len(text) {
		inWord := i > 0 && i+1 < len(text) &&
			!strings.ContainsAny(text[i-1:i], " \t\n\"'") && !strings.ContainsAny(text[i+1:i+2], " \t\n,[]{}")
		if text[i] == ':' && inWord {
			masked.WriteString(colonMask)
		} else {
			masked.WriteByte(text[i])
		}
	}
	return masked.String()
}

func unmaskColons(text string) string { return strings.ReplaceAll(text, colonMask, ":") }

// firstDocument returns the tokens of the first document that has content, and
// where a second one starts. The parser would drop whatever follows an empty one.
func firstDocument(tokens token.Tokens) (first token.Tokens, second *token.Token) {
	ended := false
	directiveLine := 0
	for _, t := range tokens {
		switch {
		case t.Type == token.CommentType, t.Position.Line == directiveLine:
		case t.Type == token.DirectiveType && len(first) == 0:
			directiveLine = t.Position.Line
		case t.Type == token.DocumentHeaderType, t.Type == token.DocumentEndType:
			ended = len(first) > 0
		case ended:
			return first, t
		default:
			first = append(first, t)
		}
	}
	return first, nil
}

func tooDeep(tokens token.Tokens) *token.Token {
	depth := 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
			if depth > maxNesting {
				return t
			}
		case token.SequenceEndType, token.MappingEndType:
			depth--
		}
	}
	return nil
}

// explain reports a syntax error without the parser's excerpt, which could show a secret.
func (b *builder) explain(err error, lines []string) {
	syntax, ok := errors.AsType[yaml.Error](err)
	if !ok || syntax.GetToken() == nil {
		b.findings.add(position{file: b.file}, "not valid YAML")
		return
	}
	at := b.position(syntax.GetToken())
	message, _, _ := strings.Cut(unmaskColons(syntax.GetMessage()), `: "`) // what follows is the file's text
	var line string
	if at.line >= 1 && at.line <= len(lines) {
		line = lines[at.line-1]
	}
	if indentTab(line) >= 0 {
		for i, line := range lines {
			if tab := indentTab(line); tab >= 0 {
				b.findings.add(position{b.file, i + 1, tab + 1}, "this line is indented with a tab; YAML needs spaces")
			}
		}
		return
	}
	if bareBraces.MatchString(line) {
		message += "; " + quoteBraces
	}
	b.findings.add(at, "not valid YAML: %s", message)
}

// indentTab returns where a tab indents the line, or -1.
func indentTab(line string) int {
	content := strings.TrimLeft(line, " \t")
	if content == "" || content[0] == '#' {
		return -1
	}
	return strings.IndexByte(line[:len(line)-len(content)], '\t')
}
