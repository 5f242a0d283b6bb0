//go:build linux || darwin || freebsd

package bolt

import "golang.org/x/sys/unix"

//nolint:unconvert // The fields' types differ between systems.
func diskSpace(dir string) (available, total int64, err error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return 0, 0, err
	}
	return int64(fs.Bavail) * int64(fs.Bsize), int64(fs.Blocks) * int64(fs.Bsize), nil
}
