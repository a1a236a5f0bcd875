// Products with 4-bit weights in integers. A dot product of bytes takes four steps of the depth at once, where floats
// need five instructions to decode and multiply one.
#pragma once

#include "kernels/simd/codes.h"
#include "kernels/simd/integer_product.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

inline void split_into_digits(const float* x, int64_t depth, int64_t block_size, const DigitRow* rows, int row_count) {
  const hn::Rebind<uint8_t, Tag> bytes;
  for (int64_t block = 0, start = 0; start < depth; ++block, start += block_size) {
    const auto values = [&](int64_t k) {
      return Partial{static_cast<size_t>(HWY_MAX(depth - k, 0))}.load(x + HWY_MIN(k, depth));
    };
    // Not 0, so that the factor is finite.
    Vector sizes = splat(0x1p-100F);
    for (int64_t k = start; k < start + block_size; k += kLanes) sizes = maximum(hn::Abs(values(k)), sizes);
    const float largest = hn::AllTrue(kTag, hn::IsFinite(sizes)) ? hn::ReduceMax(kTag, sizes) : __builtin_nanf("");
    Vector factor = splat((row_count == 1 ? 127 : 127 << 16) / largest);
    float step = largest / 127;
    if (row_count > 1) {
      // Its exponent alone, so that scaling is exact. That of NaN is infinity's.
      factor = hn::And(factor, splat(kInfinity));
      step = largest > 0 ? 1 / hn::GetLane(factor) : largest;
      Vector losses = hn::Zero(kTag);
      for (int64_t k = start; k < start + block_size; k += kLanes) {
        const Vector kept = hn::Mul(hn::ConvertTo(kTag, hn::NearestInt(hn::Mul(values(k), factor))), splat(step));
        const Vector lost = hn::AbsDiff(values(k), kept);
        losses = hn::Add(losses, hn::IfThenElseZero(hn::Gt(hn::Mul(lost, splat(0x1p16F)), hn::Abs(values(k))), lost));
      }
      rows[0].losses[block] = hn::ReduceSum(kTag, losses);
    }

    for (int row = 0; row < row_count; ++row) {
      Integers sums = hn::Zero(kIntegerTag);
      for (int64_t k = start; k < start + block_size; k += kLanes) {
        Integers rest = hn::NearestInt(hn::Mul(values(k), factor));
        for (int lower = 0; lower < row; ++lower) rest = hn::ShiftRight<8>(hn::Add(rest, hn::Set(kIntegerTag, 128)));
        sums = hn::Add(sums, hn::ShiftRight<24>(hn::ShiftLeft<24>(rest)));
        hn::StoreU(hn::TruncateTo(bytes, hn::BitCast(hn::RebindToUnsigned<Tag>(), rest)), bytes,
                   reinterpret_cast<uint8_t*>(rows[row].digits + k));
      }
      rows[row].scales[block] = step * static_cast<float>(1 << 8 * row);
      rows[row].sums[block] = static_cast<float>(hn::ReduceSum(kIntegerTag, sums));
    }
  }

  const hn::Full128<int8_t> sixteen;
  const auto evens_first = hn::Dup128VecFromValues(sixteen, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15);
  for (int row = 0; row < row_count; ++row) {
    for (int8_t* at = rows[row].digits; at < rows[row].digits + depth; at += 16)
      hn::StoreU(hn::TableLookupBytes(hn::LoadU(sixteen, at), evens_first), sixteen, at);
  }
}

// Sums of the products of codes and digits. Without a dot product of bytes they are pairs of 16 bits, which hold
// kNibbleSteps steps of the depth, since 16 x 15 x 128 < 2^15.
#if defined(LOADSTONE_DOT_PRODUCT)

using NibbleSums = Integers;
inline constexpr int64_t kNibbleSteps = INT32_MAX;

HWY_INLINE void add_nibble_products(NibbleSums& sums, Integers codes, Integers digits) {
  sums = add_products(sums, codes, digits);
}
HWY_INLINE Integers total_of(NibbleSums sums) { return sums; }

#else

using NibbleSums = hn::Vec<ShortTag>;
inline constexpr int64_t kNibbleSteps = 32;

HWY_INLINE void add_nibble_products(NibbleSums& sums, Integers codes, Integers digits) {
  const NibbleSums pairs = hn::SatWidenMulPairwiseAdd(ShortTag(), hn::BitCast(hn::Repartition<uint8_t, Tag>(), codes),
                                                      hn::BitCast(hn::Repartition<int8_t, Tag>(), digits));
#if HWY_TARGET == HWY_AVX2 && HWY_ARCH_X86_64
  // As in add_product.
  __asm__ volatile("vpaddw %1, %0, %0" : "+x"(sums.raw) : "x"(pairs.raw));
#else
  sums = hn::Add(sums, pairs);
#endif
}
HWY_INLINE Integers total_of(NibbleSums sums) {
  return hn::WidenMulPairwiseAdd(kIntegerTag, sums, hn::Set(ShortTag(), 1));
}

#endif

// Calls take(row, vector, the sum of code x digit) for `steps` steps of the depth from `first` on.
template <int kRows, class Take>
HWY_INLINE void sum_nibbles(const int32_t* words, const int8_t* const (&digits)[kRows], int64_t first, int64_t steps,
                            const Take& take) {
  // Far enough for main memory's latency at the rate that one core reads.
  constexpr int64_t kWordsAhead = 1024;
  const Integers low_halves = hn::Set(kIntegerTag, 0x0F0F0F0F);
  NibbleSums sums[kRows][kPanelVectors];
  for_each_sum<kRows, kPanelVectors>([&](int r, int v)
                                         LOADSTONE_INLINE_LAMBDA { sums[r][v] = hn::Zero(hn::DFromV<NibbleSums>()); });
  words += first / 8 * kPanelWidth;
  for (int64_t k = first; k < first + steps; k += 8, words += kPanelWidth) {
    LOADSTONE_UNROLL
    for (int64_t line = 0; line < kPanelWidth; line += 16) __builtin_prefetch(words + kWordsAhead + line);
    for_each_sum<2, kRows>([&](int half, int r) LOADSTONE_INLINE_LAMBDA {
      int32_t quad = 0;
      __builtin_memcpy(&quad, digits[r] + k + 4 * half, sizeof quad);
      LOADSTONE_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) {
        const Integers both = hn::LoadU(kIntegerTag, words + v * kLanes);
        add_nibble_products(sums[r][v], hn::And(half == 0 ? both : hn::ShiftRight<4>(both), low_halves),
                            hn::Set(kIntegerTag, quad));
      }
    });
  }
  for_each_sum<kRows, kPanelVectors>([&](int r, int v) LOADSTONE_INLINE_LAMBDA { take(r, v, total_of(sums[r][v])); });
}

// Calls finish(block, vector, each row's sums of (code - zero point) x digit, the weights' scales).
template <int kRows, class Finish>
HWY_INLINE void for_each_nibble_block(const CodePanel& panel, int64_t blocks, const DigitRow* rows,
                                      const Finish& finish) {
  constexpr int64_t kScalesAhead = 256;
  const auto* words = reinterpret_cast<const int32_t*>(panel.words);
  const int64_t block_size = panel.block_size;
  const int64_t steps = HWY_MIN(block_size, kNibbleSteps);
  const int8_t* digits[kRows];
  for_each_sum<kRows, 1>([&](int r, int) LOADSTONE_INLINE_LAMBDA { digits[r] = rows[r].digits; });
  for (int64_t block = 0, start = 0; block < blocks; ++block, start += block_size) {
    Integers sums[kRows][kPanelVectors];
    sum_nibbles(words, digits, start, steps, [&](int r, int v, Integers sum) { sums[r][v] = sum; });
    for (int64_t k = steps; HWY_UNLIKELY(k < block_size); k += steps) {
      sum_nibbles(words, digits, start + k, steps,
                  [&](int r, int v, Integers sum) { sums[r][v] = hn::Add(sums[r][v], sum); });
    }
    LOADSTONE_UNROLL
    for (int64_t line = 0; line < kPanelWidth; line += 16)
      __builtin_prefetch(panel.scales + block * kPanelWidth + kScalesAhead + line);
    // The sum of (code - zero point) x digit is that of code x digit, less the zero point times that of the digits.
    LOADSTONE_UNROLL
    for (int v = 0; v < kPanelVectors; ++v) {
      const Vector zero_points = zero_points_at(panel, block * kPanelWidth + v * kLanes);
      Vector centred[kRows];
      LOADSTONE_UNROLL
      for (int r = 0; r < kRows; ++r)
        centred[r] = hn::NegMulAdd(zero_points, splat(rows[r].sums[block]), hn::ConvertTo(kTag, sums[r][v]));
      finish(block, v, centred, Whole::load(panel.scales + block * kPanelWidth + v * kLanes));
    }
  }
}

template <int kRows>
void multiply_nibble_rows(const CodePanel& panel, int64_t blocks, const DigitRow* rows, float* output, int64_t stride) {
  Vector totals[kRows][kPanelVectors];
  for_each_sum<kRows, kPanelVectors>([&](int r, int v) LOADSTONE_INLINE_LAMBDA { totals[r][v] = hn::Zero(kTag); });
  for_each_nibble_block<kRows>(
      panel, blocks, rows, [&](int64_t block, int v, const Vector* sums, Vector scales) LOADSTONE_INLINE_LAMBDA {
        LOADSTONE_UNROLL
        for (int r = 0; r < kRows; ++r)
          totals[r][v] = hn::MulAdd(hn::Mul(sums[r], splat(rows[r].scales[block])), scales, totals[r][v]);
      });
  for_each_sum<kRows, kPanelVectors>(
      [&](int r, int v) LOADSTONE_INLINE_LAMBDA { Whole::store(totals[r][v], output + r * stride + v * kLanes); });
}

// The sizes of the blocks' sums add up to no more than those of the terms. A column's margin is that total, less what
// the losses could do to it over the tolerance.
inline bool multiply_split_row(const CodePanel& panel, int64_t blocks, const DigitRow* rows, float* output) {
  const float weight_of_losses = (panel.zero_codes != nullptr ? 15.0F : 8.0F) / kSplitTolerance;
  Vector totals[kPanelVectors];
  Vector margins[kPanelVectors];
  for_each_sum<1, kPanelVectors>([&](int, int v) LOADSTONE_INLINE_LAMBDA { totals[v] = margins[v] = hn::Zero(kTag); });
  for_each_nibble_block<kDigitRows>(
      panel, blocks, rows, [&](int64_t block, int v, const Vector* sums, Vector scales) LOADSTONE_INLINE_LAMBDA {
        const Vector steps = hn::MulAdd(hn::MulAdd(sums[2], splat(256), sums[1]), splat(256), sums[0]);
        const Vector sum = hn::Mul(steps, splat(rows[0].scales[block]));
        totals[v] = hn::MulAdd(sum, scales, totals[v]);
        margins[v] = hn::MulAdd(hn::Sub(hn::Abs(sum), splat(rows[0].losses[block] * weight_of_losses)), hn::Abs(scales),
                                margins[v]);
      });
  bool is_accurate = true;
  for_each_sum<1, kPanelVectors>([&](int, int v) LOADSTONE_INLINE_LAMBDA {
    Whole::store(totals[v], output + v * kLanes);
    is_accurate = is_accurate && hn::AllTrue(kTag, hn::Ge(margins[v], hn::Zero(kTag)));
  });
  return is_accurate;
}

inline void multiply_nibbles(const CodePanel& panel, int64_t blocks, const DigitRow* rows, int row_count, float* output,
                             int64_t stride) {
  with_count<kNibbleRows>(row_count,
                          [&]<int kRows>() { multiply_nibble_rows<kRows>(panel, blocks, rows, output, stride); });
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
