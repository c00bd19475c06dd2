package recycle

import "testing"

func TestASliceHasRoomAndWastesLittle(t *testing.T) {
	var pool Pool[struct{}]
	for n := 0; n < 2*largest; n += 1 + n/50 {
		pool.Put(make([]struct{}, n))
		for _, wanted := range []int{n, n + 1} {
			if got := pool.Get(wanted); len(got) != 0 || cap(got) < wanted || cap(got) > wanted+wanted/4 {
				t.Fatalf("asked for %d, got %d of %d", wanted, len(got), cap(got))
			}
		}
	}
}
