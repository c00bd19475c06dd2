package preview

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/pipeline/convert"
)

func previewOfJSON(t *testing.T, show func(Previewed) error) Preview {
	path := filepath.Join(t.TempDir(), "weir.yaml")
	const text = `{kafka: {brokers: ["localhost:1"]}, bigquery: {project: some-project, dataset: d}, pipelines: [{name: p, topics: [t], format: json, outputs: [{table: t}]}]}`
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := config.Load(path, config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	definitions, findings := convert.Compile(t.Context(), c)
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	return Preview{Definition: definitions[0], Show: show}
}

func TestAFileIsReadOnlyALittleAheadOfWhatIsShown(t *testing.T) {
	line := `{"text":"` + strings.Repeat("x", 1000) + "\"}\n"
	file := strings.NewReader(strings.Repeat(line, 10_000))
	enough := errors.New("enough")
	shown := 0
	_, err := previewOfJSON(t, func(Previewed) error {
		shown++
		if ahead := int(file.Size()) - file.Len() - shown*len(line); ahead > 3*headBytes {
			t.Fatalf("%d bytes were read beyond line %d", ahead, shown)
		}
		if shown == 3000 {
			return enough
		}
		return nil
	}).File(t.Context(), "t", "-", file)
	if !errors.Is(err, enough) || file.Len() == 0 {
		t.Errorf("got %v, with %d bytes unread", err, file.Len())
	}
}

func TestLinesAreNumberedAndJudgedAsTheyCome(t *testing.T) {
	many := strings.Repeat("{\"a\":1},\n", headBytes/8)
	for _, c := range []struct{ name, content, want string }{
		{"every line end", "{\"a\":1}\r\n\r{\"a\":2}\r{\"a\":3}\n{\"a\":4}", "line 1,line 3,line 4,line 5,"},
		{"a long array", "[\n" + many + "{}]", "one JSON value over several lines"},
		{"Latin-1", "{}\n{\"a\":\"\xe9\"}\n", "line 2, column 7"},
	} {
		var got strings.Builder
		_, err := previewOfJSON(t, func(p Previewed) error {
			_, err := io.WriteString(&got, p.Place+",")
			return err
		}).File(t.Context(), "t", "-", strings.NewReader(c.content))
		if err != nil {
			got.WriteString(err.Error())
		}
		if !strings.Contains(got.String(), c.want) {
			t.Errorf("%s: got %.200q, and want %q", c.name, got.String(), c.want)
		}
	}
}
