package place

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"github.com/divkv/divkv/internal/topology"
)

// daxRange is the part of a DAX device that one pool has locked.
type daxRange struct {
	device  *os.File
	mapping []byte // a whole number of the device's alignment units
	size    int
}

func openDAX(path string, size int) (memory, error) {
	total, align, err := measureDAX(path)
	if err != nil {
		return nil, err
	}
	device, err := openDevice(path)
	if err != nil {
		return nil, err
	}
	m, err := mapRange(device, total, align, size)
	if err != nil {
		return nil, errors.Join(err, device.Close())
	}
	return m, nil
}

// measureDAX returns a device's size and the alignment of its mappings. It never opens path, which
// may be any kind of device.
func measureDAX(path string) (total, align int, err error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return 0, 0, fmt.Errorf("%w; `divkv devices` lists the DAX devices", err)
	}
	dir := fmt.Sprintf("dev/char/%d:%d", unix.Major(stat.Rdev), unix.Minor(stat.Rdev))
	if stat.Mode&unix.S_IFMT != unix.S_IFCHR || topology.ReadLinkName(topology.Sysfs, dir+"/subsystem") != "dax" {
		return 0, 0, errors.New("it is not a DAX device, such as /dev/dax0.0; for a file system, use file:DIR")
	}
	return topology.ReadInt(topology.Sysfs, dir+"/size", 0), max(topology.ReadInt(topology.Sysfs, dir+"/align", 0), growStep), nil
}

func openDevice(path string) (*os.File, error) {
	device, err := os.OpenFile(path, os.O_RDWR, 0)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w; this user needs to read and write the device", cause(err))
	case err != nil:
		return nil, fmt.Errorf("%w; the device must be in devdax mode", cause(err))
	}
	return device, nil
}

func mapRange(device *os.File, total, align, size int) (*daxRange, error) {
	length := roundUp(size, align)
	if length > total {
		return nil, fmt.Errorf("the device has %s and the pool needs %s; make the pool smaller", sizeText(total), sizeText(length))
	}
	offset, err := lockRange(device, total, align, length)
	if err != nil {
		return nil, err
	}
	// The driver refuses private mappings, and picks an address with the device's alignment.
	mapping, err := unix.Mmap(int(device.Fd()), int64(offset), length, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("%s of the device cannot be mapped: %w", sizeText(length), err)
	}
	return &daxRange{device: device, mapping: mapping, size: size}, nil
}

// lockRange claims the first free range of that length. The lock belongs to the open file, so it
// parts two pools of one process as it does two processes, and it ends with a kill.
func lockRange(device *os.File, total, align, length int) (offset int, err error) {
	for offset+length <= total {
		lock := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(offset), Len: int64(length)}
		err = unix.FcntlFlock(device.Fd(), unix.F_OFD_SETLK, &lock)
		if err == nil {
			return offset, nil
		}
		if errors.Is(err, unix.EAGAIN) {
			err = unix.FcntlFlock(device.Fd(), unix.F_OFD_GETLK, &lock)
		}
		switch {
		case err != nil:
			return 0, fmt.Errorf("the device cannot be locked: %w", err)
		case lock.Type == unix.F_UNLCK: // its holder has just let go
		case lock.Len == 0: // held to the end
			offset = total
		default:
			offset = roundUp(int(lock.Start+lock.Len), align)
		}
	}
	return 0, fmt.Errorf("other pools hold so much of the device's %s that no range of %s is free; "+
		"stop their process, or make the pools smaller",
		sizeText(total), sizeText(length))
}

func (m *daxRange) bytes() []byte { return m.mapping[:m.size] }
func (*daxRange) check() error    { return nil }

// take wipes what a killed process may have left.
func (m *daxRange) take(from, to int) error { return wipe(m.mapping[from:to]) }

// repair wipes the part, since close no longer will until it is taken again.
func (m *daxRange) repair(from, to int) error { return wipe(m.mapping[from:to]) }

func (m *daxRange) close(taken int) error {
	return errors.Join(wipe(m.mapping[:taken]), unix.Munmap(m.mapping), m.device.Close())
}

// wipe clears device memory, which faults once the device is gone.
func wipe(b []byte) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errors.New("the device's memory does not answer: it was removed or has failed; use another placement")
		}
	}()
	clear(b)
	return nil
}
