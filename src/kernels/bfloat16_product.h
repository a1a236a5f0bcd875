// Products whose factors are both rounded to bfloat16, with float32 sums, for processors that have such instructions.
#pragma once

#include "kernels/integer_table.h"
#include "kernels/matrix_product.h"

namespace loadstone::kernels {

inline bool multiplies_bfloat16(const IntegerTable& kernels) { return kernels.staged.multiply_bfloat16 != nullptr; }

// For these bfloat16 weights, the least left magnitude at which flushing denormals takes nothing from a product.
float least_safe_left(const void* codes, int64_t count);

// In 32-bit words. It is at most packed_size, unless that is of a matrix packed by columns.
int64_t packed_bfloat16_size(const IntegerTable& kernels, int64_t depth, int64_t columns);

// The source has one tap, and is bfloat16, or float32 that is rounded. `packed` must be aligned to a cache line.
void pack_bfloat16(const IntegerTable& kernels, const Threads& threads, const MatrixSource& source, uint32_t* packed);

// output = epilogue(left x right). Each output is written once.
struct Bfloat16Product {
  const float* left;
  RowLevel rows;
  int64_t depth;
  const uint32_t* packed_right;
  int64_t columns;
  float* output;
  int64_t output_stride;
  Epilogue epilogue;
  float least_left = 0;  // As in Bfloat16PanelProduct.
};

void multiply(const IntegerTable& kernels, const Threads& threads, const Bfloat16Product& product);

}  // namespace loadstone::kernels
