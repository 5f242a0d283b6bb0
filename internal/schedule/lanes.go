package schedule

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
)

// item is a waiting event. A backlog is mostly items, so they are kept to 16 bytes.
type item struct {
	seq uint64
	// stamp is the Unix millisecond at which the event joined the queue, doubled, plus one for a receipt.
	stamp int64
}

func newItem(seq uint64, since time.Time, receipt bool) item {
	it := item{seq: seq, stamp: since.UnixMilli() << 1}
	if receipt {
		it.stamp |= 1
	}
	return it
}

func (it item) since() time.Time { return time.UnixMilli(it.stamp >> 1) }
func (it item) receipt() bool    { return it.stamp&1 == 1 }

// place is where a lane stands. It is always in exactly one.
type place uint8

const (
	// The first three index Scheduler.timed.
	forRetry place = iota
	forLastChance
	forTrial

	untried
	inCall
	inCommit
)

// lane is the waiting events of one chat, or a single event that has no chat.
type lane struct {
	key   event.Lane
	items []item
	// turn is the event that is in a call or a commit.
	turn       uint64
	prev, next *lane // in a laneList
	index      int32 // in a timetable
	place      place
}

func (l *lane) find(seq uint64) (int, bool) {
	return slices.BinarySearchFunc(l.items, seq, func(it item, seq uint64) int { return cmp.Compare(it.seq, seq) })
}

func (l *lane) has(seq uint64) bool {
	_, found := l.find(seq)
	return found
}

func (l *lane) insert(it item) {
	if n := len(l.items); n == cap(l.items) {
		// Append would double a short slice, and leave a large backlog half empty.
		l.items = append(make([]item, 0, n+n/4+1), l.items...)
	}
	at, _ := l.find(it.seq)
	l.items = slices.Insert(l.items, at, it)
}

// remove closes the gap from the front, which is where events leave.
func (l *lane) remove(seq uint64) {
	at, _ := l.find(seq)
	copy(l.items[1:], l.items[:at])
	l.items = l.items[1:]
}

// laneList is a line of lanes. Unlike container/list it allocates nothing.
type laneList struct {
	front, back *lane
	len         int
}

func (q *laneList) pushBack(l *lane) { q.link(l, q.back, nil) }

func (q *laneList) link(l, prev, next *lane) {
	l.prev, l.next = prev, next
	*q.after(prev), *q.before(next) = l, l
	q.len++
}

func (q *laneList) remove(l *lane) {
	*q.after(l.prev), *q.before(l.next) = l.next, l.prev
	l.prev, l.next = nil, nil
	q.len--
}

func (q *laneList) after(l *lane) **lane {
	if l == nil {
		return &q.front
	}
	return &l.next
}

func (q *laneList) before(l *lane) **lane {
	if l == nil {
		return &q.back
	}
	return &l.prev
}

// timetable is a heap of lanes, the one that is due first on top.
type timetable []booking

type booking struct {
	due  time.Time
	lane *lane
}

func (t *timetable) add(l *lane, due time.Time) { heap.Push(t, booking{due, l}) }

func (t *timetable) remove(l *lane) {
	heap.Remove(t, int(l.index))
	if cap(*t) > smallTable && len(*t) < cap(*t)/4 {
		*t = append(timetable(nil), *t...)
	}
}

func (t *timetable) Len() int { return len(*t) }

func (t *timetable) Less(i, j int) bool {
	a, b := (*t)[i], (*t)[j]
	return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.lane.items[0].seq, b.lane.items[0].seq)) < 0
}

func (t *timetable) Swap(i, j int) {
	s := *t
	s[i], s[j] = s[j], s[i]
	s[i].lane.index, s[j].lane.index = int32(i), int32(j)
}

func (t *timetable) Push(b any) {
	b.(booking).lane.index = int32(len(*t))
	*t = append(*t, b.(booking))
}

func (t *timetable) Pop() any {
	last := len(*t) - 1
	(*t)[last] = booking{}
	*t = (*t)[:last]
	return nil
}

// smallTable is the size below which memory is not worth giving back.
const smallTable = 1024

// table is a map that gives its memory back as it empties, which Go's own never does.
type table[K comparable, V any] struct {
	entries map[K]V
	peak    int
}

func (t *table[K, V]) put(key K, value V) {
	if t.entries == nil {
		t.entries = map[K]V{}
	}
	t.entries[key] = value
	t.peak = max(t.peak, len(t.entries))
}

func (t *table[K, V]) delete(key K) {
	delete(t.entries, key)
	if t.peak > smallTable && len(t.entries) < t.peak/4 {
		t.entries, t.peak = maps.Collect(maps.All(t.entries)), len(t.entries)
	}
}
