// Norms, and what treats each element by itself.
#pragma once
#include "base.cuh"

struct Norm {
  Matrix dst, x;
  const float *gain, *bias;
  int width, groups, center;
  float epsilon;
};

// A block takes one group of one row. A thread writes only what it alone has read, so dst may be x.
KERNEL(normalise, Norm, 512, 1) {
  struct Scratch {
    float mean[32], square[32];
  };
  SHARED(Scratch, scratch);
  int row = blockIdx.x / p.groups, column = blockIdx.x % p.groups * p.width;
  const float* x = p.x.row(row) + column;
  float* dst = p.dst.row(row) + column;

  // The first 4 elements of a thread stay in registers, and their loads are all in flight at once.
  float v[4], gain[4], bias[4], mean = 0, square = 0;
  int rest = threadIdx.x + 4 * blockDim.x;
  UNROLL for (int j = 0; j < 4; j++) {
    int i = threadIdx.x + j * blockDim.x;
    v[j] = i < p.width ? x[i] : 0, gain[j] = i < p.width ? p.gain[i] : 0, bias[j] = i < p.width && p.bias ? p.bias[i] : 0;
  }
  if (p.center) {
    mean = v[0] + v[1] + v[2] + v[3];
    NO_UNROLL for (int i = rest; i < p.width; i += blockDim.x) mean += x[i];
    mean = block_sum(mean, scratch.mean) / p.width;
  }
  UNROLL for (int j = 0; j < 4; j++) {
    if (threadIdx.x + j * blockDim.x < p.width) square = fmaf(v[j] - mean, v[j] - mean, square);
  }
  NO_UNROLL for (int i = rest; i < p.width; i += blockDim.x) square = fmaf(x[i] - mean, x[i] - mean, square);
  float scale = 1 / sqrtf(block_sum(square, scratch.square) / p.width + p.epsilon);
  UNROLL for (int j = 0; j < 4; j++) {
    int i = threadIdx.x + j * blockDim.x;
    if (i < p.width) dst[i] = fmaf((v[j] - mean) * scale, gain[j], bias[j]);
  }
  NO_UNROLL for (int i = rest; i < p.width; i += blockDim.x) dst[i] = fmaf((x[i] - mean) * scale, p.gain[i], p.bias ? p.bias[i] : 0);
}

struct Elements {
  Matrix dst, x;
  int cols;
  float factor;
};

// A thread sets one element of row blockIdx.x of dst to f of it and of the same element of x.
template <class F>
DEVICE void each_element(const Elements& p, F f) {
  int i = blockIdx.y * blockDim.x + threadIdx.x;
  if (i >= p.cols) return;
  float& dst = p.dst.row(blockIdx.x)[i];
  dst = f(dst, p.x.row(blockIdx.x)[i]);
}

KERNEL(gelu, Elements, 256, 1) {
  each_element(p, [](float, float x) { return activated(tanh_gelu, x); });
}

KERNEL(exact_gelu, Elements, 256, 1) {
  each_element(p, [](float, float x) { return x * (0.5f * erfcf(-0.7071067812f * x)); });
}

KERNEL(scale_rows, Elements, 256, 1) {
  each_element(p, [&](float, float x) { return p.factor * x; });
}

KERNEL(add_rows, Elements, 256, 1) {
  each_element(p, [&](float dst, float x) { return dst + p.factor * x; });
}
