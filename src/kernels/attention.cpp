#include "kernels/attention.h"

#include <algorithm>
#include <array>

#include "base/allocator.h"
#include "base/arithmetic.h"
#include "kernels/dispatch.h"
#include "kernels/matrix_product.h"

namespace loadstone::kernels {
namespace {

// More gain nothing.
constexpr int64_t kMostQueriesPerBlock = int64_t{8} * kTileRows;
// Packing the keys and values costs about as much as reading them unpacked for this many queries.
constexpr int64_t kMostUnpackedQueries = 3;

// One cache line more than needed, so that the rows of a tile do not share a cache set at 1024 keys.
int64_t score_stride(int64_t key_count) {
  constexpr int64_t kLine = kAlignment / sizeof(float);
  return round_up(key_count, kLine) + kLine;
}

// Few enough that their scores leave the cache to the keys and values, but enough to pay for a pass over those.
int64_t queries_per_block(int64_t key_count) {
  const int64_t fitting = processor().level2_bytes / 8 / (score_stride(key_count) * int64_t{sizeof(float)});
  return std::clamp(fitting - fitting % kTileRows, kMostQueriesPerBlock / 2, kMostQueriesPerBlock);
}

// One side of the attention: rows times the keys or the values.
class Factor {
 public:
  Factor(const KernelTable& kernels, const MatrixSource& source, int64_t rows, float* scratch)
      : kernels_(kernels),
        source_(source),
        packed_(rows > kMostUnpackedQueries || !can_multiply_unpacked(kernels, source) ? scratch : nullptr) {
    if (packed_ != nullptr) pack(kernels, Threads(), source, scratch);
  }

  void multiply_into(const float* left, const RowLevel& rows, float* output, int64_t output_stride) const {
    if (packed_ == nullptr) {
      for (int64_t row = 0; row < rows.count; ++row)
        multiply_unpacked(kernels_, Threads(), left + row * rows.step, source_, output + row * output_stride);
      return;
    }
    multiply(kernels_, Threads(),
             {left, {&rows, 1}, {}, source_.depth, packed_, source_.columns, output, output_stride});
  }

 private:
  const KernelTable& kernels_;
  const MatrixSource& source_;
  const float* packed_;
};

}  // namespace

int64_t attention_scratch_size(const KernelTable& kernels, int64_t head_size, int64_t key_count, int64_t value_size) {
  return checked_add(checked_add(packed_size(kernels, head_size, std::max<int64_t>(key_count, 1)),
                                 packed_size(kernels, key_count, value_size)),
                     checked_multiply(queries_per_block(key_count), score_stride(key_count)));
}

void attend(const KernelTable& kernels, const AttentionHead& head, float* scratch,
            FunctionRef<float(int64_t, float*)> weigh) {
  const int64_t key_count = head.values.depth;
  const int64_t stride = score_stride(key_count);
  float* packed_values = scratch + packed_size(kernels, head.keys.depth, head.keys.columns);
  float* scores = packed_values + packed_size(kernels, key_count, head.values.columns);
  const Factor keys(kernels, head.keys, head.query_count, scratch);
  const Factor values(kernels, head.values, head.query_count, packed_values);

  const int64_t tiles = ceil_div<int64_t>(head.query_count, kTileRows);
  const int64_t blocks = ceil_div(head.query_count, queries_per_block(key_count));
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t first = tiles * block / blocks * kTileRows;
    const int64_t count = std::min(tiles * (block + 1) / blocks * kTileRows, head.query_count) - first;
    keys.multiply_into(head.queries + first * head.query_stride, {count, head.query_stride}, scores, stride);

    // The outputs are fewer than the weights, so they take the division.
    std::array<float, kMostQueriesPerBlock> shares;
    for (int64_t row = 0; row < count; ++row) {
      if (head.keys.columns == 1 && key_count > 1)
        std::fill_n(scores + row * stride + 1, key_count - 1, scores[row * stride]);
      shares[row] = key_count > 0 ? 1 / weigh(first + row, scores + row * stride) : 1;
    }

    float* output = head.output + first * head.output_stride;
    values.multiply_into(scores, {count, stride}, output, head.output_stride);
    kernels.binary(Binary::Mul, {output, head.output_stride}, {shares.data(), 1, 0},
                   {output, head.output_stride, count, head.values.columns});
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
