// What a kernel takes from NVIDIA's processors.
#pragma once

// Code outside a kernel's entry needs no marks.
#pragma clang force_cuda_host_device begin

// Asking for only one block at a time keeps the driver from spilling registers to fit more.
#define KERNEL_ENTRY extern "C" __attribute__((global, launch_bounds(kThreads, 1)))
#define shared static inline __attribute__((shared, aligned(16)))

inline int group_number() { return __nvvm_read_ptx_sreg_ctaid_x(); }
inline int thread_number() { return __nvvm_read_ptx_sreg_tid_x(); }
inline void barrier() { __syncthreads(); }
// It flushes a denormal result.
inline float approximate_exp2(float x) { return __nvvm_ex2_approx_ftz_f(x); }

template <class T>
using ReadOnly = const T*;

// PTX has no specialization constants, so the value is written into the text before the driver compiles it.
template <int Id, int Initial>
int specialized_value() {
  int value;
  asm("mov.b32 %0, /*constant %1=*/%2;" : "=r"(value) : "n"(Id), "n"(Initial));
  return value;
}
