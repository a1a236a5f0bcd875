// Products of 8-bit integers, with the rows and segments of the float product.
#pragma once

#include <cstddef>

#include "kernels/integer_table.h"
#include "kernels/matrix_product.h"

namespace loadstone::kernels {

// The right side of a product. A depthwise one has a segment for each tap, of depth 1.
struct IntegerLayout {
  int64_t segment_count;
  int64_t segment_depth;
  int64_t columns;
  bool depthwise = false;

  int64_t depth() const { return segment_count * segment_depth; }
};

// Bytes as they lie in a tensor or a file. Unsigned ones are packed as signed ones that are 128 lower.
struct IntegerSource {
  const void* data;
  bool is_signed;
  int64_t depth_step;
  int64_t column_step;
  int64_t taps = 1;  // As in MatrixSource.
};

// The packed form is each column's sum as an int32, the panels, and the orders of their words. Its size is whole cache
// lines.
int64_t packed_bytes(const IntegerTable& kernels, const IntegerLayout& layout);
void pack(const IntegerTable& kernels, const Threads& threads, const IntegerLayout& layout, const IntegerSource& source,
          std::byte* packed);
inline const int32_t* column_sums_in(const std::byte* packed) { return reinterpret_cast<const int32_t*>(packed); }

// Adds to each column's offset what the zero points take from its sum, and makes those of the right side the packed
// form's. Returns whether any of them is then not 0.
bool add_zero_point_terms(const IntegerTable& kernels, const IntegerLayout& layout, const std::byte* packed,
                          bool right_is_signed, uint8_t left_zero_point, int32_t* right_zero_points, int32_t* offsets);

// How many bytes after the left side may be read, unless its segments are multiples of four.
inline constexpr int64_t kIntegerOverread = 3;

// Of two bytes, each less its zero point.
inline constexpr int64_t kLargestByteProduct = int64_t{255} * 255;
// Deeper products that give floats or bytes are summed in 64 bits, from the zero points. They ignore the offsets.
inline constexpr int64_t kDeepestInt32Sum = INT32_MAX / kLargestByteProduct;

struct IntegerProduct {
  const uint8_t* left;
  std::span<const RowLevel> rows;
  const int64_t* segments;
  IntegerLayout layout;
  const std::byte* packed_right;
  void* output;
  int64_t output_stride;
  IntegerEpilogue epilogue;
};

void multiply(const IntegerTable& kernels, const Threads& threads, const IntegerProduct& product);

}  // namespace loadstone::kernels
