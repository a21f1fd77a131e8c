#!/bin/sh
# Runs the CPU kernels' tests for linux/arm64 under qemu-user, each level on a processor that has no more
# than it needs. That shows whether results are right, and nothing of speed.
set -eu

cd "$(dirname "$0")/.."
build=$PWD/build/arm64

for tool in qemu-aarch64 aarch64-linux-gnu-as; do
	command -v $tool >/dev/null || {
		echo "arm64-test: $tool is not installed; on Debian, install qemu-user and binutils-aarch64-linux-gnu" >&2
		exit 1
	}
done

go test -C kernels/cpu/internal/gen -count=1 -run ARMWord .
CGO_ENABLED=0 GOOS=linux GOARCH=arm64 go test -c -o "$build/" \
	./kernels/cpu ./kernels/cpu/internal/float ./kernels/cpu/internal/quant ./kernels/cpu/internal/vector ./models

# check PROCESSOR BEST SKIPPED PACKAGE... tests packages on a processor whose highest level is BEST, at all
# but the SKIPPED levels.
check() {
	processor=$1 best=$2 skipped="^(portable|$3)\$"
	shift 3
	for package; do
		only=.
		[ "$package" != models ] || only=CPULevel
		printf '%s on %s: %s\n' "$package" "$processor" "$(
			cd "$package"
			# QEMU leaves a SIGBUS's address out of the context, where Go reads it, so no file is cut short here.
			DIVKV_TEST_LEVEL=$best qemu-aarch64 -cpu "$processor" "$build/${package##*/}.test" -test.short -test.run $only \
				-test.skip "CutShort|/$skipped|//$skipped|Contract//^[15]threads" 2>&1 || touch "$build/failed"
		)"
	done
}

rm -f "$build/failed"
internal=kernels/cpu/internal
(
	check cortex-a53 neon none $internal/vector $internal/float $internal/quant kernels/cpu models
	check neoverse-n1 neon-dot neon $internal/quant kernels/cpu models
) &
check max neon-bf16 'neon|neon-dot' $internal/quant kernels/cpu models
check max neon-bf16 'neon|neon-dot|neon-i8mm' $internal/float
wait $!
[ ! -e "$build/failed" ]
