package gen

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

func TestEveryARMWordIsWhatGNUAsMakesOfItsText(t *testing.T) {
	const tools = "aarch64-linux-gnu-"
	if _, err := exec.LookPath(tools + "as"); err != nil {
		t.Skip("install binutils-aarch64-linux-gnu")
	}
	var words [][][]byte // the line, its word and its text
	for _, file := range []string{"../float/kernels_arm64.s", "../quant/kernels_arm64.s", "../vector/routines_arm64.s"} {
		found := regexp.MustCompile(`\tWORD \$(\S+)(?: // )?(.*)`).FindAllSubmatch(read(t, file), -1)
		if len(found) == 0 {
			t.Fatalf("%s has no words", file)
		}
		words = append(words, found...)
	}
	var source []byte
	for _, w := range words {
		source = fmt.Appendf(source, "%s\n", w[2])
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "words.s"), source, 0o600); err != nil {
		t.Fatal(err)
	}
	run(t, dir, tools+"as", "-march=armv8.6-a", "-o", "words.o", "words.s")
	run(t, dir, tools+"objcopy", "-O", "binary", "-j", ".text", "words.o", "words.bin")
	code := read(t, filepath.Join(dir, "words.bin"))
	if len(code) != 4*len(words) {
		t.Fatalf("%d words gave %d bytes", len(words), len(code))
	}
	for i, w := range words {
		if want := fmt.Sprintf("%#08x", binary.LittleEndian.Uint32(code[4*i:])); want != string(w[1]) {
			t.Fatalf("%s is %s, not %s", w[2], want, w[1])
		}
	}
}
