// The typed table of one instruction set. variants.cmake compiles this file once for each.
#include "kernels/simd/dense_product.h"
#include "kernels/simd/typed_lines.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

extern constinit const TypedTable kTypedTable = {
    .pairwise = pairwise,
    .mapping = mapping,
    .cast = cast,
    .select = select,
    .copy = copy,
    .total = total,
    .extreme = extreme,
    .softmax = softmax,
    .product = product,
    .squared_distances = multiply_dense<double, true>,
    .rotate = rotate,
};

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
