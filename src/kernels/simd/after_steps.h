// AfterSteps in two parts: the cheap steps on sums still in registers, and any other activation on the stored tile.
#pragma once

#include "kernels/simd/elementwise.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

template <class Access>
HWY_INLINE Vector finish_sum(Vector sum, const AfterSteps& after, int64_t row, int64_t column, Access access) {
  if (after.bias != nullptr) sum = hn::Add(sum, access.load(after.bias + column));
  if (after.residual != nullptr) sum = hn::Add(sum, access.load(after.residual + row * after.residual_stride + column));
  if (after.activation.function != Unary::Clamp) return sum;
  return clamp(sum, splat(after.activation.alpha), splat(after.activation.beta));
}

HWY_INLINE void finish_stored(const AfterSteps& after, float* tile, int64_t rows, int64_t stride, int64_t columns) {
  if (after.activation.function != Unary::Identity && after.activation.function != Unary::Clamp) {
    activate_rows(after.activation, tile, tile, rows, stride, columns);
  }
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
