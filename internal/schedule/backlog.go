package schedule

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// item is a waiting event. A backlog is mostly items, so they are kept to 16 bytes.
type item struct {
	seq uint64
	// facts are, from the top: the Unix millisecond at which the event joined the queue, its size, and a bit for a
	// receipt.
	facts uint64
}

// A size is kept rounded up, and only as far as matters to a batch.
const (
	sizeBits = 19
	sizeMask = 1<<sizeBits - 1
	sizeUnit = 16
)

func newItem(w *store.Waiting) item {
	since, size := max(w.Since.UnixMilli(), 0), min(w.Size/sizeUnit+1, sizeMask)
	it := item{seq: w.Seq, facts: (uint64(since)<<sizeBits | uint64(size)) << 1}
	if w.Receipt {
		it.facts |= 1
	}
	return it
}

func (it item) since() time.Time { return time.UnixMilli(int64(it.facts >> (sizeBits + 1))) }
func (it item) size() int        { return int(it.facts>>1&sizeMask) * sizeUnit }
func (it item) receipt() bool    { return it.facts&1 == 1 }

// longestRun bounds the items that one insertion or removal has to move.
const longestRun = 1024

// backlog is items in the order of their numbers. A long one is cut into runs, none of them empty, because operators
// add and remove events by the hundred thousand in the middle of a chat.
type backlog struct {
	first []item
	rest  *[][]item
}

func (b *backlog) runs() int {
	if b.rest == nil {
		return 1
	}
	return 1 + len(*b.rest)
}

func (b *backlog) run(i int) *[]item {
	if i == 0 {
		return &b.first
	}
	return &(*b.rest)[i-1]
}

// search returns the run in which an event is or belongs, and its position there.
func (b *backlog) search(seq uint64) (i, at int, found bool) {
	if b.rest != nil {
		i = sort.Search(len(*b.rest), func(i int) bool { return (*b.rest)[i][0].seq > seq })
	}
	at, found = slices.BinarySearchFunc(*b.run(i), seq, func(it item, seq uint64) int { return cmp.Compare(it.seq, seq) })
	return i, at, found
}

func (b *backlog) find(seq uint64) (item, bool) {
	if i, at, found := b.search(seq); found {
		return (*b.run(i))[at], true
	}
	return item{}, false
}

func (b *backlog) insert(it item) {
	i, at, _ := b.search(it.seq)
	run := b.run(i)
	if n := len(*run); n == cap(*run) {
		// Append would double a short slice, and leave a large backlog half empty.
		*run = append(make([]item, 0, n+n/4+1), *run...)
	}
	*run = slices.Insert(*run, at, it)
	if whole := *run; len(whole) > longestRun {
		if b.rest == nil {
			b.rest = new([][]item)
		}
		*run = slices.Clone(whole[:longestRun/2])
		*b.rest = slices.Insert(*b.rest, i, slices.Clone(whole[longestRun/2:]))
	}
}

// remove closes the gap from the front, which is where events leave.
func (b *backlog) remove(seq uint64) {
	i, at, found := b.search(seq)
	if !found {
		return
	}
	run := b.run(i)
	copy((*run)[1:], (*run)[:at])
	if *run = (*run)[1:]; len(*run) > 0 || b.rest == nil {
		return
	}
	if i == 0 {
		b.first, i = (*b.rest)[0], 1
	}
	if *b.rest = slices.Delete(*b.rest, i-1, i); len(*b.rest) == 0 {
		b.rest = nil
	}
}

func (b *backlog) all(yield func(item) bool) {
	for i := range b.runs() {
		for _, it := range *b.run(i) {
			if !yield(it) {
				return
			}
		}
	}
}
