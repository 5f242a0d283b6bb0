package ops

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/delivery"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/schedule"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// Dispatchers asks whichever node delivers a queue for what the store doesn't know.
type Dispatchers interface {
	QueueStatus(ctx context.Context, queue event.Queue) (delivery.Status, error)
	Explain(ctx context.Context, queue event.Queue, seq uint64, lane event.Lane) (delivery.Explanation, error)
}

const (
	// askPatience is what one request spends in all on nodes that don't answer.
	askPatience = 3 * time.Second
	askAtOnce   = 16
)

// askLeaders returns the status of each configured queue. That of a queue whose node doesn't answer is not Leading.
func (s *Service) askLeaders(ctx context.Context, queues []event.Queue) []delivery.Status {
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	statuses := make([]delivery.Status, len(queues))
	var group errgroup.Group
	group.SetLimit(askAtOnce)
	for i, queue := range queues {
		if s.configured(queue) {
			group.Go(func() error {
				statuses[i], _ = s.Dispatchers.QueueStatus(ctx, queue)
				return nil
			})
		}
	}
	_ = group.Wait()
	return statuses
}

var reasonTexts = map[schedule.Reason]string{
	schedule.InCall:     "the app has it now, and has not answered yet",
	schedule.Committing: "the outcome of a call is being written",
	schedule.Behind:     "waiting behind an earlier event of its chat",
	schedule.Batched:    "in a batch",
	schedule.Backoff:    "its last call failed, and it waits for the next",
	schedule.ToldToWait: "the app asked for a wait",
	schedule.Hold:       "the app could not be reached a moment ago",
	schedule.Outage:     "the app is failing for every chat, so it gets only a call now and then",
	schedule.Settling:   "settling: waiting for its chat to go quiet",
	schedule.Gap:        "keeping the `gap` after its chat's last call",
	schedule.Rate:       "held to the upstream's `rate`",
	schedule.NoFreeSlot: "waiting for a free slot of the upstream's `concurrency`",
	schedule.Loading:    "the backlog is being read after a start",
	schedule.Unknown:    "it has only just joined or left the queue",
	schedule.NotReady:   "waiting for the app's `ready` check to pass",
	schedule.Paused:     "the inbox is paused",
	schedule.Parked:     "Caddy is stopping, or loading a config",
	schedule.NotLeading: "no node is delivering its queue just now",
}

func (v *view) whyPending(queue event.Queue, entry store.Entry) Why {
	explanation := v.explain(queue, entry)
	why := Why{
		Code: strings.ReplaceAll(string(explanation.Reason), " ", "_"), Text: reasonTexts[explanation.Reason], Until: explanation.Until.UTC(),
	}
	if why.Text == "" {
		why.Text = string(explanation.Reason)
	}
	if explanation.Behind != 0 {
		why.Behind = v.id(explanation.Behind)
		why.Text = fmt.Sprintf("waiting behind %s, an earlier event of its chat", why.Behind)
		if explanation.Reason == schedule.Batched {
			why.Text = "in one batch with " + why.Behind
		}
	}
	return why
}

// explain doesn't ask a node again that has failed to answer, or a page would wait for it once for every row.
func (v *view) explain(queue event.Queue, entry store.Entry) delivery.Explanation {
	if !v.unanswered[queue] && v.wasted < askPatience {
		began := time.Now()
		explanation, err := v.Dispatchers.Explain(v.ctx, queue, entry.Event.Seq, event.LaneOf(entry.Event.Chat))
		if err == nil {
			return explanation
		}
		v.unanswered[queue], v.wasted = true, v.wasted+time.Since(began)
	}
	return delivery.Explanation{Reason: schedule.NotLeading}
}
