package griffin_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/monitor/check"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/internal/tool/draft"
	"github.com/weir/weir/internal/tool/griffin"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// importPublic imports some of Griffin's own files, with their paths made to name the public data.
func importPublic(t *testing.T, names ...string) (yaml []byte, notes []draft.Note) {
	t.Helper()
	if os.Getenv("WEIR_PUBLIC_DATA") == "" {
		t.Skip("WEIR_PUBLIC_DATA is not set")
	}
	folder := filepath.Join(os.Getenv("WEIR_PUBLIC_DATA"), "griffin")
	var files []*griffin.File
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(folder, "jobs", name+".json"))
		must(t, err)
		file, err := griffin.Read(name, strings.NewReader(regexp.MustCompile(`(measure/)?src/test/resources`).ReplaceAllLiteralString(string(content), folder)))
		must(t, err)
		files = append(files, file)
	}
	yaml, notes, err := griffin.Import(t.Context(), files)
	must(t, err)
	return yaml, notes
}

func TestGriffinsBatchJobsGiveItsFigures(t *testing.T) {
	t.Parallel()
	for job, figures := range map[string][]string{
		"config-batch-old":               {`"total":50,"matched":46,"miss":4,"matched_ratio":0.92`},
		"config-batch-advanced":          {`"total":50,"matched":46,"miss":4,"matched_ratio":0.92`},
		"_accuracy-batch-griffindsl":     {`"total":50,"matched":45,"miss":5`},
		"_completeness-batch-griffindsl": {`{"total":50,"complete":49,"incomplete":1}`},
		"_distinctness-batch-griffindsl": {`{"total":50,"distinct":49,"unique":48,"non_unique":1,"duplicate":1}`},
		"_uniqueness-batch-griffindsl":   {`{"total":50,"unique":48}`, `{"dup":1,"num":1}`},
		"_sparksql-batch-griffindsl":     {`{"total":13,"complete":13,"incomplete":0}`, `{"total":1,"complete":0,"incomplete":1}`},
		"_profiling-batch-sparksql":      {`{"cnt":50,"dis-cnt":1,"max":10050}`, `{"pc":"94022","cnt":49}`},
		"_profiling-batch-griffindsl": {`{"column":"user_id","total":13,"null_count":0,"distinct_count":13,"min":10001,"max":10013,"avg":10007,` +
			`"std_dev":3.89,"variance":15.17,"kurtosis":-1.21,"min_col_len":5,"max_col_len":5,"avg_col_len":5}`},
		"_timeliness-batch-griffindsl": {`{"total":10,"avg":276000,"percentile_95":660000,"late":4}`,
			`[{"step":0,"cnt":6},{"step":3,"cnt":1},{"step":4,"cnt":1},{"step":5,"cnt":2}]`},
	} {
		yaml, notes := importPublic(t, job)
		c, err := config.Parse("weir.yaml", yaml, config.Options{})
		must(t, err)
		checks, findings := wire.Checks(t.Context(), c, nil)
		if !draft.IsWhole(notes) || len(findings) > 0 || len(checks) != len(figures) {
			t.Fatalf("%s gives %d checks, %v and %v", job, len(checks), notes, findings)
		}
		for i, one := range checks {
			must(t, one.Once(t.Context(), check.Range{}, func(context.Context, ...results.Result) error { return nil }, func(check.Outcome) {}))
			if got := one.Status().Last; !strings.Contains(string(got), figures[i]) {
				t.Errorf("%s\n got %s\nwant %s", job, got, figures[i])
			}
		}
	}
}

func TestGriffinsOtherJobsAreWholeOrSayWhyNot(t *testing.T) {
	t.Parallel()
	for job, want := range map[string]string{
		"config-batch-all-measures": "", "config-batch-preproc": "", "config-batch-path": "", "config-streaming": "",
		"_accuracy-streaming-griffindsl": "", "_completeness-streaming-griffindsl": "", "_profiling-streaming-griffindsl": "", "_timeliness-streaming-griffindsl": "",
		"_uniqueness-streaming-griffindsl": "not against earlier ones", "_distinctness-streaming-griffindsl": "not against earlier ones",
		"_profiling-batch-griffindsl-hive": "Hive", "_completeness_errorconf-batch-griffindsl": "Hive", "config-batch-es": `"elasticsearch"`,
		"_no_measure_or_rules_malformed": "nothing to check", "_profiling-batch-griffindsl_malformed": "no aggregate",
	} {
		yaml, notes := importPublic(t, "env-batch", "env-streaming", job)
		var reasons []string
		for _, note := range notes {
			if note.Kind == draft.NotReproduced {
				reasons = append(reasons, note.Text)
			}
		}
		got := strings.Join(reasons, "; ")
		if !strings.Contains(got, want) || want == "" && (got != "" || yaml == nil) {
			t.Errorf("%s: got %q, want %q", job, got, want)
		}
		if yaml != nil {
			_, err := config.Parse("weir.yaml", yaml, config.Options{})
			must(t, err)
		}
	}
}
