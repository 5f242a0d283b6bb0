//go:build !linux || !(amd64 || arm64)

package diskfault

func (d *Disk) attach() error { return ErrUnsupported }
