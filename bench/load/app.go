package load

import (
	"bytes"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// App is the handler behind Caddy. It reads each call, enters it in the ledger and answers 204.
type App struct {
	Ledger *Ledger

	delay atomic.Int64
	gate  sync.RWMutex
}

// Delay makes each later call take this long.
func (a *App) Delay(d time.Duration) { a.delay.Store(int64(d)) }

// Hold keeps calls unanswered until release, which may be called twice. A backlog builds without any failure.
func (a *App) Hold() (release func()) {
	a.gate.Lock()
	return sync.OnceFunc(a.gate.Unlock)
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (a *App) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := buffers.Get().(*bytes.Buffer)
	body.Reset()
	_, err := body.ReadFrom(r.Body)
	serial := serialIn(body.Bytes())
	buffers.Put(body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if a.Ledger.arrive(serial) {
		time.Sleep(time.Duration(a.delay.Load()))
		a.gate.RLock()
		defer a.gate.RUnlock()
		a.Ledger.serve(serial)
	}
	w.WriteHeader(http.StatusNoContent)
}
