// The plain twin of every kernel: what the tests compare with, and what runs where there is no SIMD variant.
#include "kernels/plain.h"

#include <cstddef>
#include <cstring>

namespace loadstone::kernels::plain {
namespace {

constexpr int64_t kPanelWidth = 8;

float finish(double sum, const AfterSteps& after, int64_t row, int64_t column) {
  if (after.bias != nullptr) sum += after.bias[column];
  if (after.residual != nullptr) sum += after.residual[row * after.residual_stride + column];
  return static_cast<float>(activate(after.activation, sum));
}

void multiply_panel(const PanelProduct& product) {
  for (int64_t row = 0; row < product.row_count; ++row) {
    for (int64_t column = 0; column < product.columns; ++column) {
      float& output = product.output[row * product.output_stride + column];
      double sum = product.accumulate ? output : 0;
      for (int64_t segment = 0; segment < product.segment_count; ++segment) {
        const float* left = product.rows[row] + product.segments[segment];
        const float* right = product.panel + segment * product.segment_depth * product.columns + column;
        for (int64_t k = 0; k < product.segment_depth; ++k) sum += double{left[k]} * right[k * product.columns];
      }
      output = finish(sum, product.after, row, column);
    }
  }
}

float decoded_weight(const CodePanel& panel, int64_t k, int64_t column) {
  const int64_t bit = k * panel.bits;
  const uint32_t code = panel.words[bit / 32 * kPanelWidth + column] >> bit % 32 & ((1U << panel.bits) - 1);
  const int64_t at = k / panel.block_size * kPanelWidth + column;
  const auto whole_zero =
      static_cast<float>(panel.zero_codes != nullptr ? panel.zero_codes[at] : 1 << (panel.bits - 1));
  return (static_cast<float>(code) - (panel.zero_points != nullptr ? panel.zero_points[at] : whole_zero)) *
         panel.scales[at];
}

void decode_panel(const CodePanel& panel, int64_t first, int64_t end, int64_t width, float* floats) {
  for (int64_t i = 0; i < (end - first) * width; ++i) floats[i] = decoded_weight(panel, first + i / width, i % width);
}

void multiply_codes(const CodePanel& panel, const float* left, int64_t depth, float* output) {
  for (int64_t column = 0; column < kPanelWidth; ++column) {
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k) sum += double{left[k]} * decoded_weight(panel, k, column);
    output[column] = static_cast<float>(sum);
  }
}

// output = result(add(... add(start, value, tap row, tap column, channel) ...), pixel, channel)
template <class Add, class Result>
void fold_windows(const WindowRun& run, double start, const Add& add, const Result& result) {
  for (int64_t pixel = 0; pixel < run.pixels; ++pixel) {
    for (int64_t channel = 0; channel < run.channels; ++channel) {
      double total = start;
      for (int64_t row = 0; row < run.tap_rows; ++row) {
        for (int64_t column = 0; column < run.tap_columns; ++column) {
          const int64_t tap = pixel * run.pixel_step + row * run.tap_row_step + column * run.tap_column_step;
          total = add(total, run.input[tap + channel], row, column, channel);
        }
      }
      run.output[pixel * run.output_stride + channel] = static_cast<float>(result(total, pixel, channel));
    }
  }
}

void depthwise(const WindowRun& run, const float* weights, int64_t weight_row_step, const AfterSteps& after) {
  fold_windows(
      run, 0,
      [&](double total, double value, int64_t row, int64_t column, int64_t channel) {
        return total + value * weights[row * weight_row_step + column * run.channels + channel];
      },
      [&](double total, int64_t pixel, int64_t channel) { return finish(total, after, pixel, channel); });
}

void max_pool(const WindowRun& run) {
  fold_windows(
      run, -INFINITY, [](double total, double value, auto...) { return value > total ? value : total; },
      [](double total, auto...) { return total; });
}

void sum_pool(const WindowRun& run, float scale) {
  fold_windows(
      run, 0, [](double total, double value, auto...) { return total + value; },
      [&](double total, auto...) { return total * scale; });
}

void unary(Activation activation, const float* x, float* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] = static_cast<float>(activate(activation, x[i]));
}

void binary(Binary operation, const float* a, int64_t a_step, const float* b, int64_t b_step, float* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const float left = a[i * a_step];
    const float right = b[i * b_step];
    switch (operation) {
      case Binary::Add: y[i] = left + right; break;
      case Binary::Sub: y[i] = left - right; break;
      case Binary::Mul: y[i] = left * right; break;
      case Binary::Div: y[i] = left / right; break;
    }
  }
}

float sum(const float* x, int64_t count) {
  double total = 0;
  for (int64_t i = 0; i < count; ++i) total += x[i];
  return static_cast<float>(total);
}

void transpose(const void* source, int64_t source_stride, int64_t rows, int64_t columns, void* target,
               int64_t target_stride) {
  constexpr int64_t kSize = sizeof(uint32_t);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(static_cast<std::byte*>(target) + (column * target_stride + row) * kSize,
                  static_cast<const std::byte*>(source) + (row * source_stride + column) * kSize, kSize);
    }
  }
}

}  // namespace

extern constinit const KernelTable kTable = {
    .name = "plain",
    .lanes = 1,
    .panel_width = kPanelWidth,
    .multiply_panel = multiply_panel,
    .multiply_one_row = multiply_panel,
    .decode_panel = decode_panel,
    .multiply_codes = multiply_codes,
    .depthwise = depthwise,
    .max_pool = max_pool,
    .sum_pool = sum_pool,
    .unary = unary,
    .binary = binary,
    .sum = sum,
    .softmax = plain_softmax<float>,
    .layer_norm = plain_layer_norm<float>,
    .transpose = transpose,
};

}  // namespace loadstone::kernels::plain
