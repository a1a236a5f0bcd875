// A panel of bytes is a quarter of one of floats, and fits the second-level cache whole. So the depth is not sliced,
// and each sum is finished in one go, unless it could overflow.
#include "kernels/integer_product.h"

#include <algorithm>
#include <array>
#include <cstring>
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

int64_t panels_end(const IntegerTable& kernels, const IntegerLayout& layout) {
  return checked_add(sums_bytes(layout),
                     checked_multiply(padded_depth(layout), round_up(layout.columns, kernels.lanes)));
}

// Of one panel. 0 if the table needs none.
int64_t order_bytes(const IntegerTable& kernels, const IntegerLayout& layout) {
  if (kernels.staged.order_words == nullptr || layout.depthwise) return 0;
  const int64_t words = padded_depth(layout) / 4;
  return words + 2 * ceil_div(words, kSliceWords);
}

template <class Byte>
Byte* order_at(const IntegerTable& kernels, const IntegerLayout& layout, Byte* packed, int64_t column) {
  const int64_t size = order_bytes(kernels, layout);
  return size > 0 ? packed + panels_end(kernels, layout) + column / kernels.panel_width * size : nullptr;
}

uint32_t word_of(const uint8_t* bytes, int64_t step) {
  return bytes[0] | bytes[step] << 8 | bytes[2 * step] << 16 | uint32_t{bytes[3 * step]} << 24;
}

// Where a column's steps lie together in the source, as a convolution's do.
void pack_column(const IntegerLayout& layout, const IntegerSource& source, int64_t column, int64_t width,
                 int8_t* target) {
  const auto* bytes = static_cast<const uint8_t*>(source.data) + column * source.column_step;
  const int64_t channels = layout.depth() / source.taps;
  const int64_t step = source.taps * source.depth_step;
  const int64_t padding = layout.depthwise ? 0 : round_up<int64_t>(layout.segment_depth, 4) - layout.segment_depth;
  const uint32_t flip = source.is_signed ? 0 : 128;
  // The usual case moves a word at a time.
  const bool has_whole_words = !layout.depthwise && padding == 0 && channels % 4 == 0;
  for (int64_t tap = 0, k = 0, in_segment = 0; tap < source.taps; ++tap) {
    const uint8_t* from = bytes + tap * source.depth_step;
    for (int64_t channel = 0; has_whole_words && channel < channels; channel += 4, k += 4, from += 4 * step) {
      uint32_t word = 0;
      if (step == 1) {
        std::memcpy(&word, from, sizeof word);
      } else {
        word = word_of(from, step);
      }
      word ^= flip * 0x01010101;
      std::memcpy(target + k * width, &word, sizeof word);
    }
    for (int64_t channel = 0; !has_whole_words && channel < channels; ++channel, ++k) {
      target[layout.depthwise ? k * width : (k & ~3) * width + (k & 3)] =
          static_cast<int8_t>(from[channel * step] ^ flip);
      if (++in_segment < layout.segment_depth) continue;
      in_segment = 0;
      k += padding;
    }
  }
}

// Adds up a packed panel's columns, which the compiler does for a whole row at once.
void sum_columns(const int8_t* panel, int64_t depth, int64_t width, int64_t bytes_per_column, int64_t columns,
                 int32_t* sums) {
  std::array<uint32_t, int64_t{4} * kWidestPanel> totals{};
  for (int64_t row = 0, size = width * bytes_per_column; row < depth / bytes_per_column; ++row, panel += size) {
    for (int64_t i = 0; i < size; ++i) totals[i] += static_cast<uint32_t>(int32_t{panel[i]});
  }
  for (int64_t i = 0; i < columns; ++i)
    sums[i] = static_cast<int32_t>(
        std::accumulate(&totals[i * bytes_per_column], &totals[i * bytes_per_column] + bytes_per_column, 0U));
}

// Where a step's columns lie together in the source, as a matrix's do.
void pack_rows(const IntegerSource& source, int64_t depth, int64_t first_column, int64_t columns, int64_t width,
               int8_t* panel) {
  const uint32_t flip = source.is_signed ? 0 : 0x80808080;
  for (int64_t k = 0; k < depth; k += 4) {
    const uint8_t* from = static_cast<const uint8_t*>(source.data) + k * source.depth_step + first_column;
    std::array<uint32_t, kWidestPanel> words;
    for (int64_t i = 0; i < columns; ++i) words[i] = word_of(from + i, source.depth_step) ^ flip;
    std::memcpy(panel + k * width, words.data(), columns * sizeof(uint32_t));
  }
}

IntegerEpilogue epilogue_from(IntegerEpilogue epilogue, int64_t column) {
  epilogue.offsets += column;
  if (epilogue.right_zero_points != nullptr) epilogue.right_zero_points += column;
  if (epilogue.scales != nullptr) epilogue.scales += column;
  if (epilogue.bias != nullptr) epilogue.bias += column;
  return epilogue;
}

const int8_t* panel_at(const IntegerProduct& product, int64_t column) {
  return reinterpret_cast<const int8_t*>(product.packed_right) + sums_bytes(product.layout) +
         column * padded_depth(product.layout);
}

// A few rows and one panel of a product that is too deep for int32. Each slice of the depth is summed by the kernel,
// along with a row of the left zero point, whose sums are taken from the others'.
class DeepTile {
 public:
  static constexpr int64_t kRows = int64_t{4} * kTileRows - 1;

  DeepTile(const IntegerTable& kernels, const IntegerProduct& product, int64_t first_row, int64_t row_count,
           int64_t column)
      : kernels_(kernels),
        product_(product),
        epilogue_(epilogue_from(product.epilogue, column)),
        first_row_(first_row),
        row_count_(row_count),
        column_(column),
        columns_(std::min(kernels.panel_width, product.layout.columns - column)) {
    locate_rows(product.left + (product.layout.depthwise ? column : 0), product.rows, first_row, row_count,
                rows_.data());
    zero_row_.fill(epilogue_.left_zero_point);
  }

  void run() {
    const IntegerLayout& layout = product_.layout;
    const int64_t steps_per_segment = padded_depth(layout) / layout.segment_count;
    const int64_t width = round_up(columns_, kernels_.lanes);
    for (int64_t segment = 0; segment < layout.segment_count; ++segment) {
      for (int64_t k = 0; k < layout.segment_depth; k += kSlice) {
        add_slice(product_.segments[segment] + k, std::min(kSlice, layout.segment_depth - k),
                  panel_at(product_, column_) + (segment * steps_per_segment + k) * width);
      }
    }
    for (int64_t row = 0; row < row_count_; ++row) store_row(row);
  }

 private:
  static constexpr int64_t kSlice = 4096;

  void add_slice(int64_t start, int64_t depth, const int8_t* weights) {
    const bool depthwise = product_.layout.depthwise;
    std::array<const uint8_t*, kRows + 1> rows;
    for (int64_t row = 0; row < row_count_; ++row) rows[row] = rows_[row] + start;
    rows[row_count_] = zero_row_.data();
    const int64_t segment = 0;
    const std::array<int32_t, kWidestPanel> no_offsets{};
    std::array<int32_t, (kRows + 1) * kWidestPanel> sums;
    (depthwise ? kernels_.multiply_depthwise : kernels_.multiply_panel)({
        .rows = rows.data(),
        .row_count = row_count_ + 1,
        .segments = &segment,
        .segment_count = 1,
        .segment_depth = depth,
        .panel = weights,
        .columns = columns_,
        .output = sums.data(),
        .output_stride = kWidestPanel,
        .epilogue = {.offsets = no_offsets.data(), .right_zero_points = epilogue_.right_zero_points},
        .upcoming = weights,
    });
    const bool needs_sums = epilogue_.right_zero_points != nullptr && !depthwise;
    for (int64_t row = 0; row < row_count_; ++row) {
      const int64_t row_sum =
          needs_sums ? std::accumulate(rows[row], rows[row] + depth, 0) - depth * epilogue_.left_zero_point : 0;
      for (int64_t i = 0; i < columns_; ++i) {
        totals_[row][i] += sums[row * kWidestPanel + i] - sums[row_count_ * kWidestPanel + i] -
                           (needs_sums ? epilogue_.right_zero_points[i] * row_sum : 0);
      }
    }
  }

  void store_row(int64_t row) const {
    std::array<float, kWidestPanel> values;
    for (int64_t i = 0; i < columns_; ++i) values[i] = static_cast<float>(totals_[row][i]) * epilogue_.scales[i];
    // Apart from the multiplication, so that no compiler fuses the two.
    table().binary(Binary::Add, {values.data(), 0}, {epilogue_.bias, 0}, {values.data(), 0, 1, columns_});
    const int64_t at = (first_row_ + row) * product_.output_stride + column_;
    if (epilogue_.result == IntegerEpilogue::Result::Byte)
      return kernels_.quantize(values.data(), 1, epilogue_.range, static_cast<uint8_t*>(product_.output) + at,
                               columns_);
    table().unary(epilogue_.activation, {values.data(), 0},
                  {static_cast<float*>(product_.output) + at, 0, 1, columns_});
  }

  const IntegerTable& kernels_;
  const IntegerProduct& product_;
  IntegerEpilogue epilogue_;
  int64_t first_row_;
  int64_t row_count_;
  int64_t column_;
  int64_t columns_;
  std::array<const uint8_t*, kRows> rows_{};
  std::array<uint8_t, kSlice> zero_row_{};
  std::array<std::array<int64_t, kWidestPanel>, kRows> totals_{};
};

void multiply_deep_block(const IntegerTable& kernels, const IntegerProduct& product, const ProductBlock& block) {
  for (int64_t panel = block.first_panel; panel < block.end_panel; ++panel) {
    for (int64_t row = block.first_row, end = row + block.row_count; row < end; row += DeepTile::kRows)
      DeepTile(kernels, product, row, std::min(DeepTile::kRows, end - row), panel * kernels.panel_width).run();
  }
}

bool is_staged(const IntegerTable& kernels, const IntegerProduct& product) {
  return kernels.staged.multiply_bytes != nullptr && !product.layout.depthwise &&
         count_rows(product.rows) >= kernels.staged.fewest_byte_rows;
}

// The block's panels count `step` columns each, and each call of `multiply_panels` takes up to `per_call`.
void multiply_byte_block(const IntegerTable& kernels, const IntegerProduct& product, const ProductBlock& block,
                         int64_t step, int64_t per_call, void (*multiply_panels)(const IntegerPanelProduct&)) {
  const IntegerLayout& layout = product.layout;
  std::array<const uint8_t*, kMostBlockRows> rows;
  locate_rows(product.left, product.rows, block.first_row, block.row_count, rows.data());
  std::array<int32_t, kMostBlockRows> row_sums;
  const bool needs_sums = product.epilogue.right_zero_points != nullptr && !layout.depthwise;
  for (int64_t row = 0; needs_sums && row < block.row_count; ++row) {
    uint32_t sum = 0;
    for (const int64_t segment : std::span(product.segments, static_cast<size_t>(layout.segment_count)))
      sum += kernels.sum_bytes(rows[row] + segment, layout.segment_depth);
    row_sums[row] = static_cast<int32_t>(sum);
  }

  const int64_t element_bytes = product.epilogue.result == IntegerEpilogue::Result::Byte ? 1 : 4;
  const int64_t end = std::min(block.end_panel * step, layout.columns);
  for (int64_t column = block.first_panel * step; column < end; column += per_call) {
    const int64_t columns = std::min(per_call, end - column);
    if (layout.depthwise)
      locate_rows(product.left + column, product.rows, block.first_row, block.row_count, rows.data());
    void* output =
        static_cast<std::byte*>(product.output) + (block.first_row * product.output_stride + column) * element_bytes;
    const int64_t next_columns = std::min(kernels.panel_width, layout.columns - column - columns);
    multiply_panels({
        .rows = rows.data(),
        .row_count = block.row_count,
        .segments = product.segments,
        .segment_count = layout.segment_count,
        .segment_depth = layout.segment_depth,
        .panel = panel_at(product, column),
        .columns = columns,
        .row_sums = needs_sums ? row_sums.data() : nullptr,
        .output = output,
        .output_stride = product.output_stride,
        .epilogue = epilogue_from(product.epilogue, column),
        .upcoming = panel_at(product, column + columns),
        .upcoming_bytes = next_columns * padded_depth(layout),
        .word_orders = order_at(kernels, layout, reinterpret_cast<const uint8_t*>(product.packed_right), column),
    });
    if (product.epilogue.activation.function == Unary::Identity) continue;
    auto* values = static_cast<float*>(output);
    table().unary(product.epilogue.activation, {values, product.output_stride},
                  {values, product.output_stride, block.row_count, columns});
  }
}

}  // namespace

int64_t packed_bytes(const IntegerTable& kernels, const IntegerLayout& layout) {
  const int64_t orders = checked_multiply(ceil_div(layout.columns, kernels.panel_width), order_bytes(kernels, layout));
  return round_up<int64_t>(checked_add(panels_end(kernels, layout), orders), kAlignment);
}

void pack(const IntegerTable& kernels, const Threads& threads, const IntegerLayout& layout, const IntegerSource& source,
          std::byte* packed) {
  const int64_t depth = padded_depth(layout);
  const bool by_rows = source.column_step == 1 && source.taps == 1 && !layout.depthwise && depth == layout.depth();
  threads.for_ranges(ceil_div(layout.columns, kernels.panel_width), 4 * depth * kernels.panel_width + 1,
                     [&](int64_t first, int64_t last) {
                       for (int64_t column = first * kernels.panel_width; column < last * kernels.panel_width;
                            column += kernels.panel_width) {
                         const int64_t columns = std::min(kernels.panel_width, layout.columns - column);
                         const int64_t width = round_up(columns, kernels.lanes);
                         int8_t* panel = reinterpret_cast<int8_t*>(packed) + sums_bytes(layout) + column * depth;
                         std::fill_n(panel, depth * width, int8_t{0});
                         if (by_rows) pack_rows(source, depth, column, columns, width, panel);
                         for (int64_t i = 0; i < columns && !by_rows; ++i)
                           pack_column(layout, source, column + i, width, panel + (layout.depthwise ? i : 4 * i));
                         sum_columns(panel, depth, width, layout.depthwise ? 1 : 4, columns,
                                     reinterpret_cast<int32_t*>(packed) + column);
                         if (uint8_t* order = order_at(kernels, layout, reinterpret_cast<uint8_t*>(packed), column))
                           kernels.staged.order_words(panel, depth / 4, width, order);
                       }
                     });
}

// sum of (a - za)(b - zb) = sum of ab - zb x (sum of a) - za x (sum of b - depth x zb)
bool add_zero_point_terms(const IntegerTable& kernels, const IntegerLayout& layout, const std::byte* packed,
                          bool right_is_signed, uint8_t left_zero_point, int32_t* right_zero_points, int32_t* offsets) {
  // Unsigned, since the sums are modulo 2^32.
  const uint32_t per_sum = (layout.depthwise ? 0 : kernels.left_shift) - left_zero_point;
  const uint32_t per_zero_point = left_zero_point * static_cast<uint32_t>(layout.depth());
  const int64_t columns = layout.columns;
  int32_t any_zero_point = 0;
  for (int64_t i = 0; i < columns; ++i) any_zero_point |= right_zero_points[i] -= right_is_signed ? 0 : 128;
  for (int64_t i = 0; i < columns; ++i)
    offsets[i] =
        static_cast<int32_t>(offsets[i] + per_sum * column_sums_in(packed)[i] + per_zero_point * right_zero_points[i]);
  return any_zero_point != 0;
}

void multiply(const IntegerTable& kernels, const Threads& threads, const IntegerProduct& product) {
  const IntegerLayout& layout = product.layout;
  const int64_t rows = count_rows(product.rows);
  // A multiply-add of bytes is about a third of one of floats, and finishing a sum about 16 of them.
  const int64_t work = std::max<int64_t>(rows, kTileRows) * layout.columns *
                       (16 + (layout.depthwise ? 4 * layout.depth() : layout.depth() / 3));
  const bool is_deep = layout.depth() > kDeepestInt32Sum && product.epilogue.result != IntegerEpilogue::Result::Int32;
  const bool stages = !is_deep && is_staged(kernels, product);
  const int64_t step = stages ? kWidestPanel : kernels.panel_width;
  for_each_block(threads, rows, std::min(product.rows.back().step, layout.depth()), ceil_div(layout.columns, step),
                 work, [&](const ProductBlock& block) {
                   if (is_deep) return multiply_deep_block(kernels, product, block);
                   if (stages) {
                     return multiply_byte_block(kernels, product, block, step, staged_columns(padded_depth(layout)),
                                                kernels.staged.multiply_bytes);
                   }
                   multiply_byte_block(kernels, product, block, step, step,
                                       layout.depthwise ? kernels.multiply_depthwise : kernels.multiply_panel);
                 });
}

}  // namespace loadstone::kernels
