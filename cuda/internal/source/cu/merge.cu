// The gated merge of a decode step's splits, and each run's share of attention.
#pragma once
#include "page.cuh"

// The splits of one row and head. The scores of the first `gated` count as `shift` higher.
struct Partials {
  const float2* norms;
  int stride, gated;
  float shift;

  DEVICE float2 norm(int i) const {
    float2 v = norms[(u64)i * stride];
    return {i < gated ? v.x + shift : v.x, v.y};
  }

  // The top score and the total weight of the first `count`, over a warp.
  DEVICE float2 combine(int count) const {
    float top = minus_infinity(), total = 0;
    for (int i = threadIdx.x % 32; i < count; i += 32) top = fmaxf(top, norm(i).x);
    top = warp_max(top);
    for (int i = threadIdx.x % 32; i < count; i += 32) total = fmaf(__expf(norm(i).x - top), norm(i).y, total);
    return {top, warp_sum(total)};
  }
};

// A block takes row blockIdx.x, head blockIdx.y, and 64 elements. Its 8 warps take turns at the splits.
KERNEL(merge, Attention, 256, 1) {
  struct Sums {
    float2 of[8][32];
  };
  SHARED(Sums, sums);
  const Row row = p.rows[blockIdx.x];
  int head = blockIdx.y, warp = threadIdx.x / 32, lane = threadIdx.x % 32, element = 64 * blockIdx.z + 2 * lane;
  u64 first = (u64)row.split * p.heads + head;
  Partials partials = {p.norms + first, p.heads, row.gated_splits, 0};

  float2 all = {}, sum = {};
  if (warp < row.splits) {
    if (row.gated_splits > 0) {
      float2 gated = partials.combine(row.gated_splits);
      partials.shift = p.gate_shift(row, head, gated.x, gated.y);
    }
    all = partials.combine(row.splits);
    _Pragma("unroll 8") for (int i = warp; i < (element < p.dim ? row.splits : 0); i += 8) {
      float weight = __expf(partials.norm(i).x - all.x);
      float2 v = *(const float2*)(p.sums + (first + (u64)i * p.heads) * p.dim + element);
      sum = {fmaf(weight, v.x, sum.x), fmaf(weight, v.y, sum.y)};
    }
  }
  // Each run has 8 lanes. There are no more runs than splits, so their warps know `all`.
  NO_UNROLL for (int start = 4 * warp; p.mass && blockIdx.z == 0 && start < row.run_count; start += 32) {
    int r = start + lane / 8;
    const Run& run = row.runs[min(r, row.run_count - 1)];
    float weight = 0;
    _Pragma("unroll 8") for (int i = lane % 8; i < run.splits; i += 8) {
      float2 norm = partials.norm(run.split - row.split + i);
      weight = fmaf(__expf(norm.x - all.x), norm.y, weight);
    }
    weight = warp_sum<8>(weight);
    if (lane % 8 == 0 && r < row.run_count) p.mass[(u64)(row.first_run + r) * p.heads + head] += weight / all.y;
  }

  sums.of[warp][lane] = sum;
  __syncthreads();
  if (warp > 0) return;

  UNROLL for (int i = 1; i < 8; i++) sum.x += sums.of[i][lane].x, sum.y += sums.of[i][lane].y;
  float* dst = p.dst.row(blockIdx.x) + head * p.dim + element;
  if (element < p.dim) dst[0] = sum.x / all.y, dst[1] = sum.y / all.y;
}
