package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// rule is what an action asks of its request.
type rule struct {
	action store.Action
	// states are those that the action makes sense for; nil is all.
	states      []event.State
	needsFilter bool
}

var rules = map[Action]rule{
	Replay:  {action: store.Replay, states: []event.State{event.Delivered, event.Dead, event.Ignored}},
	Retry:   {action: store.Retry, states: []event.State{event.Pending}},
	Skip:    {action: store.Skip, states: []event.State{event.Pending}, needsFilter: true},
	Move:    {action: store.Move, states: []event.State{event.Pending, event.Delivered, event.Dead}, needsFilter: true},
	Discard: {action: store.Discard, needsFilter: true},
	Erase:   {action: store.Discard, needsFilter: true},
}

// run is one action under way, which may take several changes of the store.
type run struct {
	*Service
	change   store.Change
	queues   []event.Queue
	progress func(count int)
	result   Result
}

// Change takes an action. Progress, which may be nil, gets the count so far. What was done before an error stays done.
func (s *Service) Change(ctx context.Context, action Action, request ChangeRequest, progress func(count int)) (Result, error) {
	r := &run{
		Service: s, progress: progress, change: store.Change{Action: rules[action].action, DryRun: request.DryRun},
		result: Result{DryRun: request.DryRun, StartedAt: time.Now()},
	}
	filters, err := r.plan(ctx, action, request)
	if err != nil {
		return Result{}, err
	}
	for _, filter := range filters {
		if action == Replay {
			err = r.replay(ctx, filter)
		} else {
			err = r.apply(ctx, filter, r.change.To)
		}
		if err != nil {
			return r.result, fmt.Errorf("%s stopped after %d events: %w", action, r.result.Count, err)
		}
	}
	if action == Erase && !request.DryRun {
		r.finishErasing(ctx, parseChat(request.Chat))
	}
	return r.result, nil
}

// plan checks a request and returns the filters to apply, which don't overlap.
func (r *run) plan(ctx context.Context, action Action, request ChangeRequest) ([]store.Filter, error) {
	rule, known := rules[action]
	switch {
	case !known:
		return nil, invalid("%q is not an action", action)
	case rule.needsFilter && request.IsEmpty():
		return nil, invalid("%s needs ids or a filter, such as a chat or a state: it never runs on everything", action)
	case action != Move && request.ToInbox+request.ToUpstream != "":
		return nil, invalid("only move takes a destination")
	case action == Erase && (len(request.State) > 0 || request.Upstream != ""):
		return nil, invalid("erase removes an event in every state and for every upstream; to remove less, use discard")
	case action == Erase && len(request.IDs) == 0 && strings.TrimSpace(request.Chat+request.EventID+request.Contains) == "":
		return nil, invalid("erase needs a chat, ids, an event id or a text; to remove more, use discard and then compact")
	}
	filter, queues, err := r.compile(ctx, request.Filter, r.result.StartedAt)
	if err != nil {
		return nil, err
	}
	r.queues, r.result.PerUpstream = queues, spansUpstreams(filter, queues)
	for _, state := range filter.States {
		if rule.states != nil && !slices.Contains(rule.states, state) {
			return nil, invalid("%s is not for %s events; use %s", action, state, actionFor(state))
		}
	}
	if action == Move {
		if filter.States == nil {
			filter.States = []event.State{event.Pending, event.Dead}
		}
		to, err := r.destination(request, filter)
		if err != nil {
			return nil, err
		}
		r.change.To = []event.Queue{to}
	}
	if request.Chat == "" {
		return []store.Filter{filter}, nil
	}
	return r.narrowToChat(ctx, filter, parseChat(request.Chat), inboxesIn(filter, queues), action == Erase)
}

func actionFor(state event.State) Action {
	if state == event.Pending {
		return Retry
	}
	return Replay
}

// spansUpstreams reports whether a filter reaches two upstreams of one inbox.
func spansUpstreams(filter store.Filter, queues []event.Queue) bool {
	for i := 1; i < len(queues) && filter.Upstream == ""; i++ {
		if a := queues[i-1]; a.Inbox == queues[i].Inbox && a.Upstream != "" && (filter.Inbox == "" || filter.Inbox == a.Inbox) {
			return true
		}
	}
	return false
}

func inboxesIn(filter store.Filter, queues []event.Queue) []string {
	if filter.Inbox != "" {
		return []string{filter.Inbox}
	}
	return inboxNames(queues)
}

// destination is the one configured queue that a move names.
func (r *run) destination(request ChangeRequest, filter store.Filter) (event.Queue, error) {
	inbox, upstream := strings.TrimSpace(request.ToInbox), strings.TrimSpace(request.ToUpstream)
	if inbox+upstream == "" {
		return event.Queue{}, invalid("move needs a destination: an inbox, an upstream or both")
	}
	if inbox == "" {
		sources := inboxesIn(filter, r.queues)
		if len(sources) != 1 {
			return event.Queue{}, invalid("there are several inboxes: name the one to move from, or the one to move to")
		}
		inbox = sources[0]
	}
	config, ok := r.Inboxes[inbox]
	switch {
	case !ok:
		return event.Queue{}, invalid("no inbox named %q is in the config, so nothing would deliver the events", inbox)
	case upstream == "" && len(config.Upstreams) == 1:
		upstream = config.Upstreams[0]
	case !slices.Contains(config.Upstreams, upstream):
		return event.Queue{}, invalid("name the upstream of %s to move to: %s", inbox, strings.Join(config.Upstreams, ", "))
	}
	return event.Queue{Inbox: inbox, Upstream: upstream}, nil
}

func (r *run) apply(ctx context.Context, filter store.Filter, to []event.Queue) error {
	change, before := r.change, r.result.Count
	change.To = to
	if r.progress != nil {
		change.Progress = func(count int) { r.progress(before + count) }
	}
	count, err := r.Store.Change(ctx, filter, change)
	r.result.Count += count
	return err
}

// finishErasing compacts even if nothing was removed just now, so that erasing again completes a run that was cut off.
func (r *run) finishErasing(ctx context.Context, chat chatQuery) {
	if err := r.Store.Compact(context.WithoutCancel(ctx)); err != nil {
		r.result.NotCompacted = err.Error()
	}
	if r.Copies != nil {
		r.result.Copies = r.Copies()
	}
	if chat.digits == "" {
		return
	}
	// The count is a courtesy, which must not hide what was erased if it fails.
	var last uint64
	_ = r.Store.Search(ctx, store.Query{Filter: store.Filter{Contains: []string{chat.digits}}}, func(entry store.Entry) bool {
		if entry.Event.Seq != last {
			r.result.Mentions, last = r.result.Mentions+1, entry.Event.Seq
		}
		return true
	})
}

// SetPaused stops or resumes an inbox's deliveries. It goes on accepting events.
func (s *Service) SetPaused(ctx context.Context, request PauseRequest, paused bool) (PauseResult, error) {
	filter, _, err := s.compile(ctx, Filter{Inbox: request.Inbox}, time.Now())
	if err == nil {
		err = s.Store.SetPaused(ctx, filter.Inbox, paused)
	}
	return PauseResult{Inbox: filter.Inbox, Paused: paused}, err
}

// Compact gives the store's unused space back.
func (s *Service) Compact(ctx context.Context) (Compaction, error) {
	before, err := s.Store.Stats(ctx)
	if err != nil {
		return Compaction{}, err
	}
	if err := s.Store.Compact(ctx); err != nil {
		return Compaction{}, err
	}
	after, err := s.Store.Stats(ctx)
	return Compaction{BytesBefore: before.FileBytes, BytesAfter: after.FileBytes}, err
}
