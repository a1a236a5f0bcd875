#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "base/narrow_float.h"
#include "loadstone/tensor.h"

namespace loadstone {

// Converts each element by the rules of ONNX's Cast. Both tensors are on the host and of one size. A float's text is
// the shortest that reads back as the same number.
void convert(const Tensor& source, Tensor& target, NarrowRounding rounding = {});

// A static_cast that is defined for every value: a float that is out of an integer type's range gives the nearest
// integer in range, and NaN gives 0.
template <class To, class From>
To convert_number(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(std::numeric_limits<To>::min())) return std::numeric_limits<To>::min();
    if (value >= static_cast<From>(std::numeric_limits<To>::max())) return std::numeric_limits<To>::max();
  }
  return static_cast<To>(value);
}

}  // namespace loadstone
