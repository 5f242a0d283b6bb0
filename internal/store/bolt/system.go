package bolt

import "go.etcd.io/bbolt"

// system is the disk as the writer meets it. Tests put a failing or a small one in its place.
type system struct {
	update    func(*file, func(*bbolt.Tx) (commit bool, err error)) error
	diskSpace func(dir string) (available, total int64, err error)
}

var realSystem = system{update: (*file).update, diskSpace: diskSpace}
