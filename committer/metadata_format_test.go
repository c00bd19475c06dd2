package committer_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/weir/weir/committer"
)

// The format is stored in Kafka, and is read by other versions of weir: these strings must never change.
const (
	storedTopic  = "topic=__4JAAAAAAAAAAAAAAAAAA"
	storedIntent = "intent=40,57,3,acme/shop/orders/Cic2NjQ:12,acme/shop/a+b%3Ac/x-_:9000000000"
)

var (
	storedID = [16]byte{0xff, 0xfe, 9}
	promise  = &committer.Intent{
		From: 40, Next: committer.Position{Offset: 57, LeaderEpoch: 3},
		Streams: []committer.Mark{{Stream: "acme/shop/orders/Cic2NjQ", Rows: 12}, {Stream: "acme/shop/a+b%3Ac/x-_", Rows: 9e9}},
	}
	storedForms = map[string]committer.Metadata{
		"weir1":                 {},
		"weir1 " + storedTopic:  {TopicID: storedID},
		"weir1 " + storedIntent: {Intent: promise},
		"weir1 " + storedTopic + " " + storedIntent: {TopicID: storedID, Intent: promise},
		"weir1 intent=40,40,-1,s:1": {Intent: &committer.Intent{
			From: 40, Next: committer.Position{Offset: 40, LeaderEpoch: -1}, Streams: []committer.Mark{{Stream: "s", Rows: 1}},
		}},
	}
	damagedIntents = map[string]string{
		"empty":                "",
		"no stream":            "40,57,3",
		"trailing comma":       "40,57,3,s:1,",
		"cut off in a stream":  "40,57,3,s:1,t",
		"cut off at a count":   "40,57,3,s:1,t:",
		"no rows":              "40,57,3,s:0",
		"negative rows":        "40,57,3,s:-1",
		"too many rows":        "40,57,3,s:9223372036854775808",
		"next before from":     "40,39,3,s:1",
		"next is no number":    "40,x,3,s:1",
		"epoch below -1":       "40,57,-2,s:1",
		"epoch beyond 32 bits": "40,57,2147483648,s:1",
		"nameless stream":      "40,57,3,:1",
		"stream named twice":   "40,57,3,s:1,s:5",
	}
)

func wantMetadata(t *testing.T, text string, offset int64, want committer.Metadata) {
	t.Helper()
	if got := committer.ParseMetadata(text, offset); !reflect.DeepEqual(got, want) {
		t.Errorf("%q at offset %d reads as %q, want %q", text, offset, got, want)
	}
}

func TestMetadataIsWrittenAndReadInItsStoredForm(t *testing.T) {
	for text, metadata := range storedForms {
		if got := metadata.String(); got != text {
			t.Errorf("wrote %q, want %q", got, text)
		}
		wantMetadata(t, text, 40, metadata)
	}
}

func TestFieldsOfALaterVersionArePassedOver(t *testing.T) {
	wantMetadata(t, "weir1 later=1,2 "+storedIntent+" flag "+storedTopic, 40, committer.Metadata{TopicID: storedID, Intent: promise})
}

func TestForeignMetadataSaysNothing(t *testing.T) {
	for _, start := range []string{"", "kgo-5f2a", "weir", "weir2-5f2a", "WEIR1", `{"weir1":1}`, "x weir1"} {
		wantMetadata(t, start, 40, committer.Metadata{})
		wantMetadata(t, start+" "+storedTopic+" "+storedIntent, 40, committer.Metadata{})
	}
}

func TestALaterFormatIsKnownAsSuchAndNotRead(t *testing.T) {
	for _, text := range []string{"weir3", "weir10 " + storedTopic + " " + storedIntent} {
		wantMetadata(t, text, 40, committer.Metadata{Newer: true})
	}
}

func TestAnIntentCarriedToAnotherOffsetIsVoid(t *testing.T) {
	for _, offset := range []int64{-1, 0, 39, 41, 57} {
		wantMetadata(t, "weir1 "+storedTopic+" "+storedIntent, offset, committer.Metadata{TopicID: storedID})
	}
	wantMetadata(t, "weir1 intent=-1,57,3,s:1", -1, committer.Metadata{})
}

// Reading on from the offset may repeat rows. Keeping part of an intent would lose some.
func TestADamagedFieldIsDroppedWholeAndAlone(t *testing.T) {
	for name, intent := range damagedIntents {
		t.Run(name, func(t *testing.T) {
			wantMetadata(t, "weir1 intent="+intent+" "+storedTopic, 40, committer.Metadata{TopicID: storedID})
		})
	}
	for _, id := range []string{"", "AAAA", "!", "__4JAAAAAAAAAAAAAAAAAAAA"} {
		wantMetadata(t, "weir1 topic="+id+" "+storedIntent, 40, committer.Metadata{Intent: promise})
	}
}

// FuzzMetadata checks that whatever is read can be committed again unchanged, and can be taken over.
func FuzzMetadata(f *testing.F) {
	for text := range storedForms {
		f.Add(text, int64(40))
	}
	for _, intent := range damagedIntents {
		f.Add("weir1 intent="+intent, int64(40))
	}
	f.Fuzz(func(t *testing.T, text string, offset int64) {
		read := committer.ParseMetadata(text, offset)
		if read.Newer {
			return // its partition is held
		}
		wantMetadata(t, read.String(), offset, read)
		intent := read.Intent
		if intent == nil {
			return
		}
		if !strings.Contains(text, "weir1") || intent.From != offset || offset < 0 || intent.Next.Offset < offset {
			t.Fatalf("%q at offset %d reads as %q", text, offset, read)
		}
		outside := &outside{}
		c := committer.New(committer.Config{Store: outside, Publisher: outside})
		ledger := c.TakeOver(committer.Partition{}, committer.Position{Offset: offset}, *intent)
		if err := c.Settle(t.Context(), ledger); err != nil {
			t.Fatal(err)
		}
		if from, known := ledger.Resume(); !known || from != intent.Next {
			t.Errorf("%q resumes at %v, known: %t", text, from, known)
		}
	})
}
