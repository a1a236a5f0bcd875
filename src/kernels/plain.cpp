// The plain twin of every kernel: what the tests compare with, and what runs where there is no SIMD variant.
#include "kernels/plain.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>

#include "base/narrow_float.h"
#include "kernels/winograd_matrices.h"

namespace loadstone::kernels::plain {
namespace {

// Each step rounds, as the node that it stands for does.
float finish(double product, const Epilogue& epilogue, int64_t row, int64_t column) {
  auto sum = static_cast<float>(product);
  if (epilogue.bias != nullptr) sum += epilogue.bias[column];
  if (epilogue.residual != nullptr) sum += epilogue.residual[row * epilogue.residual_stride + column];
  return static_cast<float>(activate(epilogue.activation, sum));
}

float widened(uint16_t code, FloatFormat format) {
  return format == FloatFormat::Float16 ? float16_to_float(code) : std::bit_cast<float>(uint32_t{code} << 16);
}

void widen(const uint16_t* codes, FloatFormat format, float* floats, int64_t count) {
  std::transform(codes, codes + count, floats, [&](uint16_t code) { return widened(code, format); });
}

// `right(i)` is element i of the panel.
template <class Right>
void multiply_rows(const PanelProduct& product, int64_t stride, const Right& right) {
  for (int64_t row = 0; row < product.row_count; ++row) {
    for (int64_t column = 0; column < product.columns; ++column) {
      float& output = product.output[row * product.output_stride + column];
      double sum = product.accumulate ? output : 0;
      for (int64_t segment = 0; segment < product.segment_count; ++segment) {
        const float* left = product.rows[row] + product.segments[segment];
        const int64_t first = segment * product.segment_depth * stride + column;
        for (int64_t k = 0; k < product.segment_depth; ++k) sum += double{left[k]} * right(first + k * stride);
      }
      output = finish(sum, product.epilogue, row, column);
    }
  }
}

void multiply_strided(const PanelProduct& product, int64_t stride) {
  multiply_rows(product, stride, [&](int64_t i) { return product.panel[i]; });
}

void multiply_one_narrow_row(const PanelProduct& product, const uint16_t* panel, FloatFormat format, int64_t stride) {
  multiply_rows(product, stride, [&](int64_t i) { return widened(panel[i], format); });
}

void multiply_panel(const PanelProduct& product) { multiply_strided(product, product.columns); }

void multiply_columns(const ColumnProduct& product) {
  const int64_t depth = product.segment_count * product.segment_depth;
  for (int64_t row = 0; row < product.row_count; ++row) {
    for (int64_t column = 0; column < product.columns; ++column) {
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k) {
        const float left = product.rows[row][product.segments[k / product.segment_depth] + k % product.segment_depth];
        sum += double{left} * product.right[column * depth + k];
      }
      product.output[row * product.output_stride + column] = static_cast<float>(sum);
    }
  }
}

void transform_lines(const LineTransform& transform) {
  const WinogradMatrix& matrix =
      kWinogradMatrices[transform.taps - kFewestWinogradTaps][static_cast<int>(transform.step)];
  for (int64_t line = 0; line < transform.lines; ++line) {
    const float* source = transform.source + line * transform.source_line_step;
    for (int row = 0; row < matrix.rows; ++row) {
      for (int64_t i = 0; i < transform.count; ++i) {
        double sum = 0;
        for (int k = 0; k < matrix.columns; ++k)
          sum += double{matrix.at[row][k]} * source[k * transform.source_point_step + i];
        transform.target[line * transform.target_line_step + row * transform.target_point_step + i] =
            static_cast<float>(sum);
      }
    }
  }
}

void summarize_inputs(const InputSummary& patch) {
  for (int64_t i = 0; i < patch.count; ++i) {
    const auto magnitude = [&](int64_t line, int64_t point) -> double {
      return std::fabs(patch.source[line * patch.outer_step + point * patch.inner_step + i]);
    };
    double squares = 0;
    for (int64_t line = 0; line < patch.lines; ++line) {
      for (int64_t k = 0; k < patch.inner_taps + kWinogradOutputs - 1; ++k)
        squares += magnitude(line, k) * magnitude(line, k) * patch.outer_gains[line] * patch.inner_gains[k];
    }
    patch.squares[i] = squares == 0 ? 0 : static_cast<float>(squares + kLeastInputSquares);
    patch.least[i] = INFINITY;
    for (int window = 0; window < kWinogradOutputs * kWinogradOutputs; ++window) {
      if ((patch.windows >> window & 1) == 0) continue;
      double sum = 0;
      for (int64_t line = 0; line < patch.outer_taps; ++line) {
        for (int64_t k = 0; k < patch.inner_taps; ++k)
          sum += magnitude(window / kWinogradOutputs + line, window % kWinogradOutputs + k);
      }
      patch.least[i] = std::min(patch.least[i], static_cast<float>(sum));
    }
  }
}

void summarize_filters(const FilterSummary& filters) {
  for (int64_t i = 0; i < filters.channels * filters.width; ++i) {
    filters.squares[i] = kLeastFilterSquares;
    filters.least[i] = INFINITY;
    for (int64_t tap = 0; tap < filters.taps; ++tap) {
      const float weight = filters.source[tap * filters.tap_step + i];
      const float scaled = weight * filters.scales[i % filters.width];
      filters.squares[i] += scaled * scaled;
      if (tap < filters.counted_taps) filters.least[i] = std::min(filters.least[i], std::fabs(weight));
    }
  }
}

uint32_t find_unsafe_outputs(const TileBounds& tile) {
  uint32_t unsafe = 0;
  for (int64_t row = 0; row < int64_t{kWinogradOutputs} * kWinogradOutputs; ++row) {
    for (int64_t i = 0; i < tile.width; ++i) {
      const float needed = std::sqrt(tile.squares[i]) * (tile.factors[i] * tile.factor);
      const bool is_safe = std::isfinite(needed) &&
                           (tile.least[i] >= needed || std::fabs(tile.outputs[row * kWidestPanel + i]) >= needed);
      if (!is_safe) unsafe |= 1U << row;
    }
  }
  return unsafe;
}

template <class Value>
void fill_rows(const RowTarget& y, const Value& value) {
  for (int64_t row = 0; row < y.rows; ++row) {
    for (int64_t i = 0; i < y.count; ++i) y.data[row * y.row_step + i] = static_cast<float>(value(row, i));
  }
}

float element(const RowSource& x, int64_t row, int64_t i) { return x.data[row * x.row_step + i * x.step]; }

void finish_rows(const RowSource& sums, const Epilogue& epilogue, const RowTarget& y) {
  fill_rows(y, [&](int64_t row, int64_t i) { return finish(element(sums, row, i), epilogue, row, i); });
}

void decode_panel(const CodePanel& panel, int64_t first, int64_t end, int64_t width, float* floats) {
  for (int64_t i = 0; i < (end - first) * width; ++i) floats[i] = decoded_weight(panel, first + i / width, i % width);
}

void multiply_codes(const CodePanel& panel, const float* left, int64_t depth, float* output) {
  for (int64_t column = 0; column < kPlainPanelWidth; ++column) {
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

void depthwise(const WindowRun& run, const float* weights, int64_t weight_row_step, const Epilogue& epilogue) {
  fold_windows(
      run, 0,
      [&](double total, double value, int64_t row, int64_t column, int64_t channel) {
        return total + value * weights[row * weight_row_step + column * run.channels + channel];
      },
      [&](double total, int64_t pixel, int64_t channel) { return finish(total, epilogue, pixel, channel); });
}

void depthwise_line(const DepthwiseLine& line, const Epilogue& epilogue) {
  fill_rows(line.output, [&](int64_t pixel, int64_t channel) {
    double sum = 0;
    for (int64_t tap = 0; tap < line.tap_rows * line.taps; ++tap) {
      const int64_t column = line.first_column + pixel * line.stride + tap % line.taps;
      if (column < 0 || column >= line.input_pixels) continue;
      sum += double{line.input[tap / line.taps * line.tap_row_step + column * line.input_stride + channel]} *
             line.weights[tap * line.output.count + channel];
    }
    return finish(sum, epilogue, pixel, channel);
  });
}

void max_pool(const WindowRun& run) {
  fold_windows(
      run, -INFINITY, [](double total, double value, auto...) { return combine(Binary::Max, total, value); },
      [](double total, auto...) { return total; });
}

void sum_pool(const WindowRun& run, float divisor) {
  fold_windows(
      run, 0, [](double total, double value, auto...) { return total + value; },
      [&](double total, auto...) { return total / divisor; });
}

void unary(Activation activation, const RowSource& x, const RowTarget& y) {
  fill_rows(y, [&](int64_t row, int64_t i) { return activate(activation, element(x, row, i)); });
}

void binary(Binary operation, const RowSource& a, const RowSource& b, const RowTarget& y) {
  fill_rows(y, [&](int64_t row, int64_t i) { return combine(operation, element(a, row, i), element(b, row, i)); });
}

bool are_finite(const RowSource& x, int64_t rows, int64_t count) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < count; ++i) {
      if (!std::isfinite(element(x, row, i))) return false;
    }
  }
  return true;
}

double fold_strided(Fold fold, double total, const float* x, int64_t step, int64_t count) {
  const Binary operation = fold == Fold::Sum ? Binary::Add : fold == Fold::Max ? Binary::Max : Binary::Min;
  for (int64_t i = 0; i < count; ++i) total = combine(operation, total, x[i * step]);
  return total;
}

void fold_columns(Fold fold, const RowSource& x, int64_t rows, float* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] = static_cast<float>(fold_strided(fold, y[i], x.data + i, x.row_step, rows));
}

void add_columns(const RowSource& x, int64_t rows, int64_t count, const float* origins, double* sums, double* squares) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < count; ++i) {
      const double distance = double{element(x, row, i)} - (origins != nullptr ? origins[i] : 0);
      sums[i] += distance;
      if (origins != nullptr) squares[i] += distance * distance;
    }
  }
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
    .panel_width = kPlainPanelWidth,
    .multiply_panel = multiply_panel,
    .multiply_one_row = multiply_strided,
    .multiply_one_narrow_row = multiply_one_narrow_row,
    .widen = widen,
    .multiply_columns = multiply_columns,
    .transform_lines = transform_lines,
    .summarize_inputs = summarize_inputs,
    .summarize_filters = summarize_filters,
    .find_unsafe_outputs = find_unsafe_outputs,
    .finish_rows = finish_rows,
    .decode_panel = decode_panel,
    .multiply_codes = multiply_codes,
    .depthwise = depthwise,
    .depthwise_line = depthwise_line,
    .max_pool = max_pool,
    .sum_pool = sum_pool,
    .unary = unary,
    .binary = binary,
    .are_finite = are_finite,
    .fold_columns = fold_columns,
    .add_columns = add_columns,
    .exponentials = plain_exponentials<float>,
    .layer_norm = plain_layer_norm<float>,
    .transpose = transpose,
};

}  // namespace loadstone::kernels::plain
