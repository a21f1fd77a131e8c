//go:build linux

// Guest is the /init of the virtual machine that scripts/qemu-test.sh boots. It sets up a DAX
// device and a small disk, runs the test binaries in /tests, prints a verdict and powers off.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// environment tells the tests what the script and setUp have built.
var environment = []string{
	"HOME=/tmp",
	"DIVKV_TEST_GUEST=1",
	"DIVKV_TEST_PLACEMENTS=numa:0 numa:1 dax:/dev/dax0.0",
}

func main() {
	if os.Getpid() != 1 {
		fmt.Fprintln(os.Stderr, "this is the init of a virtual machine; run scripts/qemu-test.sh")
		os.Exit(2)
	}
	err := setUp()
	if err == nil {
		err = runTests()
	}
	if err != nil {
		fmt.Println("guest: FAIL:", err)
	} else {
		fmt.Println("guest: PASS")
	}
	_ = unix.IoctlSetInt(1, unix.TCSBRK, 1) // waits until the console has sent the verdict
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF)
}

func setUp() error {
	for _, m := range []struct{ kind, dir, options string }{
		{"proc", "/proc", ""}, {"sysfs", "/sys", ""}, {"devtmpfs", "/dev", ""},
		{"tmpfs", "/tmp", ""}, {"tmpfs", "/small", "size=8m"},
	} {
		if err := errors.Join(os.MkdirAll(m.dir, 0o755), unix.Mount(m.kind, m.dir, m.kind, 0, m.options)); err != nil {
			return fmt.Errorf("mount %s: %w", m.dir, err)
		}
	}
	modules, _ := filepath.Glob("/modules/*") // named so that each follows those it needs
	for _, module := range modules {
		image, err := os.ReadFile(module)
		if err == nil {
			err = unix.InitModule(image, "")
		}
		if err != nil {
			return fmt.Errorf("load %s: %w", module, err)
		}
	}
	return makeDAX()
}

// makeDAX puts the memory that memmap= set aside in devdax mode, as `ndctl create-namespace` would.
func makeDAX() error {
	const seed = "/sys/bus/nd/devices/dax0.0/"
	if err := errors.Join(await(seed), await("/sys/bus/nd/devices/namespace0.0")); err != nil {
		return err
	}
	for _, w := range [][2]string{
		{seed + "uuid", "6469766b-7600-4000-8000-000000000001"},
		{seed + "mode", "ram"},
		{seed + "namespace", "namespace0.0"},
		{"/sys/bus/nd/drivers/dax_pmem/bind", "dax0.0"},
	} {
		if err := os.WriteFile(w[0], []byte(w[1]+"\n"), 0); err != nil {
			return err
		}
	}
	return await("/dev/dax0.0")
}

// await waits for a device, since drivers probe in the background.
func await(path string) (err error) {
	for range 2000 {
		if _, err = os.Stat(path); err == nil {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

func runTests() error {
	err := runBinary("/tests/place.test", ".")
	if _, missing := os.Stat("/tests/engine.test"); missing == nil {
		err = errors.Join(err, runBinary("/tests/engine.test", "Placement"))
	}
	return err
}

// runBinary counts a skipped test as a failure: the guest exists so that none is skipped.
func runBinary(path, pattern string) error {
	var output bytes.Buffer
	cmd := exec.Command(path, "-test.v", "-test.run", pattern)
	cmd.Dir, cmd.Env = "/tmp", environment
	cmd.Stdout = io.MultiWriter(os.Stdout, &output)
	cmd.Stderr = cmd.Stdout
	switch err := cmd.Run(); {
	case err != nil:
		return fmt.Errorf("%s: %w", path, err)
	case bytes.Contains(output.Bytes(), []byte("--- SKIP")):
		return fmt.Errorf("%s skipped a test", path)
	case !bytes.Contains(output.Bytes(), []byte("--- PASS")):
		return fmt.Errorf("%s ran no test", path)
	}
	return nil
}
