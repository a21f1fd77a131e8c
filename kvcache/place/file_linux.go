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

func reserveBlocks(file *os.File, from, to int) error {
	for {
		// Keeping the size leaves a file that was just cut short for check to find.
		err := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, int64(from), int64(to-from))
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
