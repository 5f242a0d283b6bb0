package schedule

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// Batch is a call that carries a list of events, if only of one.
type Batch struct {
	// ID follows from the members' numbers alone.
	ID uint64
	// More are the members after the job's own event, in the order to send them.
	More []uint64
	// Bytes is no less than the size of the bodies, if there are several.
	Bytes int
}

// Members returns the job's events in the order to send them.
func (j Job) Members() []uint64 {
	if j.Batch == nil {
		return []uint64{j.Seq}
	}
	return append([]uint64{j.Seq}, j.Batch.More...)
}

// Suits reports whether a job still has the shape that the app expects, after a change of policy.
func (j Job) Suits(p Policy) bool { return j.receipt || (j.Batch != nil) == (p.Batch > 0) }

// batchID is never 0, and fits a signed integer.
func batchID(members []uint64) uint64 {
	var text []byte
	for _, seq := range slices.Sorted(slices.Values(members)) {
		text = binary.BigEndian.AppendUint64(text, seq)
	}
	return max(xxhash.Sum64(text)>>1, 1)
}

// gather returns the events of a chat's next call. If one of them is too old it returns only that, to be set aside.
func (s *Scheduler) gather(now time.Time, l *lane) (first item, more []item) {
	first = l.first()
	if first.receipt() || l.key == event.NoLane || s.expired(now, first) {
		return first, nil
	}
	if s.troubles.entries[first.seq] == nil {
		more = s.gatherAnew(now, l)
	} else {
		for it := range l.all {
			if !s.batchedWithFirst(l, it.seq) {
				break
			}
			if s.expired(now, it) {
				return it, nil
			}
			if it != first {
				more = append(more, it)
			}
		}
	}
	// The members close ranks, so that neither a receipt nor a replayed event comes between them.
	members := append([]item{first}, more...)
	for _, it := range members {
		l.remove(it.seq)
	}
	talk := l.converse()
	talk.ahead = append(members, talk.ahead...)
	return first, more
}

func (s *Scheduler) gatherAnew(now time.Time, l *lane) (more []item) {
	first, seen, waiting := l.first(), 0, l.all
	if s.policy.Settle > 0 {
		waiting = slices.Values(l.ahead())
	}
	bytes := first.size()
	for it := range waiting {
		if seen++; seen > MostSorted || 1+len(more) == s.policy.Batch {
			break
		}
		if it == first || it.receipt() {
			continue
		}
		if bytes += it.size(); bytes > MostBatchBytes || s.troubles.entries[it.seq] != nil || s.expired(now, it) {
			break
		}
		more = append(more, it)
	}
	return more
}

func (s *Scheduler) batchedWithFirst(l *lane, seq uint64) bool {
	first, t := s.troubles.entries[l.first().seq], s.troubles.entries[seq]
	return s.policy.Batch > 0 && first != nil && t != nil && t.Batch != 0 && t.Batch == first.Batch
}

// claim has a job's events marked in the store before they are first sent. After a crash, that is how they are known
// to come first in their chat, and with which others.
func (s *Scheduler) claim(job *Job, first item, more []item) {
	if s.policy.Batch > 0 && !job.receipt {
		job.Batch = &Batch{Bytes: first.size()}
		for _, it := range more {
			job.Batch.More, job.Batch.Bytes = append(job.Batch.More, it.seq), job.Batch.Bytes+it.size()
		}
		job.Batch.ID = batchID(job.Members())
	}
	if job.lane.key == event.NoLane || job.Batch == nil && s.policy.Settle == 0 {
		return
	}
	t := s.troubles.entries[job.Seq]
	if t == nil {
		t = &trouble{}
		s.troubles.put(job.Seq, t)
	}
	was := t.Progress
	if t.Batch, t.Alone = 0, true; len(more) > 0 {
		t.Batch, t.Alone = job.Batch.ID, false
		job.lane.talk.more = job.Batch.More
	}
	if t.unsaved = t.unsaved || t.Progress != was; !t.unsaved {
		return
	}
	members := job.Members()
	s.share(t, members[1:])
	for _, seq := range members {
		job.Claims = append(job.Claims, store.Outcome{Seq: seq, State: event.Pending, Progress: t.Progress})
	}
}

// share gives a batch's other members the trouble of its first, whose place any of them may have to take.
func (s *Scheduler) share(t *trouble, more []uint64) {
	for _, seq := range more {
		s.troubles.put(seq, new(*t))
		s.earlierCalls.delete(seq)
	}
}
