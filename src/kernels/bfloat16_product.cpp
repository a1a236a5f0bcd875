#include "kernels/bfloat16_product.h"

#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>

#include "kernels/dispatch.h"

namespace loadstone::kernels {
namespace {

int64_t words_of(int64_t depth) { return ceil_div<int64_t>(depth, 2); }

void read_codes(const IntegerTable& kernels, const MatrixSource& source, int64_t line, int64_t first, int64_t count,
                uint16_t* codes) {
  const std::byte* from =
      static_cast<const std::byte*>(source.data) + (line * source.stride + first) * bytes_per_float(source.format);
  if (source.format == FloatFormat::Float32) return kernels.staged.round_to_bfloat16(from, codes, count);
  std::memcpy(codes, from, static_cast<size_t>(count) * sizeof(uint16_t));
}

void pack_panel(const IntegerTable& kernels, const MatrixSource& source, int64_t first_column, uint32_t* panel) {
  const int64_t columns = std::min(kernels.panel_width, source.columns - first_column);
  const int64_t width = round_up(columns, kernels.lanes);
  if (columns < width) std::fill_n(panel, words_of(source.depth) * width, 0);
  if (!source.transposed) {
    for (int64_t k = 0; k < source.depth; k += 2, panel += width) {
      std::array<uint16_t, kWidestPanel> even;
      std::array<uint16_t, kWidestPanel> odd{};
      read_codes(kernels, source, k, first_column, columns, even.data());
      if (k + 1 < source.depth) read_codes(kernels, source, k + 1, first_column, columns, odd.data());
      for (int64_t i = 0; i < columns; ++i) panel[i] = even[i] | uint32_t{odd[i]} << 16;
    }
    return;
  }
  constexpr int64_t kBlock = 64;
  for (int64_t k = 0; k < source.depth; k += kBlock) {
    const int64_t count = std::min(kBlock, source.depth - k);
    std::array<uint16_t, kWidestPanel * kBlock> codes;
    for (int64_t i = 0; i < columns; ++i) {
      read_codes(kernels, source, first_column + i, k, count, &codes[i * kBlock]);
      if (count % 2 != 0) codes[i * kBlock + count] = 0;
    }
    table().transpose(codes.data(), kBlock / 2, columns, words_of(count), panel + k / 2 * width, width);
  }
}

}  // namespace

float least_safe_left(const void* codes, int64_t count) {
  // Less one, so that zeros are the largest.
  uint16_t smallest = (std::bit_cast<uint32_t>(1.0F) >> 16) - 1;
  for (int64_t i = 0; i < count; ++i) {
    uint16_t code = 0;
    std::memcpy(&code, static_cast<const std::byte*>(codes) + i * sizeof code, sizeof code);
    smallest = std::min(smallest, static_cast<uint16_t>((code & 0x7FFF) - 1));
  }
  const uint32_t bits = (smallest + 1U) << 16;
  return bits < std::bit_cast<uint32_t>(FLT_MIN) ? INFINITY : 0x1p-100F / std::bit_cast<float>(bits);
}

int64_t packed_bfloat16_size(const IntegerTable& kernels, int64_t depth, int64_t columns) {
  return checked_multiply(words_of(depth), round_up(columns, kernels.lanes));
}

void pack_bfloat16(const IntegerTable& kernels, const Threads& threads, const MatrixSource& source, uint32_t* packed) {
  const int64_t words = words_of(source.depth);
  const int64_t step = kernels.panel_width;
  threads.for_ranges(ceil_div(source.columns, step), source.depth * step + 1, [&](int64_t first, int64_t last) {
    for (int64_t column = first * step; column < last * step; column += step)
      pack_panel(kernels, source, column, packed + column * words);
  });
}

void multiply(const IntegerTable& kernels, const Threads& threads, const Bfloat16Product& product) {
  const int64_t words = words_of(product.depth);
  const int64_t per_call = staged_columns(words * int64_t{sizeof(uint32_t)});
  const auto multiply_block = [&](const ProductBlock& block) {
    const int64_t end = std::min(block.end_panel * kWidestPanel, product.columns);
    for (int64_t column = block.first_panel * kWidestPanel; column < end; column += per_call) {
      kernels.staged.multiply_bfloat16({
          .left = product.left + block.first_row * product.rows.step,
          .left_stride = product.rows.step,
          .row_count = block.row_count,
          .depth = product.depth,
          .panels = product.packed_right + column * words,
          .columns = std::min(per_call, end - column),
          .output = product.output + block.first_row * product.output_stride + column,
          .output_stride = product.output_stride,
          .epilogue = epilogue_from(product.epilogue, block.first_row, column),
          .least_left = product.least_left,
          .finish_rows = table().finish_rows,
      });
    }
  };
  // A tile's rows need no cache once they are staged.
  for_each_block(threads, product.rows.count, 1, ceil_div<int64_t>(product.columns, kWidestPanel),
                 std::max<int64_t>(product.rows.count, kTileRows) * words * product.columns, multiply_block);
}

}  // namespace loadstone::kernels
