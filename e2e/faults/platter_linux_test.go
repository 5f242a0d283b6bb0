package faults

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/diskfault"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

// platter is what of the store's file is sure to be on disk, worked out from the calls that were made on it.
//
// It is as harsh as Linux: when a sync fails, the pages that it should have written stay readable in the cache, but
// count as clean, and no later sync writes them.
type platter struct {
	t *testing.T

	mu       sync.Mutex
	synced   []byte
	size     int64
	unsynced []diskfault.Call
}

func (p *platter) observe(call diskfault.Call, verdict diskfault.Verdict) {
	p.mu.Lock()
	defer p.mu.Unlock()
	passes := verdict == diskfault.Verdict{}
	if call.Op == diskfault.Write && passes {
		p.unsynced = append(p.unsynced, call)
	}
	if call.Op != diskfault.Sync || verdict.Kill {
		return
	}
	if err := p.sync(call.Path, passes); err != nil {
		p.t.Errorf("following %v: %v", call, err)
	}
}

func (p *platter) sync(path string, succeeds bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.IsDir() {
		return err
	}
	writes := p.unsynced
	p.unsynced = nil
	if !succeeds {
		return nil
	}
	p.size = info.Size()
	for _, write := range writes {
		if write.Path != path {
			continue // to a new file that was given up
		}
		end := int(write.Offset + write.Size)
		p.synced = append(p.synced, make([]byte, max(0, end-len(p.synced)))...)
		if _, err := file.ReadAt(p.synced[write.Offset:end], write.Offset); err != nil {
			return err
		}
	}
	return nil
}

// events returns the ids of the events that would survive a power cut now.
func (p *platter) events() map[string]bool {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	path := filepath.Join(p.t.TempDir(), "platter.db")
	rigtest.Check(p.t, os.WriteFile(path, p.synced, 0o600))
	rigtest.Check(p.t, os.Truncate(path, p.size))
	return storedEvents(p.t, path)
}
