// Strided copies of elements of any type.
#pragma once

#include "kernels/simd/transpose.h"
#include "kernels/simd/typed_elements.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// A step that is kAnyStep comes from the arguments.
inline constexpr int64_t kAnyStep = -1;

template <class T, int64_t kFrom, int64_t kTo>
void copy_with_steps(const void* source, Steps from, void* target, Steps to, int64_t rows, int64_t columns) {
  using Bits [[gnu::may_alias, gnu::aligned(1)]] = T;
  for (int64_t row = 0; row < rows; ++row) {
    const Bits* x = static_cast<const Bits*>(source) + row * from.row;
    Bits* y = static_cast<Bits*>(target) + row * to.row;
    const T first = *x;
    LOADSTONE_INDEPENDENT
    for (int64_t i = 0; i < columns; ++i)
      y[i * (kTo == kAnyStep ? to.column : kTo)] =
          kFrom == 0 ? first : x[i * (kFrom == kAnyStep ? from.column : kFrom)];
  }
}

// In squares of 16-byte vectors. The last square on each side overlaps the one before.
template <class T>
void transpose_squares(const void* source, int64_t source_stride, void* target, int64_t target_stride, int64_t rows,
                       int64_t columns) {
  const hn::Full128<T> tag;
  const hn::Full128<uint8_t> bytes;
  constexpr int64_t kSize = sizeof(T);
  constexpr int64_t kSide = 16 / kSize;
  for (int64_t down = 0; down < rows; down += kSide) {
    for (int64_t across = 0; across < columns; across += kSide) {
      const int64_t row = HWY_MIN(down, rows - kSide);
      const int64_t column = HWY_MIN(across, columns - kSide);
      const uint8_t* from = static_cast<const uint8_t*>(source) + (column * source_stride + row) * kSize;
      hn::Vec<decltype(tag)> square[kSide];
      LOADSTONE_UNROLL
      for (int64_t i = 0; i < kSide; ++i)
        square[i] = hn::BitCast(tag, hn::LoadU(bytes, from + i * source_stride * kSize));
      transpose_square(tag, square);
      uint8_t* to = static_cast<uint8_t*>(target) + (row * target_stride + column) * kSize;
      LOADSTONE_UNROLL
      for (int64_t i = 0; i < kSide; ++i)
        hn::StoreU(hn::BitCast(bytes, square[i]), bytes, to + i * target_stride * kSize);
    }
  }
}

inline CopyLoop copy(int64_t size) {
  return for_size(size, []<class T>() -> CopyLoop {
    return [](const void* source, Steps from, void* target, Steps to, int64_t rows, int64_t columns) {
      if constexpr (sizeof(T) <= 2) {
        if (from.row == 1 && to.column == 1 && HWY_MIN(rows, columns) * int64_t{sizeof(T)} >= 16)
          return transpose_squares<T>(source, from.column, target, to.row, rows, columns);
      }
      const CopyLoop loop = to.column != 1     ? copy_with_steps<T, kAnyStep, kAnyStep>
                            : from.column == 0 ? copy_with_steps<T, 0, 1>
                            : from.column == 1 ? copy_with_steps<T, 1, 1>
                            : from.column == 2 ? copy_with_steps<T, 2, 1>
                            : from.column == 3 ? copy_with_steps<T, 3, 1>
                            : from.column == 4 ? copy_with_steps<T, 4, 1>
                                               : copy_with_steps<T, kAnyStep, 1>;
      if (columns > 0) loop(source, from, target, to, rows, columns);
    };
  });
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
