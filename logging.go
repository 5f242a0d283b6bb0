package webhookinbox

import (
	"slices"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// In each period, only the first lines with the same message are written.
const (
	samplePeriod = 10 * time.Second
	sampleLines  = 50
)

// processLog is for whatever outlives a config, whose own logger closes with it. It is sampled, so that a flood of
// forgeries can't fill the disk.
var processLog = zap.New(zapcore.NewSamplerWithOptions(followingCore{}, samplePeriod, sampleLines, 0)).Named(appID)

// startedApps are the apps between Start and Cleanup, oldest first. There are two only during a reload.
var startedApps appList

type appList struct {
	mu   sync.Mutex
	apps []*App
}

func (l *appList) add(app *App) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.apps = append(l.apps, app)
}

func (l *appList) remove(app *App) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.apps = slices.DeleteFunc(l.apps, func(other *App) bool { return other == app })
}

// core is the oldest app's, since a newer one may yet be rejected.
func (l *appList) core() zapcore.Core {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.apps) == 0 {
		return caddy.Log().Core()
	}
	return l.apps[0].log.Core()
}

// followingCore writes wherever the running config sends this module's logs.
type followingCore struct{ fields []zapcore.Field }

func (followingCore) Enabled(level zapcore.Level) bool {
	return startedApps.core().Enabled(level)
}

func (c followingCore) With(fields []zapcore.Field) zapcore.Core {
	return followingCore{fields: slices.Concat(c.fields, fields)}
}

func (c followingCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c followingCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	startedApps.core().Check(entry, nil).Write(slices.Concat(c.fields, fields)...)
	return nil
}

func (followingCore) Sync() error {
	return startedApps.core().Sync()
}
