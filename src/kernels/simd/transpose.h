#pragma once

#include "kernels/simd/vector.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// Interleaving each row with the one half the square below rotates the bits of (row, column) by one place, so
// log2(kSide) rounds exchange them.
template <class D, int64_t kSide = hn::MaxLanes(D())>
HWY_INLINE void transpose_square(D tag, hn::Vec<D>* square) {
  LOADSTONE_UNROLL
  for (int64_t round = 1; round < kSide; round *= 2) {
    hn::Vec<D> mixed[kSide];
    LOADSTONE_UNROLL
    for (int64_t i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = hn::InterleaveWholeLower(tag, square[i], square[i + kSide / 2]);
      mixed[2 * i + 1] = hn::InterleaveWholeUpper(tag, square[i], square[i + kSide / 2]);
    }
    LOADSTONE_UNROLL
    for (int64_t i = 0; i < kSide; ++i) square[i] = mixed[i];
  }
}

inline void transpose(const void* source, int64_t source_stride, int64_t rows, int64_t columns, void* target,
                      int64_t target_stride) {
  // Memory is accessed as bytes, which need no alignment and may alias any type.
  constexpr int64_t kSize = sizeof(float);
  const hn::Repartition<uint8_t, Tag> bytes;
  for (int64_t row = 0; row < rows; row += kLanes) {
    const int64_t height = HWY_MIN(kLanes, rows - row);
    for (int64_t column = 0; column < columns; column += kLanes) {
      const int64_t width = HWY_MIN(kLanes, columns - column);
      const uint8_t* from = static_cast<const uint8_t*>(source) + (row * source_stride + column) * kSize;
      uint8_t* to = static_cast<uint8_t*>(target) + (column * target_stride + row) * kSize;
      Vector square[kLanes];
      if (height == kLanes && width == kLanes) {
        LOADSTONE_UNROLL
        for (int64_t i = 0; i < kLanes; ++i)
          square[i] = hn::BitCast(kTag, hn::LoadU(bytes, from + i * source_stride * kSize));
        transpose_square(kTag, square);
        LOADSTONE_UNROLL
        for (int64_t i = 0; i < kLanes; ++i)
          hn::StoreU(hn::BitCast(bytes, square[i]), bytes, to + i * target_stride * kSize);
      } else {
        for (int64_t i = 0; i < kLanes; ++i) {
          square[i] = i < height ? hn::BitCast(kTag, hn::LoadN(bytes, from + i * source_stride * kSize, width * kSize))
                                 : hn::Zero(kTag);
        }
        transpose_square(kTag, square);
        for (int64_t i = 0; i < width; ++i) {
          hn::StoreN(hn::BitCast(bytes, square[i]), bytes, to + i * target_stride * kSize, height * kSize);
        }
      }
    }
  }
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
