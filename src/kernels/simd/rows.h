// Folds and softmax of rows.
#pragma once

#include "kernels/simd/functions.h"
#include "kernels/simd/moments.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// Combines term(index, access) from `first` up to `end`, lane by lane.
template <class Combine, class Term>
HWY_INLINE Vector fold_terms(int64_t first, int64_t end, Vector start, const Combine& combine, const Term& term) {
  // Four totals hide the latency of an addition.
  constexpr int kTotals = 4;
  Vector totals[kTotals] = {start, start, start, start};
  int64_t index = first;
  for (; index + kTotals * kLanes <= end; index += kTotals * kLanes) {
    LOADSTONE_UNROLL
    for (int i = 0; i < kTotals; ++i) totals[i] = combine(term(index + i * kLanes, Whole{}), totals[i]);
  }
  for_each_vector(end - index, [&](int64_t rest, auto access) LOADSTONE_INLINE_LAMBDA {
    totals[0] = combine(access.valid_or(term(index + rest, access), start), totals[0]);
  });
  return combine(combine(totals[0], totals[1]), combine(totals[2], totals[3]));
}

inline constexpr auto kAdd = [](Vector a, Vector b) LOADSTONE_INLINE_LAMBDA { return hn::Add(a, b); };
inline constexpr auto kMaximum = [](Vector a, Vector b) LOADSTONE_INLINE_LAMBDA { return maximum(a, b); };
inline constexpr auto kMinimum = [](Vector a, Vector b) LOADSTONE_INLINE_LAMBDA { return minimum(a, b); };

template <class Term>
HWY_INLINE float sum_terms(int64_t count, const Term& term) {
  // Emptying the sums into a double after each block keeps the rounding error of a very long row at that of one block.
  constexpr int64_t kBlock = 256 * kLanes;
  double total = 0;
  for (int64_t first = 0; first < count; first += kBlock)
    total += hn::ReduceSum(kTag, fold_terms(first, HWY_MIN(first + kBlock, count), hn::Zero(kTag), kAdd, term));
  return static_cast<float>(total);
}

inline bool are_finite(const RowSource& x, int64_t rows, int64_t count) {
  // A number minus itself has no bit set but the sign, unless it is NaN or infinite.
  Vector marks = hn::Zero(kTag);
  for (int64_t row = 0; row < rows; ++row) {
    for_each_vector(count, [&, from = x.data + row * x.row_step](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
      const Vector value = access.load(from + i);
      marks = hn::Or(marks, hn::Sub(value, value));
    });
  }
  return hn::AllFalse(kTag, hn::IsNaN(marks));
}

// A few rows at a time, so that memory is read in order, and each total is stored only once for them all.
inline void fold_columns(Fold fold, const RowSource& x, int64_t rows, float* y, int64_t count) {
  const auto fold_with = [&](const auto& combine) {
    int64_t row = 0;
    const auto fold_rows = [&](const auto& value) LOADSTONE_INLINE_LAMBDA {
      for_each_vector(count, [&](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
        const auto at = [&](int64_t below) { return access.load(x.data + (row + below) * x.row_step + i); };
        access.store(combine(value(at), access.load(y + i)), y + i);
      });
    };
    for (; row + 4 <= rows; row += 4)
      fold_rows([&](const auto& at) { return combine(combine(at(0), at(1)), combine(at(2), at(3))); });
    for (; row < rows; ++row) fold_rows([](const auto& at) { return at(0); });
  };
  switch (fold) {
    case Fold::Sum: return fold_with(kAdd);
    case Fold::Max: return fold_with(kMaximum);
    case Fold::Min: return fold_with(kMinimum);
  }
}

inline float exponentials(const float* x, float scale, const float* bias, float* y, int64_t count) {
  const auto from_scores = [&](const auto& score) LOADSTONE_INLINE_LAMBDA {
    const auto larger = [](Vector a, Vector b) LOADSTONE_INLINE_LAMBDA { return hn::Max(a, b); };
    const Vector shift = hn::MaxOfLanes(kTag, fold_terms(0, count, splat(-kInfinity), larger, score));
    return sum_terms(count, [=](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
      const Vector weight = scaled_exp_of_negative(hn::Sub(score(i, access), shift));
      access.store(weight, y + i);
      return weight;
    });
  };
  if (bias == nullptr)
    return from_scores([=](int64_t i, auto access) { return hn::Mul(access.load(x + i), splat(scale)); });
  return from_scores(
      [=](int64_t i, auto access) { return hn::MulAdd(access.load(x + i), splat(scale), access.load(bias + i)); });
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
