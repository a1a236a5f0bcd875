// Units for staged_product.h that multiply a word, the same in every lane, by a vector of the panel.
#pragma once

#include "kernels/simd/staged_product.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

HWY_INLINE Integers broadcast_word(const int32_t* word) {
#if HWY_TARGET == HWY_AVX2
  // On AMD's processors, the instruction for integers would also take an arithmetic unit.
  Integers copies;
  __asm__ volatile("vbroadcastss %1, %0" : "=x"(copies.raw) : "m"(*word));
  return copies;
#else
  return hn::Set(kIntegerTag, *word);
#endif
}

template <int kRows, int kVectors>
struct VectorTile {
  Integers sums[kRows][kVectors];

  // sums = add_products(sums, each row's word, load(each vector of the panel's words))
  template <class Load, class Add>
  HWY_INLINE void add_word(const int32_t* left, int64_t stride, const int32_t* right, Load load, Add add_products) {
    Integers columns[kVectors];
    LOADSTONE_UNROLL
    for (int v = 0; v < kVectors; ++v) columns[v] = load(right + v * kLanes);
    Integers word = columns[0];
    for_each_sum<kRows, kVectors>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
      if (v == 0) word = broadcast_word(left + r * stride);
      sums[r][v] = add_products(sums[r][v], word, columns[v]);
    });
  }
};

// The first tile reads the panels from main memory, so each step fetches this far ahead.
inline constexpr int64_t kPrefetchedWords = 512;

// `Steps` has kLeftStride and `arrange`, as a unit does. Its `add_words` adds a slice to a VectorTile, and its `add`
// adds two sums.
template <class Steps>
struct VectorUnit : Steps {
  // 32-bit x86 needs four of its eight registers for the operands.
  static constexpr int kRows = HWY_ARCH_X86_32 ? 2 : kTileRows;

  static HWY_INLINE void multiply(const StagedTile& tile, const StagedPanel& panel) {
    with_vectors_for(panel.width, [&]<int kVectors>() {
      with_count<kRows>(tile.rows, [&]<int kCount>() { multiply_tile<kCount, kVectors>(tile, panel); });
    });
  }

  template <int kCount, int kVectors>
  static HWY_NOINLINE void multiply_tile(const StagedTile& tile, const StagedPanel& panel) {
    VectorTile<kCount, kVectors> own;
    for_each_sum<kCount, kVectors>([&](int r, int v)
                                       LOADSTONE_INLINE_LAMBDA { own.sums[r][v] = hn::Zero(kIntegerTag); });
    Steps::add_words(own, tile, panel);
    int32_t* totals = panel.sums;
    const bool accumulates = tile.accumulates;
    for_each_sum<kCount, kVectors>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
      int32_t* at = totals + r * kMostStagedColumns + v * kLanes;
      hn::Store(accumulates ? Steps::add(own.sums[r][v], hn::Load(kIntegerTag, at)) : own.sums[r][v], kIntegerTag, at);
    });
  }
};

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
