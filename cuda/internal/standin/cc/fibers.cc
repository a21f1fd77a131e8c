// Each lane runs alone until it needs the others, and each warp until a barrier. That is as far apart
// as hardware may let them drift, so a missing barrier reads stale or poisoned shared memory. The order
// of lanes, warps and blocks is reversed at random, so that a race shows in either direction.
#include "fibers.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

Entry* Entry::first;
Fiber* running;
Dim blockIdx, blockDim, gridDim;
void* dynamic_shared;
unsigned long exchanged[2][32];

// Saves the registers that a call preserves on this stack, and takes up those on another.
extern "C" __attribute__((visibility("hidden"))) void switch_stack(void** save, void* load);
asm(R"(.text
switch_stack:
  push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx
  ret)");

namespace {

constexpr size_t page = 4096, most_shared = 99 << 10;
constexpr size_t stack_bytes = (32 << 10) + 576;  // not a power of two, which would crowd the cache's sets
constexpr int misaligned_address = 716, launch_failed = 719;

Fiber fibers[1024];
char *stacks, *shared_end;
void* scheduler;
const Entry* kernel;
const void* params;
int direction, fault;
bool static_poisoned;
Meeting meeting;

float a[16][16];
typedef float Eight __attribute__((vector_size(32)));
Eight b[16], product[16];

bool coin() {
  static uint64_t state = 1;
  return (state = state * 6364136223846793005 + 1442695040888963407) >> 63;
}

[[noreturn]] void fail(int status, const char* what) {
  fprintf(stderr, "stand-in driver: %s in %s, block %u, thread %u\n", what, kernel->name, blockIdx.x, running->thread.x);
  fault = status;
  switch_stack(&running->stack, scheduler);
  __builtin_unreachable();
}

void begin() {
  kernel->run(params);
  meet(at_exit);
}

void multiply() {
  for (int row = 0; row < 16; row += 4) {
    Eight sum[4] = {};
    for (int k = 0; k < 16; k++) {
#pragma GCC unroll 4
      for (int i = 0; i < 4; i++) sum[i] += a[row + i][k] * b[k];
    }
    memcpy(product + row, sum, sizeof sum);
  }
}

void run_block(unsigned warps) {
  for (unsigned i = 0; i < 32 * warps; i++) {
    void** top = (void**)(stacks + (i + 1) * stack_bytes);
    top[-2] = (void*)begin;
    fibers[i].stack = top - 8;
    fibers[i].exchanges = 0;
  }
  direction = coin() ? 1 : -1;
  static_poisoned = false;
  for (uint64_t alive = (1ull << warps) - 1; alive;) {
    bool reversed = coin();
    for (unsigned i = 0; i < warps; i++) {
      unsigned warp = reversed ? warps - 1 - i : i;
      if (!(alive >> warp & 1)) continue;
      running = &fibers[32 * warp + (direction > 0 ? 0 : 31)];
      switch_stack(&scheduler, running->stack);
      if (fault) return;
      if (meeting == at_exit) alive ^= 1ull << warp;
    }
  }
}

}  // namespace

void meet(Meeting where) {
  Fiber* me = running;
  int place = direction > 0 ? me->lane : 31 - me->lane;
  if (place == 0) meeting = where;
  if (where != meeting) fail(launch_failed, "the lanes of a warp diverged");
  if (place == 31 && where <= at_barrier) return switch_stack(&me->stack, scheduler);
  if (place == 31 && where == at_mma) multiply();
  running = place < 31 ? me + direction : me - 31 * direction;
  switch_stack(&me->stack, running->stack);
}

// The fragments are those of mma.m16n8k16 in the PTX ISA.
void mma(float (&c)[4], unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1) {
  int g = running->lane / 4, k = running->lane % 4 * 2;
  auto low = [](unsigned pair) { return __builtin_bit_cast(float, pair << 16); };
  auto high = [](unsigned pair) { return __builtin_bit_cast(float, pair & 0xffff0000); };
  a[g][k] = low(a0), a[g][k + 1] = high(a0), a[g + 8][k] = low(a1), a[g + 8][k + 1] = high(a1);
  a[g][k + 8] = low(a2), a[g][k + 9] = high(a2), a[g + 8][k + 8] = low(a3), a[g + 8][k + 9] = high(a3);
  b[k][g] = low(b0), b[k + 1][g] = high(b0), b[k + 8][g] = low(b1), b[k + 9][g] = high(b1);
  meet(at_mma);
  c[0] += product[g][k], c[1] += product[g][k + 1], c[2] += product[g + 8][k], c[3] += product[g + 8][k + 1];
}

void* static_shared(size_t size) {
  char* memory = shared_end - (size + 15) / 16 * 16;
  if (!static_poisoned) memset(memory, 0xff, size);
  static_poisoned = true;
  return memory;
}

// The kernels are compiled with -fsanitize=alignment, which calls this.
extern "C" void __ubsan_handle_type_mismatch_v1(void*, void*) { fail(misaligned_address, "a misaligned access"); }

int run_grid(const Entry& entry, Dim grid, Dim block, size_t shared, const void* arguments) {
  if (!stacks) {
    stacks = (char*)mmap(nullptr, 1024 * stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    shared_end = map_guarded(most_shared, 16) + most_shared;
  }
  kernel = &entry, params = arguments, gridDim = grid, blockDim = block, fault = 0;
  dynamic_shared = shared_end - shared;
  unsigned threads = block.x * block.y * block.z;
  for (unsigned i = 0; i < threads; i++) {
    fibers[i].thread = {i % block.x, i / block.x % block.y, i / block.x / block.y};
    fibers[i].lane = i % 32;
  }
  bool reversed = coin();
  for (uint64_t i = 0, blocks = (uint64_t)grid.x * grid.y * grid.z; i < blocks && !fault; i++) {
    uint64_t n = reversed ? blocks - 1 - i : i;
    blockIdx = {unsigned(n % grid.x), unsigned(n / grid.x % grid.y), unsigned(n / grid.x / grid.y)};
    memset(dynamic_shared, 0xff, shared);
    run_block(threads / 32);
  }
  return fault;
}

char* map_guarded(size_t size, size_t align) {
  size_t inner = (size + page - 1) / page * page;
  char* base = (char*)mmap(nullptr, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) return nullptr;
  mprotect(base + page, inner, PROT_READ | PROT_WRITE);
  memset(base + page, 0xff, inner);
  return base + page + (inner - size) / align * align;
}

void unmap_guarded(char* memory, size_t size) {
  munmap((char*)((uintptr_t)memory / page * page) - page, (size + page - 1) / page * page + 2 * page);
}
