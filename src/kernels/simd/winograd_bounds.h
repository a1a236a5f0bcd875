// The summaries that bound the rounding error of Winograd's method, and the test of a tile against them.
#pragma once

#include "kernels/simd/tiles.h"
#include "kernels/winograd_matrices.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// The sums of kTaps neighbours from each of the first four values on. Neighbouring windows share their middle.
template <int kTaps>
HWY_INLINE void sum_windows(const Vector* values, Vector* sums) {
  LOADSTONE_UNROLL
  for (int i = 0; i < kWinogradOutputs; i += 2) {
    if constexpr (kTaps == 1) {
      sums[i] = values[i];
      sums[i + 1] = values[i + 1];
    } else {
      Vector middle = values[i + 1];
      LOADSTONE_UNROLL
      for (int tap = 2; tap < kTaps; ++tap) middle = hn::Add(middle, values[i + tap]);
      sums[i] = hn::Add(middle, values[i]);
      sums[i + 1] = hn::Add(middle, values[i + kTaps]);
    }
  }
}

// By value, so that the compiler knows that stores do not change the patch.
template <int kInnerTaps>
HWY_NOINLINE void summarize_windows(const InputSummary patch) {
  constexpr int kPoints = kInnerTaps + kWinogradOutputs - 1;
  for_each_vector(patch.count, [&](int64_t channel, auto access) LOADSTONE_INLINE_LAMBDA {
    Vector squares[kPoints];
    LOADSTONE_UNROLL
    for (Vector& square : squares) square = hn::Zero(kTag);
    // The squares of tiny numbers vanish, so these tell them from zeros.
    Vector bits = hn::Zero(kTag);
    Vector along[kWinogradOutputs][kMostWinogradPoints];
    for (int64_t line = 0; line < patch.lines; ++line) {
      Vector magnitudes[kPoints];
      LOADSTONE_UNROLL
      for (int k = 0; k < kPoints; ++k) {
        magnitudes[k] = hn::Abs(access.load(patch.source + line * patch.outer_step + k * patch.inner_step + channel));
        squares[k] = hn::MulAdd(hn::Mul(magnitudes[k], splat(patch.outer_gains[line])), magnitudes[k], squares[k]);
      }
      Vector sums[kWinogradOutputs];
      sum_windows<kInnerTaps>(magnitudes, sums);
      LOADSTONE_UNROLL
      for (int i = 0; i < kWinogradOutputs; ++i) along[i][line] = sums[i];
      bits = hn::Or3(bits, sums[0], kInnerTaps > 2 ? sums[3] : hn::Or(sums[2], sums[3]));
    }
    Vector least = splat(kInfinity);
    with_count<kMostWinogradTaps>(patch.outer_taps, [&]<int kOuterTaps>() LOADSTONE_INLINE_LAMBDA {
      for (int column = 0; column < kWinogradOutputs; ++column) {
        Vector sums[kWinogradOutputs];
        sum_windows<kOuterTaps>(along[column], sums);
        LOADSTONE_UNROLL
        for (int row = 0; row < kWinogradOutputs; ++row) {
          if (HWY_LIKELY((patch.windows >> (row * kWinogradOutputs + column) & 1) != 0))
            least = hn::Min(least, sums[row]);
        }
      }
    });
    const hn::RebindToUnsigned<Tag> words;
    const auto is_zero = hn::RebindMask(kTag, hn::Eq(hn::BitCast(words, bits), hn::Zero(words)));
    Vector total = hn::IfThenZeroElse(is_zero, splat(kLeastInputSquares));
    LOADSTONE_UNROLL
    for (int k = 0; k < kPoints; ++k) total = hn::MulAdd(squares[k], splat(patch.inner_gains[k]), total);
    access.store(total, patch.squares + channel);
    access.store(least, patch.least + channel);
  });
}

inline void summarize_inputs(const InputSummary& patch) {
  constexpr int kSkipped = kFewestWinogradTaps - 1;
  with_count<kMostWinogradTaps - kSkipped>(patch.inner_taps - kSkipped,
                                           [&]<int kCount>() { summarize_windows<kCount + kSkipped>(patch); });
}

template <int kVectors>
HWY_NOINLINE void summarize_taps(const FilterSummary filters) {
  for (int64_t row = 0; row < filters.channels * filters.width; row += filters.width) {
    Vector squares[kVectors];
    Vector least[kVectors];
    for_each_sum<1, kVectors>([&](int, int v) LOADSTONE_INLINE_LAMBDA {
      squares[v] = splat(kLeastFilterSquares);
      least[v] = splat(kInfinity);
    });
    for (int64_t tap = 0; tap < filters.taps; ++tap) {
      for_each_sum<1, kVectors>([&](int, int v) LOADSTONE_INLINE_LAMBDA {
        const Vector weight = Whole::load(filters.source + tap * filters.tap_step + row + v * kLanes);
        const Vector scaled = hn::Mul(weight, Whole::load(filters.scales + v * kLanes));
        squares[v] = hn::MulAdd(scaled, scaled, squares[v]);
        if (tap < filters.counted_taps) least[v] = hn::Min(least[v], hn::Abs(weight));
      });
    }
    for_each_sum<1, kVectors>([&](int, int v) LOADSTONE_INLINE_LAMBDA {
      Whole::store(squares[v], filters.squares + row + v * kLanes);
      Whole::store(least[v], filters.least + row + v * kLanes);
    });
  }
}

inline void summarize_filters(const FilterSummary& filters) {
  with_vectors_for(filters.width, [&]<int kVectors>() { summarize_taps<kVectors>(filters); });
}

inline uint32_t find_unsafe_outputs(const TileBounds& tile) {
  uint32_t unsafe = 0;
  for (int64_t column = 0; column < tile.width; column += kLanes) {
    const Vector needed = hn::Mul(hn::Sqrt(Whole::load(tile.squares + column)),
                                  hn::Mul(Whole::load(tile.factors + column), splat(tile.factor)));
    // By a difference, so that infinity does not reach infinity.
    const auto suffices = [&](Vector magnitude) { return hn::Ge(hn::Sub(magnitude, needed), hn::Zero(kTag)); };
    const auto is_safe = suffices(Whole::load(tile.least + column));
    if (HWY_LIKELY(hn::AllTrue(kTag, is_safe))) continue;
    for (int row = 0; row < kWinogradOutputs * kWinogradOutputs; ++row) {
      const Vector output = Whole::load(tile.outputs + row * int64_t{kWidestPanel} + column);
      unsafe |= (hn::AllTrue(kTag, hn::Or(is_safe, suffices(hn::Abs(output)))) ? 0U : 1U) << row;
    }
  }
  return unsafe;
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
