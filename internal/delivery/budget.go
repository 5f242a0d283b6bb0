package delivery

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// smallBody is the size up to which a body is read without asking the budget.
const smallBody = 128 << 10

// Budget bounds the memory of the large bodies that are being sent, over all queues.
type Budget struct {
	size  int64
	bytes *semaphore.Weighted
}

// NewBudget returns a budget of so many bytes. A body that is larger still is sent alone.
func NewBudget(bytes int64) *Budget {
	return &Budget{size: bytes, bytes: semaphore.NewWeighted(bytes)}
}

// take waits for room. The function that gives it back may be called more than once.
func (b *Budget) take(ctx context.Context, bytes int) (func(), error) {
	n := min(int64(bytes), b.size)
	if err := b.bytes.Acquire(ctx, n); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { b.bytes.Release(n) }), nil
}
