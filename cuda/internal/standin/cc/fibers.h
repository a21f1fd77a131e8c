// Runs a kernel on the host, one block after another.
#pragma once
#include <stddef.h>
#pragma GCC visibility push(hidden)

struct Dim {
  unsigned x, y, z;
};

// A kernel, which adds itself to a list.
struct Entry {
  Entry(const char* name, size_t params, void (*run)(const void*)) : name(name), params(params), run(run), next(first) { first = this; }
  const char* name;
  size_t params;  // bytes
  void (*run)(const void*);
  Entry* next;
  static Entry* first;
};

struct Fiber {
  void* stack;
  Dim thread;
  int lane;
  unsigned exchanges;
};

enum Meeting { at_exit, at_barrier, at_warp_barrier, at_shuffle, at_mma };

extern Fiber* running;
extern Dim blockIdx, blockDim, gridDim;
extern void* dynamic_shared;
extern unsigned long exchanged[2][32];

// Returns once the rest of the warp, or for a barrier of the block, has come as far.
void meet(Meeting where);
void* static_shared(size_t size);

// Returns 0, or the CUresult of a fault.
int run_grid(const Entry& kernel, Dim grid, Dim block, size_t shared, const void* params);

// Returns memory that is full of NaN and ends less than `align` bytes before a page that faults.
char* map_guarded(size_t size, size_t align);
void unmap_guarded(char* memory, size_t size);

#pragma GCC visibility pop
