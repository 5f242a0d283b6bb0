package operate

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/ops"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

func TestYesterdaysBackupStartsPaused(t *testing.T) {
	d := open(t, "")
	backup := filepath.Join(t.TempDir(), "backup.db")
	d.app.Stop()
	d.send("chat", "yesterday")
	d.run(0, "backup", backup)
	if info, err := os.Stat(backup); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the backup: %v, %v", info, err)
	}
	d.wantText(d.run(1, "backup", backup), "exists already")
	rigtest.Check(t, d.app.Start())
	d.send("chat", "today")
	d.waitState("delivered", 2)

	d.run(0, "check", backup)
	d.run(1, "restore", backup, "--yes") // Caddy has the store open
	rigtest.Check(t, d.caddy.Stop())
	d.wantText(d.run(1, "restore", backup), "add --yes")
	d.wantText(d.run(1, "restore", d.write("export.jsonl", `{"id":"1"}`), "--yes"), "is text")
	d.wantText(d.run(1, "check", d.write("backup.db.gz", "\x1f\x8b\x08")), "unpack it first")
	d.wantText(d.run(0, "restore", backup, "--yes"), "paused")

	rigtest.Check(t, d.caddy.Start())
	d.waitWhy("1", "paused")
	d.wantCalls("yesterday", "today")
	d.run(0, "skip", "--state", "pending")
	d.run(0, "resume")
	d.send("chat", "tomorrow")
	d.wantCalls("yesterday", "today", "tomorrow")
	if calls := d.app.Calls(); calls[1].Header.Get("Inbox-Id") == calls[2].Header.Get("Inbox-Id") {
		t.Error("an Inbox-Id was used twice")
	}
	d.wantText(d.run(0, "erase", "--chat", "chat", "--yes"), "inbox.db.replaced-")
}

func TestCheckSalvagesADamagedStore(t *testing.T) {
	d := open(t, "")
	d.run(0, "pause")
	d.send("chat", "first", "victim", "last")
	rigtest.Check(t, d.caddy.Stop())
	d.run(0, "check")

	data, err := os.ReadFile(d.caddy.StorePath())
	rigtest.Check(t, err)
	damaged := d.write("damaged.db", strings.ReplaceAll(string(data), `"victim"`, `"vXctim"`))
	d.wantText(d.run(2, "check", damaged), "--salvage")
	salvaged := filepath.Join(t.TempDir(), "salvaged.db")
	d.run(2, "check", damaged, "--salvage", salvaged)
	d.run(0, "check", salvaged)
	d.run(0, "restore", salvaged, "--yes")

	rigtest.Check(t, d.caddy.Start())
	d.run(0, "resume")
	d.wantCalls("first", "last")
}

func TestCompactAndExportWhileServing(t *testing.T) {
	d := open(t, "")
	for i := range 40 {
		rigtest.Send(t, d.sender, rig.Event{ID: fmt.Sprint("large", i), Body: fmt.Appendf(nil, `{"chat":"large","text":"%0500000d"}`, i)})
	}
	d.send("small", "1", "2")
	d.waitState("delivered", 42)
	d.run(0, "discard", "--chat", "large", "--yes")
	if sizes := ask[ops.Compaction](d, "compact"); sizes.BytesAfter > sizes.BytesBefore/2 {
		t.Errorf("got %+v", sizes)
	}
	d.send("small", "2", "3")
	d.waitState("delivered", 3)

	var ids []string
	for line := range strings.Lines(d.try("export", "--since", "1h").stdout) {
		var event ops.Detail
		rigtest.Check(t, json.Unmarshal([]byte(line), &event))
		if ids = append(ids, event.EventID); event.Body != string(rig.Message(event.EventID, "small").Body) || len(event.Deliveries[0].History) != 1 {
			t.Errorf("got %s", line)
		}
	}
	if fmt.Sprint(ids) != "[1 2 3]" {
		t.Errorf("the export has %v", ids)
	}
}
