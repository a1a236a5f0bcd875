// The innermost loops, one table per instruction set.
//
// Files compiled for a wider instruction set include this header, so it must define no function: the linker could
// keep their copy for everyone. All strides and steps count elements.
#pragma once

#include <cstdint>

namespace loadstone::kernels {

enum class Unary : uint8_t {
  Identity,
  Clamp,        // To [alpha, beta].
  LeakyRelu,    // Slope alpha.
  HardSigmoid,  // alpha * x + beta, clamped to [0, 1].
  HardSwish,
  Sigmoid,
  Swish,  // x * sigmoid(alpha * x)
  Tanh,
  Gelu,
  GeluTanh,
  Erf,
  Exp,
  Sqrt,
  Square,
  Reciprocal,
  Abs,
  Neg,
};

struct Activation {
  Unary function = Unary::Identity;
  float alpha = 0;
  float beta = 0;
};

enum class Binary : uint8_t { Add, Sub, Mul, Div };

// Work done on a product while its tile is in cache: activation(product + bias + residual).
// The pointers are to the output's first element. The residual may be the output's own memory.
struct AfterSteps {
  const float* bias = nullptr;  // One value per column.
  const float* residual = nullptr;
  int64_t residual_stride = 0;
  Activation activation;
};

// Some rows of a left matrix times one panel of a packed right matrix.
//
// A row of the left matrix is `segment_count` runs of `segment_depth` elements, at rows[r] + segments[s]. That lets
// a convolution read its windows from the image. The panel's rows are `columns` rounded up to whole vectors.
struct PanelProduct {
  const float* const* rows;
  int64_t row_count;
  const int64_t* segments;
  int64_t segment_count;
  int64_t segment_depth;
  const float* panel;
  int64_t columns;
  float* output;
  int64_t output_stride;
  bool accumulate;  // Add to the output instead of replacing it.
  AfterSteps after;
  const float* upcoming;  // Memory to bring into cache meanwhile.
  int64_t upcoming_count;
};

// One panel of weights of 2, 4 or 8 bits: weight = (code - zero point) x scale. Every row is `panel_width` wide.
struct CodePanel {
  const uint32_t* words;  // Each holds consecutive steps of one column's depth, from the lowest bits up.
  int bits;
  int64_t block_size;  // A multiple of 16. The next three have a row for each block of the depth.
  const float* scales;
  // At most one is set. With neither, the zero point is the middle code.
  const uint8_t* zero_codes;
  const float* zero_points;
};

// Neighbouring output pixels of a channels-last image whose windows have the same taps inside the image.
struct WindowRun {
  const float* input;  // The first pixel's first tap.
  int64_t tap_rows;
  int64_t tap_columns;
  int64_t tap_row_step;
  int64_t tap_column_step;
  int64_t pixels;
  int64_t pixel_step;
  int64_t channels;
  float* output;
  int64_t output_stride;
};

// The rows of a tile. With 2 vectors of columns (16 registers) or 4 (32 registers), its sums and one row of the
// panel fill the registers, and there are enough independent sums to hide the latency of two multiply-add units.
inline constexpr int kTileRows = 6;
inline constexpr int kWidestPanel = 64;

// An output may be the same memory as an input of the same layout, except in `transpose` and the window kernels.
struct KernelTable {
  const char* name;
  int64_t lanes;
  int64_t panel_width;

  void (*multiply_panel)(const PanelProduct& product);
  // For a product of one row. It sums in another order.
  void (*multiply_one_row)(const PanelProduct& product);

  // Writes steps `first`, a multiple of 16, up to `end` as a float panel of this width.
  void (*decode_panel)(const CodePanel& panel, int64_t first, int64_t end, int64_t width, float* floats);
  // One row times the whole panel.
  void (*multiply_codes)(const CodePanel& panel, const float* left, int64_t depth, float* output);

  // `weights` is [tap rows][tap columns][channels], from the run's first tap.
  void (*depthwise)(const WindowRun& run, const float* weights, int64_t weight_row_step, const AfterSteps& after);
  void (*max_pool)(const WindowRun& run);
  void (*sum_pool)(const WindowRun& run, float scale);

  void (*unary)(Activation activation, const float* x, float* y, int64_t count);
  // A step is 1, or 0 to repeat the first element. At most one is 0.
  void (*binary)(Binary operation, const float* a, int64_t a_step, const float* b, int64_t b_step, float* y,
                 int64_t count);

  float (*sum)(const float* x, int64_t count);
  // softmax(x * scale + bias). `bias` may be null.
  void (*softmax)(const float* x, float scale, const float* bias, float* y, int64_t count);
  // (x - mean) / sqrt(variance + epsilon) * scale + bias. `scale` and `bias` may be null. Unless it is `centred`, the
  // mean is taken to be 0. `statistics` receives the mean and the reciprocal of that root.
  void (*layer_norm)(const float* x, const float* scale, const float* bias, float epsilon, bool centred, float* y,
                     int64_t count, float* statistics);

  // Moves 32-bit elements of any type. `source` has `rows` rows and may be unaligned.
  void (*transpose)(const void* source, int64_t source_stride, int64_t rows, int64_t columns, void* target,
                    int64_t target_stride);
};

}  // namespace loadstone::kernels
