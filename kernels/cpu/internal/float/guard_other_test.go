//go:build !unix

package float

import "testing"

// guarded has no guard pages on this system.
func guarded(_ *testing.T, size int, _ bool) []byte { return make([]byte, size) }
