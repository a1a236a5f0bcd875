#pragma once

#include <cstdint>

#include "kernels/kernel_table.h"
#include "kernels/packing.h"

namespace loadstone::kernels {

// output = weights(queries x keys) x values, for one head.
struct AttentionHead {
  const float* queries;
  int64_t query_count;
  int64_t query_stride;
  MatrixSource keys;    // [head size][key count, or 1 for a key that stands for all]
  MatrixSource values;  // [key count][value size]
  float* output;
  int64_t output_stride;
};

// In floats, and whole cache lines. It grows linearly with the number of keys.
int64_t attention_scratch_size(const KernelTable& kernels, int64_t head_size, int64_t key_count, int64_t value_size);

// Runs on the calling thread. `scratch` must be aligned to a cache line. `weigh` turns one query's products into
// weights in place, times any factor, which it returns.
void attend(const KernelTable& kernels, const AttentionHead& head, float* scratch,
            FunctionRef<float(int64_t query, float* row)> weigh);

// Deals out heads, or ranges of their queries. The cut ignores the number of threads, so that the result does too.
void share_heads(const Threads& threads, int64_t heads, int64_t queries, int64_t multiply_adds_per_query,
                 FunctionRef<void(int64_t head, int64_t first_query, int64_t end_query, int thread)> body);

}  // namespace loadstone::kernels
