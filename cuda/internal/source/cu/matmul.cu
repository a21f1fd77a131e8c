// The kernels that read weights. WEIGHT_KERNELS makes them for one type.
#pragma once
#include "plan.cuh"
#include "tensor.cuh"
#include "weight.cuh"

// What becomes of a product y. Paired is for matvec alone: dst = f(y of weight 0) × y of weight 1.
enum Finish { finish_set, finish_add, finish_gate, finish_paired };

struct Product {
  Weight weights[3];  // side by side in dst
  Matrix dst, x;
  int rows, cols;  // of x
  Finish finish;
  Activation f;  // of a gate
};

DEVICE float finished(Finish finish, Activation f, float before, float y) {
  if (finish == finish_set) return y;
  if (finish == finish_add) return before + y;
  return activated(f, before) * y;
}

// Finds the weight that a block works on, when each takes `width` of its rows. Makes block relative
// to that weight, and column the first of that weight in dst.
DEVICE int find_weight(const Product& p, int width, int& block, int& column) {
  int which = column = 0;
  UNROLL for (int i = 0; i < 2; i++) {
    int blocks = (p.weights[i].rows + width - 1) / width;
    if (which == i && block >= blocks) block -= blocks, column += p.weights[i].rows, which++;
  }
  return which;
}

// Sums each of 4 numbers over a warp, and leaves sum i in lanes 8i to 8i+7.
DEVICE float warp_sum4(const float (&v)[4], int lane) {
  bool upper = lane & 16, odd = lane & 8;
  float a = (upper ? v[2] : v[0]) + __shfl_xor_sync(whole_warp, upper ? v[0] : v[2], 16);
  float b = (upper ? v[3] : v[1]) + __shfl_xor_sync(whole_warp, upper ? v[1] : v[3], 16);
  return warp_sum<8>((odd ? b : a) + __shfl_xor_sync(whole_warp, odd ? a : b, 8));
}

// A block multiplies one quad by up to `batch` rows of x, with its threads spread along the quad.
// threadIdx.y picks the weight of a pair. Blocks with the same quad are neighbours, and share it in L2.
template <DType type, int batch>
DEVICE void matvec(const Product& p) {
  constexpr int depth = batch == 1 && type != f32 ? 2 : 1;  // fetches in flight
  struct Partial {
    float sum[2][8][4 * batch];
  };
  SHARED(Partial, partial);

  int batches = batch == 1 ? 1 : (p.rows + batch - 1) / batch;
  int quad = blockIdx.x / batches, first = blockIdx.x % batches * batch, rows = min(batch, p.rows - first), column;
  int which = find_weight(p, 4, quad, column);
  const Weight& w = p.weights[which + threadIdx.y];

  // The threads that finish read what they need now, so that its latency hides behind the weights'.
  int thread = threadIdx.x, output = 4 * quad + thread % 4;
  bool finishes = threadIdx.y == 0 && thread < 4 * rows && output < w.rows;
  float* dst = p.dst.row(first + thread / 4) + column + output;
  float y = 0, other = 0;
  if (finishes) {
    if (w.bias) y = w.bias[output];
    if (p.finish == finish_add || p.finish == finish_gate) other = *dst;
    if (p.finish == finish_paired && p.weights[1].bias) other = p.weights[1].bias[output];
  }

  float sum[batch][4] = {};
  NO_UNROLL for (int start = thread; start < w.chunks; start += depth * blockDim.x) {
    Quad<type> fetched[depth];
    UNROLL for (int d = 0; d < depth; d++) {
      int chunk = start + d * blockDim.x;
      if (chunk < w.chunks) fetched[d].fetch(w, quad, chunk);
    }
    UNROLL for (int d = 0; d < depth; d++) {
      int chunk = start + d * blockDim.x;
      if (chunk >= w.chunks) break;
      float x[8], v[4][8];
      load_chunk(x, p.x, first, chunk, p.cols);
      UNROLL for (int r = 0; r < 4; r++) fetched[d].decode(v[r], r);
      UNROLL for (int b = 0; b < batch; b++) {
        if (b > 0 && b >= rows) break;
        if (b > 0) load_chunk(x, p.x, first + b, chunk, p.cols);
        UNROLL for (int r = 0; r < 4; r++) {
          UNROLL for (int i = 0; i < 8; i++) sum[b][r] = fmaf(v[r][i], x[i], sum[b][r]);
        }
      }
    }
  }

  UNROLL for (int b = 0; b < batch; b++) {
    if (b >= rows) break;
    float total = warp_sum4(sum[b], thread % 32);
    if (thread % 8 == 0) partial.sum[threadIdx.y][thread / 32][4 * b + thread % 32 / 8] = total;
  }
  __syncthreads();  // every warp's sums are in
  if (!finishes) return;
  NO_UNROLL for (int warp = 0; warp < blockDim.x / 32; warp++) {
    y += partial.sum[0][warp][thread];
    if (p.finish == finish_paired) other += partial.sum[1][warp][thread];
  }
  *dst = p.finish == finish_paired ? finished(finish_gate, p.f, y, other) : finished(p.finish, p.f, other, y);
}

// A block of 8 warps multiplies 64 rows of x by 128 rows of a weight, 64 columns at a time, and
// fetches the next columns meanwhile. A warp has 32 rows of each.
template <DType type>
DEVICE void gemm(const Product& p) {
  constexpr int nx = type == f32 ? 3 : 2, nw = type == f32 ? 3 : type == bf16 ? 1 : 2;
  struct Panels {
    Panel<nx, 64> x;
    Panel<nw, 128> w;
  };
  DYNAMIC_SHARED(memory);
  Panels& panels = *(Panels*)memory;

  int row_tiles = (p.rows + 63) / 64, tile = blockIdx.x / row_tiles, first = blockIdx.x % row_tiles * 64, column;
  const Weight& w = p.weights[find_weight(p, 128, tile, column)];
  int line = threadIdx.x / 8, slot = threadIdx.x % 8, quad = 32 * tile + line;  // what this thread fetches
  int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4, x_row = threadIdx.x / 128 * 32, w_row = threadIdx.x / 32 % 4 * 32;
  bool active = first + x_row < p.rows && 128 * tile + w_row < w.rows;

  float sum[2][4][4] = {}, x[2][8] = {};
  Quad<type> fetched = {};
  NO_UNROLL for (int next = 0; next < w.chunks + 8; next += 8) {
    if (next > 0) {
      __syncthreads();  // the last columns are used up
      UNROLL for (int i = 0; i < 2; i++) panels.x.put(line + 32 * i, slot, split_chunk<nx>(x[i]));
      UNROLL for (int r = 0; r < 4; r++) {
        if constexpr (type == bf16) {
          panels.w.at(0, 4 * line + r, slot) = fetched.levels[r];
        } else {
          float v[8];
          fetched.decode(v, r);
          panels.w.put(4 * line + r, slot, split_chunk<nw>(v));
        }
      }
      __syncthreads();  // the panels are full
    }

    int chunk = next + slot;
    fetched = {};
    if (chunk < w.chunks && 4 * quad < w.rows) fetched.fetch(w, quad, chunk);
    UNROLL for (int i = 0; i < 2; i++) {
      int row = first + line + 32 * i;
      load_chunk(x[i], p.x, row, chunk, row < p.rows ? p.cols : 0);
    }

    if (next == 0 || !active) continue;
    NO_UNROLL for (int half = 0; half < 8; half += 4) {
      UNROLL for (int i = 0; i < 2; i++) {
        Pieces<nx> upper = panels.x.get(x_row + 16 * i, g, half + t), lower = panels.x.get(x_row + 16 * i + 8, g, half + t);
        UNROLL for (int j = 0; j < 4; j++) multiply(sum[i][j], upper, lower, panels.w.get(w_row + 8 * j, g, half + t));
      }
    }
  }

  // Results pass through shared memory, so that the stores are coalesced and their code is short.
  static_assert(sizeof(Panels) >= 64 * 128 * sizeof(float));
  float(*results)[128] = (float(*)[128])memory;
  __syncthreads();
  UNROLL for (int i = 0; i < 4; i++) {
    UNROLL for (int j = 0; j < 4; j++) {
      *(float2*)&results[x_row + 8 * i + g][(w_row + 8 * j + 2 * t) ^ 8 * g] = {sum[i / 2][j][i % 2 * 2], sum[i / 2][j][i % 2 * 2 + 1]};
    }
  }
  __syncthreads();
  int output = 128 * tile + threadIdx.x % 128;
  if (output >= w.rows) return;
  float bias = w.bias ? w.bias[output] : 0;
  NO_UNROLL for (int row = threadIdx.x / 128; row < min(64, p.rows - first); row += 2) {
    float* dst = p.dst.row(first + row) + column + output;
    *dst = finished(p.finish, p.f, p.finish == finish_set ? 0 : *dst, results[row][threadIdx.x % 128 ^ row % 8 * 8] + bias);
  }
}

struct Lookup {
  Weight table;
  Matrix dst;
  const Row* rows;
  int cols;
  int positions;  // add the row of the position, where otherwise the row of the token is copied
};

template <DType type>
DEVICE void embed(const Lookup& p) {
  int index = p.positions ? p.rows[blockIdx.x].position : p.rows[blockIdx.x].token;
  NO_UNROLL for (int chunk = threadIdx.x; chunk < p.table.chunks; chunk += blockDim.x) {
    Quad<type> fetched;
    fetched.fetch(p.table, index / 4, chunk);
    float v[8], *dst = p.dst.row(blockIdx.x) + 8 * chunk;
    UNROLL for (int r = 0; r < 4; r++) {
      if (r == 0 || r == index % 4) fetched.decode(v, r);
    }
    UNROLL for (int i = 0; i < 8; i++) {
      if (8 * chunk + i < p.cols) dst[i] = p.positions ? dst[i] + v[i] : v[i];
    }
  }
}

#define WEIGHT_KERNELS(type)                                      \
  KERNEL(matvec1_##type, Product, 512, 1) { matvec<type, 1>(p); } \
  KERNEL(matvec8_##type, Product, 512, 1) { matvec<type, 8>(p); } \
  KERNEL(gemm_##type, Product, 256, 1) { gemm<type>(p); }         \
  KERNEL(embed_##type, Lookup, 256, 1) { embed<type>(p); }
