package convert

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/table"
)

// This file holds the ranks of changes to a model. Producers change keys in any of two topics, while partitions
// are added and keys move. The real converter reads them in any order between partitions, with redeliveries,
// moved offsets, dead letters that are replayed, and backfills. The table must end with each key's last change.

// modelLog is one partition, and what the group has done with it.
type modelLog struct {
	topic   string
	number  int32
	records []raw.Record
	// next and memo are the reader's, and commit is the metadata that was committed with the offset committed.
	next, committed int64
	memo            committer.Memo
	commit          string
	// bad has the offsets that become dead letters whenever the live group reads them.
	bad map[int64]bool
}

type modelLetter struct {
	log    *modelLog
	offset int64
	clock  int64
}

// modelRow is what BigQuery keeps for a key: the change with the highest sequence number.
type modelRow struct {
	sequence []uint64
	version  int
}

const deleted = -1

type orderModel struct {
	*testing.T
	random         *rand.Rand
	live, backfill *Converter
	// withDeletes is false where order_by is a field, which a tombstone lacks.
	withDeletes bool

	logs map[string][]*modelLog
	// salt stands for the partitioner.
	salt    int
	now     int64
	serial  int
	homes   map[int]*modelLog
	want    map[int]int
	table   map[int]modelRow
	letters []modelLetter
}

func (m *orderModel) anyLog() *modelLog {
	logs := m.logs[[]string{"orders", "more"}[m.random.IntN(2)]]
	return logs[m.random.IntN(len(logs))]
}

func (m *orderModel) produce() {
	key := m.random.IntN(6)
	logs := m.logs["orders"]
	if m.random.IntN(5) == 0 {
		logs = m.logs["more"]
	}
	log := logs[(key*7+m.salt)%len(logs)]
	m.now += 1 + m.random.Int64N(3)
	m.serial++
	record := raw.Record{Offset: int64(len(log.records)), Timestamp: m.now, Key: []byte(strconv.Itoa(key))}
	// Time is all that orders a key's move. Where the key stays, its timestamp may say anything.
	if m.homes[key] == log {
		record.Timestamp = []int64{m.now, m.now, m.now - m.random.Int64N(1000), -1, m.now * 1000}[m.random.IntN(5)]
	}
	m.homes[key] = log
	m.want[key] = deleted
	if !m.withDeletes || m.random.IntN(5) > 0 {
		m.want[key] = m.serial
		record.Value = fmt.Appendf(nil, `{"id":%d,"version":%d}`, key, m.serial)
		log.bad[record.Offset] = m.random.IntN(6) == 0
	}
	log.records = append(log.records, record)
}

// convert returns the memo after a record. Unless the record is to be a dead letter, it applies its change.
func (m *orderModel) convert(converter *Converter, log *modelLog, offset int64, origin Origin, isLetter bool) committer.Memo {
	origin.Topic = log.topic
	origin.Partition = log.number
	origin.Received = time.UnixMilli(m.now)
	c := converter.Begin(origin)
	defer c.End()
	if err := c.Add(m.Context(), &log.records[offset]); err != nil || c.Outcomes[0].Verdict != Written {
		m.Fatalf("got %+v, %v", c.Outcomes, err)
	}
	if !isLetter {
		text, _ := c.Outcomes[0].Route.JSON(c.Rows)
		m.apply(text)
	}
	return c.Memo
}

func (m *orderModel) apply(text []byte) {
	var change struct {
		ID, Version int
		Type        string `json:"_CHANGE_TYPE"`
		Sequence    string `json:"_CHANGE_SEQUENCE_NUMBER"`
	}
	if err := json.Unmarshal(text, &change); err != nil {
		m.Fatal(err)
	}
	row := modelRow{version: change.Version}
	if change.Type == "DELETE" {
		row.version = deleted
	}
	for section := range strings.SplitSeq(change.Sequence, "/") {
		number, err := strconv.ParseUint(section, 16, 64)
		if err != nil {
			m.Fatalf("%s: %v", text, err)
		}
		row.sequence = append(row.sequence, number)
	}
	if slices.Compare(row.sequence, m.table[change.ID].sequence) >= 0 {
		m.table[change.ID] = row
	}
}

func (m *orderModel) read(log *modelLog, most int) {
	for ; most > 0 && log.next < int64(len(log.records)); most-- {
		log.memo = m.convert(m.live, log, log.next, Origin{Memo: log.memo}, log.bad[log.next])
		if log.bad[log.next] {
			m.letters = append(m.letters, modelLetter{log, log.next, log.memo.Clock})
		}
		log.next++
	}
}

func (m *orderModel) replay() {
	for _, letter := range m.letters {
		m.convert(m.live, letter.log, letter.offset, Origin{Memo: committer.Memo{Clock: letter.clock}, FirstRead: time.UnixMilli(m.now)}, false)
	}
	m.letters = nil
}

func (m *orderModel) step() {
	log := m.anyLog()
	restart := func() {
		log.next = log.committed
		log.memo = committer.ParseMetadata(log.commit, log.committed).Memo
	}
	switch action := m.random.IntN(30); {
	case action < 14:
		m.produce()
	case action < 20:
		m.read(log, 1+m.random.IntN(4))
	case action < 23:
		log.committed = log.next
		log.commit = committer.Metadata{Memo: log.memo}.String()
	case action == 23: // a crash
		restart()
	case action == 24 && log.committed > 0: // weir offsets set
		log.commit = committer.Metadata{Memo: committer.ParseMetadata(log.commit, log.committed).Memo.MovedBack(log.committed)}.String()
		log.committed = m.random.Int64N(log.committed)
		restart()
	case action == 25:
		m.addLog(log.topic)
	case action == 26:
		m.salt++
	case action == 27:
		m.replay()
	case action == 28 && len(log.records) > 0:
		var memo committer.Memo
		from := m.random.IntN(len(log.records))
		for offset := range int64(m.random.IntN(len(log.records) - from + 1)) {
			memo = m.convert(m.backfill, log, int64(from)+offset, Origin{Memo: memo}, false)
		}
	}
}

func (m *orderModel) addLog(topic string) {
	m.logs[topic] = append(m.logs[topic], &modelLog{topic: topic, number: int32(len(m.logs[topic])), bad: map[int64]bool{}})
}

func TestAnUpsertTableEndsAsItsModel(t *testing.T) {
	for _, orderBy := range []string{"message_timestamp", "version"} {
		d := compile(t, `outputs: [{table: mirror, mode: upsert, primary_key: [id], order_by: `+orderBy+`}]`)
		tables := table.Rehearse(nil)
		live := New(d.Source, d.Outputs, tables, Options{})
		backfill := New(d.Source, d.Outputs, tables, Options{Backfill: true})
		first := live.Begin(Origin{Topic: "orders"})
		add(t, first, `={"id":0,"version":0}`) // which makes the table
		first.End()
		for seed := range uint64(1000) {
			m := &orderModel{
				T: t, random: rand.New(rand.NewPCG(seed, 0)), live: live, backfill: backfill, withDeletes: orderBy != "version", now: 1_800_000_000_000,
				logs: map[string][]*modelLog{}, homes: map[int]*modelLog{}, want: map[int]int{}, table: map[int]modelRow{},
			}
			for _, topic := range []string{"orders", "orders", "more"} {
				m.addLog(topic)
			}
			for range 120 {
				m.step()
			}
			for _, log := range slices.Concat(m.logs["more"], m.logs["orders"]) {
				m.read(log, len(log.records))
			}
			m.replay()
			for key, version := range m.want {
				if got := m.table[key].version; got != version {
					t.Fatalf("order_by %s, seed %d: key %d has version %d, want %d", orderBy, seed, key, got, version)
				}
			}
		}
	}
}
