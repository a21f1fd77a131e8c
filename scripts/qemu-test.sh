#!/bin/sh
# Runs the placement tests in a virtual machine that has a NUMA node without CPUs and a DAX device.
# It needs no root. KVM is used where it works, and emulation elsewhere.
#
#   QEMU_KERNEL   a folder with boot/vmlinuz-* and lib/modules; by default Debian's cloud kernel,
#                 fetched once into build/qemu/kernel
#   QEMU_ACCEL    kvm or tcg
#   QEMU_TIMEOUT  seconds that the guest may run; 600 by default
set -eu

cd "$(dirname "$0")/.."
build=$PWD/build/qemu
kernel=${QEMU_KERNEL:-$build/kernel}
root=$build/root

fail() {
	echo "qemu-test: $*" >&2
	exit 1
}

need() {
	command -v "$1" >/dev/null || fail "$1 is not installed; $2"
}

fetch_kernel() {
	need apt-get "set QEMU_KERNEL to an unpacked kernel package that has NUMA and device DAX"
	package=$(apt-cache depends linux-image-cloud-amd64 2>/dev/null | awk '/Depends: linux-image/ { print $2; exit }')
	[ -n "$package" ] || fail "apt knows no linux-image-cloud-amd64; on Debian run apt-get update, and elsewhere set QEMU_KERNEL"
	echo "qemu-test: fetching $package" >&2
	rm -rf "$build/download"
	mkdir -p "$build/download"
	(cd "$build/download" && apt-get download -qq "$package" && dpkg-deb -x ./*.deb kernel) ||
		fail "$package could not be fetched; run apt-get update, or set QEMU_KERNEL"
	mv "$build/download/kernel" "$kernel"
	rm -rf "$build/download"
}

# A module that is not found is taken to be built in; the guest fails if it is not.
add_modules() {
	n=0
	for name in "$@"; do
		n=$((n + 1))
		file=$(find "$kernel/" -path "*/lib/modules/$release/*" -name "$name.ko*" | head -n 1)
		case $file in
		*.ko) cat "$file" ;;
		*.xz) xz -dc "$file" ;;
		*.zst) zstd -qdc "$file" ;;
		*) continue ;;
		esac >"$build/module"
		mv "$build/module" "$root/modules/$n-$name.ko"
	done
}

# A binary that can load the CUDA driver is linked to the C library even without cgo.
add_test() {
	go test -c -o "$root/tests/$1.test" "$2"
	for library in $(ldd "$root/tests/$1.test" 2>/dev/null | grep -o '/[^ ]*'); do
		mkdir -p "$root$(dirname "$library")"
		cp -L "$library" "$root$library"
	done
}

# Inside another virtual machine KVM may open and then hang. Where it works, a kernel with no root
# file system panics and ends qemu within a second or two.
find_accel() {
	if timeout --foreground 5 qemu-system-x86_64 -nodefaults -display none -no-reboot -machine q35,accel=kvm \
		-cpu max -smp 2 -m 256M -kernel "$image" -append panic=-1 </dev/null >/dev/null 2>&1; then
		echo kvm
	else
		echo tcg
	fi
}

need go "see https://go.dev/dl"
need qemu-system-x86_64 "on Debian, apt-get install qemu-system-x86"
need cpio "on Debian, apt-get install cpio"
need timeout "it is part of GNU coreutils"
[ -n "${QEMU_KERNEL:-}" ] || [ -d "$kernel" ] || fetch_kernel
image=$(find "$kernel/boot" -name 'vmlinuz-*' 2>/dev/null | sort | tail -n 1)
[ -r "$image" ] || fail "$kernel has no readable boot/vmlinuz-*"
release=${image##*/vmlinuz-}

export GOOS=linux GOARCH=amd64 CGO_ENABLED=0
rm -rf "$root"
mkdir -p "$root/modules" "$root/tests"
add_modules libnvdimm nd_e820 device_dax dax_pmem
go build -o "$root/init" ./kvcache/place/internal/guest
add_test place ./kvcache/place
if grep -qs '^func Test[A-Za-z0-9_]*Placement' engine/*_test.go; then
	add_test engine ./engine
else
	echo "qemu-test: ./engine has no placement test" >&2
fi
(cd "$root" && find . | cpio --quiet -o -H newc) >"$build/initrd"

accel=${QEMU_ACCEL:-$(find_accel)}
echo "qemu-test: booting Linux $release with $accel" >&2

# Node 0 has the CPUs, and gives up 256 MiB to the DAX device. Node 1 stands for CXL memory.
timeout --foreground "${QEMU_TIMEOUT:-600}" qemu-system-x86_64 \
	-nodefaults -display none -serial stdio -no-reboot \
	-machine "q35,accel=$accel" -cpu max -smp 2 -m 1792M \
	-object memory-backend-ram,id=near,size=1536M -numa node,nodeid=0,cpus=0-1,memdev=near \
	-object memory-backend-ram,id=far,size=256M -numa node,nodeid=1,memdev=far \
	-numa dist,src=0,dst=1,val=30 \
	-kernel "$image" -initrd "$build/initrd" \
	-append 'console=ttyS0 quiet panic=-1 nokaslr memmap=256M!1G' </dev/null | tee "$build/console.log"

grep -q '^guest: ' "$build/console.log" || fail "the guest stopped or ran out of time before its verdict; try QEMU_ACCEL=tcg, or raise QEMU_TIMEOUT"
grep -q '^guest: PASS' "$build/console.log" || fail "a test failed in the guest; see build/qemu/console.log"
