// The kernel table of one instruction set. variants.cmake compiles this file once for each.
#include "kernels/simd/codes.h"
#include "kernels/simd/elementwise.h"
#include "kernels/simd/panel_product.h"
#include "kernels/simd/rows.h"
#include "kernels/simd/transpose.h"
#include "kernels/simd/windows.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

extern constinit const KernelTable kTable = {
    .name = HWY_STR(LOADSTONE_VARIANT),
    .lanes = kLanes,
    .panel_width = kPanelWidth,
    .multiply_panel = multiply_panel<false>,
    .multiply_one_row = multiply_panel<true>,
    .decode_panel = decode_panel,
    .multiply_codes = multiply_codes,
    .depthwise = depthwise,
    .max_pool = max_pool,
    .sum_pool = sum_pool,
    .unary = unary,
    .binary = binary,
    .sum = sum,
    .softmax = softmax,
    .layer_norm = layer_norm,
    .transpose = transpose,
};

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
