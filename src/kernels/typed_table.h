// The innermost loops for every element type. They are bound by memory or rare, so there are only two tables: one for
// any processor, and one for AVX2. Like kernel_table.h, it defines no function.
//
// Bools are bytes of 0 or 1, and integers wrap. Strides count elements. A lookup gives null if there is no such loop.
#pragma once

#include <cstdint>

#include "loadstone/element_type.h"

namespace loadstone::kernels {

// Max and Min pass NaN on. Div is only for floats, and Pow for float32. A count outside the type's width shifts
// everything out.
enum class Pairwise : uint8_t {
  Add,
  Sub,
  Mul,
  Div,
  Max,
  Min,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  Equal,
  Less,
  AtMost,
  Pow
};

enum class Mapping : uint8_t {
  Abs,
  Neg,
  Clamp,  // Between its two parameters.
  Sign,
  Not,  // Of a bool.
  // The rest are only for floats.
  Floor,
  Ceil,
  Round,
  Softsign,
  ThresholdedRelu,  // Its parameter is the threshold.
  Shrink,           // Its parameters are the threshold and the bias.
  Celu,             // Its parameter is alpha, which must be above 0.
  Acos,
  Asin,
  Atan,
  Tanh,
  Acosh,
  Asinh,
  Atanh,
  Cosh,
  Sinh,
  Tan,
  Expm1,
  Log1p,
  Sqrt,
  Exp,  // This and the next three are only for float64.
  Log,
  Sin,
  Cos,
  IsNaN,    // This and the next give bools.
  IsEither  // Whether it equals one of its two parameters.
};

// Max and Min pass NaN on.
enum class Total : uint8_t { Sum, Max, Min, Product, Magnitudes, Squares };

// An output may be the same memory as an input of its size.
using PairLoop = void (*)(const void* a, const void* b, void* y, int64_t count);
// `parameters` is two elements of x's type. Exp does not read them.
using MapLoop = void (*)(const void* x, const void* parameters, void* y, int64_t count);
using CastLoop = void (*)(const void* x, void* y, int64_t count);
using SelectLoop = void (*)(const void* conditions, const void* a, const void* b, void* y, int64_t count);

// `count` lines of `length` elements. One of the two steps is 1.
struct LineSet {
  const void* data;
  int64_t count;
  int64_t line_step;
  int64_t length;
  int64_t step;
};

// Writes a total for each line: a double for floats, and otherwise an integer of 64 bits.
using TotalLoop = void (*)(const LineSet& lines, void* totals);
// Writes the position in each line, which is not empty and has under 2^31 elements. NaN wins.
using ExtremeLoop = void (*)(const LineSet& lines, bool finds_largest, bool last_wins, int64_t* positions);

struct Steps {
  int64_t row;
  int64_t column;
};

// The memory may be unaligned.
using CopyLoop = void (*)(const void* source, Steps from, void* target, Steps to, int64_t rows, int64_t columns);

struct DenseProduct {
  const void* left;
  Steps left_steps;
  const void* right;
  Steps right_steps;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  void* output;
  int64_t output_stride;
};

// Each output's terms are added in order.
using ProductLoop = void (*)(const DenseProduct& product);

struct TypedTable {
  PairLoop (*pairwise)(Pairwise operation, ElementType type);
  MapLoop (*mapping)(Mapping function, ElementType type);
  // As `convert` does it.
  CastLoop (*cast)(ElementType from, ElementType to);
  // These two are for elements of 1, 2, 4 or 8 bytes.
  SelectLoop (*select)(int64_t size);
  CopyLoop (*copy)(int64_t size);
  TotalLoop (*total)(Total total, ElementType type);
  ExtremeLoop (*extreme)(ElementType type);

  // Of float32 lines. `y` has their layout, and may be their memory. Lines that are not contiguous, or are only a few
  // elements long, are summed in float32, and must not be longer than kMostTermsPerSum.
  void (*softmax)(const LineSet& lines, bool is_logarithmic, float* y);
  // For float64, and for integers of 32 and 64 bits.
  ProductLoop (*product)(ElementType type);
  // For float64. Each term is the square of a difference, instead of a product.
  ProductLoop squared_distances;
  // Turns pairs of features by their angles. A pair is two neighbours, or one feature from each half. `y` may be `x`.
  void (*rotate)(const float* x, const float* cosines, const float* sines, float* y, int64_t pairs, bool interleaved);
};

// The table of this process.
const TypedTable& typed_table();

}  // namespace loadstone::kernels
