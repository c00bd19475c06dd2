package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/tool/estimate"
)

const (
	costliestColumns = 10
	// maxRate keeps a month's bytes within an int64.
	maxRate = 1e8
)

// estimateReport is what `weir estimate` prints. Its rows, bytes and costs are for a month.
type estimateReport struct {
	Note     string           `json:"note"`
	Prices   estimate.Prices  `json:"prices"`
	Streamed estimate.Bill    `json:"streamed"`
	Loaded   estimate.Bill    `json:"loaded"`
	Topics   []estimate.Topic `json:"topics"`
}

type estimator struct {
	estimate.Options
	prices estimate.Prices
	topic  string
}

func newEstimateCommand() *cobra.Command {
	e := &estimator{}
	cmd := &cobra.Command{
		Use:   "estimate",
		Short: "Estimate a month's cost of ingestion, streamed and loaded",
		Long: `Estimate a month's bytes and cost of ingestion, streamed and loaded, and show the
columns that cost most. Nothing is written or committed.

Each topic's newest records are converted to rows, and scaled by the topic's rate.
The default prices are Google's for the US, in dollars, as of ` + estimate.PricesDate + `.`,
		Args: noArgs,
	}
	flags := addConfigFlags(cmd)
	set := cmd.Flags()
	list := estimate.ListPrices
	set.StringVar(&e.topic, "topic", "", "only this `topic`")
	set.IntVarP(&e.Sample, "limit", "n", convert.SampleRecords, "the `number` of records to take from each topic")
	set.DurationVar(&e.Window, "window", 7*24*time.Hour, "measure each topic's rate over this `duration`, or as much as it holds")
	set.Float64Var(&e.Rate, "rate", 0, "assume this `number` of records a second in each topic, and measure none")
	set.DurationVar(&e.Every, "every", 0, "the `duration` between load jobs (default: the pipeline's load.every, or 5m)")
	set.Float64Var(&e.prices.Stream, "stream-price", list.Stream, "the `price` of streaming a GiB")
	set.Float64Var(&e.prices.FreeGiB, "free-gib", list.FreeGiB, "the `number` of GiB a month that stream for free")
	set.Float64Var(&e.prices.Storage, "storage-price", list.Storage, "the `price` of a GiB in Cloud Storage for a month")
	set.Float64Var(&e.prices.Operations, "operation-price", list.Operations, "the `price` of 1,000 writes or listings in Cloud Storage")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := e.checkFlags(); err != nil {
			return usageError(err)
		}
		topics, err := e.measure(cmd, flags)
		if err != nil {
			return err
		}
		report := estimateReport{Prices: e.prices, Topics: topics}
		report.Streamed, report.Loaded = e.prices.Bills(topics)
		report.Note = "This is an estimate, from a sample and the prices given."
		if e.prices == list {
			report.Note = "This is an estimate, from a sample and Google's US prices of " + estimate.PricesDate + "."
		}
		if flags.json {
			return printJSON(cmd.OutOrStdout(), report)
		}
		report.print(cmd.OutOrStdout())
		return nil
	}
	return cmd
}

func (e *estimator) checkFlags() error {
	// Each test is written so that NaN fails it.
	isPrice := func(n float64) bool { return n >= 0 && !math.IsInf(n, 0) }
	switch p := e.prices; {
	case e.Sample < 1:
		return errors.New("--limit must be at least 1")
	case e.Window < time.Second || e.Every != 0 && e.Every < time.Second:
		return errors.New("--window and --every must be at least 1s")
	case !isPrice(e.Rate) || e.Rate > maxRate:
		return errors.New("--rate must be a number from 0 to 100000000")
	case !isPrice(p.Stream) || !isPrice(p.FreeGiB) || !isPrice(p.Storage) || !isPrice(p.Operations):
		return errors.New("each price, and --free-gib, must be a number that is not negative")
	}
	return nil
}

func (e *estimator) measure(cmd *cobra.Command, flags *configFlags) ([]estimate.Topic, error) {
	c, pipelines, err := flags.compile(cmd)
	if err != nil {
		return nil, err
	}
	pipelines = slices.DeleteFunc(pipelines, func(p *convert.Definition) bool {
		return !slices.ContainsFunc(p.Outputs, func(o *convert.OutputSpec) bool { return o.Topic == "" })
	})
	if len(pipelines) == 0 {
		return nil, usageError(errors.New("no pipeline writes to a table, so there is no cost to estimate"))
	}
	e.Tables, err = wire.OpenBigQuery(c)
	if err != nil {
		return nil, err
	}
	defer e.Tables.Close()
	noteUnmatched(cmd, pipelines...)
	measured := []estimate.Topic{}
	for _, p := range pipelines {
		topics, err := p.Topics(cmd.Context())
		if err != nil {
			return nil, err
		}
		for _, topic := range topics {
			if e.topic != "" && topic != e.topic {
				continue
			}
			t, err := estimate.Measure(cmd.Context(), p, topic, e.Options)
			if err != nil {
				return nil, err
			}
			noteDoubts(cmd.ErrOrStderr(), t)
			measured = append(measured, t)
		}
	}
	if len(measured) == 0 && e.topic != "" {
		return nil, usageError(fmt.Errorf("no pipeline with a table reads a topic named %q", e.topic))
	}
	if !slices.ContainsFunc(measured, func(t estimate.Topic) bool { return t.Sampled > 0 }) {
		return nil, errors.New("there are no records to sample; run this again once a topic has some")
	}
	return measured, nil
}

// noteDoubts says why a topic's figures may be far off.
func noteDoubts(w io.Writer, t estimate.Topic) {
	measured := (time.Duration(t.MeasuredSeconds) * time.Second).String()
	switch {
	case t.Sampled == 0:
		fmt.Fprintf(w, "Topic %s has no records, so it is left out.\n", t.Topic)
	case t.Rate == 0:
		fmt.Fprintf(w, "Topic %s has had no records for %s. Give the rate that you expect with --rate.\n", t.Topic, measured)
	case t.MeasuredSeconds > 0 && t.MeasuredSeconds < time.Hour.Seconds():
		fmt.Fprintf(w, "The rate of topic %s was measured over only %s. Give the rate that you expect with --rate.\n", t.Topic, measured)
	}
	if t.DeadLetters > 0 {
		fmt.Fprintf(w, "The sample of topic %s made %s, whose cost is left out. `weir preview` shows why.\n", t.Topic, count(t.DeadLetters, "dead letter"))
	}
}

func (r estimateReport) print(w io.Writer) {
	var tables [][]string
	columns := map[[2]string]int64{}
	for _, topic := range r.Topics {
		for _, t := range topic.Tables {
			rate := fmt.Sprintf("%.2f", topic.Rate)
			tables = append(tables, []string{topic.Pipeline, topic.Topic, t.Table, rate, fmt.Sprint(t.Rows), byteSize(t.Bytes)})
			for _, column := range t.Columns {
				columns[[2]string{t.Table, column.Name}] += column.Bytes
			}
		}
	}
	printTable(w, []string{"PIPELINE", "TOPIC", "TABLE", "RECORDS/S", "ROWS/MONTH", "BYTES/MONTH"}, tables)
	fmt.Fprintln(w)
	bill := func(way string, b estimate.Bill) []string {
		return []string{way, byteSize(b.StreamedBytes), byteSize(b.StagedBytes), fmt.Sprintf("$%.2f", b.Cost)}
	}
	printTable(w, []string{"WAY", "STREAMED", "STAGED", "COST/MONTH"}, [][]string{bill("streamed", r.Streamed), bill("loaded", r.Loaded)})
	if r.Streamed.StreamedBytes > 0 {
		fmt.Fprintln(w)
		r.printColumns(w, columns)
	}
	fmt.Fprintf(w, "\n%s\n", r.Note)
	fmt.Fprintf(w, "The first %g GiB a month stream for free. BigQuery's storage and queries are not included.\n", r.Prices.FreeGiB)
	if r.Loaded.StreamedBytes > 0 {
		fmt.Fprintln(w, "Upserts cannot be loaded, so they are streamed either way.")
	}
}

// printColumns takes the bytes of each table and column.
func (r estimateReport) printColumns(w io.Writer, bytes map[[2]string]int64) {
	names := slices.SortedFunc(maps.Keys(bytes), func(a, b [2]string) int {
		return cmp.Or(cmp.Compare(bytes[b], bytes[a]), slices.Compare(a[:], b[:]))
	})
	var rows [][]string
	for _, name := range names[:min(len(names), costliestColumns)] {
		share := float64(bytes[name]) / float64(r.Streamed.StreamedBytes)
		rows = append(rows, []string{name[0], name[1], byteSize(bytes[name]), fmt.Sprintf("%.0f%%", 100*share), fmt.Sprintf("$%.2f", share*r.Streamed.Cost)})
	}
	printTable(w, []string{"TABLE", "COLUMN", "BYTES/MONTH", "SHARE", "STREAMED COST"}, rows)
}

func byteSize(bytes int64) string {
	size := float64(bytes)
	units := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}
	for size >= 1024 && len(units) > 1 {
		size /= 1024
		units = units[1:]
	}
	return fmt.Sprintf("%.4g %s", size, units[0])
}
