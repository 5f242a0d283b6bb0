//go:build !linux

package rig

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
)

// ReservePort returns a loopback port that was free a moment ago.
func ReservePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, fmt.Errorf("reserving a port: %w", err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

func dieWithParent(*exec.Cmd) {}

func usage(int) (Usage, error) {
	return Usage{}, fmt.Errorf("reading a process's usage needs Linux: %w", errors.ErrUnsupported)
}
