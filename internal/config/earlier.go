package config

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// EarlierSchema is the schema of the bare Avro records that came before some point.
type EarlierSchema struct {
	// The schema's file. Required without `fingerprint`.
	File string `yaml:"file" path:"true"`
	// In place of `file`: the schema's fingerprint, as a hold gives it. Its records are dead letters.
	Fingerprint string `yaml:"fingerprint"`
	// The records with a timestamp before this time, such as `2026-01-31T10:00:00Z`, are of this schema. Required without `until_offsets`.
	Until string `yaml:"until"`
	// The first offset after the schema's records in some partitions, each as `TOPIC/PARTITION@OFFSET`. They take the place of `until` there.
	UntilOffsets []string `yaml:"until_offsets"`
}

// Offset is a place in a log.
type Offset struct {
	Topic     string
	Partition int32
	Offset    int64
}

var offsetForm = regexp.MustCompile(`^([\w.-]+)/(\d{1,9})@(\d{1,18})$`)

// ParseOffset reads TOPIC/PARTITION@OFFSET.
func ParseOffset(text string) (Offset, error) {
	parts := offsetForm.FindStringSubmatch(text)
	if parts == nil {
		return Offset{}, fmt.Errorf("%q is not of the form TOPIC/PARTITION@OFFSET, as orders/0@1200 is", text)
	}
	partition, _ := strconv.ParseInt(parts[2], 10, 32) // so few digits fit
	offset, _ := strconv.ParseInt(parts[3], 10, 64)
	return Offset{parts[1], int32(partition), offset}, nil
}

// Parse reads the keys that are text. The time is zero without Until.
func (e *EarlierSchema) Parse() (fingerprint uint64, until time.Time, offsets []Offset, err error) {
	if e.Fingerprint != "" {
		if fingerprint, err = strconv.ParseUint(e.Fingerprint, 16, 64); err != nil {
			return 0, until, nil, fmt.Errorf("the fingerprint %q is not 16 hexadecimal digits", e.Fingerprint)
		}
	}
	if e.Until != "" {
		if until, err = time.Parse(time.RFC3339, e.Until); err != nil {
			return 0, until, nil, fmt.Errorf(`"until" must be a time such as 2026-01-31T10:00:00Z, not %q`, e.Until)
		}
	}
	for _, text := range e.UntilOffsets {
		offset, err := ParseOffset(text)
		if err != nil {
			return 0, until, nil, err
		}
		offsets = append(offsets, offset)
	}
	return fingerprint, until, offsets, nil
}

func (l *loader) checkEarlier(p *Pipeline, path string) {
	for i, e := range p.Schema.Earlier {
		at := index(path, i)
		switch _, _, _, err := e.Parse(); {
		case p.Format != "avro":
			l.report(at, `only bare Avro needs "earlier"; remove it`)
		case err != nil:
			l.report(at, "%v", err)
		case (e.File == "") == (e.Fingerprint == ""):
			l.report(at, `an earlier schema takes either "file" or "fingerprint"`)
		case e.Until == "" && len(e.UntilOffsets) == 0:
			l.report(at, `say where the schema's records end, with "until" or "until_offsets"`)
		}
	}
}
