#include "kernels/packing.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/allocator.h"
#include "base/arithmetic.h"

namespace loadstone::kernels {
namespace {

struct Panel {
  int64_t first_column;
  int64_t columns;
  int64_t width;
  float* data;
};

const std::byte* source_element(const MatrixSource& source, int64_t index) {
  return static_cast<const std::byte*>(source.data) + index * int64_t{sizeof(float)};
}

void pack_panel(const KernelTable& kernels, const MatrixSource& source, const Panel& panel) {
  if (panel.columns < panel.width) std::fill_n(panel.data, source.depth * panel.width, 0.0F);
  const size_t row_bytes = static_cast<size_t>(panel.columns) * sizeof(float);
  if (!source.transposed) {
    for (int64_t k = 0; k < source.depth; ++k) {
      std::memcpy(panel.data + k * panel.width, source_element(source, k * source.stride + panel.first_column),
                  row_bytes);
    }
    return;
  }

  // A block of the depth at a time, so that the rows being written stay in the first-level cache.
  constexpr int64_t kBlock = 64;
  std::array<float, kBlock * kWidestPanel> block;
  const int64_t channels = source.depth / source.taps;
  for (int64_t first = 0; first < source.depth; first += kBlock) {
    const int64_t count = std::min(kBlock, source.depth - first);
    float* target = source.taps == 1 ? panel.data + first * panel.width : block.data();
    kernels.transpose(source_element(source, panel.first_column * source.stride + first), source.stride, panel.columns,
                      count, target, panel.width);
    for (int64_t k = first; source.taps > 1 && k < first + count; ++k) {
      std::memcpy(panel.data + (k % source.taps * channels + k / source.taps) * panel.width,
                  target + (k - first) * panel.width, row_bytes);
    }
  }
}

// The source is the steps from `first_step` on, of panels that have `depth` steps.
void pack_part(const KernelTable& kernels, const Threads& threads, const MatrixSource& source, int64_t depth,
               int64_t first_step, float* packed) {
  threads.for_ranges(ceil_div(source.columns, kernels.panel_width), source.depth * kernels.panel_width,
                     [&](int64_t first, int64_t last) {
                       for (int64_t column = first * kernels.panel_width; column < last * kernels.panel_width;
                            column += kernels.panel_width) {
                         const int64_t columns = std::min(kernels.panel_width, source.columns - column);
                         const int64_t width = round_up(columns, kernels.lanes);
                         pack_panel(kernels, source,
                                    {column, columns, width, packed + column * depth + first_step * width});
                       }
                     });
}

void pack_columns(const MatrixSource& source, float* packed) {
  const int64_t channels = source.depth / source.taps;
  const int64_t depth_step = source.transposed ? 1 : source.stride;
  for (int64_t column = 0; column < source.columns; ++column) {
    const int64_t start = source.transposed ? column * source.stride : column;
    for (int64_t tap = 0; tap < source.taps; ++tap) {
      for (int64_t channel = 0; channel < channels; ++channel)
        std::memcpy(packed++, source_element(source, start + (channel * source.taps + tap) * depth_step),
                    sizeof(float));
    }
  }
}

}  // namespace

// Each column's sum ends by adding up a vector's lanes, which costs about as much as 8 steps of a tile.
bool is_packed_by_columns(const KernelTable& kernels, int64_t depth, int64_t columns) {
  return columns <= std::min(ceil_div<int64_t>(kernels.lanes, 4), kMostLooseColumns) && depth >= 16 * columns;
}

int64_t packed_size(const KernelTable& kernels, int64_t depth, int64_t columns) {
  const int64_t width = is_packed_by_columns(kernels, depth, columns) ? columns : round_up(columns, kernels.lanes);
  return round_up<int64_t>(checked_multiply(depth, width), kAlignment / sizeof(float));
}

int64_t packed_offset(const KernelTable& kernels, int64_t depth, int64_t columns, int64_t step, int64_t column) {
  if (is_packed_by_columns(kernels, depth, columns)) return column * depth + step;
  const int64_t first = column - column % kernels.panel_width;
  return first * depth + step * std::min(kernels.panel_width, round_up(columns, kernels.lanes) - first) + column -
         first;
}

void pack(const KernelTable& kernels, const Threads& threads, const MatrixSource& source, float* packed) {
  if (source.depth == 0) return;
  if (is_packed_by_columns(kernels, source.depth, source.columns)) return pack_columns(source, packed);
  pack_part(kernels, threads, source, source.depth, 0, packed);
}

void pack(const KernelTable& kernels, const Threads& threads, const MatrixSource& source, float* packed,
          FunctionRef<void(size_t)> done) {
  constexpr int64_t kFloatsPerPart = int64_t{1} << 20;
  if (source.depth * source.columns <= kFloatsPerPart || is_packed_by_columns(kernels, source.depth, source.columns))
    return pack(kernels, threads, source, packed);
  const int64_t stored_rows = source.transposed ? source.columns : source.depth;
  const int64_t rows =
      round_up(ceil_div(kFloatsPerPart, source.stride), source.transposed ? kernels.panel_width * threads.count() : 1);
  for (int64_t first = 0; first < stored_rows; first += rows) {
    MatrixSource part = source;
    part.data = source_element(source, first * source.stride);
    const int64_t count = (source.transposed ? part.columns : part.depth) = std::min(rows, stored_rows - first);
    pack_part(kernels, threads, part, source.depth, source.transposed ? 0 : first,
              packed + (source.transposed ? first * source.depth : 0));
    done(static_cast<size_t>((first + count) * source.stride) * sizeof(float));
  }
}

}  // namespace loadstone::kernels
