// Staged products of bytes, for processors without their dot product.
//
// From SSSE3 on, x86 can multiply pairs of bytes, but saturates their sum at 16 bits. No left value can cause that
// where two weights add up to at most 128 in magnitude, as most do. So packing sorts each slice's words into those that
// are safe in every column, and the rest. For the rest, the even and the odd bytes are widened.
#pragma once

#include "kernels/simd/integer_product.h"
#include "kernels/simd/vector_units.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

inline constexpr bool kMultipliesBytePairs = HWY_ARCH_X86 && HWY_TARGET != HWY_SSE2;

HWY_INLINE hn::Vec<ShortTag> byte_pair_products(Integers left, Integers right) {
  return hn::SatWidenMulPairwiseAdd(ShortTag(), hn::BitCast(hn::Repartition<uint8_t, Tag>(), left),
                                    hn::BitCast(hn::Repartition<int8_t, Tag>(), right));
}

// A slice's order is the number of its safe words, and then the index of each word: the safe ones first.
inline void order_words(const int8_t* panel, int64_t words, int64_t width, uint8_t* order) {
  const auto* right = reinterpret_cast<const int32_t*>(panel);
  for (int64_t count = 0; words > 0; words -= count, order += 2 + count) {
    count = HWY_MIN(words, kSliceWords);
    uint8_t others[kSliceWords];
    uint16_t safe = 0;
    for (int64_t word = 0; word < count; ++word) {
      auto largest = hn::Zero(ShortTag());
      for (const int32_t* end = right + width; right != end; right += kLanes)
        largest = hn::Max(largest,
                          hn::Abs(byte_pair_products(hn::Set(kIntegerTag, 0x01010101), hn::Load(kIntegerTag, right))));
      order[2 + safe] = others[word - safe] = static_cast<uint8_t>(word);
      safe += hn::AllFalse(ShortTag(), hn::Gt(largest, hn::Set(ShortTag(), 128))) ? 1 : 0;
    }
    __builtin_memcpy(order, &safe, sizeof safe);
    __builtin_memcpy(order + 2 + safe, others, static_cast<size_t>(count - safe));
  }
}

struct ByteSteps {
  // A row's words, then their even bytes, and then their odd ones.
  static constexpr int64_t kLeftStride = 3 * kPaddedSliceWords;

  static HWY_INLINE void arrange(const StagedTile& tile) {
    for (int64_t row = 0; row < tile.rows; ++row) {
      for (int32_t *at = tile.left + row * kLeftStride, *end = at + tile.words; at < end; at += kLanes) {
        const Left halves = left_of(hn::Load(kIntegerTag, at));
        hn::Store(hn::BitCast(kIntegerTag, halves.even), kIntegerTag, at + kPaddedSliceWords);
        hn::Store(hn::BitCast(kIntegerTag, halves.odd), kIntegerTag, at + 2 * kPaddedSliceWords);
      }
    }
  }

  static HWY_INLINE Integers add_safe_products(Integers sums, Integers left, Integers right) {
#if HWY_TARGET == HWY_AVX2 && HWY_ARCH_X86_64
    // No register is left for the ones.
    static constexpr __m256i kOnes = {0x1000100010001, 0x1000100010001, 0x1000100010001, 0x1000100010001};
    Integers products;
    __asm__ volatile("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
                     : "+x"(sums.raw), "=&x"(products.raw)
                     : "x"(left.raw), "x"(right.raw), "m"(kOnes));
    return sums;
#else
    return add_pair_products(sums, byte_pair_products(left, right), hn::Set(ShortTag(), 1));
#endif
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void add_words(VectorTile<kRows, kVectors>& own, const StagedTile tile, const StagedPanel panel) {
    constexpr ptrdiff_t kWidth = kVectors * kLanes;
    const auto count = static_cast<ptrdiff_t>(tile.words);
    uint16_t safe = 0;
    if (kMultipliesBytePairs && count > 0) __builtin_memcpy(&safe, panel.word_order, sizeof safe);
    const auto word_at = [&](ptrdiff_t i) LOADSTONE_INLINE_LAMBDA {
      __builtin_prefetch(panel.right + i * kWidth + kPrefetchedWords);
      return kMultipliesBytePairs ? panel.word_order[2 + i] : i;
    };
    ptrdiff_t i = 0;
    for (; i < safe; ++i) {
      const ptrdiff_t word = word_at(i);
      own.add_word(
          tile.left + word, kLeftStride, panel.right + word * kWidth,
          [](const int32_t* words) LOADSTONE_INLINE_LAMBDA { return hn::Load(kIntegerTag, words); }, add_safe_products);
    }
    for (; i < count; ++i) {
      const ptrdiff_t word = word_at(i);
      LOADSTONE_UNROLL
      for (int half = 0; half < 2; ++half) {
        // Read a byte early, the even bytes are the odd ones. The packed form has its columns' sums before its panels.
        // That spares a shift, but a tile of few rows waits on its loads.
        const auto load = [=](const int32_t* words) LOADSTONE_INLINE_LAMBDA {
          if constexpr (kRows <= 2) {
            const Right halves = right_of(hn::Load(kIntegerTag, words));
            return hn::BitCast(kIntegerTag, half == 0 ? halves.even : halves.odd);
          }
          const auto* bytes = reinterpret_cast<const int8_t*>(words) + half - 1;
          const auto pairs = hn::BitCast(ShortTag(), hn::LoadU(hn::Repartition<int8_t, Tag>(), bytes));
          return hn::BitCast(kIntegerTag, hn::ShiftRight<8>(pairs));
        };
        own.add_word(tile.left + (half + 1) * kPaddedSliceWords + word, kLeftStride, panel.right + word * kWidth, load,
                     [](Integers sums, Integers left, Integers right) LOADSTONE_INLINE_LAMBDA {
                       return add_pair_products(sums, hn::BitCast(ShortTag(), left), hn::BitCast(ShortTag(), right));
                     });
      }
    }
  }

  static HWY_INLINE Integers add(Integers a, Integers b) { return hn::Add(a, b); }
};

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
