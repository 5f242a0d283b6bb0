package diskfault_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/diskfault"
)

// The test binary is its own child: given a file, it writes, grows and syncs it, and prints each result.
func TestMain(m *testing.M) {
	path := os.Getenv("DISKFAULT_CHILD_FILE")
	if path == "" {
		os.Exit(m.Run())
	}
	file, err := os.Create(path)
	if err != nil {
		panic(err)
	}
	rounds, _ := strconv.Atoi(os.Getenv("DISKFAULT_CHILD_SYNCS"))
	_, err = file.WriteAt([]byte("data"), 2)
	fmt.Println(errors.Unwrap(err))
	fmt.Println(errors.Unwrap(file.Truncate(8)))
	for range rounds {
		err = file.Sync()
	}
	fmt.Println(errors.Unwrap(err))
}

func newDisk(t testing.TB, dir string, ops diskfault.Op, decide func(diskfault.Call) diskfault.Verdict) *diskfault.Disk {
	t.Helper()
	disk, err := diskfault.New(dir, ops, decide)
	if errors.Is(err, diskfault.ErrUnsupported) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(disk.Close)
	return disk
}

func runChild(t testing.TB, disk *diskfault.Disk, path string, syncs int) (results string) {
	t.Helper()
	var out bytes.Buffer
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), "DISKFAULT_CHILD_FILE="+path, "DISKFAULT_CHILD_SYNCS="+strconv.Itoa(syncs),
		"GORACE=atexit_sleep_ms=0")
	cmd.Stdout = &out
	if err := disk.Start(cmd.Start); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		fmt.Fprintln(&out, err)
	}
	return strings.ReplaceAll(strings.TrimSpace(out.String()), "\n", ", ")
}

func TestVerdicts(t *testing.T) {
	const (
		written = "\x00\x00data\x00\x00"
		fine    = "<nil>, <nil>, <nil>"
		eio     = "input/output error"
	)
	every := []string{"pwrite of 4 bytes at 2 in file", "ftruncate of file", "fsync of file"}
	for _, tc := range []struct {
		name             string
		ops              diskfault.Op
		verdict          diskfault.Verdict
		elsewhere        bool
		calls            []string
		results, content string
	}{
		{"pass", diskfault.All, diskfault.Verdict{}, false, every, fine, written},
		{"delay", diskfault.All, diskfault.Verdict{Delay: time.Millisecond}, false, every, fine, written},
		{"fail", diskfault.All, diskfault.Verdict{Err: syscall.EIO}, false, every, eio + ", " + eio + ", " + eio, ""},
		{"skip", diskfault.All, diskfault.Verdict{Skip: true}, false, every, fine, ""},
		{"kill", diskfault.All, diskfault.Verdict{Kill: true}, false, every[:1], "signal: killed", ""},
		{"syncs only", diskfault.Sync, diskfault.Verdict{Err: syscall.EIO}, false, every[2:], "<nil>, <nil>, " + eio, written},
		{"another directory", diskfault.All, diskfault.Verdict{Err: syscall.EIO}, true, nil, fine, written},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dir := t.TempDir()
			seen := make(chan string, 10)
			disk := newDisk(t, dir, tc.ops, func(call diskfault.Call) diskfault.Verdict {
				seen <- call.String()
				return tc.verdict
			})
			if tc.elsewhere {
				dir = t.TempDir()
			}
			path := filepath.Join(dir, "file")
			if got := runChild(t, disk, path, 1); got != tc.results {
				t.Errorf("the child got %q, want %q", got, tc.results)
			}
			if got, err := os.ReadFile(path); err != nil || string(got) != tc.content {
				t.Errorf("the file holds %q (%v), want %q", got, err, tc.content)
			}
			var calls []string
			for len(seen) > 0 {
				calls = append(calls, <-seen)
			}
			if !slices.Equal(calls, tc.calls) {
				t.Errorf("judged %q, want %q", calls, tc.calls)
			}
		})
	}
}

// BenchmarkDelay shows how exact a delay is. The syncs are skipped, so the time is the delay's and the trap's.
func BenchmarkDelay(b *testing.B) {
	for _, delay := range []time.Duration{0, time.Millisecond} {
		b.Run(delay.String(), func(b *testing.B) {
			dir := b.TempDir()
			disk := newDisk(b, dir, diskfault.Sync, func(diskfault.Call) diskfault.Verdict {
				return diskfault.Verdict{Delay: delay, Skip: true}
			})
			runChild(b, disk, filepath.Join(dir, "file"), b.N)
		})
	}
}
