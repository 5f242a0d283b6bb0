package schedule

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
)

// place is where a lane stands. It is always in exactly one.
type place uint8

const (
	// The first five index Scheduler.timed.
	forRetry place = iota
	forLastChance
	forTrial
	settling
	inGap

	untried
	inCall
	inCommit
)

// lane is the waiting events of one chat, or a single event that has no chat. It is empty only in a call, a commit
// or a gap.
type lane struct {
	key   event.Lane
	items backlog
	// talk is nil unless an option or an operator has given the lane more to remember.
	talk *conversation
	// turn is the event that is in a call or a commit, or else the first.
	turn       uint64
	prev, next *lane // in a laneList
	index      int32 // in a timetable
	place      place
}

// ahead are the events whose order is fixed. They go before the lane's items.
func (l *lane) ahead() []item {
	if l.talk == nil {
		return nil
	}
	return l.talk.ahead
}

func (l *lane) empty() bool { return len(l.items.first) == 0 && len(l.ahead()) == 0 }

func (l *lane) first() item {
	if ahead := l.ahead(); len(ahead) > 0 {
		return ahead[0]
	}
	return l.items.first[0]
}

// all yields the events in the order in which they would go.
func (l *lane) all(yield func(item) bool) {
	for _, it := range l.ahead() {
		if !yield(it) {
			return
		}
	}
	l.items.all(yield)
}

func (l *lane) indexAhead(seq uint64) int {
	return slices.IndexFunc(l.ahead(), func(it item) bool { return it.seq == seq })
}

func (l *lane) find(seq uint64) (item, bool) {
	if at := l.indexAhead(seq); at >= 0 {
		return l.talk.ahead[at], true
	}
	return l.items.find(seq)
}

func (l *lane) has(seq uint64) bool {
	_, found := l.find(seq)
	return found
}

func (l *lane) remove(seq uint64) {
	if at := l.indexAhead(seq); at >= 0 {
		l.talk.ahead = slices.Delete(l.talk.ahead, at, at+1)
	} else {
		l.items.remove(seq)
	}
}

// inTurn reports whether an event is part of the lane's job.
func (l *lane) inTurn(seq uint64) bool {
	return l.place >= inCall && (l.turn == seq || l.talk != nil && slices.Contains(l.talk.more, seq))
}

// laneList is a line of lanes. Unlike container/list it allocates nothing.
type laneList struct {
	front, back *lane
	len         int
}

func (q *laneList) pushBack(l *lane) { q.link(l, q.back, nil) }

func (q *laneList) all(yield func(*lane) bool) {
	for l := q.front; l != nil; l = l.next {
		if !yield(l) {
			return
		}
	}
}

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
	return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.lane.turn, b.lane.turn)) < 0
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
