// The product of float64 or integer matrices. A strip of the right one is packed on the stack, and all rows pass over
// it.
#pragma once

#include "kernels/simd/tiles.h"
#include "kernels/simd/typed_copies.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// A strip then takes half of the first-level cache.
inline constexpr int64_t kStripDepth = 256;
template <class T>
inline constexpr int64_t kStripWidth = 2 * hn::MaxLanes(hn::ScalableTag<T>());

template <bool kIsDistance, class V>
HWY_INLINE V add_term(V sum, V left, V right) {
  return kIsDistance ? hn::MulAdd(hn::Sub(left, right), hn::Sub(left, right), sum) : hn::MulAdd(left, right, sum);
}

template <class T, bool kIsDistance, int kRows>
void multiply_dense_tile(const T* left, Steps steps, const T* strip, int64_t depth, bool accumulates, T* output,
                         int64_t stride, int64_t columns) {
  const hn::ScalableTag<T> tag;
  constexpr int64_t kHalf = kStripWidth<T> / 2;
  const auto lanes_of = [=](int v) { return static_cast<size_t>(HWY_MAX(columns - v * kHalf, 0)); };
  const auto place_of = [=](int r, int v) { return output + r * stride + HWY_MIN(v * kHalf, columns); };
  hn::Vec<decltype(tag)> sums[kRows][2];
  for_each_sum<kRows, 2>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
    sums[r][v] = accumulates ? hn::LoadN(tag, place_of(r, v), lanes_of(v)) : hn::Zero(tag);
  });
  for (int64_t k = 0; k < depth; ++k, left += steps.column, strip += 2 * kHalf) {
    for_each_sum<kRows, 2>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
      sums[r][v] =
          add_term<kIsDistance>(sums[r][v], hn::Set(tag, left[r * steps.row]), hn::Load(tag, strip + v * kHalf));
    });
  }
  for_each_sum<kRows, 2>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
    columns == 2 * kHalf ? hn::StoreU(sums[r][v], tag, place_of(r, v))
                         : hn::StoreN(sums[r][v], tag, place_of(r, v), lanes_of(v));
  });
}

// One row would not repay the strips. Its sums stay in the output, and the right matrix is read in order.
template <class T, bool kIsDistance>
void multiply_dense_row(const DenseProduct product) {
  T* output = static_cast<T*>(product.output);
  __builtin_memset(output, 0, static_cast<size_t>(product.columns) * sizeof(T));
  for (int64_t k = 0; k < product.depth; ++k) {
    const T left = static_cast<const T*>(product.left)[k * product.left_steps.column];
    const T* right = static_cast<const T*>(product.right) + k * product.right_steps.row;
    const auto add = [=](auto tag, int64_t i) LOADSTONE_INLINE_LAMBDA {
      hn::StoreU(add_term<kIsDistance>(hn::LoadU(tag, output + i), hn::Set(tag, left), hn::LoadU(tag, right + i)), tag,
                 output + i);
    };
    int64_t i = 0;
    for (; i + kStripWidth<T> / 2 <= product.columns; i += kStripWidth<T> / 2) add(hn::ScalableTag<T>(), i);
    for (; i < product.columns; ++i) add(hn::CappedTag<T, 1>(), i);
  }
}

template <class T, bool kIsDistance = false>
void multiply_dense(const DenseProduct& product) {
  constexpr int64_t kWidth = kStripWidth<T>;
  const Steps steps = product.right_steps;
  if (product.rows == 1 && steps.column == 1 && product.columns >= 4 * kWidth)
    return multiply_dense_row<T, kIsDistance>(product);
  // One row fewer than the float tile has, which leaves the compiler a register to spare.
  constexpr int kRows = kTileRows - 1;
  HWY_ALIGN T strip[kStripDepth * kWidth];
  for (int64_t k = 0; k == 0 || k < product.depth; k += kStripDepth) {
    const int64_t depth = HWY_MIN(kStripDepth, product.depth - k);
    for (int64_t column = 0; column < product.columns; column += kWidth) {
      const int64_t columns = HWY_MIN(kWidth, product.columns - column);
      const T* right = static_cast<const T*>(product.right) + k * steps.row + column * steps.column;
      if (columns < kWidth) __builtin_memset(strip, 0, static_cast<size_t>(depth) * kWidth * sizeof(T));
      if (steps.column != 1) {
        copy(sizeof(T))(right, {steps.column, steps.row}, strip, {1, kWidth}, columns, depth);
      } else if (columns < kWidth) {
        copy(sizeof(T))(right, steps, strip, {kWidth, 1}, depth, columns);
      } else {
        for (int64_t i = 0; i < depth; ++i)
          __builtin_memcpy(strip + i * kWidth, right + i * steps.row, kWidth * sizeof(T));
      }
      for (int64_t row = 0; row < product.rows; row += kRows) {
        with_count<kRows>(product.rows - row, [&]<int kCount>() {
          multiply_dense_tile<T, kIsDistance, kCount>(
              static_cast<const T*>(product.left) + row * product.left_steps.row + k * product.left_steps.column,
              product.left_steps, strip, depth, k > 0,
              static_cast<T*>(product.output) + row * product.output_stride + column, product.output_stride, columns);
        });
      }
    }
  }
}

inline ProductLoop product(ElementType type) {
  return for_type<double, int32_t, int64_t, uint64_t>(type, []<class T>() -> ProductLoop {
    if constexpr (std::is_integral_v<T>) {
      return multiply_dense<std::make_unsigned_t<T>>;
    } else {
      return multiply_dense<T>;
    }
  });
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
