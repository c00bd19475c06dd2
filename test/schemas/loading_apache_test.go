//go:build interop

package schemas

import (
	"os"
	"os/exec"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

// countValidRows is Python, which checks each row of some files against its file's schema, and prints their count.
const countValidRows = `
import sys, warnings, avro.datafile, avro.io
warnings.simplefilter("ignore")  # it reads local-timestamp-micros as a long, and says so
rows = 0
for name in sys.argv[1:]:
    reader = avro.datafile.DataFileReader(open(name, "rb"), avro.io.DatumReader())
    for row in reader:
        avro.io.validate(reader.datum_reader.writers_schema, row, raise_on_error=True)
        rows += 1
print(rows)
`

func TestApachesAvroLibraryReadsEveryStagedFile(t *testing.T) {
	python := os.Getenv("WEIR_PYTHON")
	if python == "" {
		t.Skip(`run eval "$(.ci/install)" first`)
	}
	forRandomTables(t, func(w *world) {
		w.loadOften(fakebq.Faults{LoadPending: fakebq.Duration(patience)})
		w.start(events(schemaless, loaded, ""))
		var read, rows int
		w.await("files with every row", func() bool {
			files := w.stagedFiles()
			if len(files) > read {
				read = len(files)
				rows = w.countWithApache(python, files)
			}
			return rows == randomRecords
		})
	})
}

func (w *world) countWithApache(python string, uris []string) int {
	args := []string{"-c", countValidRows}
	for _, uri := range uris {
		content, err := w.box.BigQuery().ReadObject(uri)
		w.must(err)
		args = append(args, w.write(path.Base(uri), string(content)))
	}
	output, err := exec.CommandContext(w.Context(), python, args...).CombinedOutput()
	if err != nil {
		w.Fatalf("%v: %s", err, output)
	}
	rows, err := strconv.Atoi(strings.TrimSpace(string(output)))
	w.must(err)
	return rows
}
