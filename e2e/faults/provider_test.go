package faults

import (
	"context"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

const retryWait = 20 * time.Millisecond

// provider sends as a real one does: again and again until it is acknowledged, and now and then once more.
type provider struct {
	t      *testing.T
	name   string
	sender *rig.Sender
	ledger *Ledger

	composed atomic.Int64
	refusals atomic.Int64
}

// compose makes a new event of about the given size, and enters it in the ledger. Its text is random, so that a
// part of one event can't pass for a part of another.
func (p *provider) compose(chat string, size int) rig.Event {
	id := fmt.Sprintf("%s-%d", p.name, p.composed.Add(1))
	text := make([]byte, size/2)
	for i := range text {
		text[i] = byte(rand.Uint32())
	}
	body := fmt.Appendf(nil, `{"id":%q,"type":"message","chat":%q,"text":"%s"}`, id, chat, hex.EncodeToString(text))
	p.ledger.Sent(id, chat, body)
	return rig.Event{ID: id, Body: body}
}

// offer posts an event once, and returns the status, or 0 if no answer came. Under every fault there are only two
// right answers: 204, and 503 with Retry-After.
func (p *provider) offer(event rig.Event) int {
	req, err := p.sender.Request(event)
	if err != nil {
		p.t.Error(err)
		return 0
	}
	answer, err := p.sender.Do(req)
	switch {
	case err != nil:
		return 0
	case answer.Status == http.StatusNoContent:
		p.ledger.Acknowledged(event.ID)
	case answer.Status == http.StatusServiceUnavailable && answer.Header.Get("Retry-After") != "":
		p.refusals.Add(1)
	default:
		p.t.Errorf("%s was answered %d, with Retry-After %q", event.ID, answer.Status, answer.Header.Get("Retry-After"))
	}
	return answer.Status
}

// insist offers an event until it is acknowledged. It reports false if ctx ends first.
func (p *provider) insist(ctx context.Context, event rig.Event) bool {
	for p.offer(event) != http.StatusNoContent {
		if !pause(ctx, retryWait+rand.N(retryWait)) {
			return false
		}
	}
	return true
}

// send is insist for a test's own goroutine.
func (p *provider) send(event rig.Event) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), rig.Patience)
	defer cancel()
	if !p.insist(ctx, event) {
		p.t.Fatalf("%s was not acknowledged within %v", event.ID, rig.Patience)
	}
}

// deliver sends a new event and waits until the app has taken it.
func (p *provider) deliver(chat string, size int) rig.Event {
	p.t.Helper()
	event := p.compose(chat, size)
	p.send(event)
	await(p.t, event.ID+" to arrive", func() bool { return p.ledger.Taken(event.ID) })
	return event
}

// converse writes in one chat until finish is closed, and returns its last event. It gives up when ctx ends.
func (p *provider) converse(ctx context.Context, chat string, finish <-chan struct{}) rig.Event {
	const remembered = 50
	var recent []rig.Event
	for {
		// The last event is begun after the faults have stopped, so when it arrives its chat has nothing more to come.
		last := isClosed(finish)
		event := p.compose(chat, randomSize())
		if !p.insist(ctx, event) || last {
			return event
		}
		recent = append(recent[max(0, len(recent)-remembered):], event)
		if rand.N(10) == 0 {
			p.offer(recent[rand.N(len(recent))])
		}
		// Slowing down as the backlog grows keeps some chats idle and some behind, and the final drain short.
		totals := p.ledger.Totals()
		pause(ctx, time.Duration(min(totals.Acknowledged-totals.Taken, 500))*200*time.Microsecond)
	}
}

// randomSize is mostly a chat message's, and at times many pages of the store.
func randomSize() int {
	if rand.N(100) == 0 {
		return rand.N(64 << 10)
	}
	return 100 + rand.N(1500)
}

func newProvider(t *testing.T, name, url string, ledger *Ledger) *provider {
	return &provider{t: t, name: name, sender: rigtest.NewSender(t, url), ledger: ledger}
}
