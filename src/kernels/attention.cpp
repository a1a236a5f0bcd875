#include "kernels/attention.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "base/allocator.h"
#include "base/arithmetic.h"
#include "kernels/bfloat16_product.h"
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
  Factor(const KernelTable& kernels, const MatrixSource& source, const AttentionHead& head, float* scratch)
      : kernels_(kernels),
        source_(source),
        packed_(head.query_count > kMostUnpackedQueries || !can_multiply_unpacked(kernels, source) ? scratch : nullptr),
        is_bfloat16_(packed_ != nullptr && head.may_use_bfloat16 && multiplies_bfloat16(integer_table()) &&
                     !is_packed_by_columns(kernels, source.depth, source.columns)) {
    if (is_bfloat16_) {
      pack_bfloat16(integer_table(), Threads(), source, reinterpret_cast<uint32_t*>(scratch));
    } else if (packed_ != nullptr) {
      pack(kernels, Threads(), source, scratch);
    }
  }

  void multiply_into(const float* left, const RowLevel& rows, float* output, int64_t output_stride) const {
    if (packed_ == nullptr) {
      for (int64_t row = 0; row < rows.count; ++row)
        multiply_unpacked(kernels_, Threads(), left + row * rows.step, source_, output + row * output_stride);
      return;
    }
    if (is_bfloat16_) {
      return multiply(integer_table(), Threads(),
                      Bfloat16Product{left, rows, source_.depth, reinterpret_cast<const uint32_t*>(packed_),
                                      source_.columns, output, output_stride});
    }
    multiply(kernels_, Threads(),
             {left, {&rows, 1}, {}, source_.depth, packed_, source_.columns, output, output_stride});
  }

 private:
  const KernelTable& kernels_;
  const MatrixSource& source_;
  const float* packed_;
  bool is_bfloat16_;
};

float element_of(const MatrixSource& matrix, int64_t row, int64_t column) {
  return static_cast<const float*>(
      matrix.data)[matrix.transposed ? column * matrix.stride + row : row * matrix.stride + column];
}

// The products of one query, with the scale applied before they must fit a float.
void score_in_float64(const AttentionHead& head, const float* query, float* row) {
  for (int64_t key = 0; key < head.values.depth; ++key) {
    double sum = 0;
    for (int64_t k = 0; k < head.keys.depth; ++k)
      sum += double{query[k]} * element_of(head.keys, k, std::min(key, head.keys.columns - 1));
    row[key] = static_cast<float>(sum * head.scale);
  }
}

// For a query whose output is not finite. The tiles multiply hidden values by 0, and sum before they scale or divide,
// so the definition may not be to blame. `row` holds the weights, and `share` is one over their factor.
void attend_plainly(const KernelTable& kernels, const AttentionHead& head, int64_t query, float* row, float share,
                    Weigh weigh, Sees sees) {
  const float* features = head.queries + query * head.query_stride;
  if (std::isnan(share) && kernels.are_finite({features, 0}, 1, head.keys.depth)) {
    score_in_float64(head, features, row);
    share = 1 / weigh(query, row, 1);
  }
  if (std::isnan(share)) return;
  for (int64_t first = 0; first < head.values.columns; first += kWidestPanel) {
    const int64_t count = std::min<int64_t>(kWidestPanel, head.values.columns - first);
    std::array<double, kWidestPanel> sums{};
    for (int64_t key = 0; key < head.values.depth; ++key) {
      if (row[key] == 0 && !sees(query, key)) continue;
      const double weight = row[key] * share;
      for (int64_t i = 0; i < count; ++i) sums[i] += weight * element_of(head.values, key, first + i);
    }
    // Rounded weights may add up to over 1, but a mean of finite values is finite.
    std::transform(sums.begin(), sums.begin() + count, head.output + query * head.output_stride + first,
                   [](double sum) {
                     return static_cast<float>(std::isfinite(sum) ? std::clamp<double>(sum, -FLT_MAX, FLT_MAX) : sum);
                   });
  }
}

}  // namespace

int64_t attention_scratch_size(const KernelTable& kernels, int64_t head_size, int64_t key_count, int64_t value_size) {
  // Neither the values' packed size nor a block of scores grows steadily with the keys, so these are upper bounds.
  const int64_t values = packed_size(kernels, key_count, std::max(value_size, kMostLooseColumns + 1));
  const int64_t most_scores = checked_multiply(kMostQueriesPerBlock, score_stride(key_count));
  const int64_t scores =
      std::clamp(processor().level2_bytes / 8 / int64_t{sizeof(float)}, most_scores / 2, most_scores);
  return checked_add(checked_add(packed_size(kernels, head_size, std::max<int64_t>(key_count, 1)), values),
                     round_up<int64_t>(scores, kAlignment / sizeof(float)));
}

void attend(const KernelTable& kernels, const AttentionHead& head, float* scratch, Weigh weigh, Sees sees) {
  const int64_t key_count = head.values.depth;
  const int64_t stride = score_stride(key_count);
  float* packed_values = scratch + packed_size(kernels, head.keys.depth, head.keys.columns);
  float* scores = packed_values + packed_size(kernels, key_count, head.values.columns);
  const Factor keys(kernels, head.keys, head, scratch);
  const Factor values(kernels, head.values, head, packed_values);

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
      shares[row] = key_count > 0 ? 1 / weigh(first + row, scores + row * stride, head.scale) : 1;
    }

    float* output = head.output + first * head.output_stride;
    values.multiply_into(scores, {count, stride}, output, head.output_stride);
    kernels.binary(Binary::Mul, {output, head.output_stride}, {shares.data(), 1, 0},
                   {output, head.output_stride, count, head.values.columns});

    if (kernels.are_finite({output, head.output_stride}, count, head.values.columns)) continue;
    for (int64_t row = 0; row < count; ++row) {
      if (!kernels.are_finite({output + row * head.output_stride, 0}, 1, head.values.columns))
        attend_plainly(kernels, head, first + row, scores + row * stride, shares[row], weigh, sees);
    }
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
