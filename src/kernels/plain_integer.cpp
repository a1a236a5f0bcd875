// The plain twin of every integer kernel.
#include <cmath>

#include "kernels/integer_table.h"

namespace loadstone::kernels::plain {
namespace {

uint8_t to_byte(float value, ByteRange range) {
  const float shifted = std::rint(value) + static_cast<float>(range.zero_point);
  return static_cast<uint8_t>(static_cast<int32_t>(
      std::fmin(std::fmax(shifted, static_cast<float>(range.low)), static_cast<float>(range.high))));
}

template <class Sum>
void fill_product(const IntegerPanelProduct& product, const Sum& sum) {
  const IntegerAfterSteps& after = product.after;
  for (int64_t row = 0; row < product.row_count; ++row) {
    for (int64_t column = 0; column < product.columns; ++column) {
      int64_t total = sum(product.rows[row], column) + after.offsets[column];
      if (product.row_sums != nullptr) total -= int64_t{after.right_zero_points[column]} * product.row_sums[row];
      const auto whole = static_cast<int32_t>(total);
      const int64_t at = row * product.output_stride + column;
      if (after.result == IntegerAfterSteps::Result::Int32) {
        static_cast<int32_t*>(product.output)[at] = whole;
        continue;
      }
      // Through memory, so that no compiler fuses it with the addition: the bytes are the same on every processor.
      const volatile float scaled = static_cast<float>(whole) * after.scales[column];
      if (after.result == IntegerAfterSteps::Result::Float) {
        static_cast<float*>(product.output)[at] = scaled + after.bias[column];
      } else {
        static_cast<uint8_t*>(product.output)[at] = to_byte(scaled + after.bias[column], after.range);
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
    const int32_t zero_point = product.after.right_zero_points != nullptr ? product.after.right_zero_points[column] : 0;
    int64_t sum = 0;
    for (int64_t tap = 0; tap < product.segment_count; ++tap) {
      sum +=
          int64_t{row[product.segments[tap] + column]} * (product.panel[tap * product.columns + column] - zero_point);
    }
    return sum;
  });
}

void quantize(const float* x, float scale, ByteRange range, uint8_t* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] = to_byte(x[i] / scale, range);
}

void dequantize(const uint8_t* x, bool is_signed, int32_t zero_point, float scale, float* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    y[i] = static_cast<float>((is_signed ? static_cast<int8_t>(x[i]) : x[i]) - zero_point) * scale;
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
    .panel_width = 8,
    .left_shift = 0,
    .multiply_panel = multiply_byte_panel,
    .multiply_depthwise = multiply_depthwise,
    .quantize = quantize,
    .dequantize = dequantize,
    .widen_bounds = widen_bounds,
};

}  // namespace loadstone::kernels::plain
