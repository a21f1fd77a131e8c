// Package cudatest lets tests use package cuda on a machine with no GPU.
package cudatest

import "testing"

// Driver makes cuda.Open work for the rest of the test, or skips the test.
func Driver(t testing.TB) {
	t.Helper()
	t.Skip("the stand-in driver is not built")
}
