// Package reference derives from the code what must not drift from it: the pages and the
// JSON Schema of docs/reference, and the list of names that a release keeps for good.
//
// Only cmd/weir's tests import it, since only they can reach the tree of commands.
package reference

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/service/api"
)

// Regenerate is the command that rewrites everything that this package derives.
const Regenerate = "go generate ./cmd/weir"

// Files returns the content of docs/reference by file name. repository is the top folder.
// The error names each key, command, flag and metric that has no description.
func Files(repository string, root *cobra.Command) (map[string]string, error) {
	blocks, err := readBlocks(repository)
	if err != nil {
		return nil, err
	}
	schema, schemaErr := configSchema(blocks)
	config, configErr := configPage(blocks)
	commands, commandsErr := commandsPage(root)
	metrics, metricsErr := metricsPage(api.Metrics())
	return map[string]string{"config.md": config, "weir.schema.json": schema, "commands.md": commands, "metrics.md": metrics},
		errors.Join(schemaErr, configErr, commandsErr, metricsErr)
}

// page is Markdown in the making.
type page struct {
	text  strings.Builder
	flaws []error
}

func newPage(title, source, introduction string) *page {
	p := &page{}
	fmt.Fprintf(&p.text, "<!-- Generated from %s by `%s`. Do not edit. -->\n", source, Regenerate)
	p.paragraph("# " + title)
	p.paragraph(introduction)
	return p
}

func (p *page) paragraph(text string) {
	if text != "" {
		p.text.WriteString("\n" + text + "\n")
	}
}

func (p *page) table(header ...string) {
	p.text.WriteString("\n")
	p.row(header...)
	p.text.WriteString(strings.Repeat("|---", len(header)) + "|\n")
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		p.text.WriteString(strings.TrimRight("| "+strings.ReplaceAll(cell, "|", `\|`), " ") + " ")
	}
	p.text.WriteString("|\n")
}

// require notes a thing that lacks its description.
func (p *page) require(description, thing, remedy string) {
	if strings.TrimSpace(description) == "" {
		p.flaws = append(p.flaws, fmt.Errorf("%s has no description; %s", thing, remedy))
	}
}

func (p *page) finish() (string, error) { return p.text.String(), errors.Join(p.flaws...) }

// code lists words in backquotes.
func code(words ...string) string {
	if len(words) == 0 || words[0] == "" {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}
