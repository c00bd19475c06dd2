package main

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/weir/weir/internal/service/api"
)

// manualPage is what a Markdown file has that can go stale.
type manualPage struct {
	anchors       []string
	links         []excerpt
	spans, blocks []excerpt // code
	text          string
}

type excerpt struct {
	place string // file:line
	// info is what follows a block's opening fence.
	info, text string
}

// readManual returns every Markdown file of the repository, by its path from the top.
func readManual(t *testing.T) map[string]*manualPage {
	t.Helper()
	pages := map[string]*manualPage{}
	must(t, fs.WalkDir(os.DirFS(repository), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		} else if path.Ext(name) == ".md" {
			pages[name] = parsePage(name, []byte(readText(t, path.Join(repository, name))))
		}
		return err
	}))
	if pages["README.md"] == nil || pages["docs/reference/config.md"] == nil {
		t.Fatal("the manual was not found")
	}
	return pages
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)

func parsePage(name string, source []byte) *manualPage {
	page := &manualPage{text: string(source)}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		cut := func(text string) excerpt {
			return excerpt{place: fmt.Sprintf("%s:%d", name, 1+strings.Count(page.text[:max(node.Pos(), 0)], "\n")), text: text}
		}
		switch node := node.(type) {
		case *ast.Heading: // named as by GitHub
			first := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(plainText(node, source)), ""), " ", "-")
			anchor := first
			for n := 1; slices.Contains(page.anchors, anchor); n++ {
				anchor = fmt.Sprintf("%s-%d", first, n)
			}
			page.anchors = append(page.anchors, anchor)
		case *ast.Link:
			page.links = append(page.links, cut(string(node.Destination)))
		case *ast.Image:
			page.links = append(page.links, cut(string(node.Destination)))
		case *ast.CodeSpan:
			page.spans = append(page.spans, cut(plainText(node, source)))
		case *ast.FencedCodeBlock:
			block := cut(string(node.Lines().Value(source)))
			if node.Info != nil {
				block.info = string(node.Info.Value(source))
			}
			page.blocks = append(page.blocks, block)
		}
		return ast.WalkContinue, nil
	})
	return page
}

func plainText(node ast.Node, source []byte) string {
	if leaf, isText := node.(*ast.Text); isText {
		return strings.ReplaceAll(string(leaf.Value(source)), "\n", " ")
	}
	var all strings.Builder
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all.WriteString(plainText(child, source))
	}
	return all.String()
}

// inRepository is false for a path that leads out of it.
func inRepository(name string) bool {
	_, err := fs.Stat(os.DirFS(repository), path.Clean(name))
	return err == nil
}

func TestTheManualsLinksResolve(t *testing.T) {
	t.Parallel()
	pages := readManual(t)
	for name, page := range pages {
		for _, link := range page.links {
			u, err := url.Parse(link.text)
			if err == nil && (u.Scheme == "https" || u.Scheme == "http") {
				continue
			} else if err != nil || u.Scheme != "" || path.IsAbs(u.Path) {
				t.Errorf("%s: %s is neither a relative link nor a web address", link.place, link.text)
				continue
			}
			target := name
			if u.Path != "" {
				target = path.Join(path.Dir(name), u.Path)
			}
			if !inRepository(target) {
				t.Errorf("%s: the repository has no %s", link.place, target)
			} else if pages[target] != nil && u.Fragment != "" && !slices.Contains(pages[target].anchors, u.Fragment) {
				t.Errorf("%s: %s has no heading for #%s", link.place, target, u.Fragment)
			}
		}
	}
}

// metricName leaves out weir's columns and tables, whose names end in no unit.
var metricName = regexp.MustCompile(`\bweir_\w+_(?:total|seconds|bytes|records|ratio|unknown|held|failing)\b`)

func TestTheManualNamesOnlyMetricsThatExist(t *testing.T) {
	t.Parallel()
	for name, page := range readManual(t) {
		for _, named := range metricName.FindAllString(page.text, -1) {
			if !slices.ContainsFunc(api.Metrics(), func(m api.Metric) bool { return m.Name == named }) {
				t.Errorf("%s: there is no metric %s", name, named)
			}
		}
	}
}

var (
	somebodysFolder = regexp.MustCompile(`(?:^|[^\w/.])(/(?:home|Users|root|work)/\S*)`)
	// These begin at one of the top folders, climb, or name a page.
	ownFile = regexp.MustCompile(`^(?:(?:\./)?(?:\.ci|charts|cmd|committer|consumer|deployments|descriptor|docs|examples|internal|quality|test|worker)/[\w./-]+|\.\./[\w./-]+|[\w./-]+\.md)$`)
)

func TestTheManualNamesOnlyFilesThatTheRepositoryHas(t *testing.T) {
	t.Parallel()
	for name, page := range readManual(t) {
		for _, found := range somebodysFolder.FindAllStringSubmatch(page.text, -1) {
			t.Errorf("%s: %s is on somebody's machine", name, found[1])
		}
		for _, code := range slices.Concat(page.spans, page.blocks) {
			for _, word := range strings.FieldsFunc(code.text, func(r rune) bool { return strings.ContainsRune(" \n\t=\"'(),", r) }) {
				file := strings.TrimRight(word, "./")
				if ownFile.MatchString(word) && !inRepository(file) && !inRepository(path.Join(path.Dir(name), file)) {
					t.Errorf("%s: the repository has no %s", code.place, word)
				}
			}
		}
	}
}
