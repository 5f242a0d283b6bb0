package postgres

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net/http"
	"time"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// An event's head is all of it but its number and body: varints and counted strings, after a checksum of the rest.
// PostgreSQL's own checksums are optional, and whatever is read here gets signed.

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func encodeHead(ev *event.Event) []byte {
	req := &ev.Request
	b := make([]byte, crc32.Size, 512)
	for _, n := range [...]uint64{
		uint64(crc32.Checksum(req.Body, castagnoli)), protowire.EncodeBool(ev.Receipt),
		uint64(ev.ReceivedAt.Unix()), uint64(ev.ReceivedAt.Nanosecond()), uint64(ev.Time.Unix()), uint64(ev.Time.Nanosecond()),
	} {
		b = protowire.AppendVarint(b, n)
	}
	for _, text := range [...]string{ev.Inbox, ev.ID, ev.Type, ev.Chat, req.Host, req.URI, req.PublicURL} {
		b = protowire.AppendString(b, text)
	}
	for name, values := range req.Header {
		b = protowire.AppendVarint(protowire.AppendString(b, name), uint64(len(values)))
		for _, value := range values {
			b = protowire.AppendString(b, value)
		}
	}
	binary.BigEndian.PutUint32(b, crc32.Checksum(b[crc32.Size:], castagnoli))
	return b
}

// decodeEvent takes over the body, which is nil if it was left out.
func decodeEvent(seq uint64, head, body []byte) (*event.Event, error) {
	if len(head) < crc32.Size || binary.BigEndian.Uint32(head) != crc32.Checksum(head[crc32.Size:], castagnoli) {
		return nil, damaged(seq)
	}
	d := decoder{rest: head[crc32.Size:]}
	bodySum := d.number()
	ev := &event.Event{Seq: seq, Receipt: d.number() != 0, ReceivedAt: d.time(), Time: d.time()}
	ev.Inbox, ev.ID, ev.Type, ev.Chat = d.text(), d.text(), d.text(), d.text()
	ev.Request = event.Request{Host: d.text(), URI: d.text(), PublicURL: d.text(), Header: http.Header{}, Body: body}
	for len(d.rest) > 0 {
		name := d.text()
		var values []string
		for n := d.number(); n > 0 && !d.failed; n-- {
			values = append(values, d.text())
		}
		ev.Request.Header[name] = values
	}
	if d.failed || body != nil && uint64(crc32.Checksum(body, castagnoli)) != bodySum {
		return nil, damaged(seq)
	}
	return ev, nil
}

func damaged(seq uint64) error { return fmt.Errorf("event %d: %w", seq, store.ErrDamaged) }

type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) skip(n int) {
	if n < 0 {
		d.failed, n = true, len(d.rest)
	}
	d.rest = d.rest[n:]
}

func (d *decoder) number() uint64 {
	value, n := protowire.ConsumeVarint(d.rest)
	d.skip(n)
	return value
}

func (d *decoder) text() string {
	value, n := protowire.ConsumeString(d.rest)
	d.skip(n)
	return value
}

func (d *decoder) time() time.Time {
	if t := time.Unix(int64(d.number()), int64(d.number())); !t.IsZero() {
		return t
	}
	return time.Time{}
}

// queueID spares writers a look-up. Names come from the config, so nobody is trying for a collision.
func queueID(queue event.Queue) int64 {
	sum := sha256.Sum256(protowire.AppendString(protowire.AppendString(make([]byte, 0, 128), queue.Inbox), queue.Upstream))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// textHash narrows a search by event id or type. The text itself then decides.
func textHash(text string) int32 { return int32(xxhash.Sum64String(text)) }

func fromNanos(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos)
}

// toNanos saturates outside the years 1678 to 2262.
func toNanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return int64(t.Sub(time.Unix(0, 0)))
}
