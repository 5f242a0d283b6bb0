package bolt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// view runs read in a transaction, and again if it fails on a file that has just gone out of use. If the file as a
// whole has failed, the error says so and doesn't wrap read's.
func (s *Store) view(read func(*view) error) error {
	current := s.state.Load()
	if current.err != nil {
		return current.err
	}
	err := current.file.view(read)
	if err == nil {
		return nil
	}
	// A file that was cut short or replaced must not pass for one damaged event after another.
	var fault error
	s.swapping.Lock()
	superseded := s.state.Load() != current
	if !superseded {
		fault = current.file.verify()
	}
	s.swapping.Unlock()
	if superseded {
		return s.view(read)
	}
	if fault != nil {
		s.mailbox.post(func(m *mail) { m.tasks = append(m.tasks, task{(*writer).verify, make(chan error, 1)}) })
		return &unavailable{s.path, fault}
	}
	return err
}

// Read implements [store.Store].
func (s *Store) Read(_ context.Context, seq uint64, maxBody int) (ev *event.Event, bodySize int, err error) {
	err = s.view(func(v *view) error {
		r, err := v.record(seq)
		if err != nil {
			return err
		}
		if ev, err = r.event(); err != nil {
			return err
		}
		if bodySize = r.bodySize; bodySize <= maxBody {
			ev.Request.Body, err = v.body(&r)
		}
		return err
	})
	switch {
	case err == nil:
		return ev, bodySize, nil
	case errors.Is(err, store.ErrNotFound), errors.Is(err, store.ErrUnavailable), errors.Is(err, store.ErrClosed):
		return nil, 0, err
	}
	return nil, 0, fmt.Errorf("%w: event %d in %s: %w", store.ErrDamaged, seq, s.path, err)
}

func (v *view) record(seq uint64) (record, error) {
	value := v.bucket(eventsBucket).Get(seqKey(seq))
	if value == nil {
		return record{}, store.ErrNotFound
	}
	return parseRecord(seq, value)
}

// body returns a checked copy.
func (v *view) body(r *record) ([]byte, error) {
	var body []byte
	switch {
	case r.flags&recordChunked == 0 && len(r.inlineBody) == r.bodySize:
		body = bytes.Clone(r.inlineBody)
	case r.flags&recordChunked != 0 && int64(r.bodySize) < v.tx.Size():
		body = make([]byte, 0, r.bodySize)
		c := v.bucket(chunksBucket).Cursor()
		for key, chunk := c.Seek(chunkKey(r.seq, 0)); key != nil; key, chunk = c.Next() {
			// The next page may be damaged, and is none of this event's business.
			if body = append(body, clip(chunk, r.bodySize-len(body))...); len(body) == r.bodySize {
				break
			}
		}
	}
	if err := r.checkBody(body); err != nil {
		return nil, err
	}
	return body, nil
}

func (r *record) checkBody(body []byte) error {
	if len(body) != r.bodySize || checksum(body) != r.bodySum {
		return fmt.Errorf("%w of the body", errChecksum)
	}
	return nil
}

// entry parses an entry. A damaged one is made anew from the event's record, and loses only its history.
func (v *view) entry(seq uint64, value []byte) (e entry, damage error) {
	if e, damage = parseEntry(seq, value); damage == nil {
		return e, nil
	}
	e = entry{flags: entryShared, since: time.Now()}
	_ = guard(func() error {
		r, err := v.record(seq)
		if err != nil {
			return err
		}
		ev, err := r.event()
		if err == nil {
			e = newEntry(ev, r.bodySize, true)
		}
		return err
	})
	return e, fmt.Errorf("%w in the state of event %d", damage, seq)
}
