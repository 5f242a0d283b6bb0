package intake

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/provider"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// arrivals makes one event of each item in a request.
func (in *Inbox) arrivals(whole event.Event, items []provider.Item, route func(*event.Event) []string) []store.Arrival {
	arrivals := make([]store.Arrival, len(items))
	for i, item := range items {
		ev := eventOf(whole, item)
		arrivals[i] = store.Arrival{Event: ev, Key: item.Key, Remember: in.Remember, Upstreams: route(ev)}
	}
	return arrivals
}

func eventOf(ev event.Event, item provider.Item) *event.Event {
	ev.ID, ev.Type, ev.Chat, ev.Time, ev.Receipt = item.ID, item.Type, item.Chat, item.Time, item.Receipt
	ev.Request.Body = item.Body
	if item.Header != nil {
		ev.Request.Header = maps.Clone(ev.Request.Header)
		maps.Copy(ev.Request.Header, item.Header)
	}
	return &ev
}

func (in *Inbox) commit(ctx context.Context, arrivals []store.Arrival) (reply, *refusal) {
	eng := in.Engine()
	if eng == nil {
		return nil, in.storeRefusal(store.ErrClosed)
	}
	began := time.Now()
	// A sender that hangs up may never send again, so its event is stored all the same.
	if err := eng.Store.Append(context.WithoutCancel(ctx), arrivals); err != nil {
		return nil, in.storeRefusal(err)
	}
	in.count(began, arrivals)
	only := arrivals[0]
	if in.WaitForReply == 0 || len(arrivals) > 1 || only.Repeat || !slices.Contains(only.Upstreams, in.FirstName) {
		return in.ack, nil
	}
	seq := only.Event.Seq
	return func() provider.Answer {
		if reply := eng.AwaitReply(ctx, event.Queue{Inbox: in.Name, Upstream: in.FirstName}, seq, in.WaitForReply); reply != nil {
			return passBack(reply)
		}
		return in.Ack
	}, nil
}

func (in *Inbox) ack() provider.Answer { return in.Ack }

func (in *Inbox) count(began time.Time, arrivals []store.Arrival) {
	repeats, ignored := 0, 0
	for _, arrival := range arrivals {
		if arrival.Repeat {
			repeats++
		} else if len(arrival.Upstreams) == 0 {
			ignored++
		}
	}
	in.Monitor.Committed(began, len(arrivals)-repeats, repeats, ignored)
}
