package faults

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

// app checks each call's signature and enters it in a ledger. Unlike rig.App it keeps no bodies, since a run can be
// long, and it knows when it has heard the last of a dead process.
type app struct {
	t         *testing.T
	ledger    *Ledger
	failOneIn int

	server      *httptest.Server
	connections atomic.Int64
	gate        sync.RWMutex // write-locked while calls are held

	mu    sync.Mutex
	calls map[string][]string // by event, to explain a breach
}

func startApp(t *testing.T, ledger *Ledger, failOneIn int) *app {
	a := &app{t: t, ledger: ledger, failOneIn: failOneIn, calls: map[string][]string{}}
	a.server = httptest.NewUnstartedServer(a)
	a.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			a.connections.Add(1)
		case http.StateClosed:
			a.connections.Add(-1)
		}
	}
	a.server.Start()
	t.Cleanup(a.server.Close)
	return a
}

func (a *app) addr() string { return a.server.Listener.Addr().String() }

func (a *app) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Method == http.MethodHead {
		return // a call that a crash cut off, or hearOut's
	}
	call := rig.Call{Request: r, Body: body}
	if err := call.Verify(rig.Secret); err != nil {
		a.t.Errorf("%s fails the app's verifier: %v", call.ID(), err)
	}
	answered := a.ledger.Called(call.ID(), body)
	a.note(call)

	a.gate.RLock()
	defer a.gate.RUnlock()
	time.Sleep(rand.N(2 * time.Millisecond)) // work, during which a second call would show as an overlap

	taken := a.failOneIn == 0 || rand.N(a.failOneIn) != 0
	answered(taken)
	if taken {
		w.WriteHeader(http.StatusNoContent)
	} else {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func (a *app) note(call rig.Call) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls[call.ID()] = append(a.calls[call.ID()], fmt.Sprintf("as %s in %q after %d crashes",
		call.Header.Get("Inbox-Id"), call.Chat(), a.ledger.Totals().Crashes))
}

func (a *app) callsOf(id string) []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.calls[id]
}

// hold leaves calls unanswered until release is called, so that a backlog builds.
func (a *app) hold() (release func()) {
	a.gate.Lock()
	release = sync.OnceFunc(a.gate.Unlock)
	a.t.Cleanup(release)
	return release
}

// hearOut returns when every call of a dead process has been answered. Connections are accepted in turn, so once a
// new one has been served, all of that process's have been counted.
func (a *app) hearOut() {
	req, err := http.NewRequest(http.MethodHead, a.server.URL, nil)
	rigtest.Check(a.t, err)
	req.Close = true
	resp, err := a.server.Client().Do(req)
	rigtest.Check(a.t, err)
	resp.Body.Close()
	await(a.t, "the dead process's connections to close", func() bool { return a.connections.Load() == 0 })
}
