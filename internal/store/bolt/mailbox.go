package bolt

import (
	"slices"
	"sync"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// Operations above smallAppend share commitBudget, so that large bodies hold up small events only briefly.
const (
	smallAppend  = 32 << 10
	commitBudget = 2 << 20
)

// outcomeOp is a call of Record or RecordAll. The first outcome stands apart, so that Record allocates nothing.
type outcomeOp struct {
	term  *term
	first store.Outcome
	rest  []store.Outcome
	done  func(error)
}

// task is any other work for the writer's goroutine.
type task struct {
	run  func(*writer) error
	done chan error
}

// mail is work that has been handed in.
type mail struct {
	appends  []*appendOp
	outcomes []outcomeOp
	tasks    []task
	// flush is set when the outcomes are not to wait for company.
	flush   bool
	closing bool
}

func (m *mail) urgent() bool {
	return len(m.appends) > 0 || len(m.tasks) > 0 || m.flush || m.closing
}

// mailbox is the only way to the writer.
type mailbox struct {
	mu   sync.Mutex
	mail mail
	wake chan struct{}
}

// post changes the mail, unless the store is closing. It wakes the writer only if that has something new to decide.
func (b *mailbox) post(change func(*mail)) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	m := &b.mail
	if m.closing {
		return false
	}
	wasUrgent, hadOutcomes := m.urgent(), len(m.outcomes) > 0
	change(m)
	if m.urgent() != wasUrgent || len(m.outcomes) > 0 != hadOutcomes {
		select {
		case b.wake <- struct{}{}:
		default:
		}
	}
	return true
}

// withdraw takes an operation back, unless the writer has it.
func (b *mailbox) withdraw(op *appendOp) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(b.mail.appends, op)
	if i >= 0 {
		b.mail.appends = slices.Delete(b.mail.appends, i, i+1)
	}
	return i >= 0
}

func (b *mailbox) peek() (urgent, outcomes bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.mail.urgent(), len(b.mail.outcomes) > 0
}

// take refills m with one commit's worth of mail. m.closing is set only with the last of it.
func (b *mailbox) take(m *mail) {
	clear(m.appends)
	clear(m.outcomes)
	clear(m.tasks)
	b.mu.Lock()
	defer b.mu.Unlock()
	*m, b.mail = b.mail, mail{appends: m.appends[:0], outcomes: m.outcomes[:0], tasks: m.tasks[:0], closing: b.mail.closing}

	budget := int64(commitBudget)
	m.appends = slices.DeleteFunc(m.appends, func(op *appendOp) bool {
		switch {
		case op.size <= smallAppend:
		case budget > 0:
			budget -= op.size
		default:
			b.mail.appends = append(b.mail.appends, op)
			m.closing = false
			return true
		}
		return false
	})
}
