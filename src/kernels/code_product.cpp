// Few rows are bound by memory, and decode the weights in registers. More rows share a decoded slice of each panel,
// which the float tiles then multiply. With 4-bit weights, the few rows are split into bytes, which keep about 23 bits
// of each block's largest value. A panel for which that is too little is done again in floats. Rows that may be rounded
// become one row of bytes each, however many they are.
#include "kernels/code_product.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "base/copy.h"
#include "kernels/matrix_product.h"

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

int64_t decoded_size(const KernelTable& kernels) { return kSliceDepth * kernels.panel_width; }

// In registers, a block's terms are added one by one, and then the blocks. Each addition may lose 6e-8 of the sum.
bool multiplies_in_registers(const CodeProduct& product) {
  constexpr int64_t kLongestSum = 1024;
  return product.rows <= kMostRowsInRegisters &&
         std::max(product.blocks, product.first_panel.block_size) <= kLongestSum;
}

// How many rows of bytes each row becomes, or 0 if it stays float.
int64_t digits_of(const CodeProduct& product) {
  // A block's sum of products must stay exact as a float.
  constexpr int64_t kLargestBlock = 4096;
  if (product.first_panel.bits != 4 || product.first_panel.block_size > kLargestBlock) return 0;
  if (product.may_round_left) return 1;
  // Taking a fractional zero point out of a whole block's sum would cancel digits.
  return multiplies_in_registers(product) && product.first_panel.zero_points == nullptr ? kDigitRows : 0;
}

int64_t digit_row_size(const CodeProduct& product) { return product.blocks * (3 + product.first_panel.block_size / 4); }

std::array<DigitRow, kNibbleRows> digit_rows(const CodeProduct& product, float* scratch, int64_t first, int64_t count) {
  std::array<DigitRow, kNibbleRows> rows;
  for (int64_t i = 0; i < count; ++i) {
    float* row = scratch + (first + i) * digit_row_size(product);
    rows[i] = {reinterpret_cast<int8_t*>(row + 3 * product.blocks), row, row + product.blocks,
               row + 2 * product.blocks};
  }
  return rows;
}

// One row times a whole panel. The kernel scales each block's sum, which may overflow where the terms do not. So a
// result that is not finite is computed again from the weights themselves.
void multiply_float_row(const KernelTable& kernels, const CodePanel& panel, const float* left, int64_t depth,
                        float* sums) {
  const int64_t width = kernels.panel_width;
  kernels.multiply_codes(panel, left, depth, sums);
  if (kernels.are_finite({sums, width}, 1, width)) return;
  constexpr int64_t kSteps = 16;
  std::array<float, kSteps * kWidestPanel> weights;
  std::array<double, kWidestPanel> totals{};
  for (int64_t first = 0; first < depth; first += kSteps) {
    const int64_t count = std::min(kSteps, depth - first);
    kernels.decode_panel(panel, first, first + count, width, weights.data());
    for (int64_t k = 0; k < count; ++k) {
      for (int64_t i = 0; i < width; ++i) totals[i] += double{left[first + k]} * weights[k * width + i];
    }
  }
  std::transform(totals.begin(), totals.begin() + width, sums, [](double total) { return static_cast<float>(total); });
}

void multiply_digits(const KernelTable& kernels, const IntegerTable& integers, const Threads& threads,
                     const CodeProduct& product, float* scratch) {
  const int64_t digits = digits_of(product);
  threads.for_ranges(product.rows, 4 * product.depth, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      integers.split_into_digits(product.left + row * product.depth, product.depth, product.first_panel.block_size,
                                 digit_rows(product, scratch, row * digits, digits).data(), static_cast<int>(digits));
    }
  });

  // The sums of this many columns are tested and finished together, which for one panel costs a fifth of a short
  // product.
  constexpr int64_t kColumns = 4 * int64_t{kWidestPanel};
  const int64_t width = kernels.panel_width;
  const auto multiply_rows = [&](int64_t row, int64_t count, int64_t first_column, int64_t columns) {
    std::array<float, kNibbleRows * kColumns> sums;
    const std::array<DigitRow, kNibbleRows> rows = digit_rows(product, scratch, row * digits, count * digits);
    const auto panel_at = [&](int64_t column) { return panel_of(kernels, product, (first_column + column) / width); };
    const auto redo_in_floats = [&](int64_t i, int64_t column) {
      multiply_float_row(kernels, panel_at(column), product.left + (row + i) * product.depth, product.depth,
                         &sums[i * kColumns + column]);
    };
    for (int64_t column = 0; column < columns; column += width) {
      if (digits == 1) {
        integers.multiply_nibbles(panel_at(column), product.blocks, rows.data(), static_cast<int>(count), &sums[column],
                                  kColumns);
      } else if (!integers.multiply_split_row(panel_at(column), product.blocks, rows.data(), &sums[column])) {
        redo_in_floats(0, column);
      }
    }
    if (!kernels.are_finite({sums.data(), kColumns}, count, columns)) {
      for (int64_t i = 0; i < count; ++i) {
        for (int64_t column = 0; column < columns; column += width) {
          if (!kernels.are_finite({&sums[i * kColumns + column], 0}, 1, std::min(width, columns - column)))
            redo_in_floats(i, column);
        }
      }
    }
    kernels.finish_rows({sums.data(), kColumns}, epilogue_from({.bias = product.bias}, 0, first_column),
                        {product.output + row * product.columns + first_column, product.columns, count, columns});
  };
  const int64_t rows_at_once = digits == 1 ? kNibbleRows : 1;
  const auto multiply_block = [&](const ProductBlock& block) {
    const int64_t end_column = std::min(block.end_panel * width, product.columns);
    for (int64_t column = block.first_panel * width; column < end_column; column += kColumns) {
      for (int64_t row = block.first_row, end = row + block.row_count; row < end; row += rows_at_once)
        multiply_rows(row, std::min(rows_at_once, end - row), column, std::min(kColumns, end_column - column));
    }
  };
  for_each_block(threads, product.rows, product.depth, ceil_div(product.columns, width),
                 (product.rows + 2) * product.depth * product.columns, multiply_block);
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

int64_t code_product_scratch_size(const KernelTable& kernels, const CodeProduct& product, int thread_count) {
  return std::max(thread_count * decoded_size(kernels),
                  checked_multiply(product.rows * digits_of(product), digit_row_size(product)));
}

void multiply(const KernelTable& kernels, const IntegerTable& integers, const Threads& threads,
              const CodeProduct& product, float* scratch) {
  if (digits_of(product) > 0) return multiply_digits(kernels, integers, threads, product, scratch);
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
        float* decoded = scratch + thread * decoded_size(kernels);

        std::array<const float*, kRowsPerDecoding> rows;
        for (int64_t row = 0; row < row_count; ++row) rows[row] = product.left + (first_row + row) * product.depth;
        if (multiplies_in_registers(product) || product.depth == 0) {
          for (int64_t row = 0; row < row_count; ++row, output += product.columns) {
            multiply_float_row(kernels, panel, rows[row], product.depth, decoded);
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
                                  .epilogue = {.bias = k + depth == product.depth ? bias : nullptr},
                                  .upcoming = decoded});
        }
      });
}

}  // namespace loadstone::kernels
