package bolt

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

const (
	entryReceipt = 1 << iota
	// entryShared marks an event that may be in other queues too.
	entryShared
	// entryAlone is [event.Progress.Alone].
	entryAlone
)

// entry is where an event stands in one queue. It is small and apart from the record, so that an outcome doesn't
// rewrite a body, and so that loading a backlog or searching reads no record.
type entry struct {
	flags byte
	// The lane and the two hashes serve searches by chat, event id and type.
	lane     event.Lane
	idHash   uint32
	typeHash uint16

	receivedAt time.Time
	// eventTime and size are the event's own time and its body's size, for the feed.
	eventTime time.Time
	size      int
	// since is when the entry took its present state.
	since    time.Time
	progress event.Progress
	reason   []byte
	// attempts holds the first call and the latest ones, each encoded as a text.
	attempts []byte
}

func newEntry(ev *event.Event, size int, shared bool) entry {
	return entry{
		flags:      bitIf(ev.Receipt, entryReceipt) | bitIf(shared, entryShared),
		lane:       event.LaneOf(ev.Chat),
		idHash:     hashID(ev.ID),
		typeHash:   hashType(ev.Type),
		receivedAt: ev.ReceivedAt,
		eventTime:  ev.Time,
		size:       size,
		since:      ev.ReceivedAt,
	}
}

func hashID(id string) uint32     { return uint32(xxhash.Sum64String(id)) }
func hashType(kind string) uint16 { return uint16(xxhash.Sum64String(kind)) }

// Where an encoded entry has the fields that searches look at.
const (
	laneOffset     = checksumSize + 1
	idOffset       = laneOffset + 8
	typeOffset     = idOffset + 4
	receivedOffset = typeOffset + 2
)

func (e *entry) encode(seq uint64) []byte {
	base := e.receivedAt.Unix()
	b := append(unsealed(64+len(e.reason)+len(e.attempts)), e.flags|bitIf(e.progress.Alone, entryAlone))
	b = binary.BigEndian.AppendUint64(b, uint64(e.lane))
	b = binary.BigEndian.AppendUint32(b, e.idHash)
	b = binary.BigEndian.AppendUint16(b, e.typeHash)
	b = appendTime(appendTime(b, e.receivedAt, 0), e.since, base)
	b = appendInt(appendTime(b, e.eventTime, base), e.size)
	b = appendInt(appendInt(appendInt(b, e.progress.Calls), e.progress.Used), e.progress.Evidence)
	b = appendTime(appendTime(b, e.progress.FailingSince, base), e.progress.NotBefore, base)
	b = binary.AppendUvarint(b, e.progress.Batch)
	return seal(append(appendText(b, e.reason), e.attempts...), seq)
}

// parseEntry returns an entry that points into value.
func parseEntry(seq uint64, value []byte) (entry, error) {
	d := unseal(value, seq)
	e := entry{
		flags:      byte(d.fixed(1)),
		lane:       event.Lane(d.fixed(8)),
		idHash:     uint32(d.fixed(4)),
		typeHash:   uint16(d.fixed(2)),
		receivedAt: d.time(0),
	}
	base := e.receivedAt.Unix()
	e.since, e.eventTime, e.size = d.time(base), d.time(base), d.int()
	e.progress = event.Progress{
		Calls: d.int(), Used: d.int(), Evidence: d.int(), FailingSince: d.time(base), NotBefore: d.time(base),
		Batch: d.uvarint(), Alone: e.flags&entryAlone != 0,
	}
	e.flags &^= entryAlone
	e.reason = d.bytes()
	e.attempts = d.buf[d.pos:]
	return e, d.err
}

func (e *entry) waiting(seq uint64) store.Waiting {
	return store.Waiting{
		Seq: seq, Lane: e.lane, Receipt: e.flags&entryReceipt != 0, Since: e.since, Progress: e.progress,
		Time: e.eventTime, Size: e.size,
	}
}

// apply changes a pending entry as the outcome says. Applying one twice is the same as once.
func (e *entry) apply(outcome *store.Outcome, now time.Time) {
	e.progress = outcome.Progress
	if outcome.State != event.Pending {
		e.since = now
		e.reason = []byte(clip(outcome.Reason, store.MaxDetail))
	}
	if outcome.Attempt != nil {
		e.addAttempt(outcome.Attempt)
	}
}

func (e *entry) addAttempt(a *event.Attempt) {
	b := appendTime(make([]byte, 0, 64), a.At, e.receivedAt.Unix())
	b = binary.AppendVarint(b, int64(a.Took))
	b = append(appendInt(b, a.Status), bitIf(a.LateReply, 1))
	b = appendText(appendText(b, clip(a.Detail, store.MaxDetail)), clip(a.Answer, store.MaxAnswer))

	kept := make([][]byte, 0, store.MaxAttempts+1)
	for d := (decoder{buf: e.attempts}); d.pos < len(d.buf); {
		kept = append(kept, d.bytes())
	}
	if len(kept) > 0 && slices.Equal(kept[len(kept)-1], b) {
		return
	}
	if len(kept) >= store.MaxAttempts {
		kept = slices.Delete(kept, 1, 2)
	}
	e.attempts = make([]byte, 0, len(e.attempts)+len(b)+2)
	for _, attempt := range append(kept, b) {
		e.attempts = appendText(e.attempts, attempt)
	}
}

// history returns a copy of the attempts.
func (e *entry) history() (attempts []event.Attempt) {
	for all := (decoder{buf: e.attempts}); all.pos < len(all.buf); {
		d := decoder{buf: all.bytes()}
		attempts = append(attempts, event.Attempt{
			At: d.time(e.receivedAt.Unix()), Took: time.Duration(d.varint()), Status: d.int(), LateReply: d.fixed(1)&1 != 0,
			Detail: string(d.bytes()), Answer: append([]byte(nil), d.bytes()...),
		})
	}
	return attempts
}

func clip[T string | []byte](text T, most int) T { return text[:min(len(text), most)] }
