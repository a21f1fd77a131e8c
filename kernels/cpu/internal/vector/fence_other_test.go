//go:build !unix

package vector

import "testing"

func fenced(_ *testing.T, size int) []byte { return make([]byte, size) }
