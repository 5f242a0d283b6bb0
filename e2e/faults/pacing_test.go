package faults

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/ledger"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

var pacedCycles = flag.Int("paced", 0, "how many times to reload and kill Caddy with batches and pacing (default 4, or 30 under CI=true)")

const batchGap = 10 * time.Millisecond

func pacedConfig(storePath, batchesAt, pacedAt string, mostInBatch int) string {
	return fmt.Sprintf("{\nwebhook_inbox {\nstore bolt %q\n}\n}\n", filepath.ToSlash(storePath)) + rig.Site(fmt.Sprintf(`webhook_inbox /hook {
		provider standard
		secret {env.WEBHOOK_SECRET}
		chat chat
		time header:Webhook-Timestamp
		upstream %s {
			name batches
			settle 15ms
			batch %d
			gap %v
			strict
			backoff 5ms 20ms
		}
		upstream %s {
			name paced
			settle 5ms
			rate 400 1s
			gap 2ms
			strict
			backoff 5ms 20ms
		}
	}`, batchesAt, mostInBatch, batchGap, pacedAt))
}

func TestBatchesAndPacingThroughKillsAndReloads(t *testing.T) {
	batches, paced := newBatchApp(t), ledger.StartApp(t, 30)
	h := &harness{t: t, storePath: filepath.Join(t.TempDir(), "inbox.db"), caddy: rigtest.NewCaddy(t, "")}
	provider := ledger.NewProvider(t, "paced", []string{h.caddy.URL("/hook")}, batches.events, paced)
	h.flows = []*flow{{Provider: provider, app: batches.events}, {Provider: provider, app: paced}}
	// A batch that has been sent must keep its members even when the limit falls below their number.
	config := func() string { return pacedConfig(h.storePath, batches.addr(), paced.Addr(), 2+rand.N(20)) }

	drain := provider.Load(8, 0)
	n := count(*pacedCycles, 4, 30)
	for i := range n {
		h.caddy.Config = config()
		h.start()
		for range 2 {
			h.runAWhile(150)
			rigtest.Check(t, h.caddy.Reload(config()))
		}
		h.runAWhile(150)
		// Half of the kills come at the worst moment: the app has taken a batch, and more waits behind it.
		if i%2 == 0 {
			batches.awaitUnanswered()
			h.runAWhile(30)
		}
		h.crash()
		batches.restart()
	}
	h.caddy.Config = config()
	h.start()
	drain()
	h.audit()
	batches.server.Close()
	if cutOff := (n + 1) / 2; batches.repeats < cutOff {
		t.Errorf("%d batches came again, though at least %d were cut off", batches.repeats, cutOff)
	}
	h.report("%d kills and %d reloads, %d batches of which %d came again; events counted for each of 2 upstreams",
		n, 2*n, len(batches.bodies), batches.repeats)
}

// batchApp is an app that knows a repeat by its Inbox-Id. It checks the promises about batches, and enters the
// members of each new one in a ledger.
type batchApp struct {
	t      *testing.T
	events *ledger.App // only its ledger is used
	server *httptest.Server

	// keepOne asks that the next batch of several events be left unanswered, and is cleared once one is.
	keepOne atomic.Bool

	mu      sync.Mutex
	life    int               // how many Caddy processes came before this one
	bodies  map[string]string // by Inbox-Id
	carrier map[string]string // the Inbox-Id in which each event came
	chats   map[string]*batchedChat
	repeats int
}

type batchedChat struct {
	working     bool
	answered    time.Time // in this life
	lastTaken   string
	takenInLife int
}

func newBatchApp(t *testing.T) *batchApp {
	a := &batchApp{
		t: t, events: ledger.StartApp(t, 0),
		bodies: map[string]string{}, carrier: map[string]string{}, chats: map[string]*batchedChat{},
	}
	a.server = httptest.NewServer(a)
	t.Cleanup(func() { a.server.Close() })
	return a
}

func (a *batchApp) addr() string { return a.server.Listener.Addr().String() }

// restart follows a crash. Closing the server waits for the dead process's calls, and no more can come.
func (a *batchApp) restart() {
	a.server.Close()
	a.life++
	for _, chat := range a.chats {
		chat.answered = time.Time{}
	}
	a.server = httptest.NewServer(a)
}

func (a *batchApp) awaitUnanswered() {
	a.keepOne.Store(true)
	ledger.Await(a.t, "a batch of several events", func() bool { return !a.keepOne.Load() })
}

func (a *batchApp) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // cut off by a crash
	}
	call := rig.Call{Request: r, Body: body, At: time.Now()}
	if err := call.Verify(rig.Secret); err != nil {
		a.t.Errorf("batch %s fails the app's verifier: %v", call.ID(), err)
	}
	members := gjson.ParseBytes(body).Array()
	// Only first attempts fail, since a batch that keeps failing is rightly taken apart.
	take := r.Header.Get("Inbox-Attempt") != "1" || rand.N(20) > 0
	chat := a.enter(call, members, take)

	if take && len(members) > 1 && a.keepOne.CompareAndSwap(true, false) {
		<-r.Context().Done()
	}
	time.Sleep(rand.N(2 * time.Millisecond)) // work, during which a second call would show as an overlap
	a.mu.Lock()
	defer a.mu.Unlock()
	chat.working, chat.answered = false, time.Now()
	if !take {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func (a *batchApp) enter(call rig.Call, members []gjson.Result, take bool) *batchedChat {
	a.mu.Lock()
	defer a.mu.Unlock()
	id, chat := call.Header.Get("Inbox-Id"), a.chats[call.Chat()]
	if chat == nil {
		chat = new(batchedChat)
		a.chats[call.Chat()] = chat
	}
	if since := call.At.Sub(chat.answered); chat.working || since < batchGap {
		a.t.Errorf("batch %s came %v after its chat's last answer; the app was at work on that chat: %t", id, since, chat.working)
	}
	chat.working = true

	if before, known := a.bodies[id]; known && before != string(call.Body) {
		a.t.Errorf("batch %s came with %s, and then with %s", id, gjson.Get(before, "#.id"), gjson.GetBytes(call.Body, "#.id"))
	}
	a.bodies[id] = string(call.Body)
	for _, member := range members {
		event := member.Get("id").Str
		if other, known := a.carrier[event]; known && other != id {
			a.t.Errorf("%s came in batch %s, and then in %s", event, other, id)
		}
		a.carrier[event] = id
	}

	switch {
	case !take:
		return chat
	case id != chat.lastTaken:
		for _, member := range members {
			a.events.Called(member.Get("id").Str, []byte(member.Raw))(true)
		}
	case chat.takenInLife == a.life:
		a.t.Errorf("batch %s came again, and no crash accounts for it", id)
	default:
		a.repeats++
	}
	chat.lastTaken, chat.takenInLife = id, a.life
	return chat
}
