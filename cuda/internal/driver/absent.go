//go:build !linux || !(amd64 || arm64) || nocuda

package driver

import "errors"

// Supported says whether this build can load the driver.
const Supported = false

func openLibrary(string) (uintptr, error) { return 0, errors.ErrUnsupported }
func findSymbol(uintptr, string) uintptr  { return 0 }
func invoke(uintptr, []uintptr) uintptr   { return 0 }
