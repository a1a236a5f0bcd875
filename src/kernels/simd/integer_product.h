#pragma once

#include "kernels/simd/integer_epilogue.h"
#include "kernels/simd/tiles.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// `Left` is four unsigned bytes, the same in every lane, and `Right` four signed ones in each. add_products adds their
// dot product to each lane.
#if defined(LOADSTONE_DOT_PRODUCT)

using Left = Integers;
using Right = Integers;
inline constexpr int kIntegerRows = kRegisterRows;
inline constexpr int32_t kLeftShift = HWY_ARCH_ARM ? 128 : 0;

HWY_INLINE Left left_of(Integers quads) {
  return kLeftShift == 0 ? quads : hn::Xor(quads, hn::Set(kIntegerTag, ~0x7F7F7F7F));
}
HWY_INLINE Right right_of(Integers quads) { return quads; }

// Written as assembly, so that the variant needs no compiler flag and nothing else can use these instructions.
HWY_INLINE Integers add_products(Integers sums, Left left, Right right) {
#if HWY_ARCH_ARM
  __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sums.raw) : "w"(left.raw), "w"(right.raw));
#elif HWY_TARGET == HWY_AVX2
  __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(left.raw), "x"(right.raw));
#else
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
#endif
  return sums;
}

#else

// The instruction that multiplies bytes saturates at 16 bits, so the even and the odd ones are widened instead. Their
// halves take twice the registers, which leaves room for only two thirds of the rows.
using ShortTag = hn::Repartition<int16_t, Tag>;
struct Left {
  hn::Vec<ShortTag> even, odd;
};
using Right = Left;
inline constexpr int kIntegerRows = 2 * kRegisterRows / 3;
inline constexpr int32_t kLeftShift = 0;

HWY_INLINE Left left_of(Integers quads) {
  const auto pairs = hn::BitCast(hn::RebindToUnsigned<ShortTag>(), quads);
  return {hn::And(hn::BitCast(ShortTag(), pairs), hn::Set(ShortTag(), 255)),
          hn::BitCast(ShortTag(), hn::ShiftRight<8>(pairs))};
}

HWY_INLINE Right right_of(Integers quads) {
  const auto pairs = hn::BitCast(ShortTag(), quads);
  return {hn::ShiftRight<8>(hn::ShiftLeft<8>(pairs)), hn::ShiftRight<8>(pairs)};
}

HWY_INLINE Integers add_pair_products(Integers sums, hn::Vec<ShortTag> a, hn::Vec<ShortTag> b) {
#if HWY_TARGET == HWY_AVX2 && HWY_ARCH_X86_64
  // As in add_product: the tile has one register to spare, and a compiler that reorders these spills a sum.
  Integers products;
  __asm__ volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                   : "+x"(sums.raw), "=&x"(products.raw)
                   : "x"(a.raw), "x"(b.raw));
  return sums;
#else
  return hn::Add(sums, hn::WidenMulPairwiseAdd(kIntegerTag, a, b));
#endif
}

HWY_INLINE Integers add_products(Integers sums, const Left& left, const Right& right) {
  return add_pair_products(add_pair_products(sums, left.even, right.even), left.odd, right.odd);
}

#endif

// The same steps as finish_sums for a tile of full width, in registers and with each test made once.
template <int kRows>
HWY_INLINE void finish_tile(const IntegerPanelProduct& product, int64_t first_row,
                            Integers (&sums)[kRows][kPanelVectors]) {
  using Result = IntegerEpilogue::Result;
  const IntegerEpilogue epilogue = product.epilogue;
  const int64_t stride = product.output_stride;
  void* output = product.output;
  const auto each = [&](const auto& body) LOADSTONE_INLINE_LAMBDA {
    for_each_sum<kPanelVectors, kRows>([&](int v, int r)
                                           LOADSTONE_INLINE_LAMBDA { body(sums[r][v], first_row + r, v * kLanes); });
  };
  if (const int32_t* row_sums = product.row_sums) {
    each([&](Integers& sum, int64_t row, int64_t column) LOADSTONE_INLINE_LAMBDA {
      sum = hn::Sub(sum, hn::Mul(hn::LoadU(kIntegerTag, epilogue.right_zero_points + column),
                                 hn::Set(kIntegerTag, row_sums[row])));
    });
  }
  const auto real = [&](Integers sum, int64_t column) LOADSTONE_INLINE_LAMBDA {
    const Vector whole = hn::ConvertTo(kTag, hn::Add(sum, hn::LoadU(kIntegerTag, epilogue.offsets + column)));
    return hn::Add(hn::Mul(whole, Whole::load(epilogue.scales + column)), Whole::load(epilogue.bias + column));
  };
  if (epilogue.result == Result::Float) {
    return each([&](Integers sum, int64_t row, int64_t column) LOADSTONE_INLINE_LAMBDA {
      Whole::store(real(sum, column), static_cast<float*>(output) + row * stride + column);
    });
  }
  const ByteRounding rounding(epilogue.range);
  each([&](Integers sum, int64_t row, int64_t column) LOADSTONE_INLINE_LAMBDA {
    rounding.store(real(sum, column), static_cast<uint8_t*>(output) + row * stride + column, Whole{});
  });
}

// At each step of the depth, it prefetches `ahead` and moves it on by `ahead_bytes`.
template <int kRows, int kVectors>
HWY_NOINLINE void multiply_integer_tile(const IntegerPanelProduct& product, int64_t first_row, const int8_t* ahead,
                                        int64_t ahead_bytes) {
  Integers sums[kRows][kVectors];
  for_each_sum<kRows, kVectors>([&](int r, int v) LOADSTONE_INLINE_LAMBDA { sums[r][v] = hn::Zero(kIntegerTag); });
  const uint8_t* rows[kRows];
  LOADSTONE_UNROLL
  for (int r = 0; r < kRows; ++r) rows[r] = product.rows[first_row + r];

  const int8_t* panel = product.panel;
  for (int64_t segment = 0; segment < product.segment_count; ++segment) {
    const auto end = static_cast<ptrdiff_t>(product.segments[segment] + product.segment_depth);
    for (auto k = static_cast<ptrdiff_t>(product.segments[segment]); k < end; k += 4, panel += 4 * kVectors * kLanes) {
      Right right[kVectors];
      LOADSTONE_UNROLL
      for (int v = 0; v < kVectors; ++v)
        right[v] = right_of(hn::BitCast(kIntegerTag, hn::Load(hn::Repartition<int8_t, Tag>(), panel + 4 * v * kLanes)));
      LOADSTONE_UNROLL
      for (int r = 0; r < kRows; ++r) {
        int32_t quad = 0;
        __builtin_memcpy(&quad, rows[r] + k, sizeof quad);
        const Left left = left_of(hn::Set(kIntegerTag, quad));
        LOADSTONE_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[r][v] = add_products(sums[r][v], left, right[v]);
      }
      __builtin_prefetch(ahead, 0, 2);
      ahead += ahead_bytes;
    }
  }
  if constexpr (kVectors == kPanelVectors) {
    if (product.columns == kPanelWidth && product.epilogue.result != IntegerEpilogue::Result::Int32)
      return finish_tile(product, first_row, sums);
  }
  HWY_ALIGN int32_t spilled[kRows * kPanelWidth];
  for_each_sum<kRows, kVectors>([&](int r, int v) LOADSTONE_INLINE_LAMBDA {
    hn::StoreU(sums[r][v], kIntegerTag, spilled + r * kPanelWidth + v * kLanes);
  });
  finish_sums(product, first_row, kRows, spilled, kPanelWidth);
}

inline void multiply_integer_panel(const IntegerPanelProduct& product) {
  const int64_t steps = product.segment_count * ((product.segment_depth + 3) / 4);
  with_vectors_for(product.columns, [&]<int kVectors>() {
    const TileSchedule schedule(product.row_count, kIntegerRows, steps, product.upcoming_bytes);
    schedule.for_each([&](int64_t first_row, int64_t rows, int64_t fetched) {
      with_count<kIntegerRows>(rows, [&]<int kRows>() {
        multiply_integer_tile<kRows, kVectors>(product, first_row, product.upcoming + fetched, schedule.bytes_per_step);
      });
    });
  });
}

inline void multiply_depthwise(const IntegerPanelProduct& product) {
  // Each weight is loaded once for this many pixels. The last ones are repeated to fill a tile.
  constexpr int kRows = 4;
  const int64_t width = (product.columns + kLanes - 1) / kLanes * kLanes;
  const int32_t* zero_points = product.epilogue.right_zero_points;
  HWY_ALIGN int32_t spilled[kRows * kPanelWidth];
  for (int64_t first = 0; first < product.row_count; first += kRows) {
    const uint8_t* rows[kRows];
    for (int r = 0; r < kRows; ++r) rows[r] = product.rows[HWY_MIN(first + r, product.row_count - 1)];
    for_each_vector(product.columns, [&](int64_t column, auto access) LOADSTONE_INLINE_LAMBDA {
      const Integers zero =
          zero_points != nullptr ? load_lanes(kIntegerTag, zero_points + column, access) : hn::Zero(kIntegerTag);
      Integers sums[kRows] = {hn::Zero(kIntegerTag), hn::Zero(kIntegerTag), hn::Zero(kIntegerTag),
                              hn::Zero(kIntegerTag)};
      for (int64_t tap = 0; tap < product.segment_count; ++tap) {
        // The upper half of each left lane is 0, so a product of pairs is the product of the lower halves.
        const hn::Repartition<int16_t, Tag> shorts;
        const auto weight =
            hn::BitCast(shorts, hn::Sub(load_bytes(product.panel + tap * width + column, Whole{}), zero));
        LOADSTONE_UNROLL
        for (int r = 0; r < kRows; ++r) {
          const auto values = hn::BitCast(shorts, load_bytes(rows[r] + product.segments[tap] + column, access));
          sums[r] = hn::Add(sums[r], hn::WidenMulPairwiseAdd(kIntegerTag, values, weight));
        }
      }
      LOADSTONE_UNROLL
      for (int r = 0; r < kRows; ++r) hn::StoreU(sums[r], kIntegerTag, spilled + r * kPanelWidth + column);
    });
    finish_sums(product, first, HWY_MIN(product.row_count - first, kRows), spilled, kPanelWidth);
  }
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
