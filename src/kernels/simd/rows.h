// Sums, softmax and normalization of one row.
#pragma once

#include "kernels/simd/functions.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// The sum of term(index, access) over a row.
template <class Term>
HWY_INLINE float sum_terms(int64_t count, const Term& term) {
  // Four sums hide the latency of an addition. Emptying them into a double after each block keeps the rounding
  // error of a very long row at that of one block.
  constexpr int kSums = 4;
  constexpr int64_t kBlock = 256 * kLanes;
  double total = 0;
  for (int64_t first = 0; first < count; first += kBlock) {
    const int64_t end = HWY_MIN(first + kBlock, count);
    Vector sums[kSums] = {hn::Zero(kTag), hn::Zero(kTag), hn::Zero(kTag), hn::Zero(kTag)};
    int64_t index = first;
    for (; index + kSums * kLanes <= end; index += kSums * kLanes) {
      LOADSTONE_UNROLL
      for (int i = 0; i < kSums; ++i) sums[i] = hn::Add(sums[i], term(index + i * kLanes, Whole{}));
    }
    for_each_vector(end - index, [&](int64_t rest, auto access) LOADSTONE_INLINE_LAMBDA {
      sums[0] = hn::Add(sums[0], access.valid_or(term(index + rest, access), hn::Zero(kTag)));
    });
    total += hn::ReduceSum(kTag, hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])));
  }
  return static_cast<float>(total);
}

inline float sum(const float* x, int64_t count) {
  return sum_terms(count, [=](int64_t i, auto access) { return access.load(x + i); });
}

inline void softmax(const float* x, float scale, const float* bias, float* y, int64_t count) {
  Vector largest = splat(-kInfinity);
  for_each_vector(count, [&](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
    const Vector score =
        hn::MulAdd(access.load(x + i), splat(scale), bias != nullptr ? access.load(bias + i) : hn::Zero(kTag));
    access.store(score, y + i);
    largest = hn::Max(access.valid_or(score, largest), largest);
  });
  const Vector shift = hn::MaxOfLanes(kTag, largest);
  const float total = sum_terms(count, [=](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
    const Vector weight = exp_of_negative(hn::Sub(access.load(y + i), shift));
    access.store(weight, y + i);
    return weight;
  });
  const Vector inverse = splat(1 / total);
  for_each_vector(count, [=](int64_t i, auto access) { access.store(hn::Mul(access.load(y + i), inverse), y + i); });
}

inline void layer_norm(const float* x, const float* scale, const float* bias, float epsilon, bool centred, float* y,
                       int64_t count, float* statistics) {
  // Two passes, since E[x^2] - E[x]^2 cancels badly when the mean is large.
  statistics[0] = centred ? sum(x, count) / static_cast<float>(count) : 0;
  const Vector mean = splat(statistics[0]);
  const float squares = sum_terms(count, [=](int64_t i, auto access) {
    const Vector deviation = hn::Sub(access.load(x + i), mean);
    return hn::Mul(deviation, deviation);
  });
  const Vector inverse = hn::Div(splat(1), hn::Sqrt(splat(squares / static_cast<float>(count) + epsilon)));
  statistics[1] = hn::GetLane(inverse);
  for_each_vector(count, [=](int64_t i, auto access) {
    const Vector normal = hn::Mul(hn::Sub(access.load(x + i), mean), inverse);
    access.store(hn::MulAdd(normal, scale != nullptr ? access.load(scale + i) : splat(1),
                            bias != nullptr ? access.load(bias + i) : hn::Zero(kTag)),
                 y + i);
  });
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
