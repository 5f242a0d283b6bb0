package bolt

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"go.etcd.io/bbolt"
)

const replacedInfix = ".replaced-"

// Restore puts a copy of a sound backup at path, which must not be in use, and keeps the file that was there. The store
// starts paused, since what was pending has probably been delivered, and with a new id, since it will give out numbers
// that the app has seen.
func Restore(backup, path string) error {
	path = resolved(path)
	source, info, err := openLocked(backup)
	if err != nil {
		return err
	}
	defer source.Close()
	if isAt(info, path) {
		return fmt.Errorf("%s is the store itself; name a backup", backup)
	}
	old, owner, err := openLocked(path)
	if err == nil {
		defer old.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch report, err := check(source, info.Size(), nil); {
	case err != nil:
		return err
	case !report.Sound():
		return fmt.Errorf("%s is damaged (%s); use another backup, or salvage this one and restore the result", backup, report.Problems[0])
	}

	temp, err := copyBeside(path, io.NewSectionReader(source, 0, info.Size()))
	if err != nil {
		return diskFault(err)
	}
	defer os.Remove(temp)
	if err := startAfresh(temp); err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if old == nil {
		if owner, err = os.Stat(dir); err == nil {
			inheritOwner(temp, owner)
			err = linkNew(temp, path)
		}
	} else {
		inheritOwner(temp, owner)
		err = replaceKeeping(old, temp)
	}
	if err != nil {
		return err
	}
	return syncDir(dir)
}

// Replaced lists the files that [Restore] has kept beside a store, oldest first.
func Replaced(path string) []string { return siblings(resolved(path), replacedInfix) }

func copyBeside(path string, contents io.Reader) (name string, err error) {
	if err := makeDir(filepath.Dir(path)); err != nil {
		return "", err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+tempInfix)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(temp, contents)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		_ = os.Remove(temp.Name())
	}
	return temp.Name(), err
}

func startAfresh(path string) error {
	f, err := openFile(path)
	if err != nil {
		return err
	}
	err = f.update(func(tx *bbolt.Tx) (bool, error) {
		meta := tx.Bucket(layout[metaBucket].name)
		return true, errors.Join(meta.Put(idKey, newID()), meta.Put(pausesKey, pauses{"": time.Now()}.encode()))
	})
	return errors.Join(err, f.close())
}

// replaceKeeping gives the old file a second name first, so that a crash leaves a store at the path.
func replaceKeeping(old *os.File, temp string) error {
	path := old.Name()
	if runtime.GOOS == "windows" {
		_ = old.Close()
	}
	err := fs.ErrExist
	for at := time.Now().UTC(); errors.Is(err, fs.ErrExist); at = at.Add(time.Second) {
		err = linkNew(path, path+replacedInfix+at.Format("20060102T150405Z"))
	}
	if err == nil {
		err = syncDir(filepath.Dir(path))
	}
	if err != nil {
		return err
	}
	return os.Rename(temp, path)
}
