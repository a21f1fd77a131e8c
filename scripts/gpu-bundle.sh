#!/bin/sh
# Builds build/gpu-bundle.tar.xz: all that a Linux x86-64 machine with a GPU, and with no Go and no
# network, needs to test and measure the CUDA back end. Unpack it there and run gpu-bundle/run.sh.
set -eu

limit=$((50 * 1024 * 1024))
sanitizer=cuda-sanitizer-api=12.9

cd "$(dirname "$0")/.."
bundle=build/gpu-bundle
rm -rf $bundle $bundle.tar.xz
mkdir -p $bundle/cuda $bundle/engine

# Telemetry needs cgo, which needs a C compiler for the target.
if [ -z "${CGO_ENABLED:-}" ] && [ "$(uname -sm)" = "Linux x86_64" ] && command -v cc >/dev/null; then
	CGO_ENABLED=1
fi
export GOOS=linux GOARCH=amd64 CGO_CFLAGS="-O2 -Wno-deprecated-declarations"
[ "${CGO_ENABLED:=0}" = 1 ] || echo "gpu-bundle: without cgo, the benchmarks will have no telemetry" >&2
CGO_ENABLED=$CGO_ENABLED go build -trimpath -ldflags='-s -w' -o $bundle/divkv ./cmd/divkv
for package in cuda engine; do
	CGO_ENABLED=0 go test -c -trimpath -ldflags='-s -w' -o $bundle/$package/test ./$package
	[ -x $bundle/$package/test ] || { echo "gpu-bundle: ./$package has no tests" >&2 && exit 1; }
	[ ! -d $package/testdata ] || cp -R $package/testdata $bundle/$package/
done
cp -R testdata LICENSE $bundle/
cp scripts/gpu-bundle-run.sh $bundle/run.sh

prefix=$PWD/build/$sanitizer
if [ ! -d "$prefix/compute-sanitizer" ] && command -v micromamba >/dev/null; then
	micromamba create --quiet --yes --no-deps --platform linux-64 --prefix "$prefix" --override-channels --channel conda-forge $sanitizer
fi
if [ -d "$prefix/compute-sanitizer" ]; then
	mkdir $bundle/sanitizer
	find "$prefix/compute-sanitizer" -maxdepth 1 -type f -exec cp {} $bundle/sanitizer/ \;
else
	echo "gpu-bundle: micromamba is not installed, so the GPU machine needs a compute-sanitizer of its own" >&2
fi

# xz -9 looks back far enough to find the code that the three programs share.
XZ_OPT=-9 tar -cJf $bundle.tar.xz -C build gpu-bundle
size=$(wc -c <$bundle.tar.xz)
if [ "$size" -ge $limit ]; then
	echo "gpu-bundle: $bundle.tar.xz has $size bytes, and the limit is 50 MiB" >&2
	exit 1
fi
echo "$bundle.tar.xz ($((size / 1024 / 1024 + 1)) MiB)"
