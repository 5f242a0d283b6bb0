package faults

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/ledger"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

// TestMain runs the tests in a mount namespace of their own where it may, so that even a run that is killed leaves
// nothing mounted and no loop device attached.
func TestMain(m *testing.M) {
	const marker = "FAULTS_PRIVATE_MOUNTS"
	if os.Getenv(marker) == "" {
		runtime.LockOSThread() // Pdeathsig follows the thread.
		cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
		cmd.Env = append(os.Environ(), marker+"=1")
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
		if cmd.Start() == nil {
			_ = cmd.Wait() // The exit code says it all.
			os.Exit(cmd.ProcessState.ExitCode())
		}
		runtime.UnlockOSThread()
	}
	os.Exit(m.Run())
}

func run(name string, args ...string) error {
	if out, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, bytes.TrimSpace(out))
	}
	return nil
}

const smallDisk = 8 << 20

// mountTmpfs returns a directory that holds no more than smallDisk bytes.
func mountTmpfs(t *testing.T) string {
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", smallDisk)); err != nil {
		rigtest.Skip(t, "mounting a tmpfs needs root: %v", err)
	}
	t.Cleanup(func() { unmount(t, dir) })
	return dir
}

// unmount is lazy because another test's child, between fork and exec, may hold a copy of a descriptor.
func unmount(t *testing.T, dir string) {
	if err := unix.Unmount(dir, unix.MNT_DETACH); err != nil {
		t.Errorf("unmounting %s: %v", dir, err)
	}
}

func freeBytes(t *testing.T, dir string) int64 {
	var stat unix.Statfs_t
	rigtest.Check(t, unix.Statfs(dir, &stat))
	return int64(stat.Bavail) * stat.Frsize
}

// volume is ext4 on a loop device. Its image holds what has reached the "disk", and nothing that is only cached.
type volume struct {
	t          *testing.T
	dir, image string
}

func mountVolume(t *testing.T) *volume {
	v := &volume{t: t, dir: t.TempDir(), image: filepath.Join(t.TempDir(), "ext4.img")}
	err := run("mkfs.ext4", "-q", "-b", "4096", "-J", "size=4", "-E", "lazy_itable_init=1", v.image, "1G")
	if err == nil {
		err = v.mount()
	}
	if err != nil {
		rigtest.Skip(t, "power cuts need root, mkfs.ext4 and a loop device: %v", err)
	}
	t.Cleanup(func() { unmount(t, v.dir) })
	return v
}

// mount puts off ext4's own background writes, which would hide a missing sync. The loop device detaches itself when
// it is unmounted.
func (v *volume) mount() error {
	return run("mount", "-t", "ext4", "-o", "loop,commit=600,noinit_itable", v.image, v.dir)
}

// cutPower drops all that has not reached the disk: it copies the image while mounted, and mounts the copy instead.
// No process may be using the volume.
func (v *volume) cutPower() {
	v.t.Helper()
	snapshot := v.image + ".cut"
	// The copy is one instant's state only if the kernel wrote nothing meanwhile.
	ledger.Await(v.t, "a copy of the image during which nothing was written", func() bool {
		before, idle := v.writes()
		copySparse(v.t, snapshot, v.image)
		after, stillIdle := v.writes()
		return idle && stillIdle && before == after
	})
	unmount(v.t, v.dir)
	rigtest.Check(v.t, os.Rename(snapshot, v.image))
	rigtest.Check(v.t, v.mount())
}

// writes returns the device's count of completed writes, and whether it has no request in flight.
func (v *volume) writes() (completed string, idle bool) {
	var stat unix.Stat_t
	rigtest.Check(v.t, unix.Stat(v.dir, &stat))
	path := fmt.Sprintf("/sys/dev/block/%d:%d/stat", unix.Major(stat.Dev), unix.Minor(stat.Dev))
	fields := strings.Fields(string(readFile(v.t, path)))
	const writesCompleted, inFlight = 4, 8
	return fields[writesCompleted], fields[inFlight] == "0"
}

// writeBackSome sends a random part of a file's unsynced pages to the disk, as the kernel may at any time.
func writeBackSome(t *testing.T, path string) {
	file, err := os.Open(path)
	rigtest.Check(t, err)
	defer file.Close()
	info, err := file.Stat()
	rigtest.Check(t, err)
	page := int64(os.Getpagesize())
	for offset := int64(0); offset < info.Size(); offset += page {
		if rand.N(2) == 0 {
			rigtest.Check(t, unix.SyncFileRange(int(file.Fd()), offset, page, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT))
		}
	}
}

// copySparse skips holes, which are nearly all of an image.
func copySparse(t *testing.T, to, from string) {
	source, err := os.Open(from)
	rigtest.Check(t, err)
	defer source.Close()
	target, err := os.Create(to)
	rigtest.Check(t, err)
	defer target.Close()

	size, err := source.Seek(0, io.SeekEnd)
	rigtest.Check(t, errors.Join(err, target.Truncate(size)))
	for end := int64(0); ; {
		start, err := source.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return
		}
		rigtest.Check(t, err)
		end, err = source.Seek(start, unix.SEEK_HOLE)
		rigtest.Check(t, err)
		_, err = io.Copy(io.NewOffsetWriter(target, start), io.NewSectionReader(source, start, end-start))
		rigtest.Check(t, err)
	}
}
