#include "kernels/attention.h"

#include <algorithm>

#include "base/allocator.h"
#include "base/arithmetic.h"
#include "kernels/matrix_product.h"

namespace loadstone::kernels {
namespace {

// Enough tiles to pay for a pass over the keys and values, and few enough that their scores stay in cache.
constexpr int64_t kQueriesPerBlock = int64_t{8} * kTileRows;

// One cache line more than needed, so that the rows of a tile do not share a cache set at 1024 keys.
int64_t score_stride(int64_t key_count) {
  constexpr int64_t kLine = kAlignment / sizeof(float);
  return round_up(key_count, kLine) + kLine;
}

}  // namespace

int64_t attention_scratch_size(const KernelTable& kernels, int64_t head_size, int64_t key_count, int64_t value_size) {
  return checked_add(checked_add(packed_size(kernels, head_size, std::max<int64_t>(key_count, 1)),
                                 packed_size(kernels, key_count, value_size)),
                     checked_multiply(kQueriesPerBlock, score_stride(key_count)));
}

void attend(const KernelTable& kernels, const AttentionHead& head, float* scratch,
            FunctionRef<void(int64_t, float*)> weigh) {
  const int64_t key_count = head.values.depth;
  const int64_t stride = score_stride(key_count);
  float* keys = scratch;
  float* values = keys + packed_size(kernels, head.keys.depth, head.keys.columns);
  float* scores = values + packed_size(kernels, key_count, head.values.columns);

  const Threads alone;
  pack(kernels, alone, head.keys, keys);
  pack(kernels, alone, head.values, values);

  const int64_t blocks = ceil_div(head.query_count, kQueriesPerBlock);
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t first = head.query_count * block / blocks;
    const int64_t count = head.query_count * (block + 1) / blocks - first;
    const RowLevel query_rows = {count, head.query_stride};
    multiply(kernels, alone,
             {.left = head.queries + first * head.query_stride,
              .rows = {&query_rows, 1},
              .segment_depth = head.keys.depth,
              .packed_right = keys,
              .columns = head.keys.columns,
              .output = scores,
              .output_stride = stride});

    for (int64_t row = 0; row < count && key_count > 0; ++row) {
      if (head.keys.columns == 1) std::fill_n(scores + row * stride + 1, key_count - 1, scores[row * stride]);
      weigh(first + row, scores + row * stride);
    }

    const RowLevel score_rows = {count, stride};
    multiply(kernels, alone,
             {.left = scores,
              .rows = {&score_rows, 1},
              .segment_depth = key_count,
              .packed_right = values,
              .columns = head.values.columns,
              .output = head.output + first * head.output_stride,
              .output_stride = head.output_stride});
  }
}

void share_heads(const Threads& threads, int64_t heads, int64_t queries, int64_t multiply_adds_per_query,
                 FunctionRef<void(int64_t, int64_t, int64_t, int)> body) {
  if (heads == 0) return;
  // Few heads are cut into parts, to occupy the threads. Each part packs the keys and values again, which this many
  // queries make up for.
  constexpr int64_t kEnoughTasks = 64;
  constexpr int64_t kQueriesPerPart = 384;
  const int64_t parts = std::min(ceil_div(kEnoughTasks, heads), ceil_div(queries, kQueriesPerPart));
  threads.for_cost(heads * queries * multiply_adds_per_query / 2)
      .for_each(heads * parts, [&](int64_t task, int thread) {
        body(task / parts, queries * (task % parts) / parts, queries * (task % parts + 1) / parts, thread);
      });
}

}  // namespace loadstone::kernels
