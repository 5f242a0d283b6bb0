package bolt

import (
	"os"

	"golang.org/x/sys/windows"
)

// unlock has nothing to do: closing the file releases its lock.
func unlock(*os.File) error { return nil }

// syncDir has nothing to do: Windows can't sync a directory.
func syncDir(string) error { return nil }

func diskSpace(dir string) (available, total int64, err error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, 0, err
	}
	var free, size uint64
	err = windows.GetDiskFreeSpaceEx(name, &free, &size, nil)
	return int64(free), int64(size), err
}
