#pragma once

#include <algorithm>
#include <cmath>

namespace loadstone {

// The p-norm of the values that `for_each` passes to its argument. Where their powers leave the range of double, they
// are taken again relative to the largest.
template <class ForEach>
double p_norm(double p, const ForEach& for_each) {
  double largest = 0;
  const auto sum_of_powers = [&](double unit) {
    double sum = 0;
    for_each([&](double value) {
      const double size = unit == 1 ? std::fabs(value) : std::fabs(value) / unit;
      largest = std::max(largest, std::fabs(value));
      sum += p == 1 ? size : p == 2 ? size * size : std::pow(size, p);
    });
    return sum;
  };
  const auto root = [&](double sum) { return p == 1 ? sum : p == 2 ? std::sqrt(sum) : std::pow(sum, 1 / p); };
  const double sum = sum_of_powers(1);
  if (std::isnormal(sum) || largest == 0 || std::isinf(largest)) return root(sum);
  const double unit = largest;
  return unit * root(sum_of_powers(unit));
}

}  // namespace loadstone
