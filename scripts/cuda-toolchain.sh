#!/bin/sh
# Installs the pinned NVRTC, ptxas and driver header into build/cuda, for `go generate ./cuda`.
# PTX from CUDA 12.0 loads on every driver from 525 on, and these versions give the same bytes each time.
set -eu

prefix=$(cd "$(dirname "$0")/.." && pwd)/build/cuda
packages="cuda-version=12.0 cuda-nvrtc=12.0.76 cuda-nvcc-tools=12.0.76 cuda-cudart-dev_linux-64=12.0.107"

if [ "$(cat "$prefix/packages.txt" 2>/dev/null)" = "$packages" ]; then
	exit 0
fi
if ! command -v micromamba >/dev/null; then
	echo "cuda-toolchain: micromamba is not installed; see https://mamba.readthedocs.io" >&2
	exit 1
fi
rm -rf "$prefix"
# shellcheck disable=SC2086 # one argument for each package
micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge $packages
echo "$packages" >"$prefix/packages.txt"
