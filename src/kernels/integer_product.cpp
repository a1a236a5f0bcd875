// A panel of bytes is a quarter of one of floats, and fits the second-level cache whole. So the depth is not sliced,
// and each sum is finished in one go.
#include "kernels/integer_product.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/allocator.h"
#include "base/arithmetic.h"
#include "kernels/dispatch.h"

namespace loadstone::kernels {
namespace {

int64_t padded_depth(const IntegerLayout& layout) {
  return layout.depthwise ? layout.segment_count : layout.segment_count * round_up<int64_t>(layout.segment_depth, 4);
}

int64_t sums_bytes(const IntegerLayout& layout) {
  return round_up<int64_t>(checked_multiply(layout.columns, sizeof(int32_t)), kAlignment);
}

void pack_column(const IntegerLayout& layout, const IntegerSource& source, int64_t column, int64_t width,
                 int8_t* target, int32_t& total) {
  const auto* bytes = static_cast<const uint8_t*>(source.data) + column * source.column_step;
  const int64_t channels = layout.depth() / source.taps;
  const int64_t padding = layout.depthwise ? 0 : round_up<int64_t>(layout.segment_depth, 4) - layout.segment_depth;
  const int flip = source.is_signed ? 0 : 128;
  int64_t sum = 0;
  for (int64_t tap = 0, k = 0, in_segment = 0; tap < source.taps; ++tap) {
    for (int64_t channel = 0; channel < channels; ++channel, ++k) {
      const auto value = static_cast<int8_t>(bytes[(channel * source.taps + tap) * source.depth_step] ^ flip);
      target[layout.depthwise ? k * width : (k & ~3) * width + (k & 3)] = value;
      sum += value;
      if (++in_segment < layout.segment_depth) continue;
      in_segment = 0;
      k += padding;
    }
  }
  total = static_cast<int32_t>(sum);
}

IntegerAfterSteps after_steps_from(IntegerAfterSteps after, int64_t column) {
  after.offsets += column;
  if (after.right_zero_points != nullptr) after.right_zero_points += column;
  if (after.scales != nullptr) after.scales += column;
  if (after.bias != nullptr) after.bias += column;
  return after;
}

void multiply_byte_block(const IntegerTable& kernels, const IntegerProduct& product, const ProductBlock& block) {
  const IntegerLayout& layout = product.layout;
  std::array<const uint8_t*, kMostBlockRows> rows;
  locate_rows(product.left, product.rows, block.first_row, block.row_count, rows.data());
  std::array<int32_t, kMostBlockRows> row_sums;
  const bool needs_sums = product.after.right_zero_points != nullptr && !layout.depthwise;
  for (int64_t row = 0; needs_sums && row < block.row_count; ++row) {
    uint32_t sum = 0;
    for (const int64_t segment : std::span(product.segments, static_cast<size_t>(layout.segment_count))) {
      sum = std::accumulate(rows[row] + segment, rows[row] + segment + layout.segment_depth, sum);
    }
    row_sums[row] = static_cast<int32_t>(sum);
  }

  const int64_t element_bytes = product.after.result == IntegerAfterSteps::Result::Byte ? 1 : 4;
  for (int64_t panel = block.first_panel; panel < block.end_panel; ++panel) {
    const int64_t column = panel * kernels.panel_width;
    const int64_t columns = std::min(kernels.panel_width, layout.columns - column);
    if (layout.depthwise)
      locate_rows(product.left + column, product.rows, block.first_row, block.row_count, rows.data());
    void* output =
        static_cast<std::byte*>(product.output) + (block.first_row * product.output_stride + column) * element_bytes;
    (layout.depthwise ? kernels.multiply_depthwise : kernels.multiply_panel)({
        .rows = rows.data(),
        .row_count = block.row_count,
        .segments = product.segments,
        .segment_count = layout.segment_count,
        .segment_depth = layout.segment_depth,
        .panel =
            reinterpret_cast<const int8_t*>(product.packed_right) + sums_bytes(layout) + column * padded_depth(layout),
        .columns = columns,
        .row_sums = needs_sums ? row_sums.data() : nullptr,
        .output = output,
        .output_stride = product.output_stride,
        .after = after_steps_from(product.after, column),
    });
    for (int64_t row = 0; row < block.row_count && product.after.activation.function != Unary::Identity; ++row) {
      float* values = static_cast<float*>(output) + row * product.output_stride;
      table().unary(product.after.activation, values, values, columns);
    }
  }
}

}  // namespace

int64_t packed_bytes(const IntegerTable& kernels, const IntegerLayout& layout) {
  return checked_add(
      sums_bytes(layout),
      round_up<int64_t>(checked_multiply(padded_depth(layout), round_up(layout.columns, kernels.lanes)), kAlignment));
}

void pack(const IntegerTable& kernels, const Threads& threads, const IntegerLayout& layout, const IntegerSource& source,
          std::byte* packed) {
  const int64_t depth = padded_depth(layout);
  threads.for_ranges(ceil_div(layout.columns, kernels.panel_width), 4 * depth * kernels.panel_width + 1,
                     [&](int64_t first, int64_t last) {
                       for (int64_t column = first * kernels.panel_width; column < last * kernels.panel_width;
                            column += kernels.panel_width) {
                         const int64_t columns = std::min(kernels.panel_width, layout.columns - column);
                         const int64_t width = round_up(columns, kernels.lanes);
                         int8_t* panel = reinterpret_cast<int8_t*>(packed) + sums_bytes(layout) + column * depth;
                         std::fill_n(panel, depth * width, int8_t{0});
                         for (int64_t i = 0; i < columns; ++i) {
                           pack_column(layout, source, column + i, width, panel + (layout.depthwise ? i : 4 * i),
                                       reinterpret_cast<int32_t*>(packed)[column + i]);
                         }
                       }
                     });
}

void multiply(const IntegerTable& kernels, const Threads& threads, const IntegerProduct& product) {
  const IntegerLayout& layout = product.layout;
  const int64_t rows = count_rows(product.rows);
  // A multiply-add of bytes is about a third of one of floats, and finishing a sum about 16 of them.
  const int64_t work = std::max<int64_t>(rows, kTileRows) * layout.columns *
                       (16 + (layout.depthwise ? 4 * layout.depth() : layout.depth() / 3));
  for_each_block(threads, rows, std::min(product.rows.back().step, layout.depth()),
                 ceil_div(layout.columns, kernels.panel_width), work,
                 [&](const ProductBlock& block) { multiply_byte_block(kernels, product, block); });
}

}  // namespace loadstone::kernels
