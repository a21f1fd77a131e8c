//go:build !amd64

package cpu

import "runtime"

func processorName() string { return runtime.GOARCH }
