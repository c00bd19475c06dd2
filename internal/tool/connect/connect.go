// Package connect turns the settings of a Kafka Connect BigQuery sink into a config that takes
// over its consumer group and fills the same tables and columns.
//
// Connect's transforms run in any order, and weir's steps in one. So the chain is run on a description
// of a record (value.go), once for each kind of record that its predicates tell apart (chain.go).
// What comes out says where each column comes from, and is then spelt in weir's keys (columns.go).
//
// No secret is copied: the config names a variable for each, and neither a note nor an error quotes one.
package connect

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/tool/draft"
)

// block is some lines of the config, each with the name of the setting that it comes from.
type block = draft.Block[string]

type importer struct {
	file     string
	settings map[string]setting
	used     map[string]bool
	// samples has a value for each variable that the config names.
	samples  map[string]string
	notes    []draft.Note
	findings config.Findings

	sink
}

// Import returns a valid config. If a note says that something is not reproduced, its pipeline is paused.
// The worker may be nil. The error is a config.Findings.
func Import(ctx context.Context, connector, worker *File) (yaml []byte, notes []draft.Note, err error) {
	im := &importer{file: connector.name, settings: map[string]setting{}, used: map[string]bool{}, samples: map[string]string{}}
	im.gather(connector, worker)
	if !im.readClass() {
		return nil, nil, im.findings
	}
	im.readSink()
	document := slices.Concat(im.kafka(), im.registry(), im.bigQuery(), draft.Mapping("pipelines", im.pipeline()))
	im.reportUnused()
	if len(im.findings) == 0 {
		document = im.mend(ctx, document)
	}
	if len(im.findings) > 0 {
		return nil, nil, im.findings
	}
	if !draft.IsWhole(im.notes) {
		name := slices.IndexFunc(document, func(l draft.Line[string]) bool { return strings.HasPrefix(l.Text, "  - name:") })
		document = slices.Insert(document, name+1, draft.Line[string]{Text: "    paused: true # remove this once you have dealt with what was not reproduced"})
	}
	return document.Render(), im.notes, nil
}

// mend loads the config as weir will. It takes out each key that weir refuses, and names the setting behind it.
func (im *importer) mend(ctx context.Context, document block) block {
	const mostKeys = 100
	var firstOrigin, firstMessage string
	for range mostKeys {
		findings := im.check(ctx, document)
		if len(findings) == 0 {
			return document
		}
		finding := findings[0]
		origin := document.OriginOf(finding.Line)
		firstOrigin = cmp.Or(firstOrigin, origin)
		firstMessage = cmp.Or(firstMessage, finding.Message)
		im.refuse(origin, "%s", finding.Message)
		document = without(document, finding.Line-1)
		if document == nil {
			break
		}
	}
	im.reject(firstOrigin, "cannot be carried over: %s", firstMessage)
	return nil
}

func (im *importer) check(ctx context.Context, document block) config.Findings {
	lookup := func(name string) (string, bool) {
		sample, isSet := im.samples[name]
		return sample, isSet
	}
	c, err := config.Parse("weir.yaml", document.Render(), config.Options{LookupEnv: lookup})
	if findings, ok := errors.AsType[config.Findings](err); ok {
		return findings
	}
	_, findings := convert.Compile(ctx, c)
	return findings
}

// essential finds the lines that a config cannot do without.
var essential = regexp.MustCompile(`^\s*(- |(project|dataset|brokers|group|topics|topic_pattern|format|outputs):( |$))`)

// without takes out a line and those below it, and then each mapping that this leaves empty. It returns nil if the line must stay.
func without(document block, line int) block {
	depth := func(i int) int { return len(document[i].Text) - len(strings.TrimLeft(document[i].Text, " ")) }
	if line < 0 || line >= len(document) || depth(line) == 0 || essential.MatchString(document[line].Text) {
		return nil
	}
	end := line + 1
	for end < len(document) && depth(end) > depth(line) {
		end++
	}
	for line > 0 && strings.HasSuffix(document[line-1].Text, ":") && (end == len(document) || depth(end) <= depth(line-1)) {
		line--
	}
	return slices.Delete(document, line, end)
}
