package bolt

import (
	"encoding/binary"
	"fmt"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
)

// queue is a value of the queues bucket. Entries refer to it by its number.
type queue struct {
	id     uint32
	name   event.Queue
	counts [event.States]int
}

func (q *queue) encode() []byte {
	b := appendText(appendText(unsealed(64), q.name.Inbox), q.name.Upstream)
	for _, n := range q.counts {
		b = appendInt(b, n)
	}
	return seal(b, uint64(q.id))
}

func parseQueue(id uint32, value []byte) (queue, error) {
	d := unseal(value, uint64(id))
	q := queue{id: id, name: event.Queue{Inbox: d.text(), Upstream: d.text()}}
	for state := range q.counts {
		q.counts[state] = d.int()
	}
	return q, d.err
}

func (v *view) queues() ([]queue, error) {
	var queues []queue
	err := v.bucket(queuesBucket).ForEach(func(key, value []byte) error {
		q, err := parseQueue(binary.BigEndian.Uint32(key), value)
		if err != nil {
			return fmt.Errorf("%w in the list of queues", err)
		}
		queues = append(queues, q)
		return nil
	})
	return queues, err
}

// catalog is the writer's copy of the queues bucket, as of the last commit.
type catalog struct {
	ids    map[event.Queue]uint32
	queues map[uint32]queue
}

func newCatalog() catalog {
	return catalog{ids: map[event.Queue]uint32{}, queues: map[uint32]queue{}}
}

func (c catalog) put(q queue) {
	c.ids[q.name] = q.id
	c.queues[q.id] = q
}
