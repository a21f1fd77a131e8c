// Sampling, with a block for each row. Weights are integers, so that no sum depends on its order.
#pragma once
#include "plan.cuh"

struct Sample {
  Matrix logits;
  int* tokens;
  const Sampling* rows;
  int vocabulary;  // below 2²⁴, for a sum of weights to fit 64 bits
};

struct SampleScratch {
  u32 low[256][16], high[256][16];  // 16 copies of a histogram, so that few lanes meet at a counter
  u64 bins[256], warps[32];
  u64 above;
  u32 digit;
};

// Keys order as logits do. NaN counts as minus infinity.
DEVICE u32 key_of(float logit) {
  u32 bits = __float_as_uint(logit == logit ? logit + 0.f : minus_infinity());
  return bits >> 31 ? ~bits : bits | 0x80000000;
}

struct Candidates {
  const float* logits;
  int count;
  float highest, temperature;
  u32 least;  // tokens with lower keys are dropped

  // In units of 2⁻⁴⁰, rounded up.
  DEVICE u64 weight(float logit) const {
    if (key_of(logit) < least || logit != logit) return 0;
    return (u64)ceilf((logit == highest ? 1 : expf((logit - highest) / temperature)) * 1099511627776.f);
  }

  // Calls visit(id, logit) for ids from `first` to `end`, `stride` apart, with 8 loads in flight.
  template <class Visit>
  DEVICE void each(int first, int end, int stride, Visit visit) const {
    NO_UNROLL for (; first < end; first += 8 * stride) {
      float v[8];
      UNROLL for (int i = 0; i < 8; i++) v[i] = logits[min(first + i * stride, end - 1)];
      UNROLL for (int i = 0; i < 8; i++) {
        if (first + i * stride < end) visit(first + i * stride, v[i]);
      }
    }
  }

  // Returns the highest key at and above which lie top_k tokens or, if that is 0, top_p of the
  // weight. It finds a byte of the key in each pass.
  DEVICE u32 threshold(SampleScratch& s, int top_k, float top_p) const {
    u32 found = 0;
    u64 need = top_k;
    NO_UNROLL for (int shift = 24; shift >= 0; shift -= 8) {
      NO_UNROLL for (int i = threadIdx.x; i < 256 * 16; i += blockDim.x) s.low[i / 16][i % 16] = s.high[i / 16][i % 16] = 0;
      __syncthreads();
      each(threadIdx.x, count, blockDim.x, [&](int, float logit) {
        u32 key = key_of(logit), digit = key >> shift & 255, copy = threadIdx.x % 16;
        if ((key ^ found) >> shift >> 8 || key < least) return;
        u64 amount = top_k ? 1 : weight(logit);
        u64 carried = (amount + atomicAdd(&s.low[digit][copy], (u32)amount)) >> 32;
        if (carried) atomicAdd(&s.high[digit][copy], (u32)carried);
      });
      __syncthreads();
      NO_UNROLL for (int digit = threadIdx.x; digit < 256; digit += blockDim.x) {
        u64 sum = 0;
        UNROLL for (int i = 0; i < 16; i++) sum += (u64)s.high[digit][(digit + i) % 16] << 32 | s.low[digit][(digit + i) % 16];
        s.bins[digit] = sum;
      }
      __syncthreads();
      if (threadIdx.x < 32) {  // a lane has 8 bins, from the top down
        int lane = threadIdx.x, digit = 255 - 8 * lane;
        u64 mine = 0;
        UNROLL for (int i = 0; i < 8; i++) mine += s.bins[digit - i];
        u64 above = 0, all = mine;
        UNROLL for (int step = 1; step < 32; step *= 2) {
          u64 other = __shfl_xor_sync(whole_warp, all, step);
          above += lane & step ? other : 0, all += other;
        }
        if (shift == 24 && !top_k) need = (u64)ceil(top_p * (double)all);
        need = need < 1 ? 1 : need > all ? all : need;
        if (above < need && need <= above + mine) {
          while (above + s.bins[digit] < need) above += s.bins[digit--];
          s.digit = digit, s.above = above;
        }
      }
      __syncthreads();
      found |= s.digit << shift, need -= s.above;
    }
    return found;
  }
};

KERNEL(sample, Sample, 1024, 1) {
  SHARED(SampleScratch, s);
  const Sampling how = p.rows[blockIdx.x];
  float* logits = p.logits.row(blockIdx.x);
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32, warps = blockDim.x / 32;

  NO_UNROLL for (int i = threadIdx.x; i < how.seen_count; i += blockDim.x) {
    float& logit = logits[how.seen[i]];
    logit = logit > 0 ? logit / how.penalty : logit * how.penalty;
  }
  __syncthreads();  // the penalties are in

  Candidates candidates = {logits, p.vocabulary, 0, how.temperature, 0};
  u64 best = 0;  // the key, and then the id inverted
  candidates.each(threadIdx.x, p.vocabulary, blockDim.x,
                  [&](int id, float logit) { best = max(best, (u64)key_of(logit) << 32 | (u32)~id); });
  UNROLL for (int step = 16; step > 0; step /= 2) best = max(best, __shfl_xor_sync(whole_warp, best, step));
  if (lane == 0) s.warps[warp] = best;
  __syncthreads();
  NO_UNROLL for (int i = 0; i < warps; i++) best = max(best, s.warps[i]);
  int token = ~(u32)best;
  candidates.highest = logits[token];

  if (how.temperature > 0 && candidates.highest > minus_infinity()) {
    NO_UNROLL for (int by_weight = 0; by_weight < 2; by_weight++) {
      bool cuts = by_weight ? how.top_p < 1 : how.top_k > 0 && how.top_k < p.vocabulary;
      if (cuts) candidates.least = candidates.threshold(s, by_weight ? 0 : how.top_k, how.top_p);
    }
    // Each round gives every warp a part of the range, and keeps the part in which the target lies.
    u64 target = 0;
    token = 0;
    NO_UNROLL for (int end = p.vocabulary; end - token > 1;) {
      int part = (end - token + warps - 1) / warps, first = token + warp * part;
      u64 sum = 0;
      candidates.each(first + lane, min(first + part, end), 32, [&](int, float logit) { sum += candidates.weight(logit); });
      sum = warp_sum(sum);
      __syncthreads();
      if (lane == 0) s.warps[warp] = sum;
      __syncthreads();
      if (end - token == p.vocabulary) {
        u64 total = 0;
        NO_UNROLL for (int i = 0; i < warps; i++) total += s.warps[i];
        target = min((u64)(how.uniform * (double)total), total - 1);
      }
      NO_UNROLL for (int i = 0; i < warps - 1 && target >= s.warps[i]; i++) target -= s.warps[i], token += part;
      end = min(token + part, end);
    }
  }
  if (threadIdx.x == 0) p.tokens[blockIdx.x] = token;
}
