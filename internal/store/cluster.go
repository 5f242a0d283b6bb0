package store

import (
	"context"
	"errors"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
)

// ErrNoLeader means that no node is delivering the queue at the moment.
var ErrNoLeader = errors.New("no node is delivering the queue")

// Cluster is a [Store] that several nodes share. Its terms are of type [Lease].
type Cluster interface {
	// Ask has the queue's leader, which may be this node, answer a question. The deadline of ctx goes with it, and is
	// a minute if there is none. Question and answer may be of several megabytes.
	Ask(ctx context.Context, queue event.Queue, question []byte) (answer []byte, err error)

	// SetAnswerer says how this node answers. Each question gets its own goroutine, so the answerer may wait.
	SetAnswerer(Answerer)

	// Claim returns true to only one of those who call it with this key, until ttl has passed.
	Claim(ctx context.Context, key string, ttl time.Duration) (bool, error)
}

// Answerer answers a question for a queue that this node leads. Of an error, only the text reaches another node.
type Answerer func(ctx context.Context, queue event.Queue, question []byte) (answer []byte, err error)

// Lease is a term that another node can take over. Lost closes some time before that can happen. The leader must then
// cancel its calls and drop the outcomes that are not committed: only the next term's feed says what is pending.
//
// Release waits for the outcomes recorded so far, and lets another node begin at once.
type Lease interface {
	Term

	// Held is checked just before each call. Unlike Lost, it is right at once when a frozen process wakes. It is quick.
	Held() bool

	// Wanted delivers a value, now and then, while a node with fewer queues could take this one. The leader may
	// ignore it. If it calls Release within a few seconds, the queue goes to that node.
	Wanted() <-chan struct{}
}
