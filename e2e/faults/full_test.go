package faults

import (
	"net/http"
	"slices"
	"testing"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

const fillerSize = 30 << 10

func TestMaxSize(t *testing.T) {
	h := newHarness(t, t.TempDir(), "max_size 2MiB", plainInbox)
	h.overfill(2<<20, func() {})
}

// overfill takes a store that has room for about so many bytes through all that a full one must do. It calls
// whenFull each time that the store has reached its limit.
func (h *harness) overfill(room int, whenFull func()) {
	t, f := h.t, h.flows[0]
	h.start()

	// Delivered events give way, the oldest first, so twice as many as fit are never refused.
	var delivered []rig.Event
	for range 2 * room / fillerSize {
		delivered = append(delivered, f.Deliver("chat", fillerSize))
	}
	if refusals := h.refusals(); refusals > 0 {
		t.Errorf("%d requests were refused while there were delivered events to remove", refusals)
	}
	whenFull()
	f.Send(delivered[0]) // Its id outlives it, or the ledger will show a repeat.
	h.stop()
	stored := storedEvents(t, h.storePath)
	oldest := slices.IndexFunc(delivered, func(e rig.Event) bool { return stored[e.ID] })
	if oldest < 1 || len(stored) != len(delivered)-oldest || len(stored) < room/fillerSize/3 {
		t.Errorf("%d of %d events are kept, from number %d on; want the newest, and a good part of the room used",
			len(stored), len(delivered), oldest)
	}

	// Waiting events don't give way. They still go out, and then there is room again.
	h.start()
	release := f.app.Hold()
	waiting, refused := h.fill(room)
	if len(waiting) < len(stored)*3/4 {
		t.Errorf("only %d waiting events fit where %d delivered ones did", len(waiting), len(stored))
	}
	rigtest.WaitLog(t, h.caddy, "the store is full", h.storePath)
	whenFull()
	if status := f.Offer(waiting[0]); status != http.StatusNoContent {
		t.Errorf("a repeat needs no room, but got %d", status)
	}
	release()
	f.Send(refused)
	f.Deliver("chat", fillerSize)

	// The same holds for a Caddy that crashes and starts while it is full.
	release = f.app.Hold()
	_, refused = h.fill(room)
	h.caddy.Kill()
	release()
	h.crash()
	h.start()
	f.Send(refused)
	f.Deliver("chat", fillerSize)
	whenFull()
	h.audit()
}

// fill sends events until one is refused.
func (h *harness) fill(room int) (accepted []rig.Event, refused rig.Event) {
	t, f := h.t, h.flows[0]
	t.Helper()
	for range room/fillerSize + 2 {
		event := f.Compose("chat", fillerSize)
		switch status := f.Offer(event); status {
		case http.StatusNoContent:
			accepted = append(accepted, event)
		case http.StatusServiceUnavailable:
			return accepted, event
		default:
			t.Fatalf("%s got %d", event.ID, status)
		}
	}
	t.Fatalf("more than %d bytes of events were accepted", room)
	return nil, rig.Event{}
}
