package postgres

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

const (
	// outcomeDelay is how long outcomes that nothing waits for may wait for company.
	outcomeDelay = 5 * time.Millisecond
	// A group holds the write lock, so it ends once it is this large.
	maxGroupRows  = 2000
	maxGroupBytes = 8 << 20
	// slowestRow extends the timeout for a single write of more rows than that.
	slowestRow = time.Millisecond
)

// write is a call of Append or Record. An empty one only waits for those before it.
type write struct {
	ctx      context.Context
	arrivals []store.Arrival
	heads    [][]byte
	keys     []store.KeyHash

	term     *term
	outcomes []entryRow

	done func(error)
}

// Append implements [store.Store]. Once the arrivals are on their way it waits for the result, even if ctx ends.
// After an error they may be stored all the same, and their keys then absorb the sender's next try.
func (s *Store) Append(ctx context.Context, arrivals []store.Arrival) error {
	if _, err := s.current(ctx); err != nil {
		return err
	}
	w := &write{ctx: ctx, arrivals: arrivals, heads: make([][]byte, len(arrivals)), keys: make([]store.KeyHash, len(arrivals))}
	for i, a := range arrivals {
		w.heads[i], w.keys[i] = encodeHead(a.Event), store.HashKey(a.Event.Inbox, a.Key)
	}
	return s.submit(w)
}

func (s *Store) submit(w *write) error {
	result := make(chan error, 1)
	w.done = func(err error) { result <- err }
	if !s.writes.post(w) {
		return store.ErrClosed
	}
	s.writes.urgent.raise()
	return <-result
}

// serveWrites commits whatever has gathered during the previous commit.
func (s *Store) serveWrites() {
	for closed := false; !closed; {
		<-s.writes.posted
		select {
		case <-s.writes.urgent:
		case <-time.After(outcomeDelay):
		}
		var writes []*write
		for writes, closed = s.writes.take(); len(writes) > 0; {
			g := group{recorded: map[[2]int64]bool{}}
			for len(writes) > 0 && g.add(writes[0]) {
				writes = writes[1:]
			}
			if err := s.commit(&g); errors.Is(err, store.ErrUnavailable) {
				// Each further group would wait as long for the same answer.
				for _, w := range writes {
					w.done(err)
				}
				break
			}
		}
	}
}

// group is the arguments of commit_group.
type group struct {
	writes []*write
	bytes  int

	tokens   []int64
	outcomes []entryRow
	recorded map[[2]int64]bool

	queues   queueColumns
	keys     [][16]byte
	horizons []int64
	events   eventColumns

	entryArrivals []int32
	entryQueues   []int64
	entryStates   []int16
}

func (g *group) rows() int { return len(g.keys) + len(g.outcomes) }

// add returns false if the write must wait for the next group.
func (g *group) add(w *write) bool {
	// One statement can't change a row twice.
	again := slices.ContainsFunc(w.outcomes, func(o entryRow) bool { return g.recorded[[2]int64{o.Queue, o.Seq}] })
	if again || g.rows() >= maxGroupRows || g.bytes >= maxGroupBytes {
		return false
	}
	if w.ctx != nil && w.ctx.Err() != nil {
		w.done(w.ctx.Err())
		return true
	}
	g.writes = append(g.writes, w)
	if w.term != nil && !slices.Contains(g.tokens, w.term.token) {
		g.tokens = append(g.tokens, w.term.token)
	}
	for _, o := range w.outcomes {
		g.outcomes, g.recorded[[2]int64{o.Queue, o.Seq}] = append(g.outcomes, o), true
	}
	for i := range w.arrivals {
		g.addArrival(&w.arrivals[i], w.keys[i], w.heads[i])
	}
	return true
}

func (g *group) addArrival(a *store.Arrival, key store.KeyHash, head []byte) {
	horizon := int64(math.MaxInt64)
	if a.Remember > 0 {
		horizon = toNanos(a.Event.ReceivedAt) - int64(a.Remember)
	}
	g.keys, g.horizons = append(g.keys, key), append(g.horizons, horizon)
	g.events.add(a.Event, head)
	g.bytes += len(head) + len(a.Event.Request.Body)

	state, upstreams := event.Pending, a.Upstreams
	if len(upstreams) == 0 {
		state, upstreams = event.Ignored, []string{""}
	}
	for i, upstream := range upstreams {
		if !slices.Contains(upstreams[:i], upstream) {
			g.entryArrivals = append(g.entryArrivals, int32(len(g.keys)))
			g.entryQueues = append(g.entryQueues, g.queues.add(event.Queue{Inbox: a.Event.Inbox, Upstream: upstream}))
			g.entryStates = append(g.entryStates, int16(state))
		}
	}
}

// commit also tells each write its result.
func (s *Store) commit(g *group) (err error) {
	var valid, seqs []int64
	if g.rows() > 0 {
		err = s.call(s.ctx, timeoutFor(g.bytes)+time.Duration(g.rows())*slowestRow,
			"CALL webhook_inbox.commit_group($1,$2,$3,$4,$5,$6,$7,$8,$9,$10,$11,$12,$13,$14,$15,$16,$17,$18,$19,$20)",
			slices.Concat(
				[]any{s.node, g.tokens, g.outcomes, store.MaxAttempts}, g.queues.args(), []any{g.keys, g.horizons},
				g.events.args(), []any{g.entryArrivals, g.entryQueues, g.entryStates},
			), &valid, &seqs)
	}
	if errors.Is(err, context.Canceled) {
		err = store.ErrClosed
	} else if len(g.keys) > 0 {
		s.noteIntake(err)
	}
	for _, id := range g.queues.ids {
		s.stir(id)
	}
	for _, w := range g.writes {
		switch {
		case err != nil:
			w.done(err)
		case len(w.outcomes) > 0 && !slices.Contains(valid, w.term.token):
			w.term.lose()
			w.done(errTermEnded)
		default:
			for i := range w.arrivals {
				w.arrivals[i].Event.Seq, w.arrivals[i].Repeat = uint64(max(seqs[i], -seqs[i])), seqs[i] < 0
			}
			seqs = seqs[len(w.arrivals):]
			w.done(nil)
		}
	}
	return err
}

// noteIntake logs when commits begin and cease to fail. Heartbeats can go on meanwhile, say behind a long lock.
func (s *Store) noteIntake(err error) {
	s.full.Store(errors.Is(err, store.ErrFull))
	switch {
	case err != nil && !s.refusing:
		s.log.Error("PostgreSQL doesn't commit new events; they are refused until it does", zap.Error(err))
	case err == nil && s.refusing:
		s.log.Info("PostgreSQL commits new events again")
	}
	s.refusing = err != nil
}
