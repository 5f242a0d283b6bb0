// Package load plays both ends of a benchmark run, the provider and the app, and keeps the books between them.
package load

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// Serial is an event's number in a ledger, from 1. It travels in the event's text.
type Serial int

// Ledger knows what was sent and what reached the app. Its zero value is ready, and safe for concurrent use.
type Ledger struct {
	mu      sync.Mutex
	entries []entry // by serial, less one
	owed    int     // events acknowledged whose call has not ended
	calls   int
	last    time.Time // when the latest call ended

	repeats, disorders, strays int
}

// entry holds no pointer, so that a million of them cost the collector nothing.
type entry struct {
	after                  Serial // the event before it in its chat, or 0
	arrivedAt              time.Duration
	acked, arrived, served bool
}

// epoch lets times be kept as monotonic offsets.
var epoch = time.Now()

// issue numbers a new event, which must reach the app after the given one.
func (l *Ledger) issue(after Serial) Serial {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, entry{after: after})
	return Serial(len(l.entries))
}

// Acknowledge records that the event was accepted, and so is owed to the app.
func (l *Ledger) Acknowledge(serial Serial) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := &l.entries[serial-1]
	if !e.acked && !e.served {
		l.owed++
	}
	e.acked = true
}

// arrive records the start of a call, and reports whether it is the first for a known event.
func (l *Ledger) arrive(serial Serial) bool {
	now := time.Since(epoch)
	l.mu.Lock()
	defer l.mu.Unlock()
	if serial < 1 || int(serial) > len(l.entries) {
		l.strays++
		return false
	}
	e := &l.entries[serial-1]
	if e.arrived {
		l.repeats++
		return false
	}
	e.arrived, e.arrivedAt = true, now
	if e.after != 0 && !l.entries[e.after-1].served {
		l.disorders++
	}
	return true
}

// serve records that the app is about to answer.
func (l *Ledger) serve(serial Serial) {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	e := &l.entries[serial-1]
	e.served = true
	if e.acked {
		l.owed--
	}
	l.calls++
	l.last = now
}

func (l *Ledger) arrivedAt(serial Serial) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries[serial-1].arrivedAt
}

// Progress returns how many events the app has served, when it served the last, and how many it is still owed.
func (l *Ledger) Progress() (served int, last time.Time, owed int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.calls, l.last, l.owed
}

// Wait returns once the app has served every acknowledged event. It fails when none comes for as long as patience.
func (l *Ledger) Wait(ctx context.Context, patience time.Duration) error {
	poll := time.NewTicker(2 * time.Millisecond) // rates use the time of the last call, not of this poll
	defer poll.Stop()
	for began := time.Now(); ; {
		_, last, owed := l.Progress()
		if owed == 0 {
			return nil
		}
		if min(time.Since(began), time.Since(last)) > patience {
			return fmt.Errorf("nothing reached the app for %v: %w", patience, l.Check())
		}
		select {
		case <-poll.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Check fails unless exactly the acknowledged events reached the app, once each, one at a time and in order in each
// chat. Call it when nothing is under way.
func (l *Ledger) Check() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	strays := l.strays
	for _, e := range l.entries {
		if e.arrived && !e.acked {
			strays++
		}
	}
	var faults []error
	note := func(count int, what string) {
		if count > 0 {
			faults = append(faults, fmt.Errorf("%d %s", count, what))
		}
	}
	note(l.owed, "lost")
	note(l.repeats, "repeated")
	note(l.disorders, "out of order")
	note(strays, "delivered but never acknowledged")
	return errors.Join(faults...)
}
