// The operands of loadstone.IntegerMatMul and loadstone.IntegerConv, which all quantized products become.
#pragma once

#include "kernels/integer_product.h"
#include "ops/operator.h"

namespace loadstone {

// All but the factors may be left out. The result is int32 without scales, and bytes with an output scale, and
// otherwise float. An int32 bias is added before the scales, and a float one after them.
enum IntegerInput : int {
  kLeftFactor,
  kRightFactor,
  kLeftZeroPoint,
  kRightZeroPoint,
  kLeftScale,
  kRightScale,
  kIntegerBias,
  kOutputScale,
  kOutputZeroPoint,
  kIntegerInputCount,
};

// The zero points and scales of a run. Each has one element, or one for each row or column of all products in turn.
struct IntegerParameters {
  Tensor left_zero_points, left_scales, right_zero_points, right_scales;

  explicit IntegerParameters(const Operands& operands);

  // As an unsigned byte, like the left factor when the kernels see it.
  uint8_t left_zero_point(const Operands& operands, int64_t row) const;
};

class FusedIntegerEpilogue {
 public:
  explicit FusedIntegerEpilogue(const Node& node);

  // Checks the types and the bias, and sets the output.
  static void prepare(Planning& plan, int64_t columns, const Shape& result);

  float alpha() const { return alpha_; }
  const kernels::Activation& activation() const { return activation_; }

  // In int32s, for `columns` columns.
  static int64_t memory_size(int64_t columns) { return 4 * columns; }

  // The columns of one packed matrix, and which parameters are theirs.
  struct Part {
    const kernels::IntegerLayout& layout;
    const std::byte* packed;
    int64_t row;
    int64_t first_column;
  };
  kernels::IntegerEpilogue epilogue(const Context& context, const IntegerParameters& parameters, const Part& part,
                                    int32_t* memory) const;

 private:
  float alpha_;
  kernels::Activation activation_;
};

// The kernels take the left factor as unsigned bytes.
void flip_signs(const Threads& threads, const uint8_t* bytes, uint8_t* flipped, int64_t count);

}  // namespace loadstone
