// The epilogue in two parts: the cheap steps on sums still in registers, and any other activation on the stored tile.
#pragma once

#include "kernels/simd/elementwise.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

template <class Access>
HWY_INLINE Vector finish_sum(Vector sum, const Epilogue& epilogue, int64_t row, int64_t column, Access access) {
  if (epilogue.bias != nullptr) sum = hn::Add(sum, access.load(epilogue.bias + column));
  if (epilogue.residual != nullptr)
    sum = hn::Add(sum, access.load(epilogue.residual + row * epilogue.residual_stride + column));
  if (epilogue.activation.function != Unary::Clamp) return sum;
  return clamp(sum, splat(epilogue.activation.alpha), splat(epilogue.activation.beta));
}

HWY_INLINE void finish_stored(const Epilogue& epilogue, float* tile, int64_t rows, int64_t stride, int64_t columns) {
  if (epilogue.activation.function != Unary::Identity && epilogue.activation.function != Unary::Clamp) {
    unary(epilogue.activation, {tile, stride}, {tile, stride, rows, columns});
  }
}

inline void finish_rows(const RowSource& sums, const Epilogue& steps, const RowTarget& target) {
  // Copies, so that the compiler knows that stores do not change them. Copying a whole struct that was just written
  // would wait for those stores.
  const Epilogue epilogue = {steps.bias,
                             steps.residual,
                             steps.residual_stride,
                             {steps.activation.function, steps.activation.alpha, steps.activation.beta}};
  const int64_t count = target.count;
  for (int64_t row = 0; row < target.rows; ++row) {
    const float* from = sums.data + row * sums.row_step;
    float* to = target.data + row * target.row_step;
    for_each_vector(count, [&](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
      access.store(finish_sum(access.load(from + i), epilogue, row, i, access), to + i);
    });
  }
  finish_stored(steps, target.data, target.rows, target.row_step, count);
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
