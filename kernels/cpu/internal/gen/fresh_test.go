// Package gen holds the generators of the CPU back end's assembly. After changing one, run
//
//	go generate ./kernels/cpu/...
//
// It is a module of its own, so its test needs its own command. The test cache cannot see the files
// that it reads:
//
//	go test -C kernels/cpu/internal/gen -count=1 .
package gen

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestCommittedAssemblyIsFresh(t *testing.T) {
	for name, stem := range map[string]string{"float": "kernels", "quant": "kernels", "vector": "routines"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// A file's first line quotes the arguments, so they are those of go generate, in another folder.
			dir, base := filepath.Join(t.TempDir(), name), "../"+name+"/"+stem
			generator := filepath.Join(dir, "generator.exe")
			run(t, ".", "go", "build", "-o", generator, "./"+name)
			run(t, dir, generator, "-pkg", name, "-out", base+"_amd64.s", "-stubs", base+"_amd64.go")
			for _, file := range []string{base + "_amd64.s", base + "_amd64.go", base + "_arm64.s", base + "_arm64.go"} {
				if !bytes.Equal(read(t, file), read(t, filepath.Join(dir, file))) {
					t.Errorf("%s is stale; run go generate ./kernels/cpu/...", file)
				}
			}
		})
	}
}

func run(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
