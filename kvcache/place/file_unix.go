//go:build unix

package place

import "os"

// createPrivate makes a file of mode 0600 with no name, so that even a kill leaves nothing.
func createPrivate(dir string) (*os.File, error) {
	if file, err := createUnnamed(dir); err == nil {
		return file, nil
	}
	file, err := os.CreateTemp(dir, "divkv-pool-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}
