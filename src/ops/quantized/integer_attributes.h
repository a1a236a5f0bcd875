// The attributes of loadstone.IntegerMatMul and loadstone.IntegerConv, for every provider.
#pragma once

#include "ops/nn/product_layout.h"
#include "ops/nn/window.h"
#include "ops/quantized/integer_epilogue.h"
#include "ops/shapes.h"

namespace loadstone {

struct IntegerMatMulAttributes {
  explicit IntegerMatMulAttributes(const Node& node)
      : right_transposed(node.attributes.flag("transB", false)), epilogue(node) {}

  ProductLayout layout_of(const Operands& operands) const {
    return ProductLayout::of(operands.input(kLeftFactor).shape(), operands.input(kRightFactor).shape(),
                             right_transposed);
  }

  static bool is_of_left(int input) { return input == kLeftZeroPoint || input == kLeftScale; }

  // That of a zero point or scale. A vector for the left factor goes down its rows.
  static Shape oriented(const Shape& shape, int input) {
    return is_of_left(input) && shape.rank() == 1 ? Shape{shape[0], 1} : shape;
  }

  // What that must broadcast to.
  static Shape parameter_shape(const ProductLayout& layout, int input) {
    if (!is_of_left(input)) return joined(layout.batch, {1, layout.columns});
    return joined(layout.batch.empty() ? layout.row_axes : joined(layout.batch, {layout.rows}), {1});
  }

  bool right_transposed;
  FusedIntegerEpilogue epilogue;
};

struct IntegerConvAttributes : ConvolutionAttributes {
  explicit IntegerConvAttributes(const Node& node)
      : ConvolutionAttributes(node.attributes),
        channels_last(node.attributes.flag("channels_last", false)),
        epilogue(node) {}

  bool channels_last;
  FusedIntegerEpilogue epilogue;
};

}  // namespace loadstone
