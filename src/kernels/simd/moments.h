// Sums in float64, and the norm that rests on them. They neither overflow nor cancel, and the mean of equal values is
// that value.
#pragma once

#include "kernels/simd/vector.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

using WideTag = hn::Repartition<double, Tag>;
using Wide = hn::Vec<WideTag>;
inline constexpr WideTag kWideTag;
inline constexpr hn::Half<Tag> kHalfTag;
inline constexpr int64_t kWideLanes = kLanes / 2;

// As Whole and Partial, for vectors of doubles.
struct WholeWide {
  static HWY_INLINE Wide widen(const float* from) { return hn::PromoteTo(kWideTag, hn::LoadU(kHalfTag, from)); }
  static HWY_INLINE void add(Wide addend, double* to) {
    hn::StoreU(hn::Add(hn::LoadU(kWideTag, to), addend), kWideTag, to);
  }
  static HWY_INLINE Wide valid(Wide vector) { return vector; }
};

struct PartialWide {
  size_t count;

  HWY_INLINE Wide widen(const float* from) const { return hn::PromoteTo(kWideTag, hn::LoadN(kHalfTag, from, count)); }
  HWY_INLINE void add(Wide addend, double* to) const {
    hn::StoreN(hn::Add(hn::LoadN(kWideTag, to, count), addend), kWideTag, to, count);
  }
  HWY_INLINE Wide valid(Wide vector) const { return hn::IfThenElseZero(hn::FirstN(kWideTag, count), vector); }
};

template <class Body>
HWY_INLINE void for_each_wide_vector(int64_t first, int64_t end, const Body& body) {
  for (; first + kWideLanes <= end; first += kWideLanes) body(first, WholeWide{});
  if (first < end) body(first, PartialWide{static_cast<size_t>(end - first)});
}

struct RowSums {
  double distances;
  double squares;
};

// Of a row's distances from `origin`.
HWY_INLINE RowSums sum_row(const float* x, int64_t count, double origin) {
  // Four totals hide the latency of an addition.
  constexpr int kTotals = 4;
  const Wide zero = hn::Zero(kWideTag);
  Wide sums[kTotals] = {zero, zero, zero, zero};
  Wide squares[kTotals] = {zero, zero, zero, zero};
  const auto add = [&](int total, int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
    const Wide distance = access.valid(hn::Sub(access.widen(x + i), hn::Set(kWideTag, origin)));
    squares[total] = hn::MulAdd(distance, distance, squares[total]);
    sums[total] = hn::Add(sums[total], distance);
  };
  int64_t index = 0;
  for (; index + kTotals * kWideLanes <= count; index += kTotals * kWideLanes) {
    LOADSTONE_UNROLL
    for (int i = 0; i < kTotals; ++i) add(i, index + i * kWideLanes, WholeWide{});
  }
  for_each_wide_vector(index, count, [&](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA { add(0, i, access); });
  const auto total = [](const Wide* parts) LOADSTONE_INLINE_LAMBDA {
    return hn::ReduceSum(kWideTag, hn::Add(hn::Add(parts[0], parts[1]), hn::Add(parts[2], parts[3])));
  };
  return {total(sums), total(squares)};
}

// A few rows at a time, so that memory is read in order, and each total is stored only once for them all.
template <int kRows>
HWY_INLINE void add_rows(const float* x, int64_t step, int64_t count, const float* origins, double* sums,
                         double* squares) {
  if (origins == nullptr) {
    return for_each_wide_vector(0, count, [=](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
      Wide sum = access.widen(x + i);
      LOADSTONE_UNROLL
      for (int row = 1; row < kRows; ++row) sum = hn::Add(sum, access.widen(x + row * step + i));
      access.add(sum, sums + i);
    });
  }
  for_each_wide_vector(0, count, [=](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
    const Wide origin = access.widen(origins + i);
    Wide sum = hn::Sub(access.widen(x + i), origin);
    Wide square = hn::Mul(sum, sum);
    LOADSTONE_UNROLL
    for (int row = 1; row < kRows; ++row) {
      const Wide distance = hn::Sub(access.widen(x + row * step + i), origin);
      sum = hn::Add(sum, distance);
      square = hn::MulAdd(distance, distance, square);
    }
    access.add(sum, sums + i);
    access.add(square, squares + i);
  });
}

inline void add_columns(const RowSource& x, int64_t rows, int64_t count, const float* origins, double* sums,
                        double* squares) {
  constexpr int kRows = 8;
  int64_t row = 0;
  for (; row + kRows <= rows; row += kRows)
    add_rows<kRows>(x.data + row * x.row_step, x.row_step, count, origins, sums, squares);
  for (; row < rows; ++row) add_rows<1>(x.data + row * x.row_step, 0, count, origins, sums, squares);
}

inline void layer_norm(const float* x, const float* scale, const float* bias, float epsilon, bool centred, float* y,
                       int64_t count, float* statistics) {
  // About one of the row's own values, the variance cancels by at most the count, which float64 can spare.
  const double origin = centred && count > 0 && __builtin_isfinite(*x) ? *x : 0;
  const RowSums sums = sum_row(x, count, origin);
  const double offset = centred ? sums.distances / static_cast<double>(count) : 0;
  const double mean = origin + offset;
  const double inverse = 1 / __builtin_sqrt(sums.squares / static_cast<double>(count) - offset * offset + epsilon);
  statistics[0] = static_cast<float>(mean);
  statistics[1] = static_cast<float>(inverse);
  // Beyond these, the factor or a distance may not fit a float.
  if (HWY_UNLIKELY(!(inverse > 1e-30 && inverse < 1e30))) {
    for (int64_t i = 0; i < count; ++i) {
      y[i] = static_cast<float>((x[i] - mean) * inverse * (scale != nullptr ? scale[i] : 1) +
                                (bias != nullptr ? bias[i] : 0));
    }
    return;
  }
  // What the mean loses as a float may be most of a distance, so it is subtracted too.
  const Vector rounded_mean = splat(statistics[0]);
  const Vector rest = splat(static_cast<float>((mean - statistics[0]) * inverse));
  const Vector factor = splat(statistics[1]);
  for_each_vector(count, [=](int64_t i, auto access) {
    const Vector normal = hn::MulSub(hn::Sub(access.load(x + i), rounded_mean), factor, rest);
    access.store(hn::MulAdd(normal, scale != nullptr ? access.load(scale + i) : splat(1),
                            bias != nullptr ? access.load(bias + i) : hn::Zero(kTag)),
                 y + i);
  });
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
