// The loops, from the outside in: blocks of rows, slices of the depth, panels, tiles. A block's slice stays in the
// second-level cache while the packed matrix streams past it, each panel's slice prefetched during the last.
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
// A product of one row deals its depth out over four sums.
constexpr int64_t kDeepestSliceOfOneRow = 4 * kMostTermsPerSum;

// A slice and the next take a quarter of the second-level cache. Slices that fit the first level were no faster, since
// each costs a pass over the output. The size decides the order of additions, so it depends on the processor alone.
// A slice of 16-bit weights must also fit the room in which it is widened.
int64_t deepest_slice(const KernelTable& kernels, FloatFormat format) {
  const int64_t floats = format == FloatFormat::Float32 ? processor().level2_bytes / 8 / kFloatBytes : kWidenedFloats;
  return std::clamp<int64_t>(floats / kernels.panel_width, 1, kMostTermsPerSum);
}

class BlockedProduct {
 public:
  BlockedProduct(const KernelTable& kernels, const MatrixProduct& product)
      : kernels_(kernels),
        product_(product),
        segments_(product.segments.empty() ? kOneSegment : product.segments),
        depth_(std::ssize(segments_) * product.segment_depth),
        rows_(count_rows(product.rows)),
        stays_in_cache_(rows_ > 2 * kMostBlockRows &&
                        depth_ * product.columns * kFloatBytes <= processor().level2_bytes / 4) {}

  void run(const Threads& threads) {
    if (rows_ == 0 || product_.columns == 0) return;
    if (depth_ == 0) return apply_epilogue_to_zeros();
    choose_slices();

    // Reading the packed matrix costs about as much as a tile of rows, however few there are.
    const int64_t work = std::max<int64_t>(rows_, kTileRows) * depth_ * product_.columns;
    // A convolution's rows overlap, and so take less cache.
    const int64_t new_per_row = std::clamp(product_.rows.back().step, slice_depth_, slice_depth_ * slice_segments_);
    // Rows that lie a large power of two apart compete for the same cache sets, as if they were half that long.
    const int64_t step = product_.rows.back().step;
    for_each_block(threads, rows_, std::max(new_per_row * (stays_in_cache_ ? 2 : 1), (step & -step) / 2) * kFloatBytes,
                   ceil_div(product_.columns, kernels_.panel_width), work,
                   [&](const ProductBlock& block) { multiply_block(block); });
  }

 private:
  bool is_partial() const { return !product_.packed_segments.empty(); }

  // A slice is whole segments, or a part of one.
  void choose_slices() {
    const int64_t most = rows_ == 1 ? kDeepestSliceOfOneRow : deepest_slice(kernels_, product_.packed_right.format());
    const auto even_part = [](int64_t total, int64_t limit) { return ceil_div(total, ceil_div(total, limit)); };
    slice_depth_ = even_part(product_.segment_depth, most);
    slice_segments_ =
        is_partial() ? 1 : even_part(std::ssize(segments_), std::max<int64_t>(most / product_.segment_depth, 1));
  }

  void multiply_block(const ProductBlock& block) const {
    std::array<const float*, kMostBlockRows> rows;
    locate_rows(product_.left, product_.rows, block.first_row, block.row_count, rows.data());
    if (!is_partial() && is_packed_by_columns(kernels_, depth_, product_.columns))
      return multiply_columns(rows.data(), block);
    for (int64_t segment = 0; segment < std::ssize(segments_); segment += slice_segments_) {
      for (int64_t k = 0; k < product_.segment_depth; k += slice_depth_) multiply_slice(rows.data(), block, segment, k);
    }
  }

  void multiply_columns(const float* const* rows, const ProductBlock& block) const {
    std::array<float, kMostBlockRows * kMostLooseColumns> sums;
    kernels_.multiply_columns({rows, block.row_count, segments_.data(), std::ssize(segments_), product_.segment_depth,
                               product_.packed_right.floats(), product_.columns, sums.data(), product_.columns});
    kernels_.finish_rows({sums.data(), product_.columns}, epilogue_from(product_.epilogue, block.first_row, 0),
                         {product_.output + block.first_row * product_.output_stride, product_.output_stride,
                          block.row_count, product_.columns});
  }

  int64_t width_of(int64_t panel) const {
    return std::min(kernels_.panel_width, round_up(product_.columns, kernels_.lanes) - panel * kernels_.panel_width);
  }

  StoredFloats slice_of(int64_t panel, int64_t first_step) const {
    int64_t depth = depth_;
    if (is_partial()) {
      const int64_t length = product_.segment_depth;
      depth = product_.packed_segment_count * length;
      first_step = product_.packed_segments[first_step / length] * length + first_step % length;
    }
    return product_.packed_right + panel * kernels_.panel_width * depth + first_step * width_of(panel);
  }

  // Rows mostly follow each other, so the next block's lie after this one's last element. Each panel fetches a part.
  void fetch_next_rows(const float* const* rows, const ProductBlock& block, int64_t panel, PanelProduct& step) const {
    const float* last = rows[block.row_count - 1];
    if (block.first_row + block.row_count == rows_ || last < rows[0]) return;
    step.upcoming_count = (last - rows[0]) / (block.end_panel - block.first_panel);
    step.upcoming = last + step.segments[step.segment_count - 1] + (panel - block.first_panel) * step.upcoming_count;
  }

  void multiply_slice(const float* const* rows, const ProductBlock& block, int64_t segment, int64_t k) const {
    const int64_t count = std::min(slice_segments_, std::ssize(segments_) - segment);
    const int64_t depth = std::min(slice_depth_, product_.segment_depth - k);
    const int64_t done = segment * product_.segment_depth + k;
    const int64_t rest = depth_ - done - count * depth;
    const int64_t part_of_segment = segments_[segment] + k;
    for (int64_t panel = block.first_panel; panel < block.end_panel; ++panel) {
      const int64_t column = panel * kernels_.panel_width;
      const StoredFloats slice = slice_of(panel, done);
      PanelProduct step = {
          .rows = rows,
          .row_count = block.row_count,
          .segments = count == 1 ? &part_of_segment : &segments_[segment],
          .segment_count = count,
          .segment_depth = depth,
          .panel = slice.floats(),
          .columns = std::min(kernels_.panel_width, product_.columns - column),
          .output = product_.output + block.first_row * product_.output_stride + column,
          .output_stride = product_.output_stride,
          .accumulate = done > 0,
          .epilogue = rest == 0 ? epilogue_from(product_.epilogue, block.first_row, column) : Epilogue{},
          .upcoming = product_.packed_right.floats(),
      };
      // A residual that lies in the output is where the partial sums start.
      if (product_.epilogue.residual == product_.output && (done > 0 || rest > 0)) {
        step.accumulate = true;
        step.epilogue.residual = nullptr;
      }
      // After the block's last slice, this thread's next task most likely starts at the next panel.
      const bool turns = panel + 1 == block.end_panel;
      const int64_t next = turns && rest > 0 ? block.first_panel : panel + 1;
      if (stays_in_cache_) {
        fetch_next_rows(rows, block, panel, step);
      } else if (width_of(next) > 0) {
        step.upcoming = slice_of(next, !turns ? done : rest > 0 ? depth_ - rest : 0).floats();
        step.upcoming_count = slice.as_float32_count(
            width_of(next) * (turns && rest > 0 ? std::min(rest, count * depth) : count * depth));
      }
      if (rows_ > 1) {
        multiply_stored_panel(kernels_, step, slice);
      } else if (slice.is_narrow()) {
        kernels_.multiply_one_narrow_row(step, slice.codes(), slice.format(), width_of(panel));
      } else {
        kernels_.multiply_one_row(step, width_of(panel));
      }
    }
  }

  void apply_epilogue_to_zeros() const {
    for (int64_t row = 0; row < rows_; ++row) {
      for (int64_t column = 0; column < product_.columns; column += kWidestPanel) {
        constexpr std::array<float, kWidestPanel> kZeros{};
        kernels_.finish_rows({kZeros.data(), 0}, epilogue_from(product_.epilogue, row, column),
                             {product_.output + row * product_.output_stride + column, 0, 1,
                              std::min<int64_t>(kWidestPanel, product_.columns - column)});
      }
    }
  }

  const KernelTable& kernels_;
  const MatrixProduct& product_;
  std::span<const int64_t> segments_;
  int64_t depth_;
  int64_t rows_;
  bool stays_in_cache_;  // The packed matrix, from one block to the next. Then the rows are what is worth prefetching.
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

int64_t staged_columns(int64_t column_bytes) {
  const int64_t fitting = processor().level2_bytes / 2 / std::max<int64_t>(column_bytes, 1);
  return std::clamp<int64_t>(fitting - fitting % kWidestPanel, kWidestPanel, kMostStagedColumns);
}

int64_t count_rows(std::span<const RowLevel> levels) {
  int64_t rows = 1;
  for (const RowLevel& level : levels) rows *= level.count;
  return rows;
}

void multiply(const KernelTable& kernels, const Threads& threads, const MatrixProduct& product) {
  BlockedProduct(kernels, product).run(threads);
}

void multiply_widened_panel(const KernelTable& kernels, PanelProduct product, StoredFloats panel) {
  WidenedSlice slice;
  kernels.widen(panel.codes(), panel.format(), slice.data(),
                product.segment_count * product.segment_depth * round_up(product.columns, kernels.lanes));
  product.panel = slice.data();
  kernels.multiply_panel(product);
}

bool writes_outputs_once(const KernelTable& kernels, int64_t depth, FloatFormat format) {
  return depth <= deepest_slice(kernels, format);
}

bool can_multiply_unpacked(const KernelTable& kernels, const MatrixSource& right) {
  return right.depth > 0 && (right.transposed || right.columns >= kernels.lanes);
}

void multiply_unpacked(const KernelTable& kernels, const Threads& threads, const float* row, const MatrixSource& right,
                       float* output) {
  const auto* matrix = static_cast<const float*>(right.data);
  const int64_t width = kernels.panel_width;
  // The last range takes the rest, so that none is narrower than a vector.
  const int64_t panels = std::max<int64_t>(right.columns / width, 1);
  threads.for_ranges(panels, right.depth * width, [&](int64_t first_panel, int64_t end_panel) {
    const int64_t end = end_panel == panels ? right.columns : end_panel * width;
    for (int64_t done = first_panel * width; done < end;) {
      if (right.transposed) {
        std::array<const float*, kWidestPanel> columns;
        const int64_t count = std::min(width, end - done);
        for (int64_t i = 0; i < count; ++i) columns[i] = matrix + (done + i) * right.stride;
        kernels.multiply_columns({columns.data(), count, kOneSegment.data(), 1, right.depth, row, 1, output + done, 1});
        done += count;
        continue;
      }
      // The kernel reads whole vectors, so the last one starts early and computes some columns again.
      const int64_t first = std::min(done, end - kernels.lanes);
      const int64_t count = std::min(width, (end - first) / kernels.lanes * kernels.lanes);
      for (int64_t k = 0; k < right.depth; k += kDeepestSliceOfOneRow) {
        kernels.multiply_one_row({&row, 1, &k, 1, std::min(kDeepestSliceOfOneRow, right.depth - k),
                                  matrix + k * right.stride + first, count, output + first, 0, k > 0},
                                 right.stride);
      }
      done = first + count;
    }
  });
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

}  // namespace loadstone::kernels
