#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/thread_pool.h"
#include "kernels/packing.h"

namespace loadstone::kernels {

struct RowLevel {
  int64_t count;
  int64_t step;
};

// With 8 tiles per block of rows, the packed matrix streams slowly enough for main memory. More than 40 gain nothing.
inline constexpr int64_t kFewestBlockRows = int64_t{8} * kTileRows;
inline constexpr int64_t kMostBlockRows = int64_t{40} * kTileRows;

struct ProductBlock {
  int64_t first_row;
  int64_t row_count;
  int64_t first_panel;
  int64_t end_panel;
};

// Cuts a product into blocks for the caches and the threads. A row takes `row_bytes` of cache.
void for_each_block(const Threads& threads, int64_t rows, int64_t row_bytes, int64_t panels, int64_t multiply_adds,
                    FunctionRef<void(const ProductBlock&)> multiply);

// How many columns one call of a staged product takes. Their panels stay in the second-level cache for all its tiles.
int64_t staged_columns(int64_t column_bytes);

int64_t count_rows(std::span<const RowLevel> levels);

template <class T>
void locate_rows(const T* left, std::span<const RowLevel> levels, int64_t first_row, int64_t count, const T** rows) {
  const RowLevel inner = levels.back();
  for (int64_t done = 0; done < count;) {
    const T* start = left;
    int64_t rest = first_row + done;
    for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
      start += rest % level->count * level->step;
      rest /= level->count;
    }
    const int64_t run = std::min(count - done, inner.count - (first_row + done) % inner.count);
    for (int64_t i = 0; i < run; ++i) rows[done + i] = start + i * inner.step;
    done += run;
  }
}

// output = epilogue(left x right), where `left` is read where it lies.
struct MatrixProduct {
  const float* left = nullptr;
  // The rows of `left` start at the points of a grid, outermost level first: one level for a matrix, and the batch
  // and each spatial axis for a convolution.
  std::span<const RowLevel> rows;
  // Each row is runs of `segment_depth` elements at these offsets. Empty means one run, at 0.
  std::span<const int64_t> segments;
  int64_t segment_depth = 0;

  StoredFloats packed_right;
  int64_t columns = 0;

  float* output = nullptr;
  int64_t output_stride = 0;
  Epilogue epilogue;

  // For a product with only some segments of the packed matrix: the number of each, and how many it has. Such a matrix
  // must not be packed by columns.
  std::span<const int64_t> packed_segments;
  int64_t packed_segment_count = 0;
};

// Blocks the product for the caches and shares it among the threads. The result does not depend on their number.
void multiply(const KernelTable& kernels, const Threads& threads, const MatrixProduct& product);

// KernelTable::multiply_panel for a panel of 16-bit floats, of which there are at most kWidenedFloats. Widening it once
// for all the rows costs less than widening it for each tile.
void multiply_widened_panel(const KernelTable& kernels, PanelProduct product, StoredFloats panel);

// For a panel of any format, at which `product.panel` points too.
inline void multiply_stored_panel(const KernelTable& kernels, const PanelProduct& product, StoredFloats panel) {
  panel.is_narrow() ? multiply_widened_panel(kernels, product, panel) : kernels.multiply_panel(product);
}

// Whether a product of this depth writes each output once. A deeper one keeps partial sums in the output, so it must
// add a residual that lies there first, which rounds differently from adding it to the product.
bool writes_outputs_once(const KernelTable& kernels, int64_t depth, FloatFormat format);

// One row times a matrix that is read where it lies, for when packing would cost more than the product.
bool can_multiply_unpacked(const KernelTable& kernels, const MatrixSource& right);
void multiply_unpacked(const KernelTable& kernels, const Threads& threads, const float* row, const MatrixSource& right,
                       float* output);

// Runs `count` independent products of `multiply_adds` each: side by side where they divide well among the threads,
// otherwise in turn. Each is told which threads it may use, and which thread's scratch memory.
void share_products(const Threads& threads, int64_t count, int64_t multiply_adds,
                    FunctionRef<void(int64_t index, const Threads& threads, int thread)> product);

// The epilogue of the part of an output that starts at this row and column.
inline Epilogue epilogue_from(const Epilogue& epilogue, int64_t row, int64_t column) {
  return {epilogue.bias != nullptr ? epilogue.bias + column : nullptr,
          epilogue.residual != nullptr ? epilogue.residual + row * epilogue.residual_stride + column : nullptr,
          epilogue.residual_stride, epilogue.activation};
}

}  // namespace loadstone::kernels
