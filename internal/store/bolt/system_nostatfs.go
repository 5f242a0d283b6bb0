//go:build !linux && !darwin && !freebsd && !windows

package bolt

import "errors"

func diskSpace(string) (available, total int64, err error) { return 0, 0, errors.ErrUnsupported }
