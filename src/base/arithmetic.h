// Integer helpers for sizes that come from models and inputs.
#pragma once

#include <cstdint>

#include "base/format.h"

namespace loadstone {

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail_argument("the size {} + {} overflows 64 bits.", a, b);
  return sum;
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail_argument("the size {} x {} overflows 64 bits.", a, b);
  return product;
}

// For a >= 0 and b > 0.
template <class T>
constexpr T ceil_div(T a, T b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

template <class T>
constexpr T round_up(T a, T multiple) {
  return ceil_div(a, multiple) * multiple;
}

}  // namespace loadstone
