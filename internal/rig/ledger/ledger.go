// Package ledger holds an inbox to its promises from outside. A Provider and an App write what they see in a Ledger,
// which then names each event that was lost, altered, reordered, overlapped, repeated without cause or never sent.
package ledger

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
)

// Breach is a way in which the inbox can break its promises.
type Breach string

// The breaches that a Ledger finds.
const (
	Lost      Breach = "lost"       // acknowledged, and never taken by the app
	Altered   Breach = "altered"    // arrived with other bytes than were sent
	Reordered Breach = "reordered"  // arrived before an earlier event of its chat was taken, or after a later one
	Overlap   Breach = "overlapped" // arrived while the app was at work on its chat
	Repeated  Breach = "repeated"   // arrived again, and no crash accounts for it
	Stranger  Breach = "never sent"
)

// Finding is one breach, and the event that suffered it.
type Finding struct {
	Breach Breach
	ID     string
}

func (f Finding) String() string { return fmt.Sprintf("%s was %s", f.ID, f.Breach) }

// Totals counts what a Ledger has seen. An event counts once in Acknowledged and once in Taken.
type Totals struct {
	Acknowledged, Taken, Repeats, Crashes int
}

// Ledger is the record of one queue. The zero value is ready, and it is safe for concurrent use.
type Ledger struct {
	mu       sync.Mutex
	entries  map[string]*entry
	chats    map[string]*chat
	totals   Totals
	findings []Finding
}

type entry struct {
	id                  string
	chat                *chat
	place               int // within its chat
	sum                 [sha256.Size]byte
	acknowledged, taken bool
}

type chat struct {
	sent    int
	next    int // the place of the event that is due
	working int // calls that the app has not answered
	// settled is how many crashes there had been when the chat last moved on. A later one excuses one repeat.
	settled int
}

// Sent records an event before it is first posted. A chat's events must be sent one after another, each only when
// the one before is acknowledged, or they have no order. An event without a chat follows no other.
func (l *Ledger) Sent(id, chatKey string, body []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries == nil {
		l.entries, l.chats = map[string]*entry{}, map[string]*chat{}
	}
	c := l.chats[chatKey]
	if c == nil {
		c = new(chat)
		if chatKey != "" {
			l.chats[chatKey] = c
		}
	}
	l.entries[id] = &entry{id: id, chat: c, place: c.sent, sum: sha256.Sum256(body)}
	c.sent++
}

// Acknowledged records the inbox's 204 for an event that was Sent.
func (l *Ledger) Acknowledged(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.entries[id]; !e.acknowledged {
		e.acknowledged = true
		l.totals.Acknowledged++
	}
}

// Crashed records a crash. Every call of the dead process must have been answered, and no new one begun.
func (l *Ledger) Crashed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.totals.Crashes++
}

// Called records that a call reached the app. The app calls answered before it answers, saying if it took the event.
func (l *Ledger) Called(id string, body []byte) (answered func(taken bool)) {
	sum := sha256.Sum256(body)
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entries[id]
	if e == nil {
		l.findings = append(l.findings, Finding{Stranger, id})
		return func(bool) {}
	}
	if breach := l.judge(e, sum); breach != "" {
		l.findings = append(l.findings, Finding{breach, id})
	}
	e.chat.working++
	if !e.taken {
		e.chat.settled = l.totals.Crashes
	}
	return func(taken bool) { l.answered(e, taken) }
}

func (l *Ledger) judge(e *entry, sum [sha256.Size]byte) Breach {
	c := e.chat
	switch {
	case sum != e.sum:
		return Altered
	case c.working > 0:
		return Overlap
	case !e.taken && e.place != c.next:
		return Reordered
	// A crash can leave only the chat's last outcome uncommitted, and then that event must be the first to go.
	case e.taken && (e.place != c.next-1 || c.settled == l.totals.Crashes):
		return Repeated
	}
	return ""
}

func (l *Ledger) answered(e *entry, taken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e.chat.working--
	if !taken {
		return
	}
	if e.taken {
		l.totals.Repeats++
	} else {
		l.totals.Taken++
	}
	e.taken = true
	e.chat.next = max(e.chat.next, e.place+1)
	e.chat.settled = l.totals.Crashes
}

// Taken reports whether the app has taken an event that was Sent.
func (l *Ledger) Taken(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries[id].taken
}

// Totals returns the counts so far.
func (l *Ledger) Totals() Totals {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.totals
}

// Audit returns every breach. It is for when the backlog has drained: an event that still waits counts as lost.
func (l *Ledger) Audit() []Finding {
	l.mu.Lock()
	defer l.mu.Unlock()
	findings := slices.Clone(l.findings)
	for _, e := range l.entries {
		if e.acknowledged && !e.taken {
			findings = append(findings, Finding{Lost, e.id})
		}
	}
	return findings
}
