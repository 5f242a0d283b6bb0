package rig

import (
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// ReservePort returns a loopback port that refuses connections until something listens on it.
//
// A socket stays bound to it, without listening, for the life of this process. Otherwise the kernel could give the
// port away while a server restarts, and two Caddies would share it silently, since they set SO_REUSEPORT.
func ReservePort() (int, error) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("reserving a port: %w", err)
	}
	port, err := bindShared(fd)
	if err != nil {
		syscall.Close(fd)
		return 0, fmt.Errorf("reserving a port: %w", err)
	}
	return port, nil
}

func bindShared(fd int) (int, error) {
	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return 0, err
	}
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return 0, err
	}
	bound, err := syscall.Getsockname(fd)
	if err != nil {
		return 0, err
	}
	return bound.(*syscall.SockaddrInet4).Port, nil
}

// dieWithParent keeps a test that panics or times out from leaving its Caddy behind.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

func usage(pid int) (Usage, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return Usage{}, err
	}
	status, err := proc.NewStatus()
	if err != nil {
		return Usage{}, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return Usage{}, err
	}
	return Usage{
		Resident:     status.VmRSS,
		PeakResident: status.VmHWM,
		Anonymous:    status.RssAnon,
		CPU:          time.Duration(stat.CPUTime() * float64(time.Second)),
	}, nil
}
