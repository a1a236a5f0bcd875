// Few rows are bound by memory, and decode the weights in registers. More rows share a decoded slice of each panel,
// which the float tiles then multiply.
#include "kernels/code_product.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "base/copy.h"

namespace loadstone::kernels {
namespace {

// Decoding into memory and multiplying costs about as much as this many rows decoded in registers.
constexpr int64_t kMostRowsInRegisters = 2;
// A decoded slice of the widest panel is 32 KB, and stays in the first-level cache.
constexpr int64_t kSliceDepth = 128;
// Each block of rows decodes the weights again, which this many make up for.
constexpr int64_t kRowsPerDecoding = int64_t{40} * kTileRows;

CodePanel panel_of(const KernelTable& kernels, const CodeProduct& product, int64_t number) {
  CodePanel panel = product.first_panel;
  const int64_t offset = number * product.blocks * kernels.panel_width;
  panel.words += offset * (panel.block_size * panel.bits / 32);
  panel.scales += offset;
  if (panel.zero_codes != nullptr) panel.zero_codes += offset;
  if (panel.zero_points != nullptr) panel.zero_points += offset;
  return panel;
}

}  // namespace

Tensor pack_by_panel(const KernelTable& kernels, const Threads& threads, ElementType type, const void* source,
                     int64_t columns, int64_t count) {
  const int64_t width = kernels.panel_width;
  Tensor packed(type, {ceil_div(columns, width), count, width});
  if (columns % width != 0) fill_with_zeros(packed);
  threads.for_ranges(packed.shape()[0], count * width + 1, [&](int64_t first, int64_t last) {
    for (int64_t column = first * width; column < last * width; column += width) {
      const int64_t used = std::min(width, columns - column);
      const std::byte* from = static_cast<const std::byte*>(source) + column * count * bits_of(type) / 8;
      if (bits_of(type) == 32) {
        kernels.transpose(from, count, used, count, packed.data<uint32_t>() + column * count, width);
        continue;
      }
      for (int64_t i = 0; i < used * count; ++i)
        packed.data()[column * count + i % count * width + i / count] = from[i];
    }
  });
  return packed;
}

int64_t code_product_scratch_size(const KernelTable& kernels) { return kSliceDepth * kernels.panel_width; }

void multiply(const KernelTable& kernels, const Threads& threads, const CodeProduct& product, float* scratch) {
  const int64_t panels = ceil_div(product.columns, kernels.panel_width);
  const int64_t blocks = ceil_div(product.rows, kRowsPerDecoding);
  threads.for_cost((product.rows + 2) * product.depth * product.columns / 4)
      .for_each(blocks * panels, [&](int64_t task, int thread) {
        const CodePanel panel = panel_of(kernels, product, task % panels);
        const int64_t column = task % panels * kernels.panel_width;
        const int64_t columns = std::min(kernels.panel_width, product.columns - column);
        const int64_t first_row = product.rows * (task / panels) / blocks;
        const int64_t row_count = product.rows * (task / panels + 1) / blocks - first_row;
        const float* bias = product.bias != nullptr ? product.bias + column : nullptr;
        float* output = product.output + first_row * product.columns + column;
        float* decoded = scratch + thread * code_product_scratch_size(kernels);

        std::array<const float*, kRowsPerDecoding> rows;
        for (int64_t row = 0; row < row_count; ++row) rows[row] = product.left + (first_row + row) * product.depth;
        if (product.rows <= kMostRowsInRegisters || product.depth == 0) {
          for (int64_t row = 0; row < row_count; ++row, output += product.columns) {
            kernels.multiply_codes(panel, rows[row], product.depth, decoded);
            for (int64_t i = 0; i < columns; ++i) output[i] = decoded[i] + (bias != nullptr ? bias[i] : 0);
          }
          return;
        }
        for (int64_t k = 0; k < product.depth; k += kSliceDepth) {
          const int64_t depth = std::min(kSliceDepth, product.depth - k);
          kernels.decode_panel(panel, k, k + depth, round_up(columns, kernels.lanes), decoded);
          kernels.multiply_panel({.rows = rows.data(),
                                  .row_count = row_count,
                                  .segments = &k,
                                  .segment_count = 1,
                                  .segment_depth = depth,
                                  .panel = decoded,
                                  .columns = columns,
                                  .output = output,
                                  .output_stride = product.columns,
                                  .accumulate = k > 0,
                                  .after = {.bias = k == 0 ? bias : nullptr},
                                  .upcoming = decoded});
        }
      });
}

}  // namespace loadstone::kernels
