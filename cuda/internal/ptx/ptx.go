// Package ptx holds the compiled kernels. `go generate ./cuda` writes them.
package ptx

import "embed"

// Files has a file NAME.ptx for each module of package source.
//
//go:embed *.ptx
var Files embed.FS
