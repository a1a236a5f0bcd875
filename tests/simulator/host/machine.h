// Takes the place of src/cuda/kernels/nvptx/machine.h.
#pragma once

#include "kernel_interface.h"

#define KERNEL_ENTRY static inline
#define shared static inline __attribute__((aligned(16)))

static inline int group_number() { return simulated_thread.group; }
static inline int thread_number() { return simulated_thread.number; }
static inline void barrier(const char* file = __builtin_FILE_NAME(), int line = __builtin_LINE()) {
  simulated_barrier(file, line);
}
static inline float approximate_exp2(float x) { return x < -126 ? 0 : __builtin_exp2f(x); }

template <class T>
struct ReadOnly {
  const T* elements;

  __attribute__((always_inline)) ReadOnly operator+(int index) const { return {elements + index}; }
  __attribute__((always_inline)) T operator[](int index) const {
    if (simulated_thread.notes_reads) simulated_read(elements + index);
    return elements[index];
  }
};

// As the driver was given it in the PTX.
template <int Id, int Initial>
static int specialized_value() {
  return simulated_thread.constants->is_set[Id] ? simulated_thread.constants->values[Id] : Initial;
}
