package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/delivery"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// askTimeout bounds a question that a live leader answers at once.
const askTimeout = 2 * time.Second

// question is for the dispatcher that leads a queue, which in a cluster may be on another node.
type question struct {
	About string     `json:"about"`
	Seq   uint64     `json:"seq,omitempty"`
	Lane  event.Lane `json:"lane,omitempty"`
}

const (
	aboutQueue = "queue"
	aboutEvent = "event"
	aboutReply = "reply"
)

// answer has the field that its question is about.
type answer struct {
	Status      delivery.Status      `json:"status,omitzero"`
	Explanation delivery.Explanation `json:"explanation,omitzero"`
	Reply       *delivery.Reply      `json:"reply,omitempty"`
}

// QueueStatus returns what the queue's leader knows of it.
func (e *Engine) QueueStatus(ctx context.Context, queue event.Queue) (delivery.Status, error) {
	a, err := e.ask(ctx, queue, question{About: aboutQueue}, askTimeout)
	return a.Status, err
}

// Explain says why a pending event has not been delivered.
func (e *Engine) Explain(ctx context.Context, queue event.Queue, seq uint64, lane event.Lane) (delivery.Explanation, error) {
	a, err := e.ask(ctx, queue, question{About: aboutEvent, Seq: seq, Lane: lane}, askTimeout)
	return a.Explanation, err
}

// AwaitReply returns the app's reply to an event that has just been appended, or nil if none comes in time.
func (e *Engine) AwaitReply(ctx context.Context, queue event.Queue, seq uint64, timeout time.Duration) *delivery.Reply {
	a, _ := e.ask(ctx, queue, question{About: aboutReply, Seq: seq}, timeout) // the event is safe either way
	return a.Reply
}

// DeliveredElsewhere reports whether a queue is left to another node of a cluster.
func (e *Engine) DeliveredElsewhere(queue event.Queue) bool {
	if e.cluster == nil {
		return false
	}
	dispatcher := e.Dispatcher(queue)
	return dispatcher == nil || !dispatcher.Status().Leading
}

// Claim reports whether this node is the first to ask for the key within the period. In doubt it is: two alerts
// are better than none.
func (e *Engine) Claim(ctx context.Context, key string, period time.Duration) bool {
	if e.cluster == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	first, err := e.cluster.Claim(ctx, key, period)
	return first || err != nil
}

func (e *Engine) ask(ctx context.Context, queue event.Queue, q question, timeout time.Duration) (a answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if !e.DeliveredElsewhere(queue) {
		return e.answer(ctx, queue, q)
	}
	encoded, err := json.Marshal(q)
	if err == nil {
		encoded, err = e.cluster.Ask(ctx, queue, encoded)
	}
	if err == nil {
		err = json.Unmarshal(encoded, &a)
	}
	if err != nil {
		return answer{}, fmt.Errorf("asking the node that delivers the queue: %w", err)
	}
	return a, nil
}

func (e *Engine) answerOtherNode(ctx context.Context, queue event.Queue, encoded []byte) ([]byte, error) {
	var q question
	if err := json.Unmarshal(encoded, &q); err != nil {
		return nil, fmt.Errorf("reading another node's question: %w", err)
	}
	a, err := e.answer(ctx, queue, q)
	if err != nil {
		return nil, err
	}
	return json.Marshal(a)
}

func (e *Engine) answer(ctx context.Context, queue event.Queue, q question) (answer, error) {
	dispatcher := e.Dispatcher(queue)
	if dispatcher == nil {
		return answer{}, store.ErrNoLeader
	}
	switch q.About {
	case aboutQueue:
		return answer{Status: dispatcher.Status()}, nil
	case aboutEvent:
		return answer{Explanation: dispatcher.Explain(q.Seq, q.Lane)}, nil
	case aboutReply:
		return answer{Reply: dispatcher.AwaitReply(ctx, q.Seq)}, nil
	}
	return answer{}, fmt.Errorf("this node knows no question about %q: upgrade it", q.About)
}
