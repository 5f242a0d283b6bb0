package bolt

import (
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// smallSizes make a few events go through every step that takes thousands by default.
var smallSizes = sizes{recentKeys: 5, flushStep: 3, generation: 8, backlogStep: 3, sweepStep: 2}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		path := filepath.Join(t.TempDir(), "inbox.db")
		return func() store.Store { return Open(path, Options{}) }
	})
}
