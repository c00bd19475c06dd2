package baseline

import (
	"encoding/csv"
	"encoding/json"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"
)

// labelled is a series of the Numenta Anomaly Benchmark.
type labelled struct {
	points []Point
	// windows has the first and the last index of each anomaly.
	windows [][2]int
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readBenchmark(t *testing.T) (all []labelled) {
	folder := os.Getenv("WEIR_PUBLIC_DATA")
	if folder == "" {
		t.Skip("WEIR_PUBLIC_DATA is not set")
	}
	var labels map[string][][2]string
	if err := json.Unmarshal(must(os.ReadFile(filepath.Join(folder, "nab", "labels", "combined_windows.json"))), &labels); err != nil {
		t.Fatal(err)
	}
	millis := func(text string) int64 { return must(time.Parse(time.DateTime, text)).UnixMilli() }
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		file := must(os.Open(filepath.Join(folder, "nab", "data", name)))
		rows := must(csv.NewReader(file).ReadAll())[1:]
		file.Close()
		var l labelled
		var steps []int64
		for i, row := range rows {
			l.points = append(l.points, Point{Start: millis(row[0]), Value: must(strconv.ParseFloat(row[1], 64))})
			if i > 0 && i < 100 {
				steps = append(steps, l.points[i].Start-l.points[i-1].Start)
			}
		}
		// The window's length is the usual step among the first points, which are not scored.
		slices.Sort(steps)
		for i := range l.points {
			l.points[i].Width = steps[len(steps)/2]
		}
		index := func(text string) int {
			start := millis(text)
			return slices.IndexFunc(l.points, func(p Point) bool { return p.Start == start })
		}
		for _, window := range labels[name] {
			l.windows = append(l.windows, [2]int{index(window[0]), index(window[1])})
		}
		all = append(all, l)
	}
	return all
}

// score follows the benchmark's standard profile. An anomaly earns up to 1 for its earliest detection, and costs 1
// without any. Each other detection costs up to 0.11. The sum is scaled so that no detections give 0, and perfect ones 100.
func score(all []labelled, detect func(labelled) []int) float64 {
	sigmoid := func(position float64) float64 {
		if position > 3 {
			return -1
		}
		return 2/(1+math.Exp(5*position)) - 1
	}
	var sum, anomalies float64
	for _, l := range all {
		probation := min(len(l.points)*15/100, 750)
		earned := slices.Repeat([]float64{-1}, len(l.windows))
		for _, i := range detect(l) {
			latest := -1
			for latest+1 < len(l.windows) && l.windows[latest+1][0] <= i {
				latest++
			}
			if i < probation {
				continue
			}
			if latest < 0 {
				sum -= 0.11
				continue
			}
			last := l.windows[latest][1]
			width := float64(last - l.windows[latest][0] + 1)
			if i <= last {
				earned[latest] = max(earned[latest], sigmoid(-float64(last-i+1)/width)/sigmoid(-1))
			} else {
				sum += 0.11 * sigmoid(float64(i-last)/(width-1))
			}
		}
		for i, window := range l.windows {
			if window[1] >= probation {
				sum += earned[i]
				anomalies++
			}
		}
	}
	return 100 * (sum + anomalies) / (2 * anomalies)
}

// observe gives a series its seasons when it wants them, as a profiler with enough memory does.
func observe(s *Series, p Point) bool {
	if s.WantsSeasons() {
		s.AddSeasons()
	}
	_, isBreak := s.Observe(p)
	return isBreak
}

// breaks detects each break once, where it begins, as an alert does.
func breaks(l labelled) (detections []int) {
	var s Series
	wasBreak := false
	for i, p := range l.points {
		isBreak := observe(&s, p)
		if isBreak && !wasBreak {
			detections = append(detections, i)
		}
		wasBreak = isBreak
	}
	return detections
}

func TestTheScorerGivesTheKnownResults(t *testing.T) {
	all := readBenchmark(t)
	null := score(all, func(labelled) []int { return nil })
	perfect := score(all, func(l labelled) (detections []int) {
		for _, window := range l.windows {
			detections = append(detections, window[0])
		}
		return detections
	})
	if len(all) != 58 || null != 0 || math.Abs(perfect-100) > 1e-9 {
		t.Errorf("on %d series, no detections score %v and perfect ones %v", len(all), null, perfect)
	}
}

func TestTheNumentaBenchmarkScoresAtLeast58(t *testing.T) {
	all := readBenchmark(t)
	got := score(all, breaks)
	everyWindow := score(all, func(l labelled) (detections []int) {
		var s Series
		for i, p := range l.points {
			if observe(&s, p) {
				detections = append(detections, i)
			}
		}
		return detections
	})
	t.Logf("the score is %.1f, and %.1f if each window of a lasting break counts as another detection", got, everyWindow)
	if got < 58 {
		t.Fail()
	}
}
