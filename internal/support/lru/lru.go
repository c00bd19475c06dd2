// Package lru decides which of the things that can be rebuilt stay in memory. Their owners keep them,
// in maps of their own. The cache only charges them to a budget, and says when to let go of one.
//
// Over its share, it evicts what was used least recently. That alone would rebuild everything at each
// use, once the things that take turns exceed the share. So a thing that is needed again soon after
// its eviction is recurring, and stays for as long as it is in use.
package lru

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/support/budget"
)

const (
	// inUseFor is how long after its last use a thing still counts as in use.
	inUseFor = time.Minute
	// alwaysKept is how many of the most recently used things stay, whatever their size.
	alwaysKept = 8
	// ceilingShares is how many times its share the cache may hold, before it evicts recurring things too.
	ceilingShares = 5
	// maxEvicted bounds the keys that are remembered of evicted things.
	maxEvicted = 1 << 15
)

var seed = maphash.MakeSeed()

// Key identifies a thing across its evictions.
type Key uint64

// KeyOf makes a key of a value, and keeps no reference to that.
func KeyOf[T comparable](value T) Key { return Key(maphash.Comparable(seed, value)) }

// Cache is one owner's part of a cache. It is safe for concurrent use.
type Cache struct {
	*shared
	pinned atomic.Int64
}

// shared is what all parts of a cache have in common.
type shared struct {
	budget *budget.Budget
	holder budget.Holder
	began  time.Time
	// now is the time since began, as of the last trim. A use copies it, which is cheaper than reading a clock.
	now atomic.Int64
	// evictedBytes adds up all that was ever evicted.
	evictedBytes atomic.Int64

	mu    sync.Mutex
	items map[*Item]struct{}
	// evicted says when each of the things that were evicted lately had last been used.
	evicted map[Key]int64
	// timer is set while the cache is over its share.
	timer *time.Timer
}

// Item stands for one thing in a cache. The methods of a nil Item do nothing.
type Item struct {
	cache  *Cache
	key    Key
	evict  func()
	usedAt atomic.Int64
	// The cache's lock guards these.
	bytes     int64
	recurring bool
}

// New returns an empty cache, which charges what it holds to one of a budget's holders.
func New(b *budget.Budget, holder budget.Holder) *Cache {
	return &Cache{shared: &shared{budget: b, holder: holder, began: time.Now(), items: map[*Item]struct{}{}, evicted: map[Key]int64{}}}
}

// Part returns another way into the same cache, for an owner that may end before the others.
func (c *Cache) Part() *Cache { return &Cache{shared: c.shared} }

// Release gives back all that was added or pinned through this part. Call it once its owner has ended.
func (c *Cache) Release() {
	c.budget.Charge(c.holder, -c.pinned.Swap(0))
	c.mu.Lock()
	defer c.mu.Unlock()
	for item := range c.items {
		if item.cache == c {
			c.remove(item)
		}
	}
}

// Add charges a thing. If it is evicted, evict is called once, on any goroutine, and must drop the owner's references to it.
// Add itself evicts nothing, so that it can be called under the lock that evict takes. Call Trim after releasing that.
func (c *Cache) Add(key Key, bytes int64, evict func()) *Item {
	item := &Item{cache: c, key: key, evict: evict, bytes: bytes}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := int64(time.Since(c.began))
	usedAt, wasEvicted := c.evicted[key]
	item.recurring = wasEvicted && now-usedAt < int64(inUseFor)
	item.usedAt.Store(now)
	delete(c.evicted, key)
	c.items[item] = struct{}{}
	c.budget.Charge(c.holder, bytes)
	return item
}

// Pin charges for something that cannot be rebuilt, or with a negative number gives that back. It leaves less room for the rest.
func (c *Cache) Pin(bytes int64) {
	c.pinned.Add(bytes)
	c.budget.Charge(c.holder, bytes)
}

// Evicted returns the bytes of all that was ever evicted. Its rise bounds what a user of many things can be keeping alive.
func (c *Cache) Evicted() int64 { return c.evictedBytes.Load() }

// Use notes that the thing is in use. It takes no lock, allocates nothing, and seldom writes.
func (i *Item) Use() {
	if i == nil {
		return
	}
	if now := i.cache.now.Load(); i.usedAt.Load() < now {
		i.usedAt.Store(now)
	}
}

// Grow changes what a thing is charged, unless it has left the cache. Like Add, it evicts nothing.
func (i *Item) Grow(bytes int64) {
	if i == nil {
		return
	}
	c := i.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, isHeld := c.items[i]; isHeld {
		i.bytes += bytes
		c.budget.Charge(c.holder, bytes)
	}
}

// Remove takes out a thing that its owner has dropped.
func (i *Item) Remove() {
	if i == nil {
		return
	}
	i.cache.mu.Lock()
	defer i.cache.mu.Unlock()
	i.cache.remove(i)
}

func (c *Cache) remove(item *Item) {
	if _, isHeld := c.items[item]; isHeld {
		delete(c.items, item)
		c.budget.Charge(c.holder, -item.bytes)
	}
}

// Trim evicts what does not fit. The caller must hold no lock that an evict function takes.
func (c *Cache) Trim() {
	for _, item := range c.takeSurplus() {
		item.evict()
	}
}

func (c *Cache) takeSurplus() (surplus []*Item) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A use since the last trim has that trim's time, however long ago it was.
	last := c.now.Swap(int64(time.Since(c.began)))
	if !c.budget.Over(c.holder) {
		return nil
	}
	idle := c.leastRecentlyUsed()
	evictDownTo := func(limit int64, spares func(*Item) bool) {
		if c.budget.Held(c.holder) <= limit {
			return
		}
		for _, item := range idle {
			// Going a little below the limit spares the next few additions this work.
			if c.budget.Held(c.holder) <= limit-limit/8 {
				return
			}
			if _, isHeld := c.items[item]; isHeld && !spares(item) {
				c.remove(item)
				c.evictedBytes.Add(item.bytes)
				c.noteEviction(item, last)
				surplus = append(surplus, item)
			}
		}
	}
	share := c.budget.Share(c.holder)
	evictDownTo(share, func(item *Item) bool { return item.recurring && last-item.usedAt.Load() < int64(inUseFor) })
	evictDownTo(share*ceilingShares, func(*Item) bool { return false })
	if c.budget.Over(c.holder) && len(c.items) > alwaysKept && c.timer == nil {
		c.timer = time.AfterFunc(inUseFor/4, c.trimAgain)
	}
	return surplus
}

// trimAgain gives back what has fallen out of use, even if nothing is ever added again.
func (c *Cache) trimAgain() {
	c.mu.Lock()
	c.timer = nil
	c.mu.Unlock()
	c.Trim()
}

// leastRecentlyUsed returns all items but those that are always kept, in the order in which to evict them.
func (c *Cache) leastRecentlyUsed() []*Item {
	// The times are copied, since they change during the sort.
	type use struct {
		item *Item
		at   int64
	}
	uses := make([]use, 0, len(c.items))
	for item := range c.items {
		uses = append(uses, use{item, item.usedAt.Load()})
	}
	slices.SortFunc(uses, func(a, b use) int { return cmp.Compare(a.at, b.at) })
	items := make([]*Item, max(len(uses)-alwaysKept, 0))
	for i := range items {
		items[i] = uses[i].item
	}
	return items
}

func (c *Cache) noteEviction(item *Item, lastTrim int64) {
	now := c.now.Load()
	if len(c.evicted) >= maxEvicted {
		maps.DeleteFunc(c.evicted, func(_ Key, usedAt int64) bool { return now-usedAt >= int64(inUseFor) })
		if len(c.evicted) >= maxEvicted/2 {
			clear(c.evicted)
		}
	}
	usedAt := item.usedAt.Load()
	if usedAt >= lastTrim {
		usedAt = now
	}
	c.evicted[item.key] = usedAt
}
