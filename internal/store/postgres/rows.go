package postgres

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// eventColumns are events as the arrays that procedures take.
type eventColumns struct {
	received, lanes      []int64
	stated               []pgtype.Int8
	idHashes, typeHashes []int32
	receipts             []bool
	heads, bodies        [][]byte
}

func (c *eventColumns) add(ev *event.Event, head []byte) {
	c.received = append(c.received, toNanos(ev.ReceivedAt))
	c.stated = append(c.stated, pgtype.Int8{Int64: ev.Time.UnixMicro(), Valid: !ev.Time.IsZero()})
	c.lanes = append(c.lanes, int64(event.LaneOf(ev.Chat)))
	c.idHashes, c.typeHashes = append(c.idHashes, textHash(ev.ID)), append(c.typeHashes, textHash(ev.Type))
	c.receipts = append(c.receipts, ev.Receipt)
	c.heads, c.bodies = append(c.heads, head), append(c.bodies, notNull(ev.Request.Body))
}

func (c *eventColumns) args() []any {
	return []any{c.received, c.stated, c.lanes, c.idHashes, c.typeHashes, c.receipts, c.heads, c.bodies}
}

func notNull(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}

// queueColumns are distinct queues, as the arguments of add_queues.
type queueColumns struct {
	names              []event.Queue
	ids                []int64
	inboxes, upstreams [][]byte
}

// add returns the queue's id.
func (c *queueColumns) add(queue event.Queue) int64 {
	if i := slices.Index(c.names, queue); i >= 0 {
		return c.ids[i]
	}
	id := queueID(queue)
	c.names, c.ids = append(c.names, queue), append(c.ids, id)
	c.inboxes, c.upstreams = append(c.inboxes, []byte(queue.Inbox)), append(c.upstreams, []byte(queue.Upstream))
	return id
}

func (c *queueColumns) args() []any { return []any{c.ids, c.inboxes, c.upstreams} }

// The rows below travel as JSON. Free text is []byte, and so base64, since jsonb refuses NUL.

type progressRow struct {
	Calls        int       `json:"calls,omitzero"`
	Used         int       `json:"used,omitzero"`
	Evidence     int       `json:"evidence,omitzero"`
	FailingSince time.Time `json:"failing_since,omitzero"`
	NotBefore    time.Time `json:"not_before,omitzero"`
	Batch        uint64    `json:"batch,omitzero"`
	Alone        bool      `json:"alone,omitzero"`
}

// ScanBytes spares the driver's reflection for the many entries that have no progress.
func (p *progressRow) ScanBytes(text []byte) error {
	if *p = (progressRow{}); text == nil {
		return nil
	}
	return json.Unmarshal(text, p)
}

type attemptRow struct {
	At        int64         `json:"at"`
	Took      time.Duration `json:"took"`
	Status    int           `json:"status,omitzero"`
	Detail    []byte        `json:"detail,omitempty"`
	Answer    []byte        `json:"answer,omitempty"`
	LateReply bool          `json:"late,omitzero"`
}

func newAttemptRow(a *event.Attempt) *attemptRow {
	return &attemptRow{toNanos(a.At), a.Took, a.Status, clip(a.Detail, store.MaxDetail), clip(a.Answer, store.MaxAnswer), a.LateReply}
}

func (r *attemptRow) attempt() event.Attempt {
	return event.Attempt{
		At: fromNanos(r.At), Took: r.Took, Status: r.Status, Detail: string(r.Detail), Answer: r.Answer, LateReply: r.LateReply,
	}
}

func clip[T string | []byte](text T, most int) []byte { return []byte(text[:min(len(text), most)]) }

// entryRow is an outcome, which has a token and an attempt, or an imported entry, which has a history.
type entryRow struct {
	Token    int64         `json:"token,omitzero"`
	Queue    int64         `json:"queue"`
	Seq      int64         `json:"seq"`
	State    event.State   `json:"state"`
	Since    int64         `json:"since"`
	Progress progressRow   `json:"progress,omitzero"`
	Reason   []byte        `json:"reason,omitempty"`
	Attempt  *attemptRow   `json:"attempt,omitzero"`
	History  []*attemptRow `json:"history,omitempty"`
}

func (t *term) outcomeRow(o store.Outcome) entryRow {
	row := entryRow{
		Token: t.token, Queue: t.queueID, Seq: int64(o.Seq), State: o.State, Since: toNanos(time.Now()), Progress: progressRow(o.Progress),
	}
	if o.State != event.Pending {
		row.Reason = clip(o.Reason, store.MaxDetail)
	}
	if o.Attempt != nil {
		row.Attempt = newAttemptRow(o.Attempt)
	}
	return row
}
