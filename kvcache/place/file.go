package place

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/edsrzf/mmap-go"
)

// mappedFile is a sparse file that only this process can reach, and that ends with it.
type mappedFile struct {
	file    *os.File
	mapping mmap.MMap
}

func openFile(dir string, size int) (memory, error) {
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("the folder does not exist; create it, or name another")
	case err == nil && !info.IsDir():
		return nil, errors.New("it is not a folder; name the folder to keep the pool's file in")
	}
	file, err := createPrivate(dir)
	if err != nil {
		return nil, fmt.Errorf("no file can be made there (%w); name another folder", cause(err))
	}
	m := &mappedFile{file: file}
	if err = file.Truncate(int64(size)); err == nil {
		m.mapping, err = mmap.MapRegion(file, size, mmap.RDWR, 0, 0)
	}
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("a file of %s cannot be mapped there (%w); make the pool smaller, or name another folder",
			sizeText(size), cause(err))
	}
	return m, nil
}

func (m *mappedFile) bytes() []byte { return m.mapping }

// take reserves disk blocks, because a store to a hole on a full disk is a fault.
func (m *mappedFile) take(from, to int) error {
	err := reserveBlocks(m.file, from, to)
	if errors.Is(err, errors.ErrUnsupported) {
		err = writeZeros(m.file, from, to)
	}
	if err != nil {
		return fmt.Errorf("the pool cannot grow to %s (%w); free some of that disk, or make the pool smaller", sizeText(to), cause(err))
	}
	return nil
}

func writeZeros(file *os.File, from, to int) error {
	zeros := make([]byte, min(to-from, growStep))
	for ; from < to; from += len(zeros) {
		if _, err := file.WriteAt(zeros[:min(len(zeros), to-from)], int64(from)); err != nil {
			return err
		}
	}
	return nil
}

func (m *mappedFile) check() error {
	size, err := m.file.Seek(0, io.SeekEnd) // Stat would allocate
	if err == nil && size < int64(len(m.mapping)) {
		return fmt.Errorf("%w, from %d bytes to %d, and what it held is lost", ErrCutShort, len(m.mapping), size)
	}
	return err
}

func (m *mappedFile) repair(_, _ int) error {
	if m.check() == nil {
		return nil
	}
	return m.file.Truncate(int64(len(m.mapping)))
}

func (m *mappedFile) close(int) error { return errors.Join(m.mapping.Unmap(), m.file.Close()) }

// cause strips the path from an error, where the placement's name has it already.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
