package ledger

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

// App checks each call's signature and enters it in its ledger. Unlike rig.App it keeps no bodies, since a run can be
// long, and it knows when it has heard the last of a dead process.
type App struct {
	Ledger

	t         testing.TB
	failOneIn int

	server      *httptest.Server
	connections atomic.Int64
	gate        sync.RWMutex // write-locked while calls are held

	noting sync.Mutex
	calls  map[string][]string // by event, to explain a breach
}

// StartApp returns an app that answers 500 to one call in failOneIn, or to none if that is 0. It must be started
// before its Caddy is made, so that it closes after that has gone.
func StartApp(t testing.TB, failOneIn int) *App {
	a := &App{t: t, failOneIn: failOneIn, calls: map[string][]string{}}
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

// Addr is the app's host:port.
func (a *App) Addr() string { return a.server.Listener.Addr().String() }

func (a *App) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Method == http.MethodHead {
		return // a call that a crash cut off, or HearOut's
	}
	call := rig.Call{Request: r, Body: body}
	if err := call.Verify(rig.Secret); err != nil {
		a.t.Errorf("%s fails the app's verifier: %v", call.ID(), err)
	}
	answered := a.Called(call.ID(), body)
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

func (a *App) note(call rig.Call) {
	a.noting.Lock()
	defer a.noting.Unlock()
	a.calls[call.ID()] = append(a.calls[call.ID()], fmt.Sprintf("as %s in %s after %d crashes",
		call.Header.Get("Inbox-Id"), call.Chat(), a.Totals().Crashes))
}

// RequirePromisesKept fails the test for the breaches that Audit finds, and says how those events came.
func (a *App) RequirePromisesKept() {
	a.t.Helper()
	findings := a.Audit()
	a.noting.Lock()
	defer a.noting.Unlock()
	for _, finding := range findings[:min(len(findings), 10)] {
		a.t.Errorf("%v (one of %d breaches); it came %q", finding, len(findings), a.calls[finding.ID])
	}
}

// Hold leaves calls unanswered until release is called, so that a backlog builds.
func (a *App) Hold() (release func()) {
	a.gate.Lock()
	release = sync.OnceFunc(a.gate.Unlock)
	a.t.Cleanup(release)
	return release
}

// HearOut returns when every call of a dead process has been answered. Connections are accepted in turn, so once a
// new one has been served, all of that process's have been counted.
func (a *App) HearOut() {
	req, err := http.NewRequest(http.MethodHead, a.server.URL, nil)
	rigtest.Check(a.t, err)
	req.Close = true
	resp, err := a.server.Client().Do(req)
	rigtest.Check(a.t, err)
	resp.Body.Close()
	Await(a.t, "the dead process's connections to close", func() bool { return a.connections.Load() == 0 })
}
