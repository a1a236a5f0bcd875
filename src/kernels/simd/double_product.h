// The product of float64 matrices. A strip of the right one is packed on the stack, and all rows pass over it.
#pragma once

#include "kernels/simd/moments.h"
#include "kernels/simd/tiles.h"
#include "kernels/simd/typed_elements.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

inline constexpr int64_t kStripWidth = 2 * kWideLanes;
// A strip then takes half of the first-level cache.
inline constexpr int64_t kStripDepth = 256;

template <int kRows>
void multiply_double_tile(const double* left, Steps steps, const double* strip, int64_t depth, bool accumulates,
                          double* output, int64_t stride, int64_t columns) {
  const auto lanes_of = [=](int v) { return static_cast<size_t>(HWY_MAX(columns - v * kWideLanes, 0)); };
  const auto place_of = [=](int r, int v) { return output + r * stride + HWY_MIN(v * kWideLanes, columns); };
  Wide sums[kRows][2];
  for_each_sum<kRows, 2>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
    sums[r][v] = accumulates ? hn::LoadN(kWideTag, place_of(r, v), lanes_of(v)) : hn::Zero(kWideTag);
  });
  for (int64_t k = 0; k < depth; ++k, left += steps.column, strip += kStripWidth) {
    for_each_sum<kRows, 2>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
      sums[r][v] =
          hn::MulAdd(hn::Set(kWideTag, left[r * steps.row]), hn::Load(kWideTag, strip + v * kWideLanes), sums[r][v]);
    });
  }
  for_each_sum<kRows, 2>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
    columns == kStripWidth ? hn::StoreU(sums[r][v], kWideTag, place_of(r, v))
                           : hn::StoreN(sums[r][v], kWideTag, place_of(r, v), lanes_of(v));
  });
}

inline void multiply_doubles(const DoubleProduct& product) {
  // One row fewer than the float tile has, which leaves the compiler a register to spare.
  constexpr int kRows = kTileRows - 1;
  HWY_ALIGN double strip[kStripDepth * kStripWidth];
  for (int64_t k = 0; k == 0 || k < product.depth; k += kStripDepth) {
    const int64_t depth = HWY_MIN(kStripDepth, product.depth - k);
    for (int64_t column = 0; column < product.columns; column += kStripWidth) {
      const int64_t columns = HWY_MIN(kStripWidth, product.columns - column);
      const Steps steps = product.right_steps;
      const double* right = product.right + k * steps.row + column * steps.column;
      if (columns < kStripWidth) __builtin_memset(strip, 0, static_cast<size_t>(depth) * kStripWidth * sizeof(double));
      if (steps.column == 1) {
        copy(sizeof(double))(right, steps, strip, {kStripWidth, 1}, depth, columns);
      } else {
        copy(sizeof(double))(right, {steps.column, steps.row}, strip, {1, kStripWidth}, columns, depth);
      }
      for (int64_t row = 0; row < product.rows; row += kRows) {
        with_count<kRows>(product.rows - row, [&]<int kCount>() {
          multiply_double_tile<kCount>(
              product.left + row * product.left_steps.row + k * product.left_steps.column, product.left_steps, strip,
              depth, k > 0, product.output + row * product.output_stride + column, product.output_stride, columns);
        });
      }
    }
  }
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
