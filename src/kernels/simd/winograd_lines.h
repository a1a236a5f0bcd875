// The matrices are constants and the loops are unrolled, so their zeros and ones cost nothing.
#pragma once

#include "kernels/simd/tiles.h"
#include "kernels/winograd_matrices.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// The sum of factors[k] x values[k] for every `step`th k from `first` up to `end`.
HWY_INLINE Vector weighted_sum(const float* factors, const Vector* values, int first, int end, int step) {
  Vector sum = hn::Zero(kTag);
  bool is_empty = true;
  // Downward, since an Input's highest factor is 1 and then needs no multiplication.
  LOADSTONE_UNROLL
  for (int k = kMostWinogradPoints - 1; k >= 0; --k) {
    if (k < first || k >= end || (k - first) % step != 0 || factors[k] == 0) continue;
    if (is_empty) {
      sum = factors[k] == 1 ? values[k] : hn::Mul(splat(factors[k]), values[k]);
    } else {
      sum = factors[k] == 1 ? hn::Add(sum, values[k]) : hn::MulAdd(splat(factors[k]), values[k], sum);
    }
    is_empty = false;
  }
  return sum;
}

// For the floats of each point from `first` up to `end`, which are whole vectors or one partial one. Lines are short,
// so a function with both kinds of loop would spend much of its time setting them up.
template <WinogradStep kStep, int kTaps, class Access>
HWY_NOINLINE void transform_with(const LineTransform& transform, int64_t first, int64_t end, Access access) {
  static constexpr WinogradMatrix kMatrix = winograd_matrix(kStep, kTaps);
  constexpr int kPaired = (kTaps + 2) / 2 * 2;
  const int64_t source_step = transform.source_point_step;
  const int64_t target_step = transform.target_point_step;
  for (int64_t line = 0; line < transform.lines; ++line) {
    const float* source = transform.source + line * transform.source_line_step + first;
    float* target = transform.target + line * transform.target_line_step + first;
    for (const float* last = source + (end - first); source < last; source += kLanes, target += kLanes) {
      Vector values[kMostWinogradPoints];
      LOADSTONE_UNROLL
      for (int k = 0; k < kMatrix.columns; ++k) values[k] = access.load(source + k * source_step);
      const auto store = [&](int row, Vector value)
                             LOADSTONE_INLINE_LAMBDA { access.store(value, target + row * target_step); };
      if constexpr (kStep == WinogradStep::Output) {
        // Even rows need only each pair's sum, and odd rows its difference. The pair's first column has the factor.
        Vector mixed[2][kMostWinogradPoints];
        LOADSTONE_UNROLL
        for (int k = 0; k < kPaired; k += 2) {
          mixed[0][k] = hn::Add(values[k], values[k + 1]);
          mixed[1][k] = hn::Sub(values[k], values[k + 1]);
        }
        LOADSTONE_UNROLL
        for (int row = 0; row < kMatrix.rows; ++row) {
          Vector sum = weighted_sum(kMatrix.at[row], mixed[row % 2], 0, kPaired, 2);
          LOADSTONE_UNROLL
          for (int k = kPaired; k < kMatrix.columns; ++k) sum = kMatrix.at[row][k] != 0 ? hn::Add(sum, values[k]) : sum;
          store(row, sum);
        }
      } else {
        LOADSTONE_UNROLL
        for (int row = 0; row < kPaired; row += 2) {
          const Vector even = weighted_sum(kMatrix.at[row], values, 0, kMatrix.columns, 2);
          const Vector odd = weighted_sum(kMatrix.at[row], values, 1, kMatrix.columns, 2);
          store(row, hn::Add(even, odd));
          store(row + 1, hn::Sub(even, odd));
        }
        LOADSTONE_UNROLL
        for (int row = kPaired; row < kMatrix.rows; ++row)
          store(row, weighted_sum(kMatrix.at[row], values, 0, kMatrix.columns, 1));
      }
    }
  }
}

template <WinogradStep kStep, int kTaps>
HWY_INLINE void transform_points(const LineTransform& transform) {
  const int64_t whole = transform.count / kLanes * kLanes;
  if (whole > 0) transform_with<kStep, kTaps>(transform, 0, whole, Whole{});
  if (whole < transform.count)
    transform_with<kStep, kTaps>(transform, whole, transform.count,
                                 Partial{static_cast<size_t>(transform.count - whole)});
}

inline void transform_lines(const LineTransform& transform) {
  constexpr int kSkipped = kFewestWinogradTaps - 1;
  with_count<kMostWinogradTaps - kSkipped>(transform.taps - kSkipped, [&]<int kCount>() {
    switch (transform.step) {
      case WinogradStep::Input: return transform_points<WinogradStep::Input, kCount + kSkipped>(transform);
      case WinogradStep::Filter: return transform_points<WinogradStep::Filter, kCount + kSkipped>(transform);
      case WinogradStep::Output: return transform_points<WinogradStep::Output, kCount + kSkipped>(transform);
    }
  });
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
