package main

import (
	"bufio"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/table"
)

// A table is aligned a page at a time, so that any number of letters fits in memory.
const lettersPerPage = 1000

// listedLetter is a line of JSON.
type listedLetter struct {
	letterPlace
	Timestamp   time.Time       `json:"timestamp,omitzero"`
	Time        time.Time       `json:"time"`
	State       string          `json:"state"`
	ReplayedAt  time.Time       `json:"replayed_at,omitzero"`
	DiscardedAt time.Time       `json:"discarded_at,omitzero"`
	Copies      int             `json:"copies"`
	Size        int64           `json:"size"`
	ErrorID     fault.ID        `json:"error_id"`
	Reason      string          `json:"reason"`
	Rows        deadletter.Rows `json:"rows,omitempty"`
	*listedRecord
}

type listedRecord struct {
	Key     []byte       `json:"key"`
	Value   []byte       `json:"value"`
	Headers []raw.Header `json:"headers"`
}

type letterLister struct {
	*letterFlags
	out    *bufio.Writer
	page   [][]string
	states map[string]int
}

func newDeadLettersListCommand() *cobra.Command {
	var pending bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List dead letters",
		Long: `List dead letters, each once however often it was stored. --from and --to go by when
the record was dead-lettered. No key, value or header is shown without --values.`,
		Args: cobra.NoArgs,
	}
	l := &letterLister{letterFlags: addLetterFlags(cmd), states: map[string]int{}}
	cmd.Flags().BoolVar(&l.values, "values", false, "show each record's key, value and headers, and BigQuery's reasons, which may quote a value")
	cmd.Flags().BoolVar(&pending, "pending", false, "leave out the letters that were replayed or discarded")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		l.out = bufio.NewWriter(cmd.OutOrStdout())
		err := l.eachPipeline(cmd, func(c *config.Config, p *convert.Definition, bigQuery *table.Client, filter deadletter.Filter) error {
			filter.Pending = pending
			filter.Bytes = l.values
			letters := wire.DeadLetters(c, p.Config, p.Kafka, bigQuery)
			defer letters.Close()
			return letters.Read(cmd.Context(), filter, l.show)
		})
		l.printPage()
		if err = errors.Join(err, l.out.Flush()); err == nil && !l.json {
			fmt.Fprintln(cmd.ErrOrStderr(), l.summary())
		}
		return err
	}
	return cmd
}

func (l *letterLister) show(letter deadletter.Letter) error {
	record := letter.Record
	listed := listedLetter{
		letterPlace: placeOfLetter(letter), Time: letter.Time, State: "pending", ReplayedAt: letter.ReplayedAt, DiscardedAt: letter.DiscardedAt,
		Copies: letter.Copies, Size: letter.Size, Rows: letter.Rows, ErrorID: letter.ErrorID, Reason: l.reason(letter.ErrorID, letter.Reason),
	}
	if record.HasTimestamp() {
		listed.Timestamp = time.UnixMilli(record.Timestamp).UTC()
	}
	switch {
	case !letter.ReplayedAt.IsZero():
		listed.State = "replayed"
	case !letter.DiscardedAt.IsZero():
		listed.State = "discarded"
	case letter.Broken:
		listed.State = "broken"
	}
	l.states[listed.State]++
	if l.values && !letter.Broken {
		listed.listedRecord = &listedRecord{Key: record.Key, Value: record.Value, Headers: append([]raw.Header{}, record.Headers...)}
	}
	if l.json {
		return printJSON(l.out, listed)
	}

	l.page = append(l.page, []string{
		letter.Time.Format(time.RFC3339), letter.Pipeline, letter.Output, fmt.Sprintf("%s/%d", letter.Topic, letter.Partition),
		strconv.FormatInt(record.Offset, 10), listed.State, string(letter.ErrorID), oneLine(listed.Reason),
	})
	if len(l.page) == lettersPerPage || l.values {
		l.printPage()
	}
	if listed.listedRecord != nil {
		for _, header := range record.Headers {
			fmt.Fprintf(l.out, "  header %q: %s\n", header.Key, quoteOrNull(header.Value))
		}
		fmt.Fprintf(l.out, "  key: %s\n  value: %s\n\n", quoteOrNull(record.Key), quoteOrNull(record.Value))
	}
	return nil
}

func (l *letterLister) summary() string {
	all := 0
	for _, letters := range l.states {
		all += letters
	}
	text := fmt.Sprintf("%s: %d pending, %d replayed, %d broken", count(all, "dead letter"), l.states["pending"], l.states["replayed"], l.states["broken"])
	if discarded := l.states["discarded"]; discarded > 0 {
		text += fmt.Sprintf(", %d discarded", discarded)
	}
	return text + "."
}

func (l *letterLister) printPage() {
	if len(l.page) > 0 {
		printTable(l.out, []string{"TIME", "PIPELINE", "OUTPUT", "PARTITION", "OFFSET", "STATE", "ERROR", "REASON"}, l.page)
	}
	l.page = l.page[:0]
}

func quoteOrNull(data []byte) string {
	if data == nil {
		return "null"
	}
	return strconv.Quote(string(data))
}
