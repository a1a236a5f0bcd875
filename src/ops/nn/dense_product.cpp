#include "ops/nn/dense_product.h"

#include "base/arithmetic.h"
#include "kernels/dispatch.h"
#include "kernels/matrix_product.h"
#include "kernels/packing.h"
#include "ops/nn/plain_product.h"

namespace loadstone {

Tensor dense_product(const Threads& threads, const Tensor& left, const Tensor& right, bool right_transposed) {
  const int64_t batch = left.shape()[0];
  const int64_t rows = left.shape()[1];
  const int64_t depth = left.shape()[2];
  const int64_t columns = right.shape()[right_transposed ? 1 : 2];
  Tensor result(left.type(), {batch, rows, columns});
  if (result.size() == 0) return result;

  if (left.type() != ElementType::Float32 || rows * depth * columns < kLeastPackedProduct) {
    dispatch_number(left.type(), [&]<class T>() {
      threads.for_ranges(batch * rows, depth * columns + 1, [&](int64_t first, int64_t last) {
        for (int64_t row = first, count = 0; row < last; row += count) {
          count = std::min(last - row, rows - row % rows);
          const T* matrix = right.data<T>() + row / rows * depth * columns;
          plain_product<T>({left.data<T>() + row * depth, depth, 1},
                           right_transposed ? MatrixView<T>{matrix, 1, depth} : MatrixView<T>{matrix, columns, 1},
                           count, depth, columns, result.data<T>() + row * columns);
        }
      });
    });
    return result;
  }

  const kernels::KernelTable& table = kernels::table();
  Tensor packed(ElementType::Float32, {batch > 1 ? threads.count() : 1, kernels::packed_size(table, depth, columns)});
  const kernels::RowLevel level = {rows, depth};
  kernels::share_products(threads, batch, rows * depth * columns, [&](int64_t item, const Threads& own, int thread) {
    const kernels::MatrixSource matrix = {right.data<float>() + item * depth * columns, depth, columns,
                                          right_transposed ? depth : columns, right_transposed};
    if (rows == 1 && kernels::can_multiply_unpacked(table, matrix)) {
      return kernels::multiply_unpacked(table, own, left.data<float>() + item * depth, matrix,
                                        result.data<float>() + item * columns);
    }
    float* panels = packed.data<float>() + thread * packed.shape()[1];
    kernels::pack(table, own, matrix, panels);
    kernels::multiply(table, own,
                      {.left = left.data<float>() + item * rows * depth,
                       .rows = {&level, 1},
                       .segment_depth = depth,
                       .packed_right = panels,
                       .columns = columns,
                       .output = result.data<float>() + item * rows * columns,
                       .output_stride = columns});
  });
  return result;
}

}  // namespace loadstone
