// The integer table of one instruction set. variants.cmake compiles this file once for each.
#include "kernels/simd/integer_product.h"
#include "kernels/simd/nibbles.h"
#include "kernels/simd/staged_product.h"
#include "kernels/simd/vector_units.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

extern constinit const IntegerTable kIntegerTable = {
    .name = HWY_STR(LOADSTONE_VARIANT),
    .lanes = kLanes,
    .panel_width = kPanelWidth,
    .left_shift = kLeftShift,
    .multiply_panel = multiply_integer_panel,
    .multiply_depthwise = multiply_depthwise,
#ifndef LOADSTONE_DOT_PRODUCT
    .staged = {.multiply_bytes = multiply_staged_bytes<VectorUnit<WidenedBytes>>},
#endif
    .sum_bytes = sum_bytes,
    .split_into_digits = split_into_digits,
    .multiply_nibbles = multiply_nibbles,
    .multiply_split_row = multiply_split_row,
    .combine_bytes = combine_bytes,
    .quantize = quantize,
    .dequantize = dequantize,
    .widen_bounds = widen_bounds,
};

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
