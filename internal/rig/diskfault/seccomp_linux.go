//go:build amd64 || arm64

package diskfault

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

var syscalls = map[int32]Call{
	unix.SYS_PWRITE64:  {Op: Write, Name: "pwrite"},
	unix.SYS_FDATASYNC: {Op: Sync, Name: "fdatasync"},
	unix.SYS_FSYNC:     {Op: Sync, Name: "fsync"},
	unix.SYS_FTRUNCATE: {Op: Truncate, Name: "ftruncate"},
}

// notification is struct seccomp_notif, and response is struct seccomp_notif_resp; see seccomp_unotify(2).
type notification struct {
	id     uint64
	thread uint32
	_      uint32
	number int32
	_      uint32
	_      uint64
	args   [6]uint64
}

type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// attach sets one thread aside for starting children, and begins to answer their calls.
//
// That thread stays for the life of the process. It can't shed its filter, and its end would fire the Pdeathsig of
// every child that it ever started, for this disk or before it was set aside.
func (d *Disk) attach() error {
	var listener int
	trapped := make(chan error)
	go func() {
		runtime.LockOSThread() // The runtime starts no threads from a locked one, so the filter doesn't spread.
		var err error
		listener, err = trapThisThread(d.ops)
		trapped <- err
		for start := range d.starts {
			start()
		}
	}()
	if err := <-trapped; err != nil {
		return err
	}
	d.answering.Go(func() {
		defer unix.Close(listener)
		d.answer(listener)
	})
	return nil
}

func trapThisThread(ops Op) (listener int, err error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("%w: %w", ErrUnsupported, err)
	}

	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // Loads the call's number.
	for number, call := range syscalls {
		if call.Op&ops != 0 {
			filter = append(filter,
				unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(number), Jf: 1},
				unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
		}
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}

	// Without WAIT_KILLABLE_RECV, each of the Go runtime's signals would restart a call that was already judged.
	// SPEC_ALLOW keeps the kernel from slowing the child with mitigations that it wouldn't otherwise have.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
		unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, fmt.Errorf("%w: %w", ErrUnsupported, errno)
	}
	return int(fd), nil
}

func (d *Disk) answer(listener int) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// Both settings only make delays more exact, so a kernel may refuse them.
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0)
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)

	for d.awaitCall(listener) {
		var note notification
		if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&note)) != nil {
			continue // The caller was interrupted or killed.
		}
		received := time.Now()
		call := note.call()
		verdict := d.judge(call)
		sleepUntil(received.Add(verdict.Delay))

		reply := response{id: note.id}
		switch {
		case verdict.Kill:
			// While the notification is valid its thread is alive, so the id can't be another process's.
			if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&note.id)) == nil {
				_ = unix.Kill(int(note.thread), unix.SIGKILL)
			}
			reply.errno = -int32(unix.EIO)
		case verdict.Err != 0:
			reply.errno = -int32(verdict.Err)
		case !verdict.Skip:
			reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		case call.Op == Write:
			reply.value = call.Size
		}
		// Any error but EINTR means that the caller was killed meanwhile.
		for errors.Is(ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)), unix.EINTR) {
		}
	}
}

// awaitCall reports false once the disk is closed.
func (d *Disk) awaitCall(listener int) bool {
	const closeCheckMillis = 50
	for {
		select {
		case <-d.closed:
			return false
		default:
		}
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}, closeCheckMillis); n > 0 {
			return true
		}
	}
}

func (n *notification) call() Call {
	call := syscalls[n.number]
	// A bad descriptor has no path, so the kernel gets to refuse it.
	call.Path, _ = os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", n.thread, n.args[0]))
	switch call.Op {
	case Write:
		call.Size, call.Offset = int64(n.args[2]), int64(n.args[3])
	case Truncate:
		call.Size = int64(n.args[1])
	}
	return call
}

// sleepUntil avoids time.Sleep, which an idle Go process rounds up to whole milliseconds.
func sleepUntil(deadline time.Time) {
	for left := time.Until(deadline); left > 0; left = time.Until(deadline) {
		span := unix.NsecToTimespec(int64(left))
		_ = unix.Nanosleep(&span, nil)
	}
}

func ioctl(fd int, request uintptr, arg unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(arg)); errno != 0 {
		return errno
	}
	return nil
}
