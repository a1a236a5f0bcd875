// A float matrix times weights of 2, 4 or 8 bits, which stay that small in memory.
#pragma once

#include "base/thread_pool.h"
#include "kernels/integer_table.h"
#include "loadstone/tensor.h"

namespace loadstone::kernels {

// Turns [columns][count] elements of 1 or 4 bytes, which may be unaligned, into [panel][count][panel width].
Tensor pack_by_panel(const KernelTable& kernels, const Threads& threads, ElementType type, const void* source,
                     int64_t columns, int64_t count);

// The arrays of `first_panel` are those that pack_by_panel gives, with `blocks` blocks for each column.
struct CodeProduct {
  const float* left;
  int64_t rows;
  int64_t depth;
  CodePanel first_panel;
  int64_t blocks;
  int64_t columns;
  const float* bias;  // May be null.
  float* output;
  bool may_round_left = false;  // To 8 bits of each block's largest value.
};

// In floats. It reads only the product's sizes.
int64_t code_product_scratch_size(const KernelTable& kernels, const CodeProduct& product, int thread_count);

// The two tables must have one panel width.
void multiply(const KernelTable& kernels, const IntegerTable& integers, const Threads& threads,
              const CodeProduct& product, float* scratch);

}  // namespace loadstone::kernels
