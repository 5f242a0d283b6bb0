//go:build !linux

package pgserver

import (
	"fmt"
	"os/exec"
	"runtime"
)

type owner struct{}

func takeDir(string) (owner, error) {
	if runtime.GOOS == "windows" {
		return owner{}, fmt.Errorf("the test server is stopped by signals: %w", ErrMissing)
	}
	return owner{}, nil
}

func (owner) own(*exec.Cmd) {}
