// The loops, from the outside in: blocks of rows, panels, slices of the depth, tiles. A block of rows stays in the
// second-level cache while the packed matrix streams past it in storage order, one slice prefetched during the last.
#include "kernels/matrix_product.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "kernels/dispatch.h"

namespace loadstone::kernels {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
// So that a thread that is held up leaves little for the others to wait on.
constexpr int64_t kTasksPerThread = 8;
// About this many multiply-adds take as long as adding one float to another in cache.
constexpr int64_t kMultiplyAddsPerCost = 4;

constexpr std::array<int64_t, 1> kOneSegment = {0};

class BlockedProduct {
 public:
  BlockedProduct(const KernelTable& kernels, const MatrixProduct& product)
      : kernels_(kernels),
        product_(product),
        segments_(product.segments.empty() ? kOneSegment : product.segments),
        depth_(std::ssize(segments_) * product.segment_depth),
        rows_(count_rows(product.rows)) {}

  void run(const Threads& threads) {
    if (rows_ == 0 || product_.columns == 0) return;
    if (depth_ == 0) return apply_after_steps_to_zeros();
    choose_slices();

    // Reading the packed matrix costs about as much as a tile of rows, however few there are.
    const int64_t work = std::max<int64_t>(rows_, kTileRows) * depth_ * product_.columns;
    // A convolution's rows overlap, and so take less cache.
    const int64_t new_per_row = std::clamp(product_.rows.back().step, product_.segment_depth, depth_);
    for_each_block(threads, rows_, new_per_row * kFloatBytes, ceil_div(product_.columns, kernels_.panel_width), work,
                   [&](const ProductBlock& block) { multiply_block(block); });
  }

 private:
  // A slice is whole segments, or a part of one. It and the next take a quarter of the second-level cache. Slices
  // that fit the first level were no faster, since each costs a pass over the output. The size decides the order of
  // additions, so it depends on the processor alone.
  void choose_slices() {
    const int64_t slice_bytes = processor().level2_bytes / 8;
    const int64_t most = rows_ == 1 ? depth_ : std::max<int64_t>(slice_bytes / (kernels_.panel_width * kFloatBytes), 1);
    const auto even_part = [](int64_t total, int64_t limit) { return ceil_div(total, ceil_div(total, limit)); };
    slice_depth_ = even_part(product_.segment_depth, most);
    slice_segments_ = even_part(std::ssize(segments_), std::max<int64_t>(most / product_.segment_depth, 1));
  }

  void multiply_block(const ProductBlock& block) const {
    std::array<const float*, kMostBlockRows> rows;
    locate_rows(product_.left, product_.rows, block.first_row, block.row_count, rows.data());
    for (int64_t panel = block.first_panel; panel < block.end_panel; ++panel) {
      multiply_panel({rows.data(), static_cast<size_t>(block.row_count)}, block.first_row,
                     panel * kernels_.panel_width);
    }
  }

  void multiply_panel(std::span<const float* const> rows, int64_t first_row, int64_t column) const {
    const int64_t columns = std::min(kernels_.panel_width, product_.columns - column);
    const int64_t width = round_up(columns, kernels_.lanes);
    const float* packed_end = product_.packed_right + depth_ * round_up(product_.columns, kernels_.lanes);
    const AfterSteps after = after_steps_from(product_.after, first_row, column);

    for (int64_t segment = 0; segment < std::ssize(segments_); segment += slice_segments_) {
      for (int64_t k = 0; k < product_.segment_depth; k += slice_depth_) {
        const int64_t count = std::min(slice_segments_, std::ssize(segments_) - segment);
        const int64_t depth = std::min(slice_depth_, product_.segment_depth - k);
        const int64_t done = segment * product_.segment_depth + k;
        const int64_t part_of_segment = segments_[segment] + k;
        const float* slice = product_.packed_right + column * depth_ + done * width;
        const float* next_slice = slice + count * depth * width;
        PanelProduct step = {
            .rows = rows.data(),
            .row_count = std::ssize(rows),
            .segments = count == 1 ? &part_of_segment : &segments_[segment],
            .segment_count = count,
            .segment_depth = depth,
            .panel = slice,
            .columns = columns,
            .output = product_.output + first_row * product_.output_stride + column,
            .output_stride = product_.output_stride,
            .accumulate = done > 0,
            // The first slice adds the residual, since it may lie where that slice's result goes.
            .after = done == 0 ? after : AfterSteps{},
            .upcoming = next_slice,
            .upcoming_count = std::min<int64_t>(next_slice - slice, packed_end - next_slice),
        };
        step.after.activation = done + count * depth == depth_ ? after.activation : Activation{};
        (rows_ == 1 ? kernels_.multiply_one_row : kernels_.multiply_panel)(step);
      }
    }
  }

  void apply_after_steps_to_zeros() const {
    for (int64_t row = 0; row < rows_; ++row) {
      const AfterSteps after = after_steps_from(product_.after, row, 0);
      float* output = product_.output + row * product_.output_stride;
      for (int64_t i = 0; i < product_.columns; ++i) {
        output[i] = (after.bias != nullptr ? after.bias[i] : 0) + (after.residual != nullptr ? after.residual[i] : 0);
      }
      kernels_.unary(after.activation, output, output, product_.columns);
    }
  }

  const KernelTable& kernels_;
  const MatrixProduct& product_;
  std::span<const int64_t> segments_;
  int64_t depth_;
  int64_t rows_;
  int64_t slice_depth_ = 0;
  int64_t slice_segments_ = 0;
};

}  // namespace

void for_each_block(const Threads& all_threads, int64_t rows, int64_t row_bytes, int64_t panels, int64_t multiply_adds,
                    FunctionRef<void(const ProductBlock&)> multiply) {
  if (rows == 0 || panels == 0) return;
  // A block takes up to a quarter of the second-level cache, which leaves room for its output.
  const int64_t fitting = processor().level2_bytes / 4 / std::max<int64_t>(row_bytes, 1);
  const int64_t rows_per_block = std::clamp(fitting - fitting % kTileRows, kFewestBlockRows, kMostBlockRows);
  const Threads threads = all_threads.for_cost(multiply_adds / kMultiplyAddsPerCost);
  const int64_t wanted_tasks = threads.count() > 1 ? threads.count() * kTasksPerThread : 1;
  const int64_t tiles = ceil_div<int64_t>(rows, kTileRows);
  const int64_t blocks = std::max(ceil_div(rows, rows_per_block),
                                  std::min(ceil_div(wanted_tasks, panels), ceil_div(rows, kFewestBlockRows)));
  const int64_t groups = std::min(panels, ceil_div(wanted_tasks, blocks));

  threads.for_each(blocks * groups, [&](int64_t task, int) {
    const int64_t block = task / groups;
    const int64_t group = task % groups;
    const int64_t first_row = tiles * block / blocks * kTileRows;
    const int64_t end_row = std::min(tiles * (block + 1) / blocks * kTileRows, rows);
    multiply({first_row, end_row - first_row, panels * group / groups, panels * (group + 1) / groups});
  });
}

int64_t count_rows(std::span<const RowLevel> levels) {
  int64_t rows = 1;
  for (const RowLevel& level : levels) rows *= level.count;
  return rows;
}

void multiply(const KernelTable& kernels, const Threads& threads, const MatrixProduct& product) {
  BlockedProduct(kernels, product).run(threads);
}

void share_products(const Threads& threads, int64_t count, int64_t multiply_adds,
                    FunctionRef<void(int64_t, const Threads&, int)> product) {
  if (count % threads.count() == 0 || count >= threads.count() * kTasksPerThread / 2) {
    threads.for_cost(count * (multiply_adds / kMultiplyAddsPerCost)).for_each(count, [&](int64_t index, int thread) {
      product(index, threads.alone(), thread);
    });
  } else {
    for (int64_t index = 0; index < count; ++index) product(index, threads, 0);
  }
}

AfterSteps after_steps_from(AfterSteps after, int64_t row, int64_t column) {
  if (after.bias != nullptr) after.bias += column;
  if (after.residual != nullptr) after.residual += row * after.residual_stride + column;
  return after;
}

}  // namespace loadstone::kernels
