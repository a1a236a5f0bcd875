#pragma once

#include "base/arithmetic.h"
#include "kernels/dispatch.h"
#include "ops/numbers.h"

namespace loadstone {

// Adds `rows` rows of `count` terms to as many of sums. Each step is from one row to the next.
template <class T>
void add_rows(const T* terms, int64_t term_step, T* sums, int64_t sum_step, int64_t rows, int64_t count) {
  if constexpr (std::is_same_v<T, float>) {
    // A shorter row would be mostly a partial vector, which is slow.
    if (count >= 16)
      return kernels::table().binary(kernels::Binary::Add, {sums, sum_step}, {terms, term_step},
                                     {sums, sum_step, rows, count});
  }
  for (int64_t row = 0; row < rows; ++row) {
    T* line = sums + row * sum_step;
    std::transform(line, line + count, terms + row * term_step, line,
                   [](T sum, T term) { return wrapping_add(sum, term); });
  }
}

}  // namespace loadstone
