package lru

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/support/budget"
)

const share = 1000

// owner builds things as they are used, and counts that.
type owner struct {
	budget *budget.Budget
	cache  *Cache
	things sync.Map
	builds int
}

func newOwner() *owner {
	b := budget.New(share * 8)
	return &owner{budget: b, cache: New(b, budget.Schemas)}
}

func (o *owner) use(thing int, bytes int64) {
	time.Sleep(time.Millisecond) // the bubble's clock moves at once
	if item, isKept := o.things.Load(thing); isKept {
		item.(*Item).Use()
		return
	}
	o.builds++
	o.things.Store(thing, o.cache.Add(KeyOf(thing), bytes, func() { o.things.Delete(thing) }))
	o.cache.Trim()
}

func (o *owner) held() int64 { return o.budget.Held(budget.Schemas) }

func TestAFloodStaysWithinTheShareAndSparesWhatIsInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOwner()
		for thing := 1; thing <= 1000; thing++ {
			o.use(0, 50)
			o.use(thing, 50)
			if o.held() > share {
				t.Fatalf("%d bytes are held after %d things", o.held(), thing)
			}
		}
		if o.builds != 1001 {
			t.Errorf("1001 things were built %d times", o.builds)
		}
	})
}

func TestThingsThatTakeTurnsStayOverTheShareUntilTheyAreIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const things = 500
		o := newOwner()
		for range 20 {
			for thing := range things {
				o.use(thing, 8)
			}
			time.Sleep(inUseFor / 3)
		}
		if o.builds > 2*things {
			t.Errorf("%d things were built %d times", things, o.builds)
		}
		time.Sleep(2 * inUseFor)
		if o.held() > share {
			t.Errorf("%d bytes are held for idle things", o.held())
		}
	})
}

func TestAFewThingsStayWhateverTheirSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOwner()
		for turn := range 10 * alwaysKept {
			o.use(turn%alwaysKept, 10*share)
		}
		if o.builds != alwaysKept {
			t.Errorf("%d things were built %d times", alwaysKept, o.builds)
		}
	})
}

func TestRecurringThingsHaveACeiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOwner()
		for turn := range 3000 {
			o.use(turn%1000, 50)
			if o.held() > ceilingShares*share {
				t.Fatalf("%d bytes are held", o.held())
			}
		}
	})
}

func TestAThingGivesBackAllThatItWasChargedOnce(t *testing.T) {
	o := newOwner()
	item := o.cache.Add(1, 10, func() { t.Error("a thing was evicted within the share") })
	item.Grow(5)
	o.cache.Trim()
	if allocations := testing.AllocsPerRun(10, item.Use); o.held() != 15 || allocations != 0 {
		t.Errorf("%d bytes are held, and a use allocates %v times", o.held(), allocations)
	}
	item.Remove()
	item.Remove()
	item.Grow(5)
	if o.held() != 0 {
		t.Errorf("%d bytes are held by nothing", o.held())
	}
}
