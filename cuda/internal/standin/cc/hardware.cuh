// What the kernels expect of CUDA, for g++. Each thread of a block is a fiber; see fibers.cc.
#pragma once
#include <math.h>
#include <stddef.h>

#include "fibers.h"

#define KERNEL(name, Params, threads, blocks)                                                     \
  static void name(const Params& p);                                                              \
  static Entry name##_entry(#name, sizeof(Params), [](const void* p) { name(*(const Params*)p); }); \
  static void name(const Params& p)
#define DEVICE inline
#define SHARED(Type, name) Type& name = *(Type*)static_shared(sizeof(Type))
#define DYNAMIC_SHARED(name) uint4* name = (uint4*)dynamic_shared
#define threadIdx (running->thread)

struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct alignas(8) float2 {
  float x, y;
};
struct alignas(16) float4 {
  float x, y, z, w;
};

template <class T>
inline T min(T a, T b) { return b < a ? b : a; }
template <class T>
inline T max(T a, T b) { return a < b ? b : a; }

inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float v) { return __builtin_bit_cast(unsigned, v); }
inline int __float2int_rz(float v) { return v != v ? 0 : v >= 0x1p31f ? 0x7fffffff : v <= -0x1p31f ? -0x7fffffff - 1 : (int)v; }
#define __expf expf
#define fmaxf(a, b) larger_number(a, b)
inline float larger_number(float a, float b) { return a > b || b != b ? a : b; }

inline unsigned atomicAdd(unsigned* at, unsigned v) { return (*at += v) - v; }
inline uint4 load_once(const uint4* from) { return *from; }
inline float from_half(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short to_half(float v) { return __builtin_bit_cast(unsigned short, (_Float16)v); }

inline unsigned to_bf16_pair(float low, float high) {
  auto round = [](float v) { return v != v ? 0x7fff : (__float_as_uint(v) + 0x7fff + (__float_as_uint(v) >> 16 & 1)) >> 16; };
  return round(low) | round(high) << 16;
}

inline void __syncthreads() { meet(at_barrier); }
inline void __syncwarp() { meet(at_warp_barrier); }

// A lane is at most one exchange ahead of another, so two sets of values suffice.
template <class T>
inline T __shfl_xor_sync(unsigned, T v, int mask) {
  int lane = running->lane;
  unsigned long* values = exchanged[running->exchanges++ & 1];
  __builtin_memcpy(values + lane, &v, sizeof v);
  meet(at_shuffle);
  __builtin_memcpy(&v, values + (lane ^ mask), sizeof v);
  return v;
}

void mma(float (&c)[4], unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1);
