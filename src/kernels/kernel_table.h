// src/kernels has the loops that do the arithmetic. They take pointers and sizes, and know nothing of ONNX.
//
// This header declares the innermost ones, as one table per instruction set. dispatch.h picks the table, and the other
// files of the folder block products, convolutions and attention for the caches and the threads.
//
// Files compiled for a wider instruction set include this header, so it must define no function: the linker could
// keep their copy for everyone. All strides and steps count elements.
#pragma once

#include <cstdint>

namespace loadstone::kernels {

// How the numbers of a weight are stored. Arithmetic is always float32.
enum class FloatFormat : uint8_t { Float32, Float16, Bfloat16 };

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
  Elu,  // beta * x, or below 0, beta * alpha * (exp(x) - 1)
  Softplus,
  Mish,
  Exp,
  Log,
  Sin,
  Cos,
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

// Max and Min pass NaN on. PRelu multiplies its first operand by the second, unless the first is above 0.
enum class Binary : uint8_t { Add, Sub, Mul, Div, Max, Min, PRelu };

// Max and Min pass NaN on.
enum class Fold : uint8_t { Sum, Max, Min };

// Rows that a kernel reads. A step of 0 repeats a row or an element. The step between elements is otherwise 1.
struct RowSource {
  const float* data;
  int64_t row_step;
  int64_t step = 1;
};

struct RowTarget {
  float* data;
  int64_t row_step;
  int64_t rows;
  int64_t count;
  const float* upcoming = nullptr;  // `unary` and `binary` bring rows x count floats from here into cache meanwhile.
};

// Work done on a product while its tile is in cache: activation(product + bias + residual).
// The pointers are to the output's first element. The residual may be the output's own memory.
struct Epilogue {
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
  Epilogue epilogue;
  const float* upcoming;  // Memory to bring into cache meanwhile.
  int64_t upcoming_count;
};

// Rows as in PanelProduct, times a few columns that each lie in one piece, unpacked.
struct ColumnProduct {
  const float* const* rows;
  int64_t row_count;
  const int64_t* segments;
  int64_t segment_count;
  int64_t segment_depth;
  const float* right;  // [columns][depth]
  int64_t columns;
  float* output;
  int64_t output_stride;
};

// One side of Winograd's method, along one axis, for filters of 2 to 5 taps. See winograd_matrices.h.
enum class WinogradStep : uint8_t { Input, Filter, Output };

// Transforms `lines` lines. Each point of a line is `count` adjacent floats, which are transformed side by side.
struct LineTransform {
  WinogradStep step;
  int taps;
  int64_t lines;
  int64_t count;
  const float* source;
  int64_t source_line_step;
  int64_t source_point_step;
  float* target;
  int64_t target_line_step;
  int64_t target_point_step;
};

// The next three bound the rounding error of Winograd's method. winograd_accuracy.h has the reasoning.
//
// The inputs of one tile. Each point is `count` adjacent floats, which are summarized side by side.
struct InputSummary {
  const float* source;
  int64_t outer_step;
  int64_t inner_step;
  int64_t lines;
  int64_t outer_taps;        // Those that `least` counts, which may be fewer than the lines allow.
  int64_t inner_taps;        // A line has three points more.
  const float* outer_gains;  // One for each line.
  const float* inner_gains;  // One for each point of a line.
  uint32_t windows;          // A bit for each of the 4 x 4 windows that count, row by row.
  int64_t count;
  float* squares;  // The sum of gain x gain x point^2, plus kLeastInputSquares unless all points are 0.
  float* least;    // Of the windows' summed magnitudes.
};

// Some channels of a panel of filters. The source and the results are [channels][width], in whole vectors.
struct FilterSummary {
  const float* source;
  int64_t tap_step;
  int64_t taps;
  int64_t counted_taps;
  int64_t channels;
  int64_t width;
  const float* scales;  // One for each column.
  float* squares;       // The sum of (scale x tap)^2, plus kLeastFilterSquares.
  float* least;         // Of the counted taps' magnitudes.
};

// So that tiny numbers still count, and the product of the two is a normal number.
inline constexpr float kLeastInputSquares = 0x1p-86F;
inline constexpr float kLeastFilterSquares = 0x1p-40F;

// One tile's outputs, with what the summaries of its inputs and filters multiply to. Every row has whole vectors.
struct TileBounds {
  const float* outputs;  // 16 rows, kWidestPanel apart.
  const float* squares;
  const float* least;
  const float* factors;  // With `factor`, they turn the root of `squares` into a magnitude that makes an output safe.
  float factor;
  int64_t width;
};

// `exponentials` multiplies by this, so that one that matters is never a denormal: those lose digits, and are slow.
inline constexpr float kExponentialsFactor = 0x1p32F;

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

// One output row of a depthwise convolution that is 3, 5 or 7 taps wide, with a stride of 1 or 2 and no dilation.
struct DepthwiseLine {
  const float* input;  // The start of the first image row under the windows.
  int64_t tap_rows;
  int64_t tap_row_step;
  int64_t input_pixels;
  int64_t input_stride;
  const float* weights;  // [tap rows][taps][channels]
  int64_t taps;
  int64_t stride;
  int64_t first_column;  // Under the first output's first tap. Negative in the padding.
  bool prefetches;
  RowTarget output;  // A row for each pixel.
};

// The rows of a tile. With 2 vectors of columns (16 registers) or 4 (32 registers), its sums and one row of the
// panel fill the registers, and there are enough independent sums to hide the latency of two multiply-add units.
inline constexpr int kTileRows = 6;
inline constexpr int kWidestPanel = 64;
// Equal terms all round the same way, so a float sum of this many may be off by 3e-5. Longer ones are summed in parts.
inline constexpr int64_t kMostTermsPerSum = 512;

// An output may be the same memory as an input of the same layout, except in `transpose`, `transform_lines` and
// the window kernels.
struct KernelTable {
  const char* name;
  int64_t lanes;
  int64_t panel_width;

  void (*multiply_panel)(const PanelProduct& product);
  // For a product of one row. It sums in another order. The panel's rows are `panel_stride` apart, and may be
  // unaligned.
  void (*multiply_one_row)(const PanelProduct& product, int64_t panel_stride);
  // The same for a panel of 16-bit floats, which takes the place of `product.panel` and is widened in registers.
  void (*multiply_one_narrow_row)(const PanelProduct& product, const uint16_t* panel, FloatFormat format,
                                  int64_t panel_stride);
  // Converts 16-bit floats, exactly.
  void (*widen)(const uint16_t* codes, FloatFormat format, float* floats, int64_t count);
  void (*multiply_columns)(const ColumnProduct& product);
  void (*transform_lines)(const LineTransform& transform);
  void (*summarize_inputs)(const InputSummary& patch);
  void (*summarize_filters)(const FilterSummary& filters);
  // A bit for each row that has an output where neither its own magnitude nor `least` makes it safe.
  uint32_t (*find_unsafe_outputs)(const TileBounds& tile);
  // y = epilogue(sums)
  void (*finish_rows)(const RowSource& sums, const Epilogue& epilogue, const RowTarget& y);

  // Writes steps `first`, a multiple of 16, up to `end` as a float panel of this width.
  void (*decode_panel)(const CodePanel& panel, int64_t first, int64_t end, int64_t width, float* floats);
  // One row times the whole panel.
  void (*multiply_codes)(const CodePanel& panel, const float* left, int64_t depth, float* output);

  // `weights` is [tap rows][tap columns][channels], from the run's first tap.
  void (*depthwise)(const WindowRun& run, const float* weights, int64_t weight_row_step, const Epilogue& epilogue);
  void (*depthwise_line)(const DepthwiseLine& line, const Epilogue& epilogue);
  void (*max_pool)(const WindowRun& run);
  void (*sum_pool)(const WindowRun& run, float divisor);

  // Only `binary` can repeat an element.
  void (*unary)(Activation activation, const RowSource& x, const RowTarget& y);
  void (*binary)(Binary operation, const RowSource& a, const RowSource& b, const RowTarget& y);

  bool (*are_finite)(const RowSource& x, int64_t rows, int64_t count);
  // Folds `rows` rows into the one that `y` holds already.
  void (*fold_columns)(Fold fold, const RowSource& x, int64_t rows, float* y, int64_t count);
  // Adds each column's distances from its origin to `sums`, and their squares to `squares`, in float64. Without
  // `origins` and `squares`, it adds the columns themselves.
  void (*add_columns)(const RowSource& x, int64_t rows, int64_t count, const float* origins, double* sums,
                      double* squares);
  // For the scores x * scale + bias, writes kExponentialsFactor * exp(score - largest score), and returns their sum.
  // `bias` may be null.
  float (*exponentials)(const float* x, float scale, const float* bias, float* y, int64_t count);
  // (x - mean) / sqrt(variance + epsilon) * scale + bias. `scale` and `bias` may be null. Unless it is `centred`, the
  // mean is taken to be 0. `statistics` receives the mean and the reciprocal of that root.
  void (*layer_norm)(const float* x, const float* scale, const float* bias, float epsilon, bool centred, float* y,
                     int64_t count, float* statistics);

  // Moves 32-bit elements of any type. `source` has `rows` rows and may be unaligned.
  void (*transpose)(const void* source, int64_t source_stride, int64_t rows, int64_t columns, void* target,
                    int64_t target_stride);
};

}  // namespace loadstone::kernels
