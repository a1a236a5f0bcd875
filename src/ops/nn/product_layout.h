#pragma once

#include "loadstone/shape.h"

namespace loadstone {

// NumPy's matmul, as products of [rows][depth] by [depth][columns], one for each element of `batch`.
struct ProductLayout {
  Shape result;
  Shape batch;
  Shape left_steps;   // In rows, along the batch.
  Shape right_steps;  // In matrices.
  Shape row_axes;     // With one right matrix, the left ones join into one, whose rows these axes count.
  int64_t rows = 1;
  int64_t depth = 0;
  int64_t columns = 1;

  // Throws if the shapes cannot be multiplied.
  static ProductLayout of(const Shape& left, Shape right, bool right_transposed);
};

}  // namespace loadstone
