#pragma once

#include <cstdint>

#include "kernels/kernel_table.h"
#include "kernels/packing.h"

namespace loadstone::kernels {

// output = weights(queries x keys * scale) x values, for one head.
struct AttentionHead {
  const float* queries;
  int64_t query_count;
  int64_t query_stride;
  MatrixSource keys;    // [head size][key count, or 1 for a key that stands for all]
  MatrixSource values;  // [key count][value size]
  float* output;
  int64_t output_stride;
  float scale;
  bool may_use_bfloat16 = false;  // For both products. The table must then be this process's.
};

// Multiplies one query's products by `scale` and turns them into weights in place, times any factor, which it returns.
using Weigh = FunctionRef<float(int64_t query, float* row, float scale)>;
// A key that a query does not see has the weight 0, and its value has no effect even if it is NaN.
using Sees = FunctionRef<bool(int64_t query, int64_t key)>;

// In floats, and whole cache lines. It grows linearly with the number of keys, and is enough for fewer.
int64_t attention_scratch_size(const KernelTable& kernels, int64_t head_size, int64_t key_count, int64_t value_size);

// Runs on the calling thread. `scratch` must be aligned to a cache line.
void attend(const KernelTable& kernels, const AttentionHead& head, float* scratch, Weigh weigh, Sees sees);

// Deals out heads, or ranges of their queries. The cut ignores the number of threads, so that the result does too.
void share_heads(const Threads& threads, int64_t heads, int64_t queries, int64_t multiply_adds_per_query,
                 FunctionRef<void(int64_t head, int64_t first_query, int64_t end_query, int thread)> body);

}  // namespace loadstone::kernels
