// Staged products of bfloat16 numbers. As with the dot products of bytes, the instructions are written as assembly, so
// that the variant needs no compiler flag and nothing else can use them.
#pragma once

#include "kernels/simd/staged_product.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// The first vector's codes, and then the second's.
HWY_INLINE Integers round_two_vectors(Vector first, Vector second) {
#if HWY_ARCH_ARM
  Integers codes;
  __asm__(".arch armv8.2-a+bf16\n\tbfcvtn %0.4h, %1.4s\n\tbfcvtn2 %0.8h, %2.4s"
          : "=&w"(codes.raw)
          : "w"(first.raw), "w"(second.raw));
  return codes;
#else
  // One instruction would take both, but the tests' emulator gets that one wrong.
  hn::Vec<hn::Half<IntegerTag> > lower, upper;
  __asm__("vcvtneps2bf16 %1, %0" : "=v"(lower.raw) : "v"(first.raw));
  __asm__("vcvtneps2bf16 %1, %0" : "=v"(upper.raw) : "v"(second.raw));
  return hn::Combine(kIntegerTag, upper, lower);
#endif
}

// Calls store(index, codes, how many of them count). Those after the last are zeros.
template <class Store>
HWY_INLINE void round_each(const void* x, int64_t count, const Store& store) {
  const hn::Repartition<uint8_t, Tag> bytes;
  const auto* from = static_cast<const uint8_t*>(x);
  int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    const auto load = [&](int64_t at) { return hn::BitCast(kTag, hn::LoadU(bytes, from + 4 * at)); };
    store(i, round_two_vectors(load(i), load(i + kLanes)), 2 * kLanes);
  }
  if (i == count) return;
  const auto load = [&](int64_t at) {
    return hn::BitCast(kTag, hn::LoadN(bytes, from + 4 * at, static_cast<size_t>(4 * (count - at))));
  };
  store(i, round_two_vectors(load(i), load(HWY_MIN(i + kLanes, count))), count - i);
}

inline void round_to_bfloat16(const void* x, uint16_t* codes, int64_t count) {
  const hn::Repartition<uint16_t, Tag> shorts;
  round_each(x, count, [&](int64_t i, Integers rounded, int64_t valid) {
    hn::StoreN(hn::BitCast(shorts, rounded), shorts, codes + i, static_cast<size_t>(valid));
  });
}

// Whether a magnitude lies between 0 and `least`. It compares bits, so the denormal mode does not matter.
inline bool has_tiny_number(const float* x, int64_t rows, int64_t stride, int64_t count, float least) {
  const hn::RebindToUnsigned<Tag> words;
  const auto before = [&](Vector v) { return hn::Sub(hn::BitCast(words, hn::Abs(v)), hn::Set(words, 1)); };
  auto smallest = before(splat(least));
  for (int64_t row = 0; row < rows; ++row) {
    for_each_vector(count, [&](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
      smallest = hn::Min(smallest, before(access.load(x + row * stride + i)));
    });
  }
  return !hn::AllTrue(words, hn::Eq(smallest, before(splat(least))));
}

// `depth` floats of each row, as they are, times the widened panel.
inline void multiply_in_float32(const float* left, int64_t stride, int64_t depth, const StagedTile& tile,
                                const StagedPanel& panel) {
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t column = 0; column < panel.width; column += kLanes) {
      Vector sum = hn::Zero(kTag);
      for (int64_t k = 0; k < depth; ++k) {
        const Integers pairs = hn::Load(kIntegerTag, panel.right + k / 2 * panel.width + column);
        const Integers weights = hn::ShiftLeft<16>(k % 2 == 0 ? pairs : hn::ShiftRight<16>(pairs));
        sum = hn::MulAdd(splat(left[row * stride + k]), hn::BitCast(kTag, weights), sum);
      }
      int32_t* at = panel.sums + row * kMostStagedColumns + column;
      if (tile.accumulates) sum = hn::Add(sum, hn::BitCast(kTag, hn::Load(kIntegerTag, at)));
      hn::Store(hn::BitCast(kIntegerTag, sum), kIntegerTag, at);
    }
  }
}

template <class Unit>
void multiply_staged_bfloat16(const Bfloat16PanelProduct& product) {
  const int64_t words = (product.depth + 1) / 2;
  const int64_t stride = product.left_stride;
  const auto multiply = [&](const StagedTile& tile, int64_t first_row, int64_t first_word, int32_t* sums) {
    const float* left = product.left + first_row * stride + 2 * first_word;
    const int64_t depth = HWY_MIN(product.depth - 2 * first_word, 2 * kSliceWords);
    if (product.least_left > 0 && has_tiny_number(left, tile.rows, stride, depth, product.least_left)) {
      return for_each_panel(product.panels, words, product.columns, first_word, sums,
                            [&](const StagedPanel& panel) { multiply_in_float32(left, stride, depth, tile, panel); });
    }
    for (int64_t row = 0; row < tile.rows; ++row) {
      round_each(left + row * stride, depth, [&](int64_t i, Integers codes, int64_t) {
        hn::Store(codes, kIntegerTag, tile.left + row * Unit::kLeftStride + i / 2);
      });
    }
    Unit::arrange(tile);
    for_each_panel(product.panels, words, product.columns, first_word, sums,
                   [&](const StagedPanel& panel) { Unit::multiply(tile, panel); });
  };
  for_each_slice<Unit>(product.row_count, words, multiply, [&](int64_t first_row, int64_t rows, const int32_t* sums) {
    const Epilogue& steps = product.epilogue;
    const float* residual = steps.residual != nullptr ? steps.residual + first_row * steps.residual_stride : nullptr;
    product.finish_rows(
        {reinterpret_cast<const float*>(sums), kMostStagedColumns},
        {steps.bias, residual, steps.residual_stride, steps.activation},
        {product.output + first_row * product.output_stride, product.output_stride, rows, product.columns});
  });
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
