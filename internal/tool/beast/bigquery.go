package beast

import (
	"cmp"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/tool/draft"
)

const lettersTable = "weir_dead_letters"

func (p *process) location() block {
	return p.key("location", draft.Scalar(cmp.Or(p.text("BQ_DATASET_LOCATION"), "US")), "BQ_DATASET_LOCATION")
}

func (p *process) datasetLabels() block {
	return draft.Mapping("dataset_labels", p.labels("BQ_DATASET_LABELS"))
}

func (p *process) credentials() block {
	const variable, longestPath = "GOOGLE_CREDENTIALS", 512
	if value := p.secret(variable); strings.HasPrefix(value, "{") || len(value) > longestPath {
		p.note(draft.ToDo, variable, "it holds a key, not a file's name; save the key as google-credentials.json, beside the config")
		return p.key("credentials_file", "google-credentials.json", variable)
	}
	return p.key("credentials_file", draft.Scalar(p.path(variable)), variable)
}

// qualified spells a table of the process's dataset, with as little as the bigquery block leaves open.
func (p *process) qualified(table string) string {
	switch first := p.processes[0]; {
	case p.project != first.project:
		return p.project + "." + p.dataset + "." + table
	case p.dataset != first.dataset:
		return p.dataset + "." + table
	default:
		return table
	}
}

func (p *process) output() (_ block, hides bool) {
	// Neither choice is rescue, whose column would fail Beast's next update of the table.
	evolves := p.flag("ENABLE_AUTO_SCHEMA_UPDATE", false)
	unmapped := "dead-letter"
	if !p.flag("FAIL_ON_UNKNOWN_FIELDS", true) {
		unmapped = "drop"
		if !evolves {
			p.note(draft.Differs, "FAIL_ON_UNKNOWN_FIELDS", "with evolve: false, weir also drops a field that the table has no column for, "+
				"and counts the row in weir_rows_unmapped_total; Beast stopped")
		}
	}
	columns, hides := p.columns()
	return draft.Item(
		p.key("table", draft.Scalar(p.qualified(p.table)), "BQ_TABLE_NAME"),
		p.key("values", "beast", ""),
		p.key("evolve", strconv.FormatBool(evolves), "ENABLE_AUTO_SCHEMA_UPDATE"),
		p.key("on_unmapped", unmapped, "FAIL_ON_UNKNOWN_FIELDS"),
		p.partitioning(),
		draft.Mapping("labels", p.labels("BQ_TABLE_LABELS")),
		draft.Mapping("metadata", p.key("namespace", draft.Scalar(p.text("BQ_METADATA_NAMESPACE")), "BQ_METADATA_NAMESPACE")),
		columns,
	), hides
}

func (p *process) partitioning() block {
	const column, expiry = "BQ_TABLE_PARTITION_KEY", "BQ_TABLE_PARTITION_EXPIRY_MILLIS"
	if !p.flag("ENABLE_BQ_TABLE_PARTITIONING", false) {
		return p.key("partition_by", "none", "")
	}
	return draft.Mapping("partition_by",
		p.key("column", draft.Scalar(p.required(column)), column), p.key("expire_after", p.duration(expiry, 1), expiry), p.key("require_filter", "true", ""))
}

// labels reads k=v,k=v as leniently as Beast did.
func (p *process) labels(variable string) (keys block) {
	const maxValue = 63
	labels := map[string]string{}
	for i, pair := range strings.Split(p.text(variable), ",") {
		parts := strings.Split(pair, "=")
		if name := strings.TrimSpace(parts[0]); name != "" && len(parts) > 1 {
			value := []rune(strings.TrimSpace(parts[1]))
			labels[name] = string(value[:min(len(value), maxValue)])
		} else if strings.TrimSpace(pair) != "" {
			p.note(draft.LeftOut, variable, "item %d is not key=value, and Beast skipped it too", i+1)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		keys = append(keys, p.key(draft.Scalar(name), cmp.Or(draft.Scalar(labels[name]), "''"), variable)...)
	}
	return keys
}

func (p *process) deadLetters(mustBeNamed bool) block {
	if p.flag("ENABLE_GCS_ERROR_SINK", false) {
		bucket := url.URL{Scheme: "gs", Host: p.required("GCS_BUCKET"), Path: path.Join("/", p.text("GCS_PATH_PREFIX"), "weir")}
		p.note(draft.Differs, "ENABLE_GCS_ERROR_SINK", "dead letters have weir's own format, which can be replayed, and go to a folder weir under the prefix")
		return draft.Mapping("dead_letters", p.key("url", draft.Scalar(bucket.String()), "GCS_BUCKET"))
	}
	if table := p.qualified(lettersTable); mustBeNamed || table != lettersTable {
		return draft.Mapping("dead_letters", p.key("table", draft.Scalar(table), "BQ_DATASET_NAME"))
	}
	return nil
}
