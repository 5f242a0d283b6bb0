//go:build !linux || !(amd64 || arm64)

package diskfault

import "os/exec"

func supported() error { return ErrUnsupported }

func (d *Disk) supervise(_ *exec.Cmd, started chan<- error) { started <- ErrUnsupported }
