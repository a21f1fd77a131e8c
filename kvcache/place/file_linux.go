package place

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// createUnnamed fails on a file system without O_TMPFILE. O_EXCL keeps the file from ever being linked.
func createUnnamed(dir string) (*os.File, error) {
	return os.OpenFile(dir, os.O_RDWR|os.O_EXCL|unix.O_TMPFILE, 0o600)
}

// reserveBlocks keeps the file's size, which leaves a file that was just cut short for check to find.
func reserveBlocks(file *os.File, from, to int) error {
	err := fallocate(file, unix.FALLOC_FL_KEEP_SIZE, from, to)
	if err != nil {
		// A call that fails may keep the blocks it got, and with them the whole disk.
		_ = fallocate(file, unix.FALLOC_FL_KEEP_SIZE|unix.FALLOC_FL_PUNCH_HOLE, from, to)
	}
	return err
}

func fallocate(file *os.File, mode uint32, from, to int) error {
	for {
		err := unix.Fallocate(int(file.Fd()), mode, int64(from), int64(to-from))
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
