//go:build linux && (amd64 || arm64) && !nocuda

package driver

import "github.com/ebitengine/purego"

// Supported says whether this build can load the driver.
const Supported = true

func openLibrary(path string) (uintptr, error) { return purego.Dlopen(path, purego.RTLD_NOW) }

func findSymbol(library uintptr, name string) uintptr {
	address, _ := purego.Dlsym(library, name) // 0 if it is missing
	return address
}

// invoke allocates nothing if args is on the heap already.
func invoke(function uintptr, args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(function, args...)
	return result
}
