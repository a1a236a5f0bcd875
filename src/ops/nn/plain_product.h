#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/typed_table.h"
#include "ops/numbers.h"

namespace loadstone {

// Element (row, column) is at data[row * row_step + column * column_step].
template <class T>
struct MatrixView {
  const T* data;
  int64_t row_step;
  int64_t column_step;
};

// Under this many multiply-adds, packing float32 costs more than it saves.
inline constexpr int64_t kLeastPackedProduct = 128;

// The matrix product of operands that are not packed. The result is dense. For float32 it is a plain loop.
template <class T>
void plain_product(MatrixView<T> a, MatrixView<T> b, int64_t rows, int64_t depth, int64_t columns, T* result) {
  if constexpr (!std::is_same_v<T, float>) {
    return kernels::typed_table().product(kElementTypeOf<T>)({a.data,
                                                              {a.row_step, a.column_step},
                                                              b.data,
                                                              {b.row_step, b.column_step},
                                                              rows,
                                                              depth,
                                                              columns,
                                                              result,
                                                              columns});
  }
  std::fill_n(result, rows * columns, T{0});
  for (int64_t row = 0; row < rows; ++row, result += columns) {
    for (int64_t k = 0; k < depth; ++k) {
      const T left = a.data[row * a.row_step + k * a.column_step];
      const T* right = b.data + k * b.row_step;
      for (int64_t column = 0; column < columns; ++column) {
        result[column] = wrapping_add(result[column], wrapping_multiply(left, right[column * b.column_step]));
      }
    }
  }
}

}  // namespace loadstone
