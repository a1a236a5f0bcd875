#include "ops/nn/product_layout.h"

#include "ops/nn/empty_operands.h"
#include "ops/shapes.h"

namespace loadstone {

ProductLayout ProductLayout::of(const Shape& left, Shape right, bool right_transposed) {
  if (left.empty() || right.empty())
    fail_argument("the factors have the shapes {} and {}, but neither may be a scalar.", left, right);
  require_modest_if_empty(left);
  require_modest_if_empty(right);
  if (right_transposed) std::swap(right[0], right.back());
  ProductLayout layout = {.depth = left.back(), .columns = right.rank() > 1 ? right.back() : 1};
  if (right[std::max<int64_t>(right.rank() - 2, 0)] != layout.depth) {
    fail_argument("{} cannot be multiplied by {}: the inner sizes differ.", left, right);
  }
  if (right.rank() <= 2) {
    layout.result = layout.row_axes = left.slice(0, left.rank() - 1);
    layout.rows = layout.result.element_count();
  } else {
    const Shape left_batch = left.slice(0, std::max<int64_t>(left.rank() - 2, 0));
    const Shape right_batch = right.slice(0, right.rank() - 2);
    layout.result = layout.batch = broadcast(left_batch, right_batch);
    if (left.rank() > 1) layout.result.push_back(layout.rows = left[left.rank() - 2]);
    layout.left_steps = broadcast_strides(left_batch, layout.batch.rank());
    for (int64_t& step : layout.left_steps) step *= layout.rows;
    layout.right_steps = broadcast_strides(right_batch, layout.batch.rank());
  }
  if (right.rank() > 1) layout.result.push_back(layout.columns);
  return layout;
}

}  // namespace loadstone
