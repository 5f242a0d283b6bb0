// Package monitor tells operators what the provider's green dashboard can't: metrics, recent refusals, a short
// history for charts, and alerts. It keeps nothing on disk, and never sees a body, secret or chat key.
package monitor

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/delivery"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/schedule"
)

// Monitor belongs to the process, so that its counts survive reloads.
type Monitor struct {
	metrics *metrics
	recent  tally
	watched atomic.Pointer[Watched]

	mu      sync.RWMutex
	inboxes map[string]*Intake
	queues  map[event.Queue]*queue
	samples []Sample

	// watching is held by Watch, and guards the rest. Two configs overlap in a reload.
	watching sync.Mutex
	alarms   alarms
	outbox   outbox
}

// New returns a monitor that has seen nothing.
func New() *Monitor {
	return &Monitor{
		metrics: newMetrics(),
		inboxes: map[string]*Intake{},
		queues:  map[event.Queue]*queue{},
		alarms:  alarms{},
	}
}

// queue is what this node has seen of one queue's deliveries.
type queue struct {
	metrics queueMetrics
	// died counts the deaths that no alert has told of yet.
	died   atomic.Int64
	outage atomic.Bool
}

// Observe takes note of a call or a death. It is quick, since dispatchers call it under their lock.
func (m *Monitor) Observe(o delivery.Observation) {
	q := m.queue(o.Queue)
	q.metrics.observe(o)
	if o.Died > 0 {
		q.died.Add(int64(o.Died))
	}
	switch o.Outage {
	case schedule.OutageBegan:
		q.outage.Store(true)
	case schedule.OutageEnded:
		q.outage.Store(false)
	}
	switch o.Result {
	case "":
	case resultDelivered:
		m.recent.delivered.add(o.Waited)
	default:
		m.recent.failed.Add(1)
	}
}

const resultDelivered = "delivered"

func (m *Monitor) queue(name event.Queue) *queue {
	return lookUp(&m.mu, m.queues, name, func() *queue { return &queue{metrics: m.metrics.ofQueue(name)} })
}

// Intake returns the record of an inbox's requests.
func (m *Monitor) Intake(inbox string) *Intake {
	return lookUp(&m.mu, m.inboxes, inbox, func() *Intake {
		return &Intake{name: inbox, monitor: m, metrics: m.metrics.ofInbox(inbox), refusals: map[string]*Refusal{}}
	})
}

func lookUp[K comparable, V any](mu *sync.RWMutex, known map[K]*V, key K, create func() *V) *V {
	mu.RLock()
	found := known[key]
	mu.RUnlock()
	if found != nil {
		return found
	}
	mu.Lock()
	defer mu.Unlock()
	if known[key] == nil {
		known[key] = create()
	}
	return known[key]
}

// timings sums up durations between two samples.
type timings struct{ count, total atomic.Int64 }

func (t *timings) add(d time.Duration) {
	t.count.Add(1)
	t.total.Add(d.Microseconds())
}

func (t *timings) take() (count int64, meanSeconds float64) {
	count, total := t.count.Swap(0), t.total.Swap(0)
	return count, float64(total) / 1e6 / float64(max(count, 1))
}
