// The kernel table of one instruction set. variants.cmake compiles this file once for each.
#include "kernels/simd/codes.h"
#include "kernels/simd/depthwise_line.h"
#include "kernels/simd/elementwise.h"
#include "kernels/simd/panel_product.h"
#include "kernels/simd/rows.h"
#include "kernels/simd/transpose.h"
#include "kernels/simd/windows.h"
#include "kernels/simd/winograd_bounds.h"
#include "kernels/simd/winograd_lines.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

extern constinit const KernelTable kTable = {
    .name = HWY_STR(LOADSTONE_VARIANT),
    .lanes = kLanes,
    .panel_width = kPanelWidth,
    .multiply_panel = multiply_panel,
    .multiply_one_row = multiply_one_row,
    .multiply_one_narrow_row = multiply_one_narrow_row,
    .widen = widen,
    .multiply_columns = multiply_columns,
    .transform_lines = transform_lines,
    .summarize_inputs = summarize_inputs,
    .summarize_filters = summarize_filters,
    .find_unsafe_outputs = find_unsafe_outputs,
    .finish_rows = finish_rows,
    .decode_panel = decode_panel,
    .multiply_codes = multiply_codes,
    .depthwise = depthwise,
    .depthwise_line = depthwise_line,
    .max_pool = max_pool,
    .sum_pool = sum_pool,
    .unary = unary,
    .binary = binary,
    .are_finite = are_finite,
    .fold_columns = fold_columns,
    .add_columns = add_columns,
    .exponentials = exponentials,
    .layer_norm = layer_norm,
    .transpose = transpose,
};

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
