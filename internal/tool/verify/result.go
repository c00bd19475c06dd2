package verify

// maxRanges bounds each list of offsets, and so the memory that findings take.
const maxRanges = 1000

// Result is what became of one partition's offsets at one output. Each offset from From
// up to To is in one of Stored, DeadLettered, Skipped, NoRecord, Missing and Unverifiable.
type Result struct {
	Pipeline  string `json:"pipeline"`
	Output    string `json:"output"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from_offset"`
	To        int64  `json:"to_offset"`

	Stored       int64 `json:"stored"`
	DeadLettered int64 `json:"dead_lettered"`
	// Skipped counts tombstones, and what the filter leaves out.
	Skipped int64 `json:"skipped"`
	// NoRecord counts transaction markers, and the records of aborted transactions.
	NoRecord     int64 `json:"no_record"`
	Missing      int64 `json:"missing"`
	Unverifiable int64 `json:"unverifiable"`
	// Incomplete counts those of the missing that have some of their rows, under unnest.
	Incomplete int64 `json:"incomplete,omitempty"`
	// Duplicated counts the offsets with too many rows, and Unexpected those with a row where none is due.
	Duplicated int64 `json:"duplicated"`
	Unexpected int64 `json:"unexpected"`
	// Pending counts the offsets in the time range that the group has not committed.
	Pending int64 `json:"pending"`

	MissingOffsets      []Range `json:"missing_offsets,omitempty"`
	IncompleteOffsets   []Range `json:"incomplete_offsets,omitempty"`
	DuplicatedOffsets   []Range `json:"duplicated_offsets,omitempty"`
	UnverifiableOffsets []Range `json:"unverifiable_offsets,omitempty"`
	UnexpectedOffsets   []Range `json:"unexpected_offsets,omitempty"`
	// Values is set under Options.Values.
	Values *Values `json:"values,omitempty"`
	// Truncated says that a list is cut short. The counts never are.
	Truncated bool     `json:"truncated,omitempty"`
	Notes     []string `json:"notes,omitempty"`
	// PresentUntil follows the last offset that has a row or a dead letter.
	PresentUntil int64 `json:"-"`
	// Holes are the missing offsets, joined wherever nothing between them has a row or a dead letter.
	Holes []Range `json:"-"`
	// HolesCut says that Lacks knows of only the first of the missing rows.
	HolesCut bool `json:"-"`

	// places are the output's tables, and present is in order.
	places  []place
	present []presentRow
	// stamps has the timestamps of the first incomplete records, by offset. isShared says that another output writes to their tables.
	stamps   map[int64]int64
	isShared bool
}

// Range is the offsets from First to Last, both included.
type Range struct {
	First  int64  `json:"first"`
	Last   int64  `json:"last"`
	Reason Reason `json:"reason,omitempty"`
}

func (r Range) size() int64 { return r.Last - r.First + 1 }

func (r Range) because(reason Reason) Range {
	r.Reason = reason
	return r
}

// Reason says why offsets are unverifiable or incomplete, or their rows unexpected.
type Reason string

// The reasons.
const (
	Deleted     Reason = "deleted"
	Compacted   Reason = "compacted"
	Expired     Reason = "expired"
	BeforeStart Reason = "before-start"
	NoMetadata  Reason = "no-metadata"
	Aborted     Reason = "aborted"
	Unwanted    Reason = "skipped"
	InPart      Reason = "in-part"
)

var explanations = map[Reason]string{
	Deleted:     "Kafka has deleted the records, and they have no row",
	Compacted:   "compaction has removed the records, and they have no row",
	Expired:     "there is no row, but its table partition may have expired",
	BeforeStart: "there is no row, but the pipeline may have started after them",
	NoMetadata:  "the table lacks the columns that say where a row came from",
	Aborted:     "there is a row, though the record's transaction was aborted",
	InPart:      "these missing records have some of their rows, and `weir backfill` loads only the others",
	Unwanted:    "there is a row, though this output would now skip the record",
}

// Explain returns the reason in words.
func (r Reason) Explain() string { return explanations[r] }

// addHole notes missing offsets, which must lie past all that were settled.
func (r *Result) addHole(offsets Range, most int) {
	if n := len(r.Holes); n > 0 && r.Holes[n-1].First >= r.PresentUntil {
		r.Holes[n-1].Last = offsets.Last
	} else if n < most {
		r.Holes = append(r.Holes, offsets)
	}
}

// add counts offsets and appends them to a list. They must lie past all those already in it.
func (r *Result) add(count *int64, list *[]Range, offsets Range) {
	*count += offsets.size()
	switch n := len(*list); {
	case n > 0 && (*list)[n-1].Last+1 == offsets.First && (*list)[n-1].Reason == offsets.Reason:
		(*list)[n-1].Last = offsets.Last
	case n < maxRanges:
		*list = append(*list, offsets)
	default:
		r.Truncated = true
	}
}
