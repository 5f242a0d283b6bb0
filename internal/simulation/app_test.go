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
	"github.com/tidwall/gjson"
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

// longestHangUp is how long after the ledger the process may hear that a call has ended.
const longestHangUp = 100 * time.Microsecond

var errGone = errors.New("the other end is gone")

func (c connection) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, began, id := r.Context(), time.Now(), r.Header.Get("Webhook-Id")
	var body []byte
	if r.Body != nil {
		defer r.Body.Close()
		body, _ = io.ReadAll(r.Body)
	}
	ids, batch := []string{id}, ""
	if r.Header.Get("Inbox-Batch-Size") != "" {
		ids, batch = nil, id
		for _, member := range gjson.GetBytes(body, "#.id").Array() {
			ids = append(ids, member.Str)
		}
	}
	random := rand.New(rand.NewPCG(c.seed^xxhash.Sum64String(ids[0]), uint64(began.UnixNano())))
	upTo := func(d time.Duration) time.Duration { return 1 + time.Duration(random.Int64N(int64(d))) }
	// No two calls end in the same instant.
	defer time.Sleep(upTo(longestHangUp))

	c.mu.Lock()
	mood, down := c.mood, began.Sub(c.crashedAt) < 3*time.Second
	c.mu.Unlock()
	trace := httptrace.ContextClientTrace(ctx)
	trace.GetConn("")
	if mood == refusing || down || c.node.dead.Load() {
		return nil, errGone
	}
	trace.GotConn(httptrace.GotConnInfo{})

	if r.Method == http.MethodGet {
		if mood == failing {
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: http.NoBody}, nil
		}
		c.book.foundReady()
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	}
	call := c.book.callBegan(ids, batch)
	if call == nil {
		return nil, errGone
	}
	c.inspect(r, body, call)
	bad := slices.ContainsFunc(call.members, func(e *entry) bool { return e.bad })
	took := upTo(20 * time.Millisecond)
	switch mood {
	case slow:
		took = upTo(90 * time.Second)
	case hanging:
		took = time.Hour
	}
	resp, err := answer(mood, bad, call.receipt, random), c.work(ctx, took, mood == fragile && bad)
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

func answer(m mood, bad, receipt bool, random *rand.Rand) *http.Response {
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody}
	switch {
	case m == rateLimited:
		resp.StatusCode = http.StatusTooManyRequests
		resp.Header.Set("Retry-After", []string{"", "20", "300"}[random.IntN(3)])
	case m == failing:
		resp.StatusCode = []int{500, 502, 503, 404, 401, 301}[random.IntN(6)]
	case bad, m == noModel && !receipt, m == flaky && random.IntN(4) == 0:
		resp.StatusCode = http.StatusInternalServerError
	}
	return resp
}

// inspect checks promise 5.
func (c connection) inspect(r *http.Request, body []byte, call *call) {
	w, want := call.webhook, call.body()
	if call.batch != "" {
		var bodies [][]byte
		for _, e := range call.members {
			bodies = append(bodies, e.body())
		}
		want = slices.Concat([]byte("["), bytes.Join(bodies, []byte(",")), []byte("]"))
	}
	if !bytes.Equal(body, want) || r.URL.RequestURI() != w.uri() || r.Host != publicHost ||
		!slices.Equal(r.Header["X-Own"], []string{w.id, "second"}) {
		c.book.breach("promise 5: %s came as %s%s with %v and %q", w.id, r.Host, r.URL.RequestURI(), r.Header, body)
	}
	if err := library(c.secret).Verify(body, r.Header); err != nil {
		c.book.breach("promise 5: %s fails the app's verifier: %v", w.id, err)
	}
}
