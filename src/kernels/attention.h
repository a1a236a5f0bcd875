#pragma once

#include <cstdint>

#include "kernels/kernel_table.h"
#include "kernels/packing.h"

namespace loadstone::kernels {

// output = softmax(queries x keys * scale + mask) x values, for one head.
struct AttentionHead {
  const float* queries;
  int64_t query_count;
  int64_t query_stride;
  MatrixSource keys;    // [head size][key count, or 1 for a key that stands for all]
  MatrixSource values;  // [key count][value size]
  float scale;
  const float* mask;         // May be null.
  int64_t mask_row_step;     // 0 when all queries share a row.
  int64_t mask_column_step;  // 1, or 0 when all keys share a value.
  float* output;
  int64_t output_stride;
};

// In floats, and whole cache lines. It grows linearly with the number of keys.
int64_t attention_scratch_size(const KernelTable& kernels, int64_t head_size, int64_t key_count, int64_t value_size);

// Runs on the calling thread. `scratch` must be aligned to a cache line.
void attend(const KernelTable& kernels, const AttentionHead& head, float* scratch);

}  // namespace loadstone::kernels
