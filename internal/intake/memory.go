package intake

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Memory is the budget of large bodies, from their first bytes until they are stored or refused.
type Memory struct {
	free *semaphore.Weighted
	// garbage is what has been released since the last collection that was asked for here.
	garbage    atomic.Int64
	collecting sync.Mutex
}

// mostGarbage is how far memory may run past the budget. Left alone, the collector would allow as much again.
const mostGarbage = 96 << 20

// NewMemory returns a budget of MaxBody bytes, for every inbox of the process to share.
func NewMemory() *Memory {
	return &Memory{free: semaphore.NewWeighted(MaxBody)}
}

func (m *Memory) reserve(ctx context.Context, size int64) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if m.free.Acquire(ctx, size) != nil {
		return false
	}
	m.collecting.Lock()
	defer m.collecting.Unlock()
	if m.garbage.Load() >= mostGarbage {
		m.garbage.Store(0)
		runtime.GC()
	}
	return true
}

func (m *Memory) release(size int64) {
	if size > 0 {
		m.garbage.Add(size)
		m.free.Release(size)
	}
}
