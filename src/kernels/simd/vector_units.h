// Units for staged_product.h that multiply a word, the same in every lane, by a vector of the panel.
#pragma once

#include "kernels/simd/integer_product.h"
#include "kernels/simd/staged_product.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// A `Step` takes each word in one part or two. `part_of` gives the left one, and `load` the right one.
template <class Step>
struct VectorUnit {
  // 32-bit x86 needs four of its eight registers for the operands.
  static constexpr int kRows = HWY_ARCH_X86_32 ? 2 : kTileRows;
  static constexpr int64_t kLeftStride = Step::kParts * kPaddedSliceWords;

  static HWY_INLINE void arrange(const StagedTile& tile) {
    if constexpr (Step::kParts == 2) {
      for (int64_t row = 0; row < tile.rows; ++row) {
        for (int32_t *at = tile.left + row * kLeftStride, *end = at + tile.words; at < end; at += kLanes) {
          const Integers words = hn::Load(kIntegerTag, at);
          hn::Store(Step::part_of(words, 0), kIntegerTag, at);
          hn::Store(Step::part_of(words, 1), kIntegerTag, at + kPaddedSliceWords);
        }
      }
    }
  }

  static HWY_INLINE void multiply(const StagedTile& tile, const StagedPanel& panel) {
    with_vectors_for(panel.width, [&]<int kVectors>() {
      with_count<kRows>(tile.rows, [&]<int kCount>() { multiply_tile<kCount, kVectors>(tile, panel); });
    });
  }

  template <int kCount, int kVectors>
  static HWY_NOINLINE void multiply_tile(const StagedTile& tile, const StagedPanel& panel) {
    Integers sums[kCount][kVectors];
    for_each_sum<kCount, kVectors>([&](int r, int v) LOADSTONE_INLINE_LAMBDA { sums[r][v] = hn::Zero(kIntegerTag); });
    const int32_t* right = panel.right;
    for (const int32_t *left = tile.left, *end = left + tile.words; left < end; ++left, right += kVectors * kLanes) {
      LOADSTONE_UNROLL
      for (int part = 0; part < Step::kParts; ++part) {
        Integers columns[kVectors];
        LOADSTONE_UNROLL
        for (int v = 0; v < kVectors; ++v) columns[v] = Step::load(right + v * kLanes, part);
        for_each_sum<kCount, kVectors>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
          const Integers word = hn::Set(kIntegerTag, left[r * kLeftStride + part * kPaddedSliceWords]);
          sums[r][v] = Step::add_products(sums[r][v], word, columns[v]);
        });
      }
      // The first tile reads the panels from main memory.
      __builtin_prefetch(right + kPrefetchedWords);
    }
    int32_t* totals = panel.sums;
    const bool accumulates = tile.accumulates;
    for_each_sum<kCount, kVectors>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
      int32_t* at = totals + r * kMostStagedColumns + v * kLanes;
      hn::Store(accumulates ? Step::add(sums[r][v], hn::Load(kIntegerTag, at)) : sums[r][v], kIntegerTag, at);
    });
  }

  static constexpr int64_t kPrefetchedWords = 512;
};

#ifndef LOADSTONE_DOT_PRODUCT
// Without a dot product of bytes, the even and the odd ones are widened to 16 bits. Staging does that once for the
// left side, which leaves the registers to a whole tile of sums.
struct WidenedBytes {
  static constexpr int kParts = 2;

  static HWY_INLINE Integers part_of(Integers words, int part) {
    return hn::BitCast(kIntegerTag, part == 0 ? left_of(words).even : left_of(words).odd);
  }

  // Read a byte early, the even bytes are the odd ones. The packed form has its columns' sums before its panels.
  static HWY_INLINE Integers load(const int32_t* words, int part) {
    const auto bytes = hn::LoadU(hn::Repartition<int8_t, Tag>(), reinterpret_cast<const int8_t*>(words) + part - 1);
    return hn::BitCast(kIntegerTag, hn::ShiftRight<8>(hn::BitCast(ShortTag(), bytes)));
  }

  static HWY_INLINE Integers add_products(Integers sums, Integers left, Integers right) {
    return add_pair_products(sums, hn::BitCast(ShortTag(), left), hn::BitCast(ShortTag(), right));
  }

  static HWY_INLINE Integers add(Integers a, Integers b) { return hn::Add(a, b); }
};
#endif

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
