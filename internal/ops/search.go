package ops

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

const (
	// DefaultLimit and MaxLimit are numbers of events on a page.
	DefaultLimit = 50
	MaxLimit     = 1000

	// previewMaxBody keeps a page from reading large bodies.
	previewMaxBody = 16 << 10
	wholeBody      = math.MaxInt32
)

// Search yields one page of rows as it finds them, and returns the cursor of the next page.
func (s *Service) Search(ctx context.Context, request SearchRequest, yield func(Row)) (cursor string, err error) {
	if request.Limit < 0 || request.Limit > MaxLimit {
		return "", invalid("limit must be between 1 and %d; follow the cursor for more", MaxLimit)
	}
	if request.Limit == 0 {
		request.Limit = DefaultLimit
	}
	query := store.Query{NewestFirst: !request.OldestFirst, MaxBody: previewMaxBody}
	if request.Cursor != "" {
		if query.After, err = s.parseID(request.Cursor); err != nil {
			return "", invalid("the cursor %q is not one that this store gave: start from the first page", request.Cursor)
		}
	}
	view := s.newView(ctx)
	events, last := 0, uint64(0)
	err = s.scan(ctx, request.Filter, query, func(entry store.Entry) bool {
		if entry.Event.Seq != last {
			if events == request.Limit {
				cursor = strconv.FormatUint(last, 10)
				return false
			}
			events, last = events+1, entry.Event.Seq
		}
		yield(Row{Summary: view.summary(entry), Standing: view.standing(entry)})
		return true
	})
	return cursor, err
}

// scan runs a filter in the direction of a query.
func (s *Service) scan(ctx context.Context, filter Filter, query store.Query, yield func(store.Entry) bool) error {
	compiled, queues, err := s.compile(ctx, filter, time.Now())
	if err != nil {
		return err
	}
	query.Filter = compiled
	if filter.Chat == "" {
		return s.Store.Search(ctx, query, yield)
	}
	chat := parseChat(filter.Chat)
	var after uint64
	if !query.NewestFirst {
		after = query.After // whoever follows new events must not pay for the old ones each time
	}
	if query.Chats, err = s.searchKeys(ctx, chat, inboxesIn(compiled, queues), after); err != nil {
		return err
	}
	return s.Store.Search(ctx, query, func(entry store.Entry) bool {
		if !entry.Damaged && !s.phoneChats(entry.Event.Inbox) && !slices.Contains(chat.exact(), entry.Event.Chat) {
			return true
		}
		return yield(entry)
	})
}

// Event returns one event in full.
func (s *Service) Event(ctx context.Context, id string) (*Detail, error) {
	var found *Detail
	err := s.details(ctx, Filter{IDs: Words{id}}, func(detail *Detail) error {
		found = detail
		return nil
	})
	if err == nil && found == nil {
		err = fmt.Errorf("%w: %s was discarded, has outlived `retain`, or was never here", store.ErrNotFound, id)
	}
	return found, err
}

// Export writes the matching events as JSON Lines, the oldest first.
func (s *Service) Export(ctx context.Context, filter Filter, w io.Writer) error {
	return s.details(ctx, filter, func(detail *Detail) error { return writeJSON(w, detail) })
}

// details gathers each event's entries, which the store yields side by side.
func (s *Service) details(ctx context.Context, filter Filter, yield func(*Detail) error) error {
	view := s.newView(ctx)
	var (
		detail   *Detail
		seq      uint64
		yieldErr error
	)
	err := s.scan(ctx, filter, store.Query{MaxBody: wholeBody}, func(entry store.Entry) bool {
		if entry.Event.Seq != seq {
			if detail != nil {
				yieldErr = yield(detail)
			}
			detail, seq = view.detail(entry), entry.Event.Seq
		}
		detail.Deliveries = append(detail.Deliveries, view.delivery(entry))
		return yieldErr == nil
	})
	switch {
	case yieldErr != nil:
		return yieldErr
	case err != nil || detail == nil:
		return err
	}
	return yield(detail)
}
