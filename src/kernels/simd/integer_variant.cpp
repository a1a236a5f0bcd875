// The integer table of one instruction set. variants.cmake compiles this file once for each.
#include "kernels/simd/integer_product.h"
#include "kernels/simd/nibbles.h"
#ifndef LOADSTONE_DOT_PRODUCT
#include "kernels/simd/byte_steps.h"
#endif

namespace loadstone::kernels::LOADSTONE_VARIANT {

extern constinit const IntegerTable kIntegerTable = {
    .name = HWY_STR(LOADSTONE_VARIANT),
    .lanes = kLanes,
    .panel_width = kPanelWidth,
    .left_shift = kLeftShift,
    .multiply_panel = multiply_integer_panel,
    .multiply_depthwise = multiply_depthwise,
#ifndef LOADSTONE_DOT_PRODUCT
    .staged = {.multiply_bytes = multiply_staged_bytes<VectorUnit<ByteSteps>>,
               .fewest_byte_rows = 1,
               .order_words = kMultipliesBytePairs ? order_words : nullptr},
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
