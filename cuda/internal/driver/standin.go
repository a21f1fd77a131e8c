package driver

import "runtime"

// standInSymbol is what tells the tests' stand-in from a real driver.
const standInSymbol = "divkvStandInSet"

// SetStandIn changes a setting of the stand-in at path, unless value is negative, and returns what it was.
func SetStandIn(path, name string, value int) (int, error) {
	handle, err := openLibrary(path)
	if err != nil {
		return 0, err
	}
	text := append([]byte(name), 0)
	defer runtime.KeepAlive(text)
	return int(invoke(findSymbol(handle, standInSymbol), []uintptr{heapAddress(&text[0]), uintptr(value)})), nil
}
