//go:build unix

package mapped

import (
	"os"

	"golang.org/x/sys/unix"
)

func stampOf(file *os.File) (stamp, error) {
	var s unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &s)
	return stamp{size: s.Size, modified: s.Mtim.Nano(), changed: s.Ctim.Nano()}, err
}

func linkTime(path string) (int64, error) {
	var s unix.Stat_t
	err := unix.Lstat(path, &s)
	return s.Ctim.Nano(), err
}
