// The plain twin of every kernel of the integer table.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "kernels/integer_table.h"
#include "kernels/matrix_product.h"
#include "kernels/plain.h"

namespace loadstone::kernels::plain {
namespace {

uint8_t to_byte(float value, ByteRange range) {
  const float shifted = std::rint(value) + static_cast<float>(range.zero_point);
  return static_cast<uint8_t>(static_cast<int32_t>(
      std::fmin(std::fmax(shifted, static_cast<float>(range.low)), static_cast<float>(range.high))));
}

template <class Sum>
void fill_product(const IntegerPanelProduct& product, const Sum& sum) {
  const IntegerEpilogue& epilogue = product.epilogue;
  for (int64_t row = 0; row < product.row_count; ++row) {
    for (int64_t column = 0; column < product.columns; ++column) {
      int64_t total = sum(product.rows[row], column) + epilogue.offsets[column];
      if (product.row_sums != nullptr) total -= int64_t{epilogue.right_zero_points[column]} * product.row_sums[row];
      const auto whole = static_cast<int32_t>(total);
      const int64_t at = row * product.output_stride + column;
      if (epilogue.result == IntegerEpilogue::Result::Int32) {
        static_cast<int32_t*>(product.output)[at] = whole;
        continue;
      }
      // Through memory, so that no compiler fuses it with the addition: the bytes are the same on every processor.
      const volatile float scaled = static_cast<float>(whole) * epilogue.scales[column];
      if (epilogue.result == IntegerEpilogue::Result::Float) {
        static_cast<float*>(product.output)[at] = scaled + epilogue.bias[column];
      } else {
        static_cast<uint8_t*>(product.output)[at] = to_byte(scaled + epilogue.bias[column], epilogue.range);
      }
    }
  }
}

void multiply_byte_panel(const IntegerPanelProduct& product) {
  const int64_t quads = (product.segment_depth + 3) / 4;
  fill_product(product, [&](const uint8_t* row, int64_t column) {
    int64_t sum = 0;
    for (int64_t segment = 0; segment < product.segment_count; ++segment) {
      for (int64_t k = 0; k < product.segment_depth; ++k) {
        sum += int64_t{row[product.segments[segment] + k]} *
               product.panel[((segment * quads + k / 4) * product.columns + column) * 4 + k % 4];
      }
    }
    return sum;
  });
}

void multiply_depthwise(const IntegerPanelProduct& product) {
  fill_product(product, [&](const uint8_t* row, int64_t column) {
    const int32_t zero_point =
        product.epilogue.right_zero_points != nullptr ? product.epilogue.right_zero_points[column] : 0;
    int64_t sum = 0;
    for (int64_t tap = 0; tap < product.segment_count; ++tap) {
      sum +=
          int64_t{row[product.segments[tap] + column]} * (product.panel[tap * product.columns + column] - zero_point);
    }
    return sum;
  });
}

void round_to_bfloat16(const void* x, uint16_t* codes, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    uint32_t bits = 0;
    std::memcpy(&bits, static_cast<const std::byte*>(x) + i * sizeof bits, sizeof bits);
    const bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
    codes[i] = static_cast<uint16_t>((is_nan ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
  }
}

void multiply_bfloat16(const Bfloat16PanelProduct& product) {
  const auto widened = [](uint32_t code) { return double{std::bit_cast<float>(code << 16)}; };
  const int64_t words = (product.depth + 1) / 2;
  for (int64_t row = 0; row < product.row_count; ++row) {
    std::array<double, kMostStagedColumns> totals{};
    for (int64_t k = 0; k < product.depth; ++k) {
      uint16_t left = 0;
      round_to_bfloat16(product.left + row * product.left_stride + k, &left, 1);
      for (int64_t first = 0; first < product.columns; first += kPlainPanelWidth) {
        const int64_t width = std::min<int64_t>(kPlainPanelWidth, product.columns - first);
        const uint32_t* pairs = product.panels + first * words + k / 2 * width;
        for (int64_t i = 0; i < width; ++i) totals[first + i] += widened(left) * widened(pairs[i] >> k % 2 * 16);
      }
    }
    std::array<float, kMostStagedColumns> sums;
    std::ranges::transform(totals, sums.begin(), [](double total) { return static_cast<float>(total); });
    product.finish_rows({sums.data(), 0}, epilogue_from(product.epilogue, row, 0),
                        {product.output + row * product.output_stride, 0, 1, product.columns});
  }
}

uint32_t sum_bytes(const uint8_t* x, int64_t count) { return std::accumulate(x, x + count, 0U); }

// Where step `k` of the depth lies in a DigitRow.
int64_t digit_place(int64_t k) { return k / 8 * 8 + k % 2 * 4 + k % 8 / 2; }

void split_into_digits(const float* x, int64_t depth, int64_t block_size, const DigitRow* rows, int row_count) {
  for (int64_t block = 0, start = 0; start < depth; ++block, start += block_size) {
    float largest = 0x1p-100F;
    bool is_finite = true;
    for (int64_t k = start; k < std::min(start + block_size, depth); ++k) {
      is_finite = is_finite && std::isfinite(x[k]);
      if (is_finite) largest = std::fmax(largest, std::fabs(x[k]));
    }
    const float factor = row_count == 1 ? 127 / largest : std::ldexp(1.0F, std::ilogb((127 << 16) / largest));
    const float step = !is_finite ? NAN : row_count == 1 ? largest / 127 : 1 / factor;
    for (int row = 0; row < row_count; ++row) {
      rows[row].scales[block] = step * static_cast<float>(1 << 8 * row);
      rows[row].sums[block] = 0;
    }
    rows[0].losses[block] = 0;
    for (int64_t k = start; k < start + block_size; ++k) {
      const float value = k < depth && is_finite ? x[k] : 0;
      const float steps = std::rint(value * factor);
      if (const float lost = std::fabs(value - steps * step); lost * 0x1p16F > std::fabs(value))
        rows[0].losses[block] += lost;
      auto rest = static_cast<int32_t>(steps);
      for (int row = 0; row < row_count; ++row, rest = (rest + 128) >> 8)
        rows[row].sums[block] += rows[row].digits[digit_place(k)] = static_cast<int8_t>(rest);
    }
  }
}

double block_product(const CodePanel& panel, int64_t block, const DigitRow& row, int64_t column) {
  double sum = 0;
  for (int64_t k = block * panel.block_size; k < (block + 1) * panel.block_size; ++k)
    sum += double{row.scales[block]} * row.digits[digit_place(k)] * decoded_weight(panel, k, column);
  return sum;
}

void multiply_nibbles(const CodePanel& panel, int64_t blocks, const DigitRow* rows, int row_count, float* output,
                      int64_t stride) {
  for (int64_t i = 0; i < row_count * kPlainPanelWidth; ++i) {
    double sum = 0;
    for (int64_t block = 0; block < blocks; ++block)
      sum += block_product(panel, block, rows[i / kPlainPanelWidth], i % kPlainPanelWidth);
    output[i / kPlainPanelWidth * stride + i % kPlainPanelWidth] = static_cast<float>(sum);
  }
}

bool multiply_split_row(const CodePanel& panel, int64_t blocks, const DigitRow* rows, float* output) {
  bool is_accurate = true;
  for (int64_t column = 0; column < kPlainPanelWidth; ++column) {
    double total = 0;
    double sizes = 0;
    double error = 0;
    for (int64_t block = 0; block < blocks; ++block) {
      double sum = 0;
      for (int row = 0; row < kDigitRows; ++row) sum += block_product(panel, block, rows[row], column);
      total += sum;
      sizes += std::fabs(sum);
      error += 15.0 * rows[0].losses[block] * std::fabs(panel.scales[block * kPlainPanelWidth + column]);
    }
    output[column] = static_cast<float>(total);
    is_accurate = is_accurate && error <= kSplitTolerance * sizes;
  }
  return is_accurate;
}

// Through memory, so that no compiler fuses it with a later addition.
float value_of(const ByteSource& source, int64_t i) {
  const uint8_t byte = source.data[i * source.step];
  const volatile float value =
      static_cast<float>((source.is_signed ? static_cast<int8_t>(byte) : byte) - source.zero_point) * source.scale;
  return value;
}

void combine_bytes(Binary operation, const ByteSource& a, const ByteSource& b, float scale, ByteRange range, uint8_t* y,
                   int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    y[i] = to_byte(static_cast<float>(combine(operation, value_of(a, i), value_of(b, i))) / scale, range);
}

void quantize(const float* x, float scale, ByteRange range, uint8_t* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] = to_byte(x[i] / scale, range);
}

void dequantize(const uint8_t* x, bool is_signed, int32_t zero_point, float scale, float* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] = value_of({x, 1, is_signed, zero_point, scale}, i);
}

void widen_bounds(const float* x, int64_t count, float* bounds) {
  for (int64_t i = 0; i < count; ++i) {
    bounds[0] = std::fmin(bounds[0], x[i]);
    bounds[1] = std::fmax(bounds[1], x[i]);
  }
}

}  // namespace

extern constinit const IntegerTable kIntegerTable = {
    .name = "plain",
    .lanes = 1,
    .panel_width = kPlainPanelWidth,
    .left_shift = 0,
    .multiply_panel = multiply_byte_panel,
    .multiply_depthwise = multiply_depthwise,
    .staged = {.multiply_bfloat16 = multiply_bfloat16, .round_to_bfloat16 = round_to_bfloat16},
    .sum_bytes = sum_bytes,
    .split_into_digits = split_into_digits,
    .multiply_nibbles = multiply_nibbles,
    .multiply_split_row = multiply_split_row,
    .combine_bytes = combine_bytes,
    .quantize = quantize,
    .dequantize = dequantize,
    .widen_bounds = widen_bounds,
};

}  // namespace loadstone::kernels::plain
