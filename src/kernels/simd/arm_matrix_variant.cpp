// The staged products for Arm's I8MM and BF16. One instruction multiplies two rows by two columns, over two words.
#include "kernels/simd/bfloat16_product.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

namespace {

constexpr hn::Repartition<int64_t, Tag> kHalvesTag;

HWY_INLINE Integers lower_halves(Integers a, Integers b) {
  return hn::BitCast(kIntegerTag,
                     hn::InterleaveLower(kHalvesTag, hn::BitCast(kHalvesTag, a), hn::BitCast(kHalvesTag, b)));
}

HWY_INLINE Integers upper_halves(Integers a, Integers b) {
  return hn::BitCast(kIntegerTag,
                     hn::InterleaveUpper(kHalvesTag, hn::BitCast(kHalvesTag, a), hn::BitCast(kHalvesTag, b)));
}

template <bool kIsBfloat16>
struct MmlaUnit {
  // With eight columns, the sums take 24 of the 32 registers.
  static constexpr int kRows = 12;
  static constexpr int64_t kLeftStride = kPaddedSliceWords;

  // Of each four words of two rows, the upper row gets the first two of both, and the lower row the others. Bytes
  // become signed, as for the dot product of this table.
  static HWY_INLINE void arrange(const StagedTile& tile) {
    pad_with_zeros<MmlaUnit>(tile, kLanes);
    const Integers flip = hn::Set(kIntegerTag, kIsBfloat16 ? 0 : ~0x7F7F7F7F);
    for (int64_t row = 0; row < tile.rows; row += 2) {
      for (int32_t *at = tile.left + row * kLeftStride, *end = at + tile.words; at < end; at += kLanes) {
        const Integers upper = hn::Load(kIntegerTag, at);
        const Integers lower = row + 1 < tile.rows ? hn::Load(kIntegerTag, at + kLeftStride) : upper;
        hn::Store(hn::Xor(lower_halves(upper, lower), flip), kIntegerTag, at);
        hn::Store(hn::Xor(upper_halves(upper, lower), flip), kIntegerTag, at + kLeftStride);
      }
    }
  }

  static HWY_INLINE void multiply(const StagedTile& tile, const StagedPanel& panel) {
    for (int64_t column = 0; column < panel.width; column += 2 * kLanes) {
      with_count<kRows / 2>((tile.rows + 1) / 2, [&]<int kPairs>() {
        with_count<2>((panel.width - column) / kLanes, [&]<int kVectors>() {
          multiply_tile<kPairs, kVectors>(tile, {panel.right + column, panel.width, panel.sums + column});
        });
      });
    }
  }

  template <int kPairs, int kVectors>
  static HWY_NOINLINE void multiply_tile(const StagedTile& tile, const StagedPanel& panel) {
    Integers sums[kPairs][2 * kVectors];
    for_each_sum<kPairs, 2 * kVectors>([&](int p, int i)
                                           LOADSTONE_INLINE_LAMBDA { sums[p][i] = hn::Zero(kIntegerTag); });
    const int64_t width = panel.width;
    const auto add_step = [&](int64_t word, bool has_second) LOADSTONE_INLINE_LAMBDA {
      Integers columns[2 * kVectors];
      LOADSTONE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const int32_t* right = panel.right + word * width + v * kLanes;
        const Integers first = hn::Load(kIntegerTag, right);
        const Integers second = has_second ? hn::Load(kIntegerTag, right + width) : hn::Zero(kIntegerTag);
        columns[2 * v] = hn::InterleaveLower(kIntegerTag, first, second);
        columns[2 * v + 1] = hn::InterleaveUpper(kIntegerTag, first, second);
      }
      const int32_t* left = tile.left + (word >> 1 & 1) * kLeftStride + (word & ~3);
      for_each_sum<kPairs, 2 * kVectors>([&](int p, int i) LOADSTONE_INLINE_LAMBDA {
        add_products(sums[p][i], hn::Load(kIntegerTag, left + p * (2 * kLeftStride)), columns[i]);
      });
    };
    for (int64_t word = 0, end = tile.words - 1; word < end; word += 2) add_step(word, true);
    if (tile.words % 2 != 0) add_step(tile.words - 1, false);

    for_each_sum<2 * kPairs, kVectors>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
      const Integers* blocks = &sums[r / 2][2 * static_cast<ptrdiff_t>(v)];
      const Integers row = r % 2 == 0 ? lower_halves(blocks[0], blocks[1]) : upper_halves(blocks[0], blocks[1]);
      int32_t* at = panel.sums + r * kMostStagedColumns + v * kLanes;
      hn::Store(tile.accumulates ? add(row, hn::Load(kIntegerTag, at)) : row, kIntegerTag, at);
    });
  }

  static HWY_INLINE void add_products(Integers& sums, Integers left, Integers right) {
    if constexpr (kIsBfloat16) {
      __asm__(".arch armv8.2-a+bf16\n\tbfmmla %0.4s, %1.8h, %2.8h" : "+w"(sums.raw) : "w"(left.raw), "w"(right.raw));
    } else {
      __asm__(".arch armv8.2-a+i8mm\n\tsmmla %0.4s, %1.16b, %2.16b" : "+w"(sums.raw) : "w"(left.raw), "w"(right.raw));
    }
  }

  static HWY_INLINE Integers add(Integers a, Integers b) {
    return kIsBfloat16 ? hn::BitCast(kIntegerTag, hn::Add(hn::BitCast(kTag, a), hn::BitCast(kTag, b))) : hn::Add(a, b);
  }
};

}  // namespace

extern constinit const StagedProducts kMmla = {
    .multiply_bytes = multiply_staged_bytes<MmlaUnit<false>>,
    // With fewer, interleaving the panel costs what the instruction saves.
    .fewest_byte_rows = 4,
    .multiply_bfloat16 = multiply_staged_bfloat16<MmlaUnit<true>>,
    .round_to_bfloat16 = round_to_bfloat16,
};

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
