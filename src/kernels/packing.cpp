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
  std::byte* data;
};

const std::byte* source_element(const MatrixSource& source, int64_t index) {
  return static_cast<const std::byte*>(source.data) + index * bytes_per_float(source.format);
}

// As KernelTable::transpose, for 16-bit elements.
void transpose_codes(const void* source, int64_t source_stride, int64_t rows, int64_t columns, void* target,
                     int64_t target_stride) {
  for (int64_t row = 0; row < rows; ++row) {
    const auto* from = static_cast<const std::byte*>(source) + row * source_stride * 2;
    for (int64_t column = 0; column < columns; ++column)
      std::memcpy(static_cast<uint16_t*>(target) + column * target_stride + row, from + column * 2, 2);
  }
}

void pack_panel(const KernelTable& kernels, const MatrixSource& source, const Panel& panel) {
  const int64_t row_step = panel.width * bytes_per_float(source.format);
  if (panel.columns < panel.width) std::fill_n(panel.data, source.depth * row_step, std::byte{0});
  const auto row_bytes = static_cast<size_t>(panel.columns * bytes_per_float(source.format));
  if (!source.transposed) {
    for (int64_t k = 0; k < source.depth; ++k)
      std::memcpy(panel.data + k * row_step, source_element(source, k * source.stride + panel.first_column), row_bytes);
    return;
  }

  // A block of the depth at a time, so that the rows being written stay in the first-level cache.
  constexpr int64_t kBlock = 64;
  alignas(kAlignment) std::array<std::byte, kBlock * kWidestPanel * sizeof(float)> block;
  const auto transpose = source.format == FloatFormat::Float32 ? kernels.transpose : transpose_codes;
  const int64_t channels = source.depth / source.taps;
  for (int64_t first = 0; first < source.depth; first += kBlock) {
    const int64_t count = std::min(kBlock, source.depth - first);
    std::byte* target = source.taps == 1 ? panel.data + first * row_step : block.data();
    transpose(source_element(source, panel.first_column * source.stride + first), source.stride, panel.columns, count,
              target, panel.width);
    for (int64_t k = first; source.taps > 1 && k < first + count; ++k) {
      std::memcpy(panel.data + (k % source.taps * channels + k / source.taps) * row_step,
                  target + (k - first) * row_step, row_bytes);
    }
  }
}

std::byte* packed_element(void* packed, const MatrixSource& source, int64_t index) {
  return static_cast<std::byte*>(packed) + index * bytes_per_float(source.format);
}

// The source is the steps from `first_step` on, of panels that have `depth` steps.
void pack_part(const KernelTable& kernels, const Threads& threads, const MatrixSource& source, int64_t depth,
               int64_t first_step, void* packed) {
  threads.for_ranges(
      ceil_div(source.columns, kernels.panel_width), source.depth * kernels.panel_width,
      [&](int64_t first, int64_t last) {
        for (int64_t column = first * kernels.panel_width; column < last * kernels.panel_width;
             column += kernels.panel_width) {
          const int64_t columns = std::min(kernels.panel_width, source.columns - column);
          const int64_t width = round_up(columns, kernels.lanes);
          pack_panel(kernels, source,
                     {column, columns, width, packed_element(packed, source, column * depth + first_step * width)});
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

void pack(const KernelTable& kernels, const Threads& threads, const MatrixSource& source, void* packed) {
  if (source.depth == 0) return;
  if (is_packed_by_columns(kernels, source.depth, source.columns))
    return pack_columns(source, static_cast<float*>(packed));
  pack_part(kernels, threads, source, source.depth, 0, packed);
}

void pack(const KernelTable& kernels, const Threads& threads, const MatrixSource& source, void* packed,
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
              packed_element(packed, source, source.transposed ? first * source.depth : 0));
    done(static_cast<size_t>((first + count) * source.stride * bytes_per_float(source.format)));
  }
}

}  // namespace loadstone::kernels
