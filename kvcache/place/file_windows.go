package place

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// createPrivate makes a file that no other handle can share, and that Windows deletes when the
// process lets go of it for any reason.
func createPrivate(dir string) (*os.File, error) {
	path := filepath.Join(dir, "divkv-pool-"+rand.Text())
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_READ|windows.GENERIC_WRITE, 0, nil, windows.CREATE_NEW,
		windows.FILE_ATTRIBUTE_TEMPORARY|windows.FILE_FLAG_DELETE_ON_CLOSE, 0)
	if err != nil {
		return nil, err
	}
	// A file system without sparse files refuses, and the pool then takes all its blocks at once.
	var returned uint32
	_ = windows.DeviceIoControl(handle, windows.FSCTL_SET_SPARSE, nil, 0, nil, 0, &returned, nil)
	return os.NewFile(uintptr(handle), path), nil
}
