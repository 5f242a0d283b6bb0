package simulation

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
)

// mood is how the app behaves until the story changes it. In every mood it fails the bad events.
type mood string

const (
	well        mood = "well"
	slow        mood = "slow"
	flaky       mood = "flaky"
	refusing    mood = "refusing connections"
	failing     mood = "failing everything"
	noModel     mood = "taking only receipts"
	rateLimited mood = "busy"
	hanging     mood = "hanging"
	fragile     mood = "crashed by bad events"
)

var moods = []mood{well, well, well, well, slow, flaky, refusing, failing, noModel, rateLimited, hanging, fragile}

// app outlives the processes that call it. What it does with a call follows from the seed, the event and the time,
// and not from the order in which goroutines happen to run.
type app struct {
	book *ledger
	seed uint64

	mu        sync.Mutex
	mood      mood
	crashedAt time.Time
}

func (a *app) become(m mood) {
	a.book.note("app: %s", m)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.mood = m
}

// connection is the app as one config of one process reaches it.
type connection struct {
	*app
	node   *node
	secret string
}

var errGone = errors.New("the other end is gone")

func (c connection) RoundTrip(r *http.Request) (*http.Response, error) {
	defer r.Body.Close()
	ctx, began, id := r.Context(), time.Now(), r.Header.Get("Webhook-Id")
	random := rand.New(rand.NewPCG(c.seed^xxhash.Sum64String(id), uint64(began.UnixNano())))
	upTo := func(d time.Duration) time.Duration { return 1 + time.Duration(random.Int64N(int64(d))) }
	// No two calls end in the same instant.
	defer time.Sleep(upTo(100 * time.Microsecond))

	c.mu.Lock()
	mood, down := c.mood, began.Sub(c.crashedAt) < 3*time.Second
	c.mu.Unlock()
	trace := httptrace.ContextClientTrace(ctx)
	trace.GetConn("")
	if mood == refusing || down || c.node.dead.Load() {
		return nil, errGone
	}
	trace.GotConn(httptrace.GotConnInfo{})

	call := c.book.callBegan(id)
	if call == nil {
		return nil, errGone
	}
	c.inspect(r, call.webhook)
	took := upTo(20 * time.Millisecond)
	switch mood {
	case slow:
		took = upTo(90 * time.Second)
	case hanging:
		took = time.Hour
	}
	resp, err := answer(mood, call.webhook, random), c.work(ctx, took, mood == fragile && call.bad)
	if !c.node.dead.Load() {
		c.book.callEnded(call, resp.StatusCode, err)
	}
	if err != nil {
		return nil, err
	}
	return resp, nil
}

func (a *app) work(ctx context.Context, took time.Duration, crashes bool) error {
	began := time.Now()
	select {
	case <-time.After(took):
	case <-ctx.Done():
		return ctx.Err()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if crashes {
		a.crashedAt = time.Now()
	}
	if a.crashedAt.After(began) {
		return errGone
	}
	return nil
}

func answer(m mood, w *webhook, random *rand.Rand) *http.Response {
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody}
	switch {
	case m == rateLimited:
		resp.StatusCode = http.StatusTooManyRequests
		resp.Header.Set("Retry-After", []string{"", "20", "300"}[random.IntN(3)])
	case m == failing:
		resp.StatusCode = []int{500, 502, 503, 404, 401, 301}[random.IntN(6)]
	case w.bad, m == noModel && !w.receipt, m == flaky && random.IntN(4) == 0:
		resp.StatusCode = http.StatusInternalServerError
	}
	return resp
}

// inspect checks promise 5.
func (c connection) inspect(r *http.Request, w *webhook) {
	body, _ := io.ReadAll(r.Body)
	if !bytes.Equal(body, w.body()) || r.URL.RequestURI() != w.uri() || r.Host != publicHost ||
		!slices.Equal(r.Header["X-Own"], []string{w.id, "second"}) {
		c.book.breach("promise 5: %s came as %s%s with %v and %q", w.id, r.Host, r.URL.RequestURI(), r.Header, body)
	}
	if err := library(c.secret).Verify(body, r.Header); err != nil {
		c.book.breach("promise 5: %s fails the app's verifier: %v", w.id, err)
	}
}
