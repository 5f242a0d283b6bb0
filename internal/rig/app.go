package rig

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// Call is a request that reached the app. Its context ends if the caller hangs up.
type Call struct {
	*http.Request
	Body []byte
	At   time.Time
}

// ID returns the provider's id of the event.
func (c Call) ID() string { return c.Header.Get("Webhook-Id") }

// Chat returns the chat that the inbox named.
func (c Call) Chat() string { return c.Header.Get("Inbox-Chat") }

// Verify checks the call's signature and timestamp as a Standard Webhooks app does.
func (c Call) Verify(secret string) error {
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return err
	}
	return verifier.Verify(c.Body, c.Header)
}

// Script answers a call. If it writes nothing, the answer is 200.
type Script func(http.ResponseWriter, Call)

// Status returns a script that always gives one status.
func Status(code int) Script {
	return func(w http.ResponseWriter, _ Call) { w.WriteHeader(code) }
}

// Verifying returns a script that answers 401 to a call not signed with secret, and leaves the rest to next.
func Verifying(secret string, next Script) Script {
	return func(w http.ResponseWriter, call Call) {
		if err := call.Verify(secret); err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		next(w, call)
	}
}

// App plays the app behind Caddy. It records each complete request on arrival, then answers by its script.
// It is also an http.Handler, for serving over TLS or a unix socket.
type App struct {
	Addr string // host:port, which refuses connections while the app is not started

	script  atomic.Pointer[Script]
	calls   journal[Call]
	server  *http.Server
	serving sync.WaitGroup
}

// NewApp returns an app that is not yet started. Its script verifies with Secret and answers 204.
func NewApp() (*App, error) {
	port, err := ReservePort()
	if err != nil {
		return nil, err
	}
	app := &App{Addr: Loopback(port)}
	app.Answer(Verifying(Secret, Status(http.StatusNoContent)))
	return app, nil
}

// Answer replaces the script, at any time. The new one verifies only if it is made with Verifying.
func (a *App) Answer(script Script) { a.script.Store(&script) }

// Start listens on Addr for HTTP/1.1 and h2c. It may follow Stop.
func (a *App) Start() error {
	listener, err := net.Listen("tcp", a.Addr)
	if err != nil {
		return fmt.Errorf("starting the app: %w", err)
	}
	server := &http.Server{Handler: a, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	a.server = server
	a.serving.Go(func() { _ = server.Serve(listener) }) // ends with Stop
	return nil
}

// Stop drops the listener and all connections, as a crash would.
func (a *App) Stop() {
	if a.server != nil {
		a.server.Close()
		a.serving.Wait()
	}
}

func (a *App) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	// The script is chosen first: whoever sees the call may change it without changing this answer.
	script := *a.script.Load()
	call := Call{Request: r, Body: body, At: time.Now()}
	a.calls.add(call)
	script(w, call)
}

// Calls returns all calls so far, in order of arrival.
func (a *App) Calls() []Call { return a.calls.all() }

// WaitCalls returns the matching calls, once there are at least n. A nil match takes all.
func (a *App) WaitCalls(n int, match func(Call) bool) ([]Call, error) {
	if match == nil {
		match = func(Call) bool { return true }
	}
	calls, err := a.calls.wait(context.Background(), n, match)
	if err != nil {
		return calls, fmt.Errorf("the app got %d of %d awaited calls: %w", len(calls), n, err)
	}
	return calls, nil
}
