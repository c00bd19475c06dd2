package verify

import (
	"errors"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestSectionsComeBackWhereverTheSpoolKeepsThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := new(spool)
	defer s.close()
	want := make([][]run, 40)
	sections := make([]section, 40)
	for i := range want {
		for range random.IntN(1500) * min(i%5, 1) {
			r := run{random.Int64(), random.Int64(), random.Int64N(3), random.Int64N(3), random.Int64N(1e12) - 1, random.Int64N(1e12), random.Int64(), random.Int64N(2), 1}
			var err error
			if sections[i], err = s.add(sections[i], r); err != nil {
				t.Fatal(err)
			}
			want[i] = append(want[i], r)
		}
	}
	if s.spilled == 0 || len(s.tail) == 0 || len(s.tail) > spoolMemory {
		t.Fatalf("%d bytes are in the file and %d in memory; the test needs some in each", s.spilled, len(s.tail))
	}
	for i, section := range sections {
		var got []run
		from := section.open()
		r, err := readRun(from)
		for ; err == nil; r, err = readRun(from) {
			got = append(got, r)
		}
		if !errors.Is(err, io.EOF) || !slices.Equal(got, want[i]) {
			t.Errorf("section %d gave %d runs of %d, and %v", i, len(got), len(want[i]), err)
		}
	}
}

func TestOnlyALargeSpoolNeedsATemporaryFolder(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	s := new(spool)
	var err error
	added := 0
	for ; err == nil && added < spoolMemory; added++ {
		_, err = s.add(section{}, run{})
	}
	if added < 1000 || err == nil || !strings.Contains(err.Error(), "set TMPDIR") {
		t.Errorf("after %d runs: %v", added, err)
	}
}
