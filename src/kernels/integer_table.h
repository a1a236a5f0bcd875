// The innermost loops on numbers narrower than a float: bytes, 4-bit codes and bfloat16. There is one table per
// instruction set. Like kernel_table.h, it defines no function.
#pragma once

#include <cstdint>

#include "kernels/kernel_table.h"

namespace loadstone::kernels {

// How a float becomes a byte: it is rounded to even, moved by the zero point, and held between the bounds. The byte is
// the low bits of that, so one loop serves both signed and unsigned ones. NaN gives the lower bound.
struct ByteRange {
  int32_t zero_point = 0;
  int32_t low = 0;
  int32_t high = 255;
};

// Work done on a tile of sums, with one value per column in each array:
//   int32 = sum + offset - right zero point x row sum, modulo 2^32
//   float = int32 x scale + bias
//   byte  = that float, in `range`
struct IntegerEpilogue {
  enum class Result : uint8_t { Int32, Float, Byte };

  Result result = Result::Int32;
  const int32_t* offsets = nullptr;
  const int32_t* right_zero_points = nullptr;  // Null if all are 0.
  uint8_t left_zero_point = 0;                 // The offsets hold its part already. It is for sums too deep for them.
  const float* scales = nullptr;
  const float* bias = nullptr;
  ByteRange range;
  Activation activation;  // For floats. The caller of the table applies it.
};

// Rows of unsigned bytes times one panel of signed ones, with rows and segments as in PanelProduct.
//
// The panel holds four steps of the depth together for each column. A segment is padded with zeros to a multiple of
// four, so up to three bytes after each one of the left are read.
struct IntegerPanelProduct {
  const uint8_t* const* rows;
  int64_t row_count;
  const int64_t* segments;
  int64_t segment_count;
  int64_t segment_depth;
  const int8_t* panel;
  int64_t columns;
  const int32_t* row_sums;  // Null if there are no right zero points.
  void* output;
  int64_t output_stride;
  IntegerEpilogue epilogue;
  const int8_t* upcoming;  // Memory to bring into cache meanwhile.
  int64_t upcoming_bytes;
  const uint8_t* word_orders;  // Of the first panel, from StagedProducts::order_words.
};

// Rows of floats, which are rounded to bfloat16, times whole panels that hold two steps of the depth for each column.
struct Bfloat16PanelProduct {
  const float* left;
  int64_t left_stride;
  int64_t row_count;
  int64_t depth;
  const uint32_t* panels;
  int64_t columns;
  float* output;
  int64_t output_stride;
  Epilogue epilogue;
  // The instructions take denormals for zeros. A tile with a left magnitude between 0 and this stays float32.
  float least_left;
  void (*finish_rows)(const RowSource& sums, const Epilogue& epilogue, const RowTarget& y);
};

inline constexpr int64_t kMostStagedColumns = 256;
// A word is four bytes or two bfloat16 numbers of the depth. With the sums, a tile's slice of this many stays in the
// first-level cache. As bfloat16 it is kMostTermsPerSum terms.
inline constexpr int64_t kSliceWords = 256;

// Products that first copy each tile of rows into the form that an instruction needs. Several panels, of up to
// kMostStagedColumns in all, then share that copy. Each is null where the processor would gain nothing by it.
struct StagedProducts {
  void (*multiply_bytes)(const IntegerPanelProduct& product);
  int64_t fewest_byte_rows;  // Fewer are faster on multiply_panel.
  // Notes which of a panel's words can take an instruction that saturates. Each slice takes a byte for each of its
  // words, and two more.
  void (*order_words)(const int8_t* panel, int64_t words, int64_t width, uint8_t* order);
  void (*multiply_bfloat16)(const Bfloat16PanelProduct& product);
  // To the nearest. Denormals may become zeros. `x` may be unaligned.
  void (*round_to_bfloat16)(const void* x, uint16_t* codes, int64_t count);
};

// Bytes with their quantization: value = (byte - zero point) x scale. The step between them is 1, or 0 to repeat one.
struct ByteSource {
  const uint8_t* data;
  int64_t step;
  bool is_signed;
  int32_t zero_point;
  float scale;
};

// One row of floats as signed bytes, with a scale for each block of its depth. Of each 8 steps, the even ones come
// first, as the halves of a word of 4-bit codes have them.
struct DigitRow {
  int8_t* digits;
  float* scales;
  float* sums;  // Of each block's digits.
  // In the first of three rows: the sum of what rounding took from a block's values, beyond 2^-16 of each.
  float* losses;
};

// The rows of bytes that keep a row of floats nearly whole.
inline constexpr int kDigitRows = 3;
// The rows that multiply_nibbles takes at once. Their sums and the decoded weights fill the registers.
inline constexpr int kNibbleRows = 4;
// With the 2^-16 that losses leave out and the rounding of the sums, this stays under 1e-4.
inline constexpr float kSplitTolerance = 5e-5F;

// Every product of integers is exact, for all values.
struct IntegerTable {
  const char* name;
  int64_t lanes;
  int64_t panel_width;
  // What multiply_panel subtracts from each left value, where the processor multiplies only signed bytes.
  int32_t left_shift;

  void (*multiply_panel)(const IntegerPanelProduct& product);
  // Each column has a left value of its own, at rows[r] + segments[s] + column. The panel has one row per segment, and
  // the right zero points are subtracted from it, so it takes no row sums.
  void (*multiply_depthwise)(const IntegerPanelProduct& product);
  StagedProducts staged;
  // Modulo 2^32.
  uint32_t (*sum_bytes)(const uint8_t* x, int64_t count);

  // Splits a row into 1 or 3 rows that add up to it, rounded to 8 or about 23 bits of each block's largest value. Three
  // rows hold small integers exactly. The last block is filled with zeros. A block that is not finite has NaN for
  // scales.
  void (*split_into_digits)(const float* x, int64_t depth, int64_t block_size, const DigitRow* rows, int row_count);
  // Up to kNibbleRows rows times a whole panel of 4-bit codes.
  void (*multiply_nibbles)(const CodePanel& panel, int64_t blocks, const DigitRow* rows, int row_count, float* output,
                           int64_t output_stride);
  // The same for one row that is split into three. Returns false if its losses may come to more than kSplitTolerance of
  // an output's terms. Zero points must be codes.
  bool (*multiply_split_row)(const CodePanel& panel, int64_t blocks, const DigitRow* rows, float* output);

  // Add, Sub or Mul. The result is divided by `scale`.
  void (*combine_bytes)(Binary operation, const ByteSource& a, const ByteSource& b, float scale, ByteRange range,
                        uint8_t* y, int64_t count);
  // From x / scale.
  void (*quantize)(const float* x, float scale, ByteRange range, uint8_t* y, int64_t count);
  void (*dequantize)(const uint8_t* x, bool is_signed, int32_t zero_point, float scale, float* y, int64_t count);
  // Widens bounds[0] to bounds[1] so that it holds every x but NaN.
  void (*widen_bounds)(const float* x, int64_t count, float* bounds);
};

}  // namespace loadstone::kernels
